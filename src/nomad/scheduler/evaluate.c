/* Implements an evaluation. It places the canaries, promotes them if all fit, and then places the
 * rest. An allocation that fits nowhere may preempt, but only where Nomad itself would (see
 * eviction.h). */
#include "nomad/scheduler/evaluate.h"

#include "nomad/scheduler/alloc_metric.h"
#include "nomad/scheduler/eviction.h"
#include "nomad/scheduler/obstacles.h"
#include "nomad/scheduler/sample.h"
#include "sched/engine/choose.h"

/* A group that has failed in this evaluation. */
struct failure {
    struct metric_builder builder;
    struct alloc_list unplaced;
    bool is_canary_failure;
    bool stops_updates; /* an update of a running allocation has failed too */
};

struct evaluation {
    struct nomad_plan *plan;
    struct nomad *nomad;
    struct job_record *record;
    struct nomad_strategy strategy;
    struct map failures; /* group -> struct failure */

    /* The rest concern the group that was tried last. */
    const struct nomad_group *group;
    size_t sample_size;      /* how many nodes a rerun compares; 0 to compare all */
    size_t overfill_checked; /* how many of the job's allocations may_overfill() has checked */
    bool may_overfill;       /* Nomad may prefer a node that it would overfill */
    const char *our_preemption_node; /* as in struct metric_builder */
};

static struct failure *fail(struct evaluation *e, struct nomad_alloc *alloc)
{
    struct map_slot *slot = must_slot(&e->failures, alloc->group);
    if (!slot->pointer) {
        slot->pointer = must(malloc(sizeof(struct failure)));
        *(struct failure *)slot->pointer =
            (struct failure){{e->nomad, alloc->group}, .is_canary_failure = alloc->is_canary};
    }
    struct failure *failure = slot->pointer;
    must_push(&failure->unplaced, alloc);
    if (e->our_preemption_node && e->group == alloc->group)
        failure->builder.our_preemption_node = e->our_preemption_node;
    return failure;
}

static void evict(struct evaluation *e, struct nomad_alloc *victim, struct nomad_alloc *preemptor)
{
    const struct nomad_job *job = victim->job_record->job;
    bool needs_replacement = alloc_is_live(victim) && !job->is_stopped;
    UNDO_SAVE(&e->nomad->undo_log, *victim);
    EACH_IN (i, &victim->job_record->to_place) /* its replacement may already be waiting */
        if (victim->job_record->to_place.at[i]->predecessor == victim &&
            victim->job_record->to_place.at[i]->plan_status == ALLOC_UNPLACED)
            victim->successor = victim->job_record->to_place.at[i];
    plan_stop_alloc(e->plan, victim);
    victim->plan_status = ALLOC_EVICTED;
    victim->preemptor = preemptor;
    must_push(&e->plan->evicted, victim);
    if (victim->group)
        must_slot(&e->strategy.evictions, victim->group->key)->number++;
    struct nomad_group *group = alloc_current_group(e->nomad, victim);
    if (needs_replacement && group && !victim->successor) {
        victim->successor =
            plan_add_alloc(e->plan, victim->job_record, group, victim->index, victim);
        victim->successor->node = job_is_system(job) ? victim->node : NO_NODE;
        victim->successor->obstacle = obstacle_after_eviction(victim, group);
    }
    if (victim->successor)
        victim->successor->affects_verdict = preemptor->affects_verdict || victim->affects_verdict;
}

static void place_on(struct evaluation *e, struct nomad_alloc *alloc, node_id node)
{
    struct decision *decision = &e->plan->decision;
    EACH_IN (i, &decision->victims)
        evict(e, e->nomad->alloc_of_task.at[decision->victims.at[i]], alloc);
    decision->victims.count = 0;
    must_succeed(task_assign(e->nomad->cluster, alloc->task, node));
    alloc->node = node;
    alloc->plan_status = ALLOC_KEPT;
    must_push(&e->record->allocs, alloc);
}

static void start_group(struct evaluation *e, const struct nomad_alloc *alloc)
{
    struct cluster *cluster = e->nomad->cluster;
    bool chooses = !job_is_system(alloc->group->job) && cluster->node_count;
    e->group = alloc->group;
    e->sample_size =
        chooses && cluster->perturbation.shuffle_seed ? sample_size(e->nomad, alloc) : 0;
    e->overfill_checked = 0;
    e->may_overfill = false;
    e->our_preemption_node = NULL;
    map_free(&e->strategy.refused);
    if (chooses && alloc->group->count > 2 && e->record->to_place.count > 2)
        must_succeed(choose_expect_many(cluster, alloc->task));
}

/* Replaces our victims in the plan's decision with those that Nomad would choose on the node.
 * Returns false if Nomad would find none, unless --assume stowplan keeps ours. */
static bool confirm_victims(struct evaluation *e, struct nomad_alloc *alloc, node_id node)
{
    enum eviction eviction = eviction_predict(&e->strategy, alloc, node, &e->plan->decision);
    if (eviction == EVICTION_WORKS)
        return true;
    if (notes_is_accepted(&e->nomad->notes, ASSUME_STOWPLAN))
        return alloc->needs_our_preemption = true;
    e->plan->decision.victims.count = 0;
    e->may_overfill |= eviction == EVICTION_OVERFILLS;
    e->our_preemption_node =
        e->our_preemption_node ? e->our_preemption_node : nomad_node_name(e->nomad, node);
    return false;
}

/* Returns whether Nomad may pick a node where its victims would not free enough. That can happen
 * only on a node that runs the same job. A node that runs the same group scores too low to win,
 * unless a spread or an affinity raises it. */
static bool may_overfill(struct evaluation *e, const struct nomad_alloc *alloc)
{
    const struct nomad_group *group = alloc->group;
    struct decision unused = {0};
    for (; !e->may_overfill && e->overfill_checked < e->record->allocs.count;
         e->overfill_checked++) {
        const struct nomad_alloc *own = e->record->allocs.at[e->overfill_checked];
        if (own->task != NO_TASK && own->node != NO_NODE &&
            (own->group_name != group->name || group->affinities || group->spreads))
            e->may_overfill =
                eviction_predict(&e->strategy, alloc, own->node, &unused) == EVICTION_OVERFILLS;
    }
    decision_free(&unused);
    return e->may_overfill;
}

static bool find_victims_on(struct evaluation *e, const struct nomad_alloc *alloc, node_id node)
{
    struct victim_search search = {e->nomad->cluster, translate_task_class(e->nomad, alloc),
                                   alloc->task, .strategy = &e->strategy.base};
    enum victim_outcome outcome;
    must_succeed(victims_find(&search, node, &outcome));
    for (size_t i = 0; outcome == VICTIMS_FOUND && i < search.victims.count; i++)
        must_push(&e->plan->decision.victims, search.victims.at[i].task);
    victim_search_free(&search);
    return outcome == VICTIMS_FOUND;
}

/* Returns the best node on which we could preempt, and puts our victims in the plan's decision. */
static node_id propose_preemption(struct evaluation *e, const struct nomad_alloc *alloc)
{
    if (e->sample_size) {
        node_id node = sample_choose(e->nomad, alloc, e->sample_size, &e->strategy);
        return node != NO_NODE && find_victims_on(e, alloc, node) ? node : NO_NODE;
    }
    must_succeed(
        preempt_find_with(e->nomad->cluster, alloc->task, &e->strategy.base, &e->plan->decision));
    return e->plan->decision.node;
}

/* Excludes every node on which Nomad could not preempt. One pass over the nodes costs less than
 * searching for the next best node again and again. */
static void exclude_all_failing_nodes(struct evaluation *e, const struct nomad_alloc *alloc)
{
    struct decision unused = {0};
    for (node_id node = 0; node < e->nomad->nodes.count; node++)
        if (eviction_predict(&e->strategy, alloc, node, &unused) != EVICTION_WORKS)
            must(map_slot(&e->strategy.refused, 1 + (uint64_t)node));
    e->strategy.base.serial = ++e->plan->evaluations;
    decision_free(&unused);
}

static node_id find_by_preempting(struct evaluation *e, struct nomad_alloc *alloc)
{
    enum {
        REFUSALS_BEFORE_FULL_SCAN = 8
    };
    node_id node;
    for (size_t refusals = 1;
         (node = propose_preemption(e, alloc)) != NO_NODE && !confirm_victims(e, alloc, node);
         refusals++) {
        must(map_slot(&e->strategy.refused, 1 + (uint64_t)node));
        if (refusals == REFUSALS_BEFORE_FULL_SCAN)
            exclude_all_failing_nodes(e, alloc);
    }
    alloc->nomad_may_overfill =
        node != NO_NODE && !e->nomad->cluster->perturbation.shuffle_seed && may_overfill(e, alloc);
    return node;
}

static node_id find_anywhere(struct evaluation *e, struct nomad_alloc *alloc)
{
    struct cluster *cluster = e->nomad->cluster;
    node_id node =
        alloc->group->is_sticky && alloc->predecessor ? alloc->predecessor->node : NO_NODE;
    if (node != NO_NODE && task_class_fits(cluster, translate_task_class(e->nomad, alloc), node))
        return node;
    if (e->sample_size)
        node = sample_choose(e->nomad, alloc, e->sample_size, NULL);
    else
        must_succeed(choose_node(cluster, alloc->task, &node));
    return node != NO_NODE || !nomad_may_preempt(e->nomad, alloc->group->job)
               ? node
               : find_by_preempting(e, alloc);
}

static bool preempt_on_own_node(struct evaluation *e, struct nomad_alloc *alloc)
{
    return nomad_may_preempt(e->nomad, alloc->group->job) &&
           find_victims_on(e, alloc, alloc->node) && confirm_victims(e, alloc, alloc->node);
}

/* Tries a system job's allocation on its node. If the job's constraints rule the node out, the
 * allocation is dropped, which is not a failure. */
static void try_system_alloc(struct evaluation *e, struct nomad_alloc *alloc)
{
    const struct task_class *class = translate_task_class(e->nomad, alloc);
    const struct filter *refusing = nomad_first_refusal(e->nomad->cluster, class, alloc->node);
    if (refusing && !reason_is_exhaustion(refusing->reason))
        alloc->plan_status = ALLOC_DROPPED;
    else if (!refusing || preempt_on_own_node(e, alloc))
        place_on(e, alloc, alloc->node);
    else
        metric_builder_add(&fail(e, alloc)->builder, refusing, alloc->node);
}

/* Handles the extra allocation that reconcile_system() adds. It fails only if the group runs on no
 * node and has not failed already. */
static void check_system_group(struct evaluation *e, struct nomad_alloc *alloc)
{
    bool has_node = map_get(&e->failures, alloc->group);
    EACH_IN (i, &e->record->allocs)
        has_node |= alloc_is_live(e->record->allocs.at[i]) &&
                    e->record->allocs.at[i]->group_name == alloc->group_name;
    if (has_node)
        alloc->plan_status = ALLOC_DROPPED;
    else
        metric_builder_add_all(&fail(e, alloc)->builder, alloc);
}

/* Tries to place one allocation. Its predecessor is removed first, and is put back if the placement
 * fails, except in a system job. A canary runs beside its predecessor instead. */
static void try_placing(struct evaluation *e, struct nomad_alloc *alloc)
{
    struct cluster *cluster = e->nomad->cluster;
    struct nomad_alloc *old =
        alloc->predecessor && !alloc->is_canary && alloc_is_live(alloc->predecessor)
            ? alloc->predecessor
            : NULL;
    bool is_system = job_is_system(alloc->group->job), frees_old = old && old->task != NO_TASK;
    LIST(struct grant) grants = frees_old ? task_grants(cluster, old->task) : NULL;
    if (frees_old) {
        must_succeed(task_unbind(cluster, old->task));
        map_remove(&e->strategy.refused, 1 + (uint64_t)old->node);
    }
    translate_planned(e->nomad, alloc);
    if (!e->group || e->group != alloc->group)
        start_group(e, alloc);
    node_id node;
    if (is_system)
        (alloc->node == NO_NODE ? check_system_group : try_system_alloc)(e, alloc);
    else if ((node = find_anywhere(e, alloc)) != NO_NODE)
        place_on(e, alloc, node);
    else
        metric_builder_add_all(&fail(e, alloc)->builder, alloc);
    if (alloc->plan_status != ALLOC_KEPT)
        translate_remove(e->nomad, alloc);
    if (old && (alloc->plan_status != ALLOC_UNPLACED || is_system))
        plan_stop_alloc(e->plan, old);
    else if (frees_old)
        must_succeed(task_bind(cluster, old->task, old->node, grants));
}

static bool is_update(const struct nomad_alloc *alloc)
{
    return alloc->predecessor && alloc_is_live(alloc->predecessor);
}

/* Tries an allocation, unless its group has failed already, in which case it is only counted.
 * Updates are the exception: failed new allocations use up only their own share of max_parallel,
 * and the rollout continues with the rest. */
static void try_one(struct evaluation *e, struct nomad_alloc *alloc)
{
    struct failure *failure = map_get(&e->failures, alloc->group);
    alloc->metric = NULL;
    if (!failure || job_is_system(alloc->group->job) ||
        (is_update(alloc) && !failure->is_canary_failure && !failure->stops_updates &&
         (int64_t)failure->unplaced.count < alloc->group->policies.update_parallel))
        try_placing(e, alloc);
    else if (failure->is_canary_failure == alloc->is_canary)
        fail(e, alloc);
    if (alloc->plan_status == ALLOC_UNPLACED && is_update(alloc))
        ((struct failure *)map_get(&e->failures, alloc->group))->stops_updates = true;
}

/* Returns 0 or 1. The group's index, modulo 3, picks one of the bits 1 to 3 of the seed. */
static uint64_t pass_of_group(const struct nomad_group *group, uint64_t seed)
{
    return (seed >> (1 + (group - group->job->groups) % 3)) & 1;
}

/* Tries either the canaries or the other allocations. Nomad takes a job's groups in any order, so a
 * rerun defers some groups at random to a second pass. */
static void try_all(struct evaluation *e, bool canaries)
{
    uint64_t seed =
        e->record->job->group_count > 1 ? e->nomad->cluster->perturbation.shuffle_seed : 0;
    for (uint64_t pass = 0; pass < (seed ? 2U : 1U); pass++) {
        EACH_IN (i, &e->record->to_place) {
            struct nomad_alloc *alloc = e->record->to_place.at[i];
            const struct nomad_group *group = alloc->group;
            if (alloc->plan_status == ALLOC_UNPLACED && alloc->is_canary == canaries &&
                !alloc_is_skipped(alloc) && (!seed || pass_of_group(group, seed) == pass))
                try_one(e, alloc);
        }
    }
}

/* Promotes the canaries of each group in which all of them were placed, and stops what they
 * replace. Other canaries stay in `to_place`. */
static void promote(struct evaluation *e)
{
    struct job_record *record = e->record;
    size_t left = 0;
    EACH_IN (i, &record->to_place) {
        struct nomad_alloc *alloc = record->to_place.at[i];
        if (!alloc->is_canary || alloc_is_skipped(alloc) || map_get(&e->failures, alloc->group))
            record->to_place.at[left++] = alloc;
        else if (alloc->predecessor && alloc_is_live(alloc->predecessor))
            plan_stop_alloc(e->plan, alloc->predecessor);
        else if (alloc_is_live(alloc) && alloc->index >= alloc->group->count)
            plan_stop_alloc(e->plan, alloc);
    }
    record->to_place.count = left;
}

/* Keeps a victim from counting against the verdict when its group is no worse off. A group's
 * allocations are interchangeable, so one that was blocked and is now placed makes up for a victim
 * that finds no node. */
static void offset_victims(struct evaluation *e, const struct failure *failure)
{
    const struct job_record *record = e->record;
    size_t next = 0;
    for (size_t i = 0; i < failure->unplaced.count && next < record->allocs.count; i++) {
        struct nomad_alloc *missing = failure->unplaced.at[i];
        while (missing->affects_verdict && next < record->allocs.count) {
            struct nomad_alloc *placed = record->allocs.at[next++];
            if (!placed->id && !placed->affects_verdict && placed->group == missing->group &&
                alloc_is_live(placed) &&
                (!placed->predecessor || placed->predecessor->status != CLIENT_ACTIVE)) {
                placed->affects_verdict = true;
                missing->affects_verdict = false;
            }
        }
    }
}

static void finish(struct evaluation *e)
{
    struct failure *failure;
    for (size_t cursor = 0; (failure = map_next_pointer(&e->failures, &cursor));) {
        const struct alloc_metric *metric =
            metric_builder_finish(&failure->builder, (int64_t)failure->unplaced.count);
        EACH_IN (i, &failure->unplaced)
            failure->unplaced.at[i]->metric = metric;
        if (!e->plan->only_replaces && !job_is_system(e->record->job))
            offset_victims(e, failure);
        vec_free(&failure->unplaced);
        free(failure);
    }
    size_t left = 0;
    EACH_IN (i, &e->record->to_place)
        if (e->record->to_place.at[i]->plan_status == ALLOC_UNPLACED ||
            e->record->to_place.at[i]->is_canary)
            e->record->to_place.at[left++] = e->record->to_place.at[i];
    e->record->to_place.count = left;
    map_free(&e->failures);
    nomad_strategy_free(&e->strategy);
}

void nomad_evaluate(struct nomad_plan *plan, struct job_record *record)
{
    struct evaluation e = {plan, plan->nomad, record,
                           nomad_strategy_make(plan->nomad, record, ++plan->evaluations)};
    try_all(&e, true);
    promote(&e);
    try_all(&e, false);
    finish(&e);
}
