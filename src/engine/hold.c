#include "engine/hold.h"

#include "base/error.h"
#include "engine/transaction.h"

stow_status holds_impose(struct cluster *cluster, task_id asker, node_id node)
{
    if (!cluster->nodes[node].hold_count)
        return STOW_OK;
    EACH_IN (i, &cluster->holders) {
        task_id id = cluster->holders.at[i];
        const struct task *owner = task_at(cluster, id);
        if (id != asker && owner->held_node == node && owner->node == NO_NODE &&
            owner->hold_expires > cluster->now &&
            owner->group->spec->priority >= task_spec(cluster, asker)->priority)
            TRY(task_bind(cluster, id, node, NULL));
    }
    return STOW_OK;
}

stow_status holds_admit(struct cluster *cluster, const struct shape *shape, task_id asker,
                        node_id node, bool *out)
{
    *out = shape_fits(cluster, shape, node);
    if (!*out || !cluster->nodes[node].hold_count)
        return STOW_OK;
    struct transaction trial = transaction_begin(cluster);
    stow_status status = holds_impose(cluster, asker, node);
    *out = shape_fits(cluster, shape, node);
    transaction_rollback(cluster, trial);
    return status;
}
