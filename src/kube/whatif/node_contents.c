/* Implements node_contents.h. */
#include "kube/whatif/node_contents.h"

#include "kube/objects/annotations.h"
#include "kube/objects/kinds.h"
#include "kube/whatif/simulation.h"

/* Karpenter evicts Jobs and pods with a hostPath, so the users of its nodes expect that. */
static const char *loss_of_task(struct simulation *sim, task_id id, bool is_of_karpenter)
{
    const struct task *task = task_at(sim->cluster, id);
    if (task->terminating || task->traits & (TRAIT_PINNED | TRAIT_PLACEHOLDER))
        return NULL;
    const struct pod *pod = kube_pod_of_task(kube_sim_of(sim)->kube, id);
    bool is_batch = pod->node && !(task->traits & TRAIT_LONG_RUNNING);
    const char *loss =
        is_batch && pod->batch.role ? "is part of a job that its eviction may restart"
        : is_of_karpenter           ? NULL
        : is_batch && pod->object.owner_kind == KIND_JOB ? "would lose the work that it has done"
        : pod->node && pod->spec->has_host_path
            ? "may keep data in a hostPath, which would go with the node"
            : NULL;
    if (!loss || text_is(kube_label(pod->object.annotations, SAFE_TO_EVICT), "true"))
        return NULL;
    return atom_format(sim->atoms, "%s %s, and is not annotated " SAFE_TO_EVICT "=true",
                       pod->object.key, loss);
}

/* A volume is on a node if its affinity names that node. `named` maps the nodes' names and their
 * hostnames to their ids. */
static void mark_nodes_of_volume(struct simulation *sim, const struct volume *volume,
                                 const struct map *named, const char **by_node)
{
    matcher terms = volume->node_affinity;
    EACH (t, terms) {
        EACH (r, terms[t]) {
            label_list values = terms[t][r]->labels;
            EACH (v, values) {
                const struct map_slot *node = map_find(named, MAP_KEY(values[v]->value));
                if (node && matcher_matches(terms, sim->cluster->nodes[node->number].def->labels))
                    by_node[node->number] =
                        atom_format(sim->atoms, "it holds the local volume %s of the claim %s",
                                    volume->object.key, volume->claim);
            }
        }
    }
}

void kube_find_losses(struct simulation *sim, const char **by_node)
{
    struct kube *kube = kube_sim_of(sim)->kube;
    const char *pool_key = atom_text(sim->atoms, "karpenter.sh/nodepool");
    struct map named = {0};
    EACH_NODE (node, sim->cluster) {
        label_list labels = sim->cluster->nodes[node].def->labels;
        const char *hostname = labels_value(labels, kube->names.hostname);
        bool is_of_karpenter = labels_value(labels, pool_key) != NULL;
        must_slot(&named, kube_node_name(kube, node))->number = node;
        if (hostname)
            must_slot(&named, hostname)->number = node;
        EACH_TASK_ON (task, sim->cluster, node)
            if (!by_node[node])
                by_node[node] = loss_of_task(sim, task, is_of_karpenter);
    }
    /* The data counts even if no pod uses it now, as when a StatefulSet is scaled down. */
    EACH_OBJECT (struct volume, volume, &kube->store, KIND_VOLUME)
        if (volume->claim)
            mark_nodes_of_volume(sim, volume, &named, by_node);
    map_free(&named);
}
