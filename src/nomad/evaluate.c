#include "nomad/evaluate.h"

#include "engine/choose.h"
#include "nomad/explain.h"
#include "nomad/preemption.h"

/* A group that has failed in this evaluation. */
struct failure {
    struct census census;
    struct alloc_list unplaced;
    bool is_of_canary;
};

struct evaluation {
    struct nomad_plan *plan;
    struct nomad *nomad;
    struct roster *roster;
    struct nomad_judge judge;
    struct map failures; /* by group */
    const struct nomad_group *foreseen;
};

static struct failure *fail(struct evaluation *e, struct nomad_alloc *alloc)
{
    struct map_slot *slot = must_slot(&e->failures, alloc->group);
    if (!slot->pointer) {
        slot->pointer = must(malloc(sizeof(struct failure)));
        *(struct failure *)slot->pointer =
            (struct failure){{e->nomad, alloc->group}, .is_of_canary = alloc->is_canary};
    }
    struct failure *failure = slot->pointer;
    must_push(&failure->unplaced, alloc);
    return failure;
}

static void evict(struct evaluation *e, struct nomad_alloc *victim, struct nomad_alloc *preemptor)
{
    const struct nomad_job *job = victim->roster->job;
    bool is_wanted = alloc_is_live(victim) && !job->is_stopped;
    TRAIL(&e->nomad->trail, *victim);
    EACH_IN (i, &victim->roster->agenda) /* its replacement may be waiting already */
        if (victim->roster->agenda.at[i]->predecessor == victim &&
            victim->roster->agenda.at[i]->fate == FATE_WAITS)
            victim->successor = victim->roster->agenda.at[i];
    plan_stop(e->plan, victim);
    victim->fate = FATE_EVICTED;
    victim->preemptor = preemptor;
    must_push(&e->plan->evicted, victim);
    if (victim->group)
        must_slot(&e->judge.evictions, victim->group->key)->number++;
    struct nomad_group *group = alloc_current_group(e->nomad, victim);
    if (is_wanted && group && !victim->successor) {
        victim->successor = plan_want(e->plan, victim->roster, group, victim->index, victim);
        victim->successor->node = job_is_per_node(job) ? victim->node : NO_NODE;
    }
    if (victim->successor)
        victim->successor->counts = preemptor->counts || victim->counts;
}

static void settle_on(struct evaluation *e, struct nomad_alloc *alloc, node_id node)
{
    struct decision *decision = &e->plan->decision;
    EACH_IN (i, &decision->victims)
        evict(e, e->nomad->alloc_of_task.at[decision->victims.at[i]], alloc);
    decision->victims.count = 0;
    must_succeed(choose_accept(e->nomad->cluster, alloc->task, node));
    alloc->node = node;
    alloc->fate = FATE_STAYS;
    must_push(&e->roster->allocs, alloc);
}

static node_id find_anywhere(struct evaluation *e, const struct nomad_alloc *alloc)
{
    struct cluster *cluster = e->nomad->cluster;
    node_id node =
        alloc->group->is_sticky && alloc->predecessor ? alloc->predecessor->node : NO_NODE;
    if (node != NO_NODE && shape_fits(cluster, translate_shape(e->nomad, alloc), node))
        return node;
    if (e->foreseen != alloc->group && alloc->group->count > 2 && e->roster->agenda.count > 2 &&
        cluster->node_count)
        must_succeed(choose_foresee(cluster, alloc->task));
    e->foreseen = alloc->group;
    must_succeed(choose_node(cluster, alloc->task, &node));
    if (node != NO_NODE || !nomad_may_preempt(e->nomad, alloc->group->job))
        return node;
    must_succeed(preempt_find_judged(cluster, alloc->task, &e->judge.judge, &e->plan->decision));
    return e->plan->decision.node;
}

static bool make_room(struct evaluation *e, const struct nomad_alloc *alloc,
                      const struct shape *shape)
{
    struct victim_search search = {e->nomad->cluster, shape, alloc->task, .judge = &e->judge.judge};
    enum victim_outcome outcome = VICTIMS_NONE;
    if (nomad_may_preempt(e->nomad, alloc->group->job))
        must_succeed(victims_find(&search, alloc->node, &outcome));
    for (size_t i = 0; outcome == VICTIMS_FOUND && i < search.victims.count; i++)
        must_push(&e->plan->decision.victims, search.victims.at[i].task);
    victim_search_free(&search);
    return outcome == VICTIMS_FOUND;
}

/* A node that a system job's constraints rule out is no failure. */
static void try_pinned(struct evaluation *e, struct nomad_alloc *alloc)
{
    const struct shape *shape = translate_shape(e->nomad, alloc);
    const struct filter *refusing = explain_first_refusal(e->nomad->cluster, shape, alloc->node);
    if (refusing && !reason_is_exhaustion(refusing->reason))
        alloc->fate = FATE_DROPPED;
    else if (!refusing || make_room(e, alloc, shape))
        settle_on(e, alloc, alloc->node);
    else
        census_add(&fail(e, alloc)->census, refusing, alloc->node);
}

static void try_any_node_at_all(struct evaluation *e, struct nomad_alloc *alloc)
{
    bool has_node = map_get(&e->failures, alloc->group);
    EACH_IN (i, &e->roster->allocs)
        has_node |= alloc_is_live(e->roster->allocs.at[i]) &&
                    e->roster->allocs.at[i]->group_name == alloc->group_name;
    if (has_node)
        alloc->fate = FATE_DROPPED;
    else
        census_add_all(&fail(e, alloc)->census, alloc);
}

/* What it replaces makes way for it, and stays if it fails. A canary runs beside it. */
static void try_placing(struct evaluation *e, struct nomad_alloc *alloc)
{
    struct cluster *cluster = e->nomad->cluster;
    struct nomad_alloc *old =
        alloc->predecessor && !alloc->is_canary && alloc_is_live(alloc->predecessor)
            ? alloc->predecessor
            : NULL;
    bool makes_way = old && old->task != NO_TASK;
    LIST(struct grant) grants = makes_way ? task_at(cluster, old->task)->grants : NULL;
    if (makes_way)
        must_succeed(task_unbind(cluster, old->task));
    translate_planned(e->nomad, alloc);
    node_id node;
    if (job_is_per_node(alloc->group->job))
        (alloc->node == NO_NODE ? try_any_node_at_all : try_pinned)(e, alloc);
    else if ((node = find_anywhere(e, alloc)) != NO_NODE)
        settle_on(e, alloc, node);
    else
        census_add_all(&fail(e, alloc)->census, alloc);
    if (alloc->fate != FATE_STAYS)
        translate_remove(e->nomad, alloc);
    if (old && alloc->fate != FATE_WAITS)
        plan_stop(e->plan, old);
    else if (makes_way)
        must_succeed(task_bind(cluster, old->task, old->node, grants));
}

/* After a group's first failure the rest are only counted. */
static void try_all(struct evaluation *e, bool canaries)
{
    EACH_IN (i, &e->roster->agenda) {
        struct nomad_alloc *alloc = e->roster->agenda.at[i];
        if (alloc->fate != FATE_WAITS || alloc->is_canary != canaries)
            continue;
        const struct failure *failure = map_get(&e->failures, alloc->group);
        alloc->shortfall = NULL;
        if (!failure || job_is_per_node(alloc->group->job))
            try_placing(e, alloc);
        else if (failure->is_of_canary == canaries)
            fail(e, alloc);
    }
}

/* The canaries of a group stay on the agenda until all of them have a node. */
static void promote(struct evaluation *e)
{
    struct roster *roster = e->roster;
    size_t left = 0;
    EACH_IN (i, &roster->agenda) {
        struct nomad_alloc *alloc = roster->agenda.at[i];
        if (!alloc->is_canary || map_get(&e->failures, alloc->group))
            roster->agenda.at[left++] = alloc;
        else if (alloc->predecessor && alloc_is_live(alloc->predecessor))
            plan_stop(e->plan, alloc->predecessor);
        else if (alloc_is_live(alloc) && alloc->index >= alloc->group->count)
            plan_stop(e->plan, alloc);
    }
    roster->agenda.count = left;
}

static void finish(struct evaluation *e)
{
    struct failure *failure;
    for (size_t cursor = 0; (failure = map_next_pointer(&e->failures, &cursor));) {
        const struct shortfall *shortfall =
            census_finish(&failure->census, (int64_t)failure->unplaced.count);
        EACH_IN (i, &failure->unplaced)
            failure->unplaced.at[i]->shortfall = shortfall;
        vec_free(&failure->unplaced);
        free(failure);
    }
    size_t left = 0;
    EACH_IN (i, &e->roster->agenda)
        if (e->roster->agenda.at[i]->fate == FATE_WAITS || e->roster->agenda.at[i]->is_canary)
            e->roster->agenda.at[left++] = e->roster->agenda.at[i];
    e->roster->agenda.count = left;
    map_free(&e->failures);
    map_free(&e->judge.evictions);
}

void nomad_evaluate(struct nomad_plan *plan, struct roster *roster)
{
    struct evaluation e = {plan, plan->nomad, roster,
                           nomad_judge_make(plan->nomad, roster, ++plan->evaluations)};
    try_all(&e, true);
    promote(&e);
    try_all(&e, false);
    finish(&e);
}
