/* Keeps a moving average for each queue and resource. It is exact for steps of any length. */
#include "sched/queue/share_history.h"

#include "base/core/error.h"

#include <math.h>

enum {
    ROUNDS_PER_HALF_LIFE = 32
};

/* Less than this part of the cluster is forgotten, so that the history stays small. */
static const double negligible = 1e-6;

stow_status share_history_add(struct queue_tree *tree, const char *queue, struct recent_use use)
{
    struct recent_uses *uses = map_get(&tree->history.by_queue, queue);
    tree->are_amounts_stale = tree->are_queues_stale = true;
    if (!uses) {
        if (!map_reserve(&tree->history.by_queue, 1) || !(uses = calloc(1, sizeof *uses)))
            return STOW_ENOMEM;
        map_put(&tree->history.by_queue, queue, uses);
    }
    EACH_IN (i, uses) {
        if (uses->at[i].resource == use.resource) {
            uses->at[i].amount += use.amount;
            return STOW_OK;
        }
    }
    return vec_push(uses, use) ? STOW_OK : STOW_ENOMEM;
}

static stow_status add_present_use(struct queue_tree *tree, const struct queue *parent, double part)
{
    EACH_CHILD (child, parent) {
        if (child->is_job)
            continue;
        EACH_OF (const struct resource_usage, usage, child->usages.at, child->usages.count) {
            struct recent_use use = {tree->cluster->resources.at[usage->resource]->name,
                                     part * wide_to_double(usage->sum[USAGE_ALLOCATED])};
            if (use.amount > 0 && child->name)
                TRY(share_history_add(tree, child->name, use));
        }
        if (((const struct queue *)child)->queue_count)
            TRY(add_present_use(tree, (const struct queue *)child, part));
    }
    return STOW_OK;
}

static double capacity_of(const struct queue_tree *tree, const char *name)
{
    const struct map_slot *slot = map_find(&tree->cluster->resource_by_name, MAP_KEY(name));
    return slot ? wide_to_double(tree->cluster->resources.at[slot->number]->total_capacity) : 0;
}

/* Multiplies all recent use by `factor`. */
static void decay(struct queue_tree *tree, double factor)
{
    struct map *by_queue = &tree->history.by_queue;
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(by_queue, &cursor));) {
        struct recent_uses *uses = slot->pointer;
        EACH_IN (i, uses)
            uses->at[i].amount *= factor;
    }
}

static void forget_below(struct queue_tree *tree, double part_of_cluster)
{
    struct map *by_queue = &tree->history.by_queue;
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(by_queue, &cursor));) {
        struct recent_uses *uses = slot->pointer;
        size_t kept = 0;
        EACH_OF (const struct recent_use, use, uses->at, uses->count)
            if (use->amount > part_of_cluster * fmax(capacity_of(tree, use->resource), 1))
                uses->at[kept++] = *use;
        if ((uses->count = kept))
            continue;
        vec_free(uses);
        free(uses);
        map_remove(by_queue, slot->key);
        cursor--; /* another key may have moved into this slot */
    }
    tree->are_amounts_stale = tree->are_queues_stale = true;
}

stow_status share_history_advance(struct queue_tree *tree, double seconds)
{
    if (!tree->history.half_life || seconds <= 0)
        return STOW_OK;
    double factor = exp2(-seconds / (double)tree->history.half_life);
    decay(tree, factor);
    TRY(add_present_use(tree, &tree->root, 1 - factor));
    /* A short step adds little, and a use that has just begun must not be lost. */
    forget_below(tree, negligible * (1 - factor));
    return STOW_OK;
}

void share_history_clear(struct queue_tree *tree)
{
    forget_below(tree, INFINITY);
    map_free(&tree->history.by_queue);
}

void share_history_mark(const struct queue_tree *tree)
{
    const struct recent_uses *uses;
    atom_mark_keys(&tree->history.by_queue);
    for (size_t cursor = 0; (uses = map_next_pointer(&tree->history.by_queue, &cursor));)
        EACH_IN (i, uses)
            atom_mark(uses->at[i].resource);
}

double share_history_use(const struct queue_tree *tree, const struct queue *queue, int64_t resource)
{
    const struct recent_uses *uses = map_get(&tree->history.by_queue, queue->entity.name);
    for (size_t i = 0; uses && i < uses->count; i++)
        if (uses->at[i].resource == tree->cluster->resources.at[resource]->name)
            return uses->at[i].amount;
    return 0;
}

/* Returns the amount that the queue is owed whatever its history. `usage` may be NULL. */
static double owed(const struct queue_tree *tree, const struct resource_usage *usage)
{
    return !usage                          ? 0
           : tree->policy.derives_deserved ? (double)usage->guarantee
                                           : wide_to_double(wide_max(usage->deserved, 0));
}

double share_history_fair_amount(const struct queue_tree *tree, const struct queue *queue,
                                 int64_t resource)
{
    if (!queue->entity.parent)
        return wide_to_double(queue_tree_capacity(tree, resource));
    double whole = share_history_fair_amount(tree, queue->entity.parent, resource);
    double own = owed(tree, entity_usage(&queue->entity, resource)), all_owed = 0, weights = 0;
    EACH_CHILD (child, queue->entity.parent) {
        const struct queue *sibling = child->is_job ? NULL : (const struct queue *)child;
        if (sibling && (sibling == queue || entity_sum(child, resource, USAGE_DEMAND) ||
                        share_history_use(tree, sibling, resource) > 0)) {
            all_owed += owed(tree, entity_usage(child, resource));
            weights += sibling->def.weight;
        }
    }
    double part = queue->def.weight / weights;
    return tree->policy.derives_deserved ? fmax(own, whole * part)
                                         : own + fmax(whole - all_owed, 0) * part;
}

double share_history_rank(const struct queue_tree *tree, const struct queue *queue)
{
    double of_owed = -1, surplus = 0;
    EACH_IN (i, &tree->cluster->resources) {
        const struct resource *resource = tree->cluster->resources.at[i];
        const struct resource_usage *usage = entity_usage(&queue->entity, resource->number);
        double own = owed(tree, usage), now = usage ? wide_to_double(usage_staying(usage)) : 0;
        double mean = (now + share_history_use(tree, queue, resource->number)) / 2;
        if (usage && own > 0 && usage->sum[USAGE_DEMAND])
            of_owed = fmax(of_owed, now / own);
        if (resource->total_capacity)
            surplus = fmax(surplus, (mean - own) / wide_to_double(resource->total_capacity));
    }
    return of_owed >= 0 && of_owed < 1 ? of_owed - 1 : surplus / queue->def.weight;
}

void share_history_wake(struct queue_tree *tree)
{
    if (!share_history_applies(tree) || !tree->policy.derives_deserved)
        return;
    int64_t time = tree->cluster->now + 1 + tree->history.half_life / ROUNDS_PER_HALF_LIFE;
    tree->wake_at = time < tree->wake_at ? time : tree->wake_at;
}
