/* Places three replicas on two nodes, at most one on each, with libstowplan. */
#include <stdio.h>
#include <stowplan/stowplan.h>

int main(void)
{
    stow_cluster *cluster = NULL;
    stow_plan *plan = NULL;
    stow_error err;
    stow_status status = stow_cluster_create(&cluster, NULL, &err);

    const char *nodes[] = {"n1", "n2"};
    for (int i = 0; i < 2 && status == STOW_OK; i++) {
        stow_node node = {.size = sizeof node, .name = nodes[i]};
        node.capacity = (stow_amount[]){{"cpu", 4000}, {"memory", 16LL << 30}, {0}};
        node.labels = (stow_label[]){{"host", nodes[i]}, {0}};
        status = stow_node_put(cluster, &node, &err);
    }
    const char *tasks[] = {"web-0", "web-1", "web-2"};
    for (int i = 0; i < 3 && status == STOW_OK; i++) {
        stow_task task = {.size = sizeof task, .name = tasks[i]};
        task.requests = (stow_amount[]){{"cpu", 500}, {"memory", 1LL << 30}, {0}};
        task.labels = (stow_label[]){{"app", "web"}, {0}};
        task.avoid = (stow_avoid[]){{"host", task.labels}, {0}};
        status = stow_task_add(cluster, &task, &err);
    }
    if (status == STOW_OK)
        status = stow_plan_create(&plan, cluster, NULL, &err);

    for (size_t i = 0; plan && i < stow_plan_count(plan); i++) {
        const stow_decision *decision = stow_plan_decision(plan, i);
        printf("%s: %s\n", decision->task, decision->node ? decision->node : "fits nowhere");
    }
    if (status != STOW_OK)
        (void)fprintf(stderr, "%s\n", err.message);
    stow_plan_free(plan);
    stow_cluster_free(cluster);
    return status != STOW_OK;
}
