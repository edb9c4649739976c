/* Implements drain_budgets.h. */
#include "whatif/questions/drain_budgets.h"

/* A new task goes to the head of its node's list, so every change shows there or in the count. */
void protected_tasks_list(struct simulation *sim, const struct node_list *nodes,
                          struct node *listed, struct protected_task_list *out)
{
    EACH_OF (const node_id, node, nodes->at, nodes->count) {
        struct node *then = &listed[*node], *now = &sim->cluster->nodes[*node];
        if (then->first_task == now->first_task && then->task_count == now->task_count)
            continue;
        *then = *now;
        must_push(out, (struct protected_task){*node});
        EACH_TASK_ON (task, sim->cluster, *node) {
            struct task_budget budget = sim->ops->removal->budget_of(sim, task);
            if (budget.number)
                must_push(out, (struct protected_task){*node, budget});
        }
    }
}

struct budget_table budget_table_create(const struct cluster *cluster)
{
    return (struct budget_table){must_array(cluster_slot_count(cluster), struct budget_list)};
}

void budget_table_free(const struct cluster *cluster, struct budget_table *table)
{
    for (node_id node = 0; node < cluster_slot_count(cluster); node++)
        vec_free(&table->by_node[node]);
    free(table->by_node);
    vec_free(&table->by_budget);
}

void budget_table_record(struct budget_table *table, const struct protected_task_list *tasks)
{
    EACH_OF (const struct protected_task, task, tasks->at, tasks->count) {
        if (task->budget.number)
            must_push(&table->by_node[task->node], task->budget);
        else
            table->by_node[task->node].count = 0;
        while (table->by_budget.count <= task->budget.number)
            must_push(&table->by_budget, (struct evictions){0});
    }
}

void budget_table_choose_none(struct budget_table *table)
{
    EACH_IN (i, &table->by_budget)
        table->by_budget.at[i].chosen = 0;
}

void budget_table_choose(struct budget_table *table, node_id node)
{
    EACH_IN (i, &table->by_node[node])
        table->by_budget.at[table->by_node[node].at[i].number].chosen++;
}

bool budget_table_would_wait(struct budget_table *table, node_id node)
{
    const struct budget_list *budgets = &table->by_node[node];
    bool waits = false;
    EACH_IN (i, budgets) {
        struct evictions *count = &table->by_budget.at[budgets->at[i].number];
        count->candidate++;
        waits |= count->chosen && count->chosen + count->candidate > budgets->at[i].allowed;
    }
    EACH_IN (i, budgets)
        table->by_budget.at[budgets->at[i].number].candidate = 0;
    return waits;
}
