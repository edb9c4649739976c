/* Reconciles one group at a time. It classifies the group's allocations, and then fills the group's
 * count, or for a system job covers each node. A "name" is Nomad's allocation name, which the index
 * determines. */
#include "nomad/scheduler/reconcile.h"

#include "nomad/scheduler/alloc_metric.h"
#include "nomad/scheduler/feasibility.h"
#include "nomad/scheduler/obstacles.h"
#include "sched/engine/diagnosis.h"
#include "sched/engine/transaction.h"

struct reconciler {
    struct nomad_plan *plan;
    struct nomad *nomad;
    struct job_record *record;
    struct nomad_group *group;
    int64_t count;
    /* Whether to update allocations: the job is proposed, or its deployment is under way. */
    bool should_update;
    struct alloc_list kept;     /* the allocations that keep their names */
    struct alloc_list outdated; /* the kept allocations that must be replaced */
    struct alloc_list stuck;    /* those that do not run, and cannot be replaced */
    /* The version that is_same_job() last compared, and its answer. */
    const struct nomad_job *compared;
    bool is_same_as_compared;
    struct map ended; /* name -> the failed or displaced allocation that had it */
};

/* Returns a nonzero key for the allocation's name: its index, or for a system job its node. */
static uint64_t name_of(const struct reconciler *c, const struct nomad_alloc *alloc)
{
    return 1 + (job_is_system(c->group->job) ? alloc->node : (uint64_t)alloc->index);
}

/* Returns whether the allocation must leave its node: the node is gone or lost, or a drain has
 * marked the allocation for migration. */
static bool is_displaced(const struct nomad *nomad, const struct nomad_alloc *alloc)
{
    if (alloc->node == NO_NODE)
        return nomad->shows_all_nodes;
    return alloc->is_migrating || node_is_lost(nomad->nodes.at[alloc->node]);
}

static bool is_up_to_date(const struct reconciler *c, const struct nomad_alloc *alloc)
{
    return alloc->group && alloc->group->digest == c->group->digest;
}

/* Returns whether `job` resubmits `old` unchanged. The server adds fields, so we can only check
 * that `old` has every field of `job`. */
static bool is_same_job(struct nomad *nomad, const struct nomad_job *job,
                        const struct nomad_job *old)
{
    size_t count = atom_size(old->field_hashes) / sizeof(uint64_t), at = 0;
    for (size_t i = 0; i < atom_size(job->field_hashes) / sizeof(uint64_t); i++) {
        while (at < count && old->field_hashes[at] < job->field_hashes[i])
            at++;
        if (at == count || old->field_hashes[at] != job->field_hashes[i])
            return false;
    }
    for (size_t i = 0; i < job->group_count; i++) {
        struct nomad_group *own = &job->groups[i], *other = job_group(old, own->name);
        if (!other || own->count != other->count || own->digest != other->digest ||
            memcmp(&own->policies, &other->policies, sizeof own->policies) != 0 ||
            translate_group(nomad, own, 0, NULL) != translate_group(nomad, other, 0, NULL))
            return false;
    }
    return job->group_count == old->group_count && job->is_stopped == old->is_stopped;
}

/* Returns whether the proposed or current job differs from the version that the allocation runs. */
static bool has_job_changed(struct reconciler *c, const struct nomad_alloc *alloc)
{
    if (!alloc->group)
        return c->record->is_proposed;
    if (c->record->stored && alloc->group->job->modify_index < c->record->stored->modify_index)
        return true;
    if (!c->record->is_proposed)
        return false;
    if (c->compared != alloc->group->job)
        c->is_same_as_compared =
            is_same_job(c->nomad, c->group->job, c->compared = alloc->group->job);
    return !c->is_same_as_compared;
}

static void assume_unchanged(const struct reconciler *c, const char *consequence)
{
    if (c->record->is_proposed)
        notes_assume(&c->nomad->notes,
                     atom_format(c->nomad->atoms, "%s is unchanged; any change would %s",
                                 c->record->key, consequence));
}

/* Returns whether this is finished batch work, which does not run again until its job changes. */
static bool is_finished(struct reconciler *c, const struct nomad_alloc *alloc)
{
    const struct nomad_job *job = c->group->job;
    bool is_over = alloc->status == CLIENT_COMPLETE ||
                   (alloc->status == CLIENT_FAILED && !c->record->is_proposed &&
                    obstacle_after_failure(alloc));
    if (!job_is_batch(job) || job_is_parent(job) || !is_over || has_job_changed(c, alloc))
        return false;
    assume_unchanged(c, "run its finished allocations again");
    return true;
}

/* Returns the obstacle to replacing an allocation that has failed or lost its node. Any change to a
 * batch job lifts the obstacle. For other jobs, only a change that cannot be made in place does. */
static const struct obstacle *obstacle_of(struct reconciler *c, const struct nomad_alloc *alloc)
{
    const struct nomad_job *job = c->group->job;
    bool has_failed = alloc->status == CLIENT_FAILED;
    const struct obstacle *found = NULL;
    if (has_failed)
        found = obstacle_after_failure(alloc);
    else if (alloc->status != CLIENT_ACTIVE)
        return obstacle_to_adding(c->record, c->group);
    else if (alloc->node != NO_NODE && !job_is_system(job) &&
             text_is(c->nomad->nodes.at[alloc->node]->traits.state, "disconnected"))
        found = obstacle_while_disconnected(c->nomad, alloc);
    bool is_superseded = found && has_job_changed(c, alloc) &&
                         ((has_failed && job_is_batch(job)) || !is_up_to_date(c, alloc));
    return is_superseded ? obstacle_to_updating(c->record, c->group) : found;
}

/* Returns whether an allocation that has failed or lost its node will certainly not be replaced. */
static bool is_stuck(struct reconciler *c, const struct nomad_alloc *alloc)
{
    const struct obstacle *obstacle =
        alloc->status == CLIENT_ACTIVE || alloc->status == CLIENT_FAILED ? obstacle_of(c, alloc)
                                                                         : NULL;
    return obstacle && obstacle->is_final && !alloc->is_canary && c->count &&
           !job_is_system(c->group->job);
}

static void classify_allocs(struct reconciler *c)
{
    EACH_IN (i, &c->record->allocs) {
        struct nomad_alloc *alloc = c->record->allocs.at[i];
        if (alloc->group_name != c->group->name || !alloc_is_kept(alloc) || alloc->is_stopping ||
            alloc->has_successor)
            continue;
        if (alloc_is_live(alloc) && c->record->is_proposed && alloc->is_canary &&
            !is_up_to_date(c, alloc)) {
            plan_stop_alloc(c->plan, alloc);
        } else if (alloc_is_live(alloc) ? !is_displaced(c->nomad, alloc) : is_finished(c, alloc)) {
            must_push(&c->kept, alloc);
        } else if (is_stuck(c, alloc)) {
            must_push(&c->stuck, alloc);
        } else {
            if (alloc_is_live(alloc) && c->record->is_proposed)
                plan_stop_alloc(c->plan, alloc);
            ((struct map_slot *)must(map_slot(&c->ended, name_of(c, alloc))))->pointer = alloc;
        }
    }
}

/* Returns whether the new version fits on the allocation's node. Like Nomad, it ignores whether the
 * node is still eligible. */
static bool could_stay(struct reconciler *c, struct nomad_alloc *alloc)
{
    struct cluster *cluster = c->nomad->cluster;
    struct nomad_alloc probe = {c->record, .group = c->group, .index = alloc->index};
    struct transaction transaction = transaction_begin(cluster);
    must_succeed(task_unbind(cluster, alloc->task));
    translate_planned(c->nomad, &probe);
    const struct task_class *class = translate_task_class(c->nomad, &probe);
    bool fits = true;
    for (const struct filter *f = class->filters; fits && f < class->filters + class->filter_count;
         f++)
        fits = f->reason == OUTSIDE_BY_STATE || !filter_rejects_node(cluster, f, alloc->node);
    transaction_rollback(cluster, transaction);
    return fits;
}

/* Updates the allocation in place, if its job has changed. Returns false if it must be replaced
 * instead. */
static bool update_in_place(struct reconciler *c, struct nomad_alloc *alloc)
{
    struct nomad *nomad = c->nomad;
    bool can_stay = is_up_to_date(c, alloc) && (alloc->task == NO_TASK || could_stay(c, alloc));
    if (!has_job_changed(c, alloc)) {
        if (!can_stay)
            assume_unchanged(c, "replace its allocations on nodes that no longer suit it");
        return true;
    }
    if (!can_stay)
        return false;
    UNDO_SAVE(&nomad->undo_log, *alloc);
    alloc->size = c->group->size; /* a task's lifecycle may have changed */
    alloc->group = c->group;
    alloc->plan_status = ALLOC_UPDATED;
    if (alloc->task != NO_TASK) {
        LIST(struct grant) grants = task_grants(nomad->cluster, alloc->task);
        translate_remove(nomad, alloc);
        translate_running(nomad, alloc);
        must_succeed(task_bind(nomad->cluster, alloc->task, alloc->node, grants));
    }
    return true;
}

static void add_missing(struct reconciler *c, int64_t index, uint64_t name, node_id node)
{
    const struct map_slot *slot = map_find(&c->ended, name);
    struct nomad_alloc *ended = slot ? slot->pointer : NULL;
    struct nomad_group *group = ended && job_awaits_promotion(c->record, c->group->name)
                                    ? alloc_current_group(c->nomad, ended)
                                    : c->group;
    struct nomad_alloc *added = plan_add_alloc(c->plan, c->record, group, index, ended);
    added->node = node;
    added->obstacle = ended ? obstacle_of(c, ended) : obstacle_to_adding(c->record, c->group);
}

static struct nomad_alloc *add_replacement(struct reconciler *c, struct nomad_alloc *old)
{
    struct nomad_alloc *added = plan_add_alloc(c->plan, c->record, c->group, old->index, old);
    added->obstacle = obstacle_to_updating(c->record, c->group);
    return added;
}

static int by_index(const void *left, const void *right)
{
    const struct nomad_alloc *a = *(struct nomad_alloc *const *)left,
                             *b = *(struct nomad_alloc *const *)right;
    return a->index != b->index           ? ORDER(a->index, b->index)
           : a->is_canary != b->is_canary ? ORDER(b->is_canary, a->is_canary)
                                          : ORDER(a->task, b->task);
}

/* Drops kept allocations above the group's count, from the highest index. A running canary takes
 * the place of the allocation with its name. Returns the number of such canaries. */
static int64_t trim_to_count(struct reconciler *c)
{
    int64_t canaries = 0;
    size_t count = 0;
    vec_sort(&c->kept, by_index);
    EACH_IN (i, &c->kept) {
        struct nomad_alloc *alloc = c->kept.at[i];
        canaries += alloc->is_canary;
        if ((int64_t)(count + c->stuck.count) < c->count &&
            (!count || c->kept.at[count - 1]->index != alloc->index))
            c->kept.at[count++] = alloc;
        else if (c->should_update)
            plan_stop_alloc(c->plan, alloc);
    }
    c->kept.count = count;
    return canaries;
}

/* Returns the lowest index from `*index` on that no kept allocation has, and advances `*index`.
 * `*at` is a cursor into the kept list. */
static int64_t next_free_index(const struct reconciler *c, int64_t *index, size_t *at)
{
    for (; *at < c->kept.count && c->kept.at[*at]->index <= *index; ++*at)
        *index += c->kept.at[*at]->index == *index;
    return (*index)++;
}

/* Adds a replacement, with its obstacle, for each stuck allocation. Stuck allocations keep their
 * names and their share of the count, even at the cost of a running one. */
static void keep_stuck(struct reconciler *c)
{
    EACH_IN (i, &c->stuck) {
        struct nomad_alloc *alloc = c->stuck.at[i];
        plan_add_alloc(c->plan, c->record, c->group, alloc->index, alloc)->obstacle =
            obstacle_of(c, alloc);
        must_push(&c->kept, alloc);
    }
    if (c->stuck.count)
        vec_sort(&c->kept, by_index);
}

static void reconcile_by_count(struct reconciler *c)
{
    const struct group_policies *policies = &c->group->policies;
    int64_t canaries = policies->canaries - trim_to_count(c), index = 0;
    for (size_t i = 0; c->should_update && i < c->kept.count; i++)
        if (!update_in_place(c, c->kept.at[i]))
            must_push(&c->outdated, c->kept.at[i]);
    keep_stuck(c);
    canaries = c->outdated.count && c->record->is_proposed ? canaries : 0;
    size_t replaced = 0, at = 0;
    /* In a rolling update, new allocations use up max_parallel first. */
    int64_t updates_before_new =
        !policies->update_parallel ? INT64_MAX
        : canaries > 0             ? 0
                                   : policies->update_parallel - c->count + (int64_t)c->kept.count;
    for (; (int64_t)replaced < updates_before_new && replaced < c->outdated.count; replaced++)
        add_replacement(c, c->outdated.at[replaced]);

    /* Canaries take the names of the allocations that they will replace, and then free names. */
    for (; canaries > 0 && replaced < c->outdated.count; canaries--, replaced++)
        add_replacement(c, c->outdated.at[replaced])->is_canary = true;
    for (int64_t missing = c->count - (int64_t)c->kept.count; missing > 0 || canaries > 0;
         missing--) {
        int64_t own = next_free_index(c, &index, &at);
        add_missing(c, own, 1 + (uint64_t)own, NO_NODE);
        c->record->to_place.at[c->record->to_place.count - 1]->is_canary = canaries-- > 0;
    }
    for (; replaced < c->outdated.count; replaced++)
        add_replacement(c, c->outdated.at[replaced]);
}

/* Updates a system job's allocation, and returns whether its node is still covered. A change to the
 * job stops the allocation even if the node is merely ineligible. */
static bool reconcile_on_node(struct reconciler *c, struct nomad_alloc *alloc)
{
    if (!c->record->is_proposed || alloc->node == NO_NODE)
        return true;
    const struct node_traits *traits = &c->nomad->nodes.at[alloc->node]->traits;
    if (has_job_changed(c, alloc) && (!c->count || !node_is_candidate(traits, c->group->job)))
        plan_stop_alloc(c->plan, alloc);
    else if (!update_in_place(c, alloc))
        add_replacement(c, alloc)->node = alloc->node;
    return alloc->plan_status != ALLOC_STOPPED;
}

static void reconcile_system(struct reconciler *c)
{
    struct nomad *nomad = c->nomad;
    bool *is_covered = must_array(nomad->nodes.count, bool);
    EACH_IN (i, &c->kept)
        if (reconcile_on_node(c, c->kept.at[i]) && c->kept.at[i]->node != NO_NODE)
            is_covered[c->kept.at[i]->node] = true;
    struct nomad_alloc probe = {c->record, .group = c->group};
    translate_planned(nomad, &probe);
    for (node_id node = 0; c->count && node < nomad->nodes.count; node++) {
        if (is_covered[node])
            continue;
        const struct filter *refusing =
            nomad_first_refusal(nomad->cluster, translate_task_class(nomad, &probe), node);
        if (!refusing || reason_is_exhaustion(refusing->reason))
            add_missing(c, 0, 1 + (uint64_t)node, node);
    }
    translate_remove(nomad, &probe);
    /* This extra allocation has no node. It fails if the group ends up on no node at all. */
    if (c->count && c->record->is_proposed)
        plan_add_alloc(c->plan, c->record, c->group, 0, NULL);
    free(is_covered);
}

/* Forgets the current deployment if the proposal is a new version, which gets its own. If the
 * stored job is known only from a list, we cannot tell whether the proposal is new. */
static void forget_superseded_deployment(struct nomad *nomad, struct job_record *record)
{
    const struct nomad_job *stored = record->stored;
    if (!record->deployment || (stored->group_count && is_same_job(nomad, record->job, stored)))
        return;
    UNDO_SAVE(&nomad->undo_log, record->deployment);
    record->deployment = stored->group_count || record->deployment->status == DEPLOYMENT_RUNNING
                             ? NULL
                             : &unknown_deployment;
}

void nomad_reconcile(struct nomad_plan *plan, struct job_record *record)
{
    const struct nomad_job *job = record->job;
    EACH_IN (i, &record->to_place)
        if (record->to_place.at[i]->plan_status == ALLOC_UNPLACED)
            record->to_place.at[i]->plan_status = ALLOC_DROPPED;
    record->to_place.count = 0;
    if (record->is_proposed)
        forget_superseded_deployment(plan->nomad, record);
    for (size_t i = 0; record->is_proposed && i < record->allocs.count; i++)
        if (alloc_is_live(record->allocs.at[i]) &&
            !job_group(job, record->allocs.at[i]->group_name))
            plan_stop_alloc(plan, record->allocs.at[i]);
    EACH_OF (struct nomad_group, group, job->groups, job->group_count) {
        struct reconciler c = {plan,
                               plan->nomad,
                               record,
                               group,
                               job->is_stopped ? 0 : group->count,
                               record->is_proposed ||
                                   (record->deployment && !obstacle_to_updating(record, group) &&
                                    !job_is_system(job))};
        classify_allocs(&c);
        (job_is_system(job) ? reconcile_system : reconcile_by_count)(&c);
        vec_free(&c.kept);
        vec_free(&c.stuck);
        vec_free(&c.outdated);
        map_free(&c.ended);
    }
}
