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

void usage_note_engine_change(struct kueue *kueue)
{
    struct node_changes *changes = &kueue->node_changes;
    changes->dropped += changes->recent.count + 1;
    changes->recent.count = 0;
}

void usage_forget_nodes(struct kueue *kueue)
{
    struct node_changes *changes = &kueue->node_changes;
    usage_note_engine_change(kueue);
    vec_free(&changes->recent);
    for (size_t resource = 0; resource < MAX_RESOURCES; resource++) {
        free(changes->of[resource]);
        changes->of[resource] = NULL;
    }
}

void usage_add_on_nodes(struct kueue *kueue, const struct kueue_job *job, size_t first, int sign)
{
    struct node_changes *changes = &kueue->node_changes;
    size_t slots = cluster_slot_count(kueue->kube->cluster);
    for (size_t i = first; i < job->node_uses.count; i++) {
        struct kueue_node_use use = job->node_uses.at[i];
        if (!changes->of[use.amount.resource])
            changes->of[use.amount.resource] = must_array(slots, int64_t);
        changes->of[use.amount.resource][use.node] += sign * use.amount.value;
        if (changes->recent.count > 2 * slots) /* counting afresh is then faster */
            usage_note_engine_change(kueue);
        if (i == first || use.node != job->node_uses.at[i - 1].node)
            must_push(&changes->recent, use.node);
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
    const int64_t *changes = kueue->node_changes.of[resource];
    return (wide)column->capacity[node] - column->used[node] - (changes ? changes[node] : 0);
}
