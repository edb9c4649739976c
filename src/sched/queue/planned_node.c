/* The map is keyed by a task's arrival, since its id may pass to another task. */
#include "sched/queue/planned_node.h"

#include "base/core/error.h"
#include "sched/engine/hold.h"

static uint64_t key_of(const struct cluster *cluster, task_id task)
{
    return (uint64_t)task_at(cluster, task)->arrival + 1;
}

stow_status planned_node_set(const struct cluster *cluster, struct map *planned, task_id task,
                             node_id node)
{
    struct map_slot *slot = map_slot(planned, key_of(cluster, task));
    if (!slot)
        return STOW_ENOMEM;
    slot->number = node;
    return STOW_OK;
}

stow_status planned_node_find(struct cluster *cluster, const struct map *planned, task_id task,
                              node_id *out)
{
    const struct map_slot *slot = planned ? map_find(planned, key_of(cluster, task)) : NULL;
    *out = NO_NODE;
    if (!slot || slot->number >= cluster_slot_count(cluster) || !cluster->nodes[slot->number].def ||
        task_at(cluster, task)->held_node != NO_NODE)
        return STOW_OK;
    struct task_class *class;
    bool fits;
    TRY(task_class_of(cluster, task, &class));
    TRY(fits_with_holds(cluster, class, task, (node_id)slot->number, &fits));
    *out = fits ? (node_id)slot->number : NO_NODE;
    return STOW_OK;
}
