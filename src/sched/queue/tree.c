/* Creates, moves and frees queues and jobs. Memory is reserved here in advance, so that the usage
 * sums and the order can follow the engine's changes without ever failing. */
#include "sched/queue/tree.h"

#include "base/core/error.h"
#include "sched/queue/order.h"
#include "sched/queue/residents.h"
#include "sched/queue/share_history.h"
#include "sched/queue/usage.h"

/* Reserves the memory that `parent` needs to take the entity as a child. */
static bool reserve_for_child(struct queue_tree *tree, struct queue *parent,
                              const struct sched_entity *entity)
{
    EACH_IN (i, &entity->usages)
        if (!usage_track_resource(tree, &parent->entity, entity->usages.at[i].resource))
            return false;
    return vec_reserve(&parent->ready, parent->child_count + 1) &&
           vec_reserve(&parent->ready_by_share, parent->child_count + 1);
}

static void attach(struct queue_tree *tree, struct sched_entity *entity, struct queue *parent)
{
    entity->parent = parent;
    entity->previous_sibling = NULL;
    entity->next_sibling = parent->first_child;
    if (parent->first_child)
        parent->first_child->previous_sibling = entity;
    parent->first_child = entity;
    parent->child_count++;
    parent->queue_count += !entity->is_job;
    usage_add_to_ancestors(entity, 1);
    order_mark_stale(tree, entity);
}

static void detach(struct queue_tree *tree, struct sched_entity *entity)
{
    struct queue *parent = entity->parent;
    if (!parent)
        return;
    order_remove(tree, entity);
    order_mark_stale(tree, &parent->entity);
    usage_add_to_ancestors(entity, -1);
    *(entity->previous_sibling ? &entity->previous_sibling->next_sibling : &parent->first_child) =
        entity->next_sibling;
    if (entity->next_sibling)
        entity->next_sibling->previous_sibling = entity->previous_sibling;
    parent->child_count--;
    parent->queue_count -= !entity->is_job;
    entity->parent = NULL;
    tree->are_amounts_stale |= tree->policy.derives_deserved;
}

static bool track_all(struct queue_tree *tree, struct sched_entity *entity,
                      const struct amount *amounts)
{
    EACH_AMOUNT (i, amounts)
        if (!usage_track_resource(tree, entity, amounts[i].resource))
            return false;
    return true;
}

static void queue_init(struct queue_tree *tree, struct queue *queue, const char *name)
{
    *queue = (struct queue){.entity = {.name = name, .serial = ++tree->serial},
                            .def = {.weight = 1, .order = {BY_PRIORITY}},
                            .ready.precedes = order_precedes,
                            .lowest_priority = INT64_MAX};
}

static void job_init(struct queue_tree *tree, struct job *job, const char *name)
{
    *job = (struct job){.entity = {.name = name, .is_job = true, .serial = ++tree->serial},
                        .tree = tree,
                        .lowest_priority = INT64_MAX};
}

stow_status queue_tree_init(struct queue_tree *tree, struct cluster *cluster)
{
    *tree = (struct queue_tree){.cluster = cluster,
                                .policy = {.overcommit = 1, .reserve_after = NEVER},
                                .wake_at = NEVER,
                                .version = 1};
    cluster->on_owned_task = usage_on_task_change;
    queue_init(tree, &tree->root, NULL);
    job_init(tree, &tree->default_job, NULL);
    tree->default_job.progress.is_admitted = true;
    if (!vec_reserve(&tree->parked, 1))
        return STOW_ENOMEM;
    return job_define(&tree->default_job, (struct job_def){&tree->root});
}

static void free_entity(struct queue_tree *tree, struct sched_entity *entity)
{
    if (entity->is_job) {
        struct job *job = (struct job *)entity;
        EACH_IN (i, &job->roles)
            free(job->roles.at[i]);
        vec_free(&job->roles);
        vec_free(&job->pending);
        vec_free(&job->parked);
        vec_free(&job->vacancies);
    } else {
        struct queue *queue = (struct queue *)entity;
        for (struct sched_entity *child; (child = queue->first_child);) {
            queue->first_child = child->next_sibling;
            free_entity(tree, child);
        }
        vec_free(&queue->ready);
        vec_free(&queue->ready_by_share);
    }
    vec_free(&entity->usages);
    if (entity != &tree->root.entity && entity != &tree->default_job.entity)
        free(entity);
}

static void free_domain_trees(struct queue_tree *tree)
{
    for (size_t i = 0; i < CACHED_DOMAIN_TREES; i++)
        domain_tree_free(&tree->domain_trees[i]);
}

const struct domain_tree *queue_tree_domains(struct queue_tree *tree,
                                             const struct domain_layout *layout)
{
    if (tree->domain_trees_collection != tree->cluster->collections)
        free_domain_trees(tree);
    tree->domain_trees_collection = tree->cluster->collections;
    size_t i = 0;
    while (i < CACHED_DOMAIN_TREES &&
           (tree->domain_trees[i].layout != layout || !tree->domain_trees[i].domains.count))
        i++;
    if (i == CACHED_DOMAIN_TREES) {
        do
            i = tree->domain_tree_misses++ % CACHED_DOMAIN_TREES;
        while (i == tree->last_domain_tree);
    }
    tree->last_domain_tree = i;
    struct domain_tree *domains = &tree->domain_trees[i];
    return domain_tree_update(domains, tree->cluster, layout) == STOW_OK ? domains : NULL;
}

void queue_tree_free(struct queue_tree *tree)
{
    free_domain_trees(tree);
    residents_free(tree);
    free_entity(tree, &tree->root.entity);
    vec_free(&tree->pending_arrivals);
    vec_free(&tree->parked);
    vec_free(&tree->holding);
    vec_free(&tree->vacant);
    share_history_clear(tree);
    map_free(&tree->run_time_ratios);
    tree->first_stale = NULL;
}

void queue_tree_set_policy(struct queue_tree *tree, struct queue_tree_policy policy)
{
    tree->policy = policy;
    tree->default_job.def.uses_kube_scheduler = policy.default_job_uses_kube_scheduler;
    tree->node_changes = tree->cluster->node_changes - 1; /* forces a full refresh */
}

void queue_mark_atoms(const struct queue *queue)
{
    const void *const atoms[] = {queue->entity.name, queue->def.limit, queue->def.deserved,
                                 queue->def.guarantee};
    for (size_t i = 0; i < COUNT_OF(atoms); i++)
        atom_mark(atoms[i]);
    EACH_CHILD (child, queue) {
        if (!child->is_job) {
            queue_mark_atoms((const struct queue *)child);
            continue;
        }
        const struct job *job = (const struct job *)child;
        atom_mark(child->name);
        atom_mark(job->def.caps);
        atom_mark(job->def.minimum);
        atom_mark(job->def.topology);
        atom_mark(job->def.scoring);
        EACH_OF (const struct vacancy, v, job->vacancies.at, job->vacancies.count)
            atom_mark_all((const void *[]){v->name, v->node, v->labels, v->spec}, 4);
        EACH_IN (i, &job->roles) {
            atom_mark(job->roles.at[i]->name);
            atom_mark(job->roles.at[i]->placeholder);
            atom_mark(job->roles.at[i]->placeholder_labels);
        }
    }
}

struct queue *queue_create(struct queue_tree *tree, const char *name)
{
    struct queue *queue = malloc(sizeof *queue);
    if (queue)
        queue_init(tree, queue, name);
    return queue;
}

/* Sets the depths of the queue and its descendants, and returns the greatest of them. */
static uint32_t set_depths(struct queue *queue, uint32_t depth)
{
    uint32_t deepest = queue->depth = depth;
    EACH_CHILD (child, queue) {
        uint32_t below = child->is_job ? 0 : set_depths((struct queue *)child, depth + 1);
        deepest = below > deepest ? below : deepest;
    }
    return deepest;
}

static stow_status move_queue(struct queue_tree *tree, struct queue *queue, struct queue *parent)
{
    for (const struct queue *above = parent; above; above = above->entity.parent)
        if (above == queue)
            return STOW_ERANGE;
    if (!reserve_for_child(tree, parent, &queue->entity))
        return STOW_ENOMEM;
    uint32_t depth = queue->depth;
    if (set_depths(queue, parent->depth + 1) >= MAX_QUEUE_DEPTH) {
        set_depths(queue, depth);
        return STOW_ERANGE;
    }
    detach(tree, &queue->entity);
    attach(tree, &queue->entity, parent);
    return STOW_OK;
}

stow_status queue_define(struct queue_tree *tree, struct queue *queue, struct queue_def def)
{
    struct sched_entity *entity = &queue->entity;
    if (!track_all(tree, entity, def.limit) || !track_all(tree, entity, def.deserved) ||
        !track_all(tree, entity, def.guarantee))
        return STOW_ENOMEM;
    if (def.parent && def.parent != entity->parent)
        TRY(move_queue(tree, queue, def.parent));
    if (memcmp(def.order, queue->def.order, sizeof def.order) != 0)
        EACH_CHILD (child, queue)
            order_mark_stale(tree, child);
    if (def.limit != queue->def.limit) /* jobs that could never run might now */
        queue_tree_set_policy(tree, tree->policy);
    queue->def = def;
    if (!def.parent) { /* a cap's limits do not depend on the tree */
        EACH_IN (i, &entity->usages)
            entity->usages.at[i].limit = UNSET;
        EACH_AMOUNT (i, def.limit)
            entity_usage(entity, def.limit[i].resource)->limit = def.limit[i].value;
    }
    tree->are_amounts_stale = tree->are_queues_stale = true;
    return STOW_OK;
}

/* Takes an entity out of the tree. The list of stale entities is singly linked, so a stale entity
 * gets off that list by a refresh. */
static void remove_entity(struct queue_tree *tree, struct sched_entity *entity)
{
    if (entity->is_stale)
        queue_tree_refresh(tree);
    detach(tree, entity);
}

void queue_free(struct queue_tree *tree, struct queue *queue)
{
    remove_entity(tree, &queue->entity);
    tree->are_amounts_stale = true;
    free_entity(tree, &queue->entity);
}

/* Adds the job to the counts of gangs and of its caps' users, or subtracts it. */
static void count_job(struct job *job, int sign)
{
    job->tree->gang_count += job_def_is_gang(&job->def) ? (size_t)sign : 0;
    EACH (i, job->def.caps)
        job->def.caps[i]->charged_job_count += (size_t)sign;
}

static bool track_in_caps(struct job *job, struct queue *const *caps)
{
    EACH (i, caps)
        EACH_IN (j, &job->entity.usages)
            if (!usage_track_resource(job->tree, &caps[i]->entity,
                                      job->entity.usages.at[j].resource))
                return false;
    return true;
}

stow_status job_define(struct job *job, struct job_def def)
{
    struct queue_tree *tree = job->tree;
    TRY(job_track_resources(job, def.minimum));
    if (!reserve_for_child(tree, def.queue, &job->entity) || !track_in_caps(job, def.caps))
        return STOW_ENOMEM;
    detach(tree, &job->entity);
    count_job(job, -1);
    job->progress.has_had_minimum &= def.minimum == job->def.minimum || !job->def.minimum;
    job->def = def;
    residents_forget_job(job);
    count_job(job, 1);
    attach(tree, &job->entity, def.queue);
    job_wake(job);
    return STOW_OK;
}

struct job *job_create(struct queue_tree *tree, const char *name, struct job_def def)
{
    if (!vec_reserve(&tree->parked, tree->job_count + 2) ||
        !vec_reserve(&tree->holding, tree->job_count + 1))
        return NULL;
    struct job *job = malloc(sizeof *job);
    if (!job)
        return NULL;
    job_init(tree, job, name);
    if (job_define(job, def) != STOW_OK) {
        free_entity(tree, &job->entity);
        return NULL;
    }
    tree->job_count++;
    return job;
}

struct role *job_role(struct job *job, const char *name)
{
    EACH_IN (i, &job->roles)
        if (job->roles.at[i]->name == name)
            return job->roles.at[i];
    struct role *role =
        vec_reserve(&job->roles, job->roles.count + 1) ? malloc(sizeof *role) : NULL;
    if (role) {
        *role = (struct role){{NO_TASK}, job, name};
        vec_put(&job->roles, role);
    }
    return role;
}

stow_status job_track_resources(struct job *job, const struct amount *requests)
{
    return track_all(job->tree, &job->entity, requests) && track_in_caps(job, job->def.caps)
               ? STOW_OK
               : STOW_ENOMEM;
}

bool job_is_empty(const struct job *job)
{
    EACH_IN (i, &job->roles)
        if (job->roles.at[i]->owner.first_task != NO_TASK)
            return false;
    return true;
}

void job_free(struct job *job)
{
    struct queue_tree *tree = job->tree;
    remove_entity(tree, &job->entity);
    heap_remove(&job->in_parked);
    heap_remove(&job->in_holding);
    heap_remove(&job->in_vacant);
    count_job(job, -1);
    tree->job_count--;
    free_entity(tree, &job->entity);
}
