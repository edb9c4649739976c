/* Each queue keeps the children that have something to try in a heap. A change makes one entity
 * stale, and refreshing it moves one heap entry at each level, in O(depth x log width).
 *
 * SHARE_HIERARCHICAL is the hierarchical DRF of Bhattacharya et al. (SoCC 2013). A child is open if
 * it has something to try, and blocked otherwise. A queue's usage is that of its blocked children,
 * plus that of each open child scaled to the smallest share among the open children. Resources that
 * are used up do not count. So each child contributes to one of two sums in its parent: a blocked
 * child adds its usage, and an open child adds its usage divided by its share. The contributions
 * are integers, so that subtracting one is exact. */
#include "sched/queue/order.h"

#include "base/core/bits.h"
#include "base/core/error.h"
#include "sched/queue/deserved.h"
#include "sched/queue/emulation.h"
#include "sched/queue/pending.h"
#include "sched/queue/share_history.h"
#include "sched/queue/usage.h"

/* The indexes into `from_children` and `to_parent`: the sums of the blocked and of the open
 * children, as defined above. */
enum part {
    BLOCKED,
    OPEN
};

/* The whole cluster, in the units of a contribution. Multiplied by the largest weight and by a
 * million children, it still fits in 64 bits. */
static const double whole_cluster = (double)(1 << 26);

bool order_precedes(const struct heap_entry *a, const struct heap_entry *b)
{
    const struct sched_entity *x = CONTAINER_OF(a, struct sched_entity, in_ready),
                              *y = CONTAINER_OF(b, struct sched_entity, in_ready);
    for (size_t i = 0; i < COUNT_OF(x->key); i++)
        if (x->key[i] != y->key[i])
            return x->key[i] < y->key[i];
    return x->serial < y->serial;
}

bool job_is_senior(const struct job *a, const struct job *b)
{
    if (a->def.priority != b->def.priority)
        return a->def.priority > b->def.priority;
    return a->def.created != b->def.created ? a->def.created < b->def.created
                                            : a->entity.serial < b->entity.serial;
}

static double fraction(wide part, wide whole)
{
    return whole > 0 ? (double)part / (double)whole : part > 0;
}

static wide capacity_of(const struct queue_tree *tree, const struct resource_usage *usage)
{
    return tree->cluster->resources.at[usage->resource]->total_capacity;
}

/* Returns the queue's guarantee, or else the nearest ceiling at or above it, or else the cluster's
 * capacity. */
static wide nearest_bound(const struct queue_tree *tree, const struct queue *queue,
                          const struct resource_usage *usage)
{
    if (usage->guarantee)
        return usage->guarantee;
    for (; queue; queue = queue->entity.parent)
        if (entity_usage(&queue->entity, usage->resource)->ceiling != UNSET)
            return entity_usage(&queue->entity, usage->resource)->ceiling;
    return capacity_of(tree, usage);
}

/* Returns the entity's usage under hierarchical DRF, as a fraction of the cluster. */
static double hierarchical_usage(const struct queue_tree *tree, const struct sched_entity *entity,
                                 const struct resource_usage *usage)
{
    if (entity->is_job) {
        double part = fraction(usage_staying(usage), capacity_of(tree, usage));
        return part < 1 ? part : 1;
    }
    const struct heap_entry *least = heap_first(&((const struct queue *)entity)->ready_by_share);
    double level = least ? CONTAINER_OF(least, struct sched_entity, in_ready_by_share)->share : 0;
    return ((double)usage->from_children[BLOCKED] + level * (double)usage->from_children[OPEN]) /
           whole_cluster;
}

static double queue_share(const struct queue_tree *tree, const struct queue *queue)
{
    enum share_basis basis = tree->policy.share_basis;
    if (basis == SHARE_OF_CLUSTER)
        return entity_dominant_share(tree, &queue->entity) / queue->def.weight;
    double most = -1;
    EACH_IN (i, &queue->entity.usages) {
        const struct resource_usage *usage = &queue->entity.usages.at[i];
        double part = -1;
        if (basis == SHARE_HIERARCHICAL)
            part = hierarchical_usage(tree, &queue->entity, usage) / queue->def.weight;
        else if (basis == SHARE_OF_GUARANTEE)
            part = fraction(usage_staying(usage), nearest_bound(tree, queue, usage));
        else if (usage->deserved != UNSET)
            part = fraction(usage_staying(usage), usage->deserved);
        if (part > most && !bits_has(tree->exhausted, (size_t)usage->resource))
            most = part;
    }
    /* A queue that deserves nothing goes just after a queue that has all that it deserves. */
    return most >= 0 ? most : basis == SHARE_OF_DESERVED ? 1 + 1e-9 : 0;
}

static void set_contribution(struct sched_entity *entity, struct resource_usage *usage,
                             enum part part, int64_t value)
{
    entity_usage(&entity->parent->entity, usage->resource)->from_children[part] +=
        value - usage->to_parent[part];
    usage->to_parent[part] = value;
}

static void update_contributions(const struct queue_tree *tree, struct sched_entity *entity,
                                 bool is_open)
{
    EACH_IN (i, &entity->usages) {
        struct resource_usage *usage = &entity->usages.at[i];
        double use = hierarchical_usage(tree, entity, usage) * whole_cluster;
        double scaled = entity->share > 0 ? use / entity->share : 0;
        scaled =
            scaled < whole_cluster * MAX_QUEUE_WEIGHT ? scaled : whole_cluster * MAX_QUEUE_WEIGHT;
        set_contribution(entity, usage, BLOCKED, is_open ? 0 : (int64_t)(use + 0.5));
        set_contribution(entity, usage, OPEN, is_open ? (int64_t)(scaled + 0.5) : 0);
    }
}

void order_remove(struct queue_tree *tree, struct sched_entity *entity)
{
    heap_remove(&entity->in_ready);
    heap_remove(&entity->in_ready_by_share);
    for (size_t i = 0; tree->tracks_hierarchical_sums && i < entity->usages.count; i++) {
        set_contribution(entity, &entity->usages.at[i], BLOCKED, 0);
        set_contribution(entity, &entity->usages.at[i], OPEN, 0);
    }
}

/* Updates the values that order the job. Returns whether it has something to try. */
static bool refresh_job(struct job *job)
{
    struct sched_entity *entity = &job->entity;
    const struct pending_task *first = pending_first(job);
    entity->priority = first && !job_eviction_rules(job) ? first->priority : job->def.priority;
    entity->precedence = job->tree->policy.shortest_job_first ? pending_precedence(job) : 0;
    entity->age = job->def.created;
    if (first && job == &job->tree->default_job)
        entity->age = task_queueing(job->tree->cluster, first->task).created;
    entity->share = entity_dominant_share(job->tree, entity);
    entity->is_urgent = job_is_partly_running(job);
    return !job->is_parked && job_has_work(job);
}

/* Updates the values that order the queue. Returns whether it has something to try. */
static bool refresh_queue(const struct queue_tree *tree, struct queue *queue)
{
    struct sched_entity *entity = &queue->entity;
    const struct heap_entry *entry = heap_first(&queue->ready);
    const struct sched_entity *first =
        entry ? CONTAINER_OF(entry, struct sched_entity, in_ready) : NULL;
    entity->priority =
        queue->def.priority + (first && !queue->def.fences_priority ? first->priority : 0);
    entity->age = first ? first->age : 0;
    entity->precedence = first ? first->precedence : 0;
    entity->share = queue_share(tree, queue);
    entity->is_urgent = first && first->is_urgent;
    return first != NULL;
}

static double unmet_share(const struct queue_tree *tree, const struct sched_entity *entity)
{
    double most = 0;
    EACH_IN (i, &entity->usages) {
        const struct resource_usage *usage = &entity->usages.at[i];
        double part =
            fraction(usage->sum[USAGE_REQUESTED] - usage_staying(usage), capacity_of(tree, usage));
        most = part > most ? part : most;
    }
    return most;
}

/* Returns the entity's sort key for one criterion. The lower key goes first. */
static int64_t key_for(const struct queue_tree *tree, const struct sched_entity *entity,
                       enum order_by criterion)
{
    const struct job *job = entity->is_job ? (const struct job *)entity : NULL;
    switch (criterion) {
    case BY_PRIORITY:
        return -entity->priority;
    case BY_SHARE:
        return order_key_of(entity->share);
    case BY_BELOW_MINIMUM:
        return job && !job_is_below_minimum(job);
    case BY_DEADLINE:
        return job && job->def.deadline ? job->def.deadline : NEVER;
    case BY_DEMAND:
        return -order_key_of(unmet_share(tree, entity));
    case BY_ALLOCATION_COUNT:
        return entity->allocation_count;
    case BY_PRECEDENCE:
        return entity->precedence;
    default:
        return 0;
    }
}

/* Stores a value, and returns whether it differs from the old value. */
static bool overwrite(int64_t *word, int64_t value)
{
    bool differs = *word != value;
    *word = value;
    return differs;
}

/* Returns the place among the criteria that the history takes for a queue: that of the share, or
 * else the first that is unused. */
static size_t place_of_history(const enum order_by *order)
{
    size_t place = 0;
    while (place + 1 < MAX_CRITERIA && order[place] != BY_SHARE && order[place] != BY_AGE)
        place++;
    return place;
}

static int64_t key_for_history(const struct queue_tree *tree, const struct sched_entity *queue)
{
    double rank = share_history_rank(tree, (const struct queue *)queue);
    return rank < 0 ? -order_key_of(-rank) : order_key_of(rank);
}

/* Recomputes the entity's sort key, and returns whether it has changed. */
static bool write_key(const struct queue_tree *tree, struct sched_entity *entity)
{
    const enum order_by *order = entity->parent->def.order;
    const struct emulation *emulation = queue_tree_emulation(tree);
    struct queue_key key;
    if (!entity->is_job && emulation && emulation->write_queue_key &&
        emulation->write_queue_key(emulation->context, (const struct queue *)entity, &key)) {
        bool differs = overwrite(&entity->key[0], true); /* no gang is urgent */
        for (size_t i = 0; i < COUNT_OF(key.words); i++)
            differs |= overwrite(&entity->key[i + 1], key.words[i]);
        return differs;
    }
    bool changed = overwrite(&entity->key[0], !entity->is_urgent);
    size_t of_history =
        share_history_applies(tree) && !entity->is_job ? place_of_history(order) : MAX_CRITERIA;
    for (size_t i = 0; i < MAX_CRITERIA; i++)
        changed |=
            overwrite(&entity->key[i + 1], i == of_history ? key_for_history(tree, entity)
                                                           : key_for(tree, entity, order[i]));
    changed |= overwrite(&entity->key[MAX_CRITERIA + 1], entity->age ? entity->age : NEVER);
    return changed;
}

static void reorder(struct queue_tree *tree, struct sched_entity *entity)
{
    struct queue *parent = entity->parent;
    if (tree->tracks_hierarchical_sums)
        order_remove(tree, entity);
    bool is_open = entity->is_job ? refresh_job((struct job *)entity)
                                  : refresh_queue(tree, (struct queue *)entity);
    if (tree->policy.share_basis == SHARE_HIERARCHICAL)
        update_contributions(tree, entity, is_open);
    if (!is_open) {
        heap_remove(&entity->in_ready);
        return;
    }
    bool has_moved = write_key(tree, entity);
    /* The heaps have room for every child. */
    if (!entity->in_ready.heap)
        heap_add(&parent->ready, &entity->in_ready, 0, 0);
    else if (has_moved)
        heap_update(&entity->in_ready);
    if (tree->policy.share_basis == SHARE_HIERARCHICAL)
        heap_add(&parent->ready_by_share, &entity->in_ready_by_share, order_key_of(entity->share),
                 entity->serial);
}

/* Marks every queue below this one as stale. With `jobs_too` it marks the jobs as well, and forgets
 * which of them could never run. */
static void mark_stale_below(struct queue_tree *tree, struct queue *queue, bool jobs_too)
{
    EACH_CHILD (child, queue) {
        if (!child->is_job)
            mark_stale_below(tree, (struct queue *)child, jobs_too);
        else if (jobs_too)
            ((struct job *)child)->progress.can_never_run = false;
        if (!child->is_job || jobs_too)
            order_mark_stale(tree, child);
    }
}

static void update_exhausted(struct queue_tree *tree)
{
    EACH_IN (i, &tree->root.entity.usages) {
        size_t number = (size_t)tree->root.entity.usages.at[i].resource;
        const struct resource *resource = tree->cluster->resources.at[number];
        bool is_exhausted = tree->policy.share_basis == SHARE_HIERARCHICAL &&
                            resource->total_used >= resource->total_capacity;
        tree->are_queues_stale |= is_exhausted != bits_has(tree->exhausted, number);
        (is_exhausted ? bits_add : bits_remove)(tree->exhausted, number);
    }
}

void queue_tree_refresh(struct queue_tree *tree)
{
    if (tree->node_changes != tree->cluster->node_changes) {
        tree->node_changes = tree->cluster->node_changes;
        tree->are_amounts_stale = true;
        tree->tracks_hierarchical_sums |= tree->policy.share_basis == SHARE_HIERARCHICAL;
        update_exhausted(tree);
        mark_stale_below(tree, &tree->root, true);
    }
    for (struct sched_entity *entity = tree->first_stale; entity; entity = entity->next_stale) {
        if (!entity->is_job || entity == &tree->default_job.entity || tree->policy.only_orders)
            continue;
        usage_update_job((struct job *)entity);
        if (tree->on_job_change)
            tree->on_job_change(tree->context, (struct job *)entity);
    }
    if (tree->policy.share_basis == SHARE_HIERARCHICAL)
        update_exhausted(tree);
    if (tree->are_amounts_stale && !tree->policy.only_orders)
        deserved_update_all(tree);
    if (tree->are_queues_stale)
        mark_stale_below(tree, &tree->root, false);
    tree->are_amounts_stale = tree->are_queues_stale = false;
    /* Refresh the entities in waves, so that a parent is updated once for many children. */
    for (struct sched_entity *entity; (entity = tree->first_stale);) {
        tree->first_stale = NULL;
        for (struct sched_entity *next; entity; entity = next) {
            next = entity->next_stale;
            entity->is_stale = false;
            if (!entity->parent)
                continue;
            reorder(tree, entity);
            if (tree->on_reorder && entity->is_job)
                tree->on_reorder(tree->context, (struct job *)entity);
            order_mark_stale(tree, &entity->parent->entity);
        }
    }
}
