/* Implements usage.h. Room on nodes is kept as a difference from the engine's usage. */
#include "kube/kueue/usage.h"

struct kueue_use *usage_entry(struct kueue_use_list *uses, size_t column)
{
    EACH_IN (i, uses)
        if (uses->at[i].column == column)
            return &uses->at[i];
    must_push(uses, (struct kueue_use){column});
    return &uses->at[uses->count - 1];
}

static uint64_t node_key(node_id node, int64_t resource)
{
    return (uint64_t)node * MAX_RESOURCES + (uint64_t)resource + 1;
}

void usage_add_on_nodes(struct kueue *kueue, const struct kueue_job *job, size_t first, int sign)
{
    for (size_t i = first; i < job->node_uses.count; i++) {
        struct kueue_node_use use = job->node_uses.at[i];
        struct map_slot *slot =
            must(map_slot(&kueue->node_changes, node_key(use.node, use.amount.resource)));
        slot->number += sign * use.amount.value;
    }
}

void usage_add_job(struct kueue *kueue, const struct kueue_job *job, int sign)
{
    EACH_IN (i, &job->uses)
        quota_add_use(job->queue->quota, job->uses.at[i].column, sign * job->uses.at[i].amount);
    usage_add_on_nodes(kueue, job, 0, sign);
}

wide usage_free_on_node(const struct kueue *kueue, node_id node, int64_t resource)
{
    const struct resource *column = kueue->kube->cluster->resources.at[resource];
    const struct map_slot *change = map_find(&kueue->node_changes, node_key(node, resource));
    return (wide)column->capacity[node] - column->used[node] - (change ? change->number : 0);
}
