/* Turns a finished plan into the view that `place` prints, and decides its verdict. */
#include "nomad/scheduler/alloc_metric.h"
#include "nomad/scheduler/doubts.h"
#include "nomad/scheduler/obstacles.h"
#include "nomad/whatif/simulation.h"

struct view_builder {
    struct nomad *nomad;
    struct plan_view *view;
    const struct selection *selection;
    struct map seen; /* group or metric -> 1 if its outcome is certain, -1 if it is in doubt */
    bool only_replaces, verdict_is_no;
};

static bool is_judged(const struct view_builder *v, const struct nomad_alloc *alloc)
{
    return alloc->affects_verdict && selection_has(v->selection, alloc->group->key);
}

/* Returns whether the allocation needs a node for a yes. After a removal, the caller may then
 * excuse some. */
static bool needs_node(const struct view_builder *v, const struct nomad_alloc *alloc)
{
    return v->only_replaces ? alloc->affects_verdict : is_judged(v, alloc);
}

static bool is_first_seen(struct view_builder *v, const void *key)
{
    bool was_seen = map_find(&v->seen, MAP_KEY(key));
    must_slot(&v->seen, key);
    return !was_seen;
}

static void add_row(struct view_builder *v, struct task_rows *rows, const struct nomad_alloc *alloc)
{
    const char *node =
        alloc->node == NO_NODE ? alloc->node_id : nomad_node_name(v->nomad, alloc->node);
    must_push(rows,
              (struct task_row){
                  nomad_alloc_name(v->nomad, alloc), node, alloc->group ? alloc->group->key : NULL,
                  v->only_replaces ? NULL : alloc,
                  v->only_replaces ? nomad_node_name(v->nomad, alloc->predecessor->node) : NULL});
}

/* Returns whether the allocation replaces a victim. Only victims have their `successor` set. */
static bool replaces_a_victim(const struct nomad_alloc *alloc)
{
    return alloc->predecessor && alloc->predecessor->successor == alloc;
}

static bool is_surely_placed(struct view_builder *v, const struct nomad_alloc *alloc)
{
    struct map_slot *slot = must_slot(&v->seen, alloc->group);
    if (!slot->number)
        slot->number = doubts_note_success(v->nomad, alloc->group) ? -1 : 1;
    return slot->number > 0;
}

/* Adds the allocation's metric to the view. Returns whether the failure is in doubt. */
static bool note_failure(struct view_builder *v, const struct nomad_alloc *alloc)
{
    if (is_first_seen(v, alloc->metric))
        must_push(&v->view->failures, alloc->metric);
    struct map_slot *slot = must_slot(&v->seen, alloc->metric);
    if (is_judged(v, alloc) && !slot->number)
        slot->number = doubts_note_failure(v->nomad, alloc->group) ? -1 : 1;
    v->verdict_is_no |= is_judged(v, alloc) && slot->number > 0;
    return slot->number < 0;
}

static void add_skipped(struct view_builder *v, const struct nomad_alloc *alloc)
{
    v->verdict_is_no |= is_judged(v, alloc);
    if (!replaces_a_victim(alloc))
        must_push(&v->view->unplaced,
                  (struct unplaced_row){nomad_alloc_name(v->nomad, alloc),
                                        alloc->group->key,
                                        {atom_text(v->nomad->atoms, alloc->obstacle->reason)},
                                        needs_node(v, alloc),
                                        alloc->node != NO_NODE});
}

static void add_planned(struct view_builder *v, const struct nomad_alloc *alloc)
{
    if (alloc_is_kept(alloc) || alloc->plan_status == ALLOC_STOPPED) {
        if ((!is_judged(v, alloc) || is_surely_placed(v, alloc)) && !replaces_a_victim(alloc))
            add_row(v, &v->view->placed, alloc);
        if (is_judged(v, alloc))
            doubts_note_placement(v->nomad, alloc);
        if (alloc->plan_status == ALLOC_STOPPED)
            add_row(v, &v->view->stopped, alloc);
    } else if (alloc->plan_status == ALLOC_UNPLACED && alloc_is_skipped(alloc)) {
        add_skipped(v, alloc);
    } else if (alloc->plan_status == ALLOC_UNPLACED && alloc->metric) {
        bool is_doubted = note_failure(v, alloc);
        if (!replaces_a_victim(alloc))
            must_push(&v->view->unplaced,
                      (struct unplaced_row){nomad_alloc_name(v->nomad, alloc), alloc->group->key,
                                            alloc->metric->refusal, needs_node(v, alloc),
                                            alloc->node != NO_NODE, is_doubted});
        const char *stall = alloc->is_canary ? "cannot start its canaries, and its deployment waits"
                            : alloc->predecessor && alloc_is_kept(alloc->predecessor) &&
                                    alloc->predecessor->task != NO_TASK
                                ? "cannot be rolled out, and old allocations keep running"
                                : NULL;
        if (stall && selection_has(v->selection, alloc->group->key) &&
            is_first_seen(v, &alloc->metric->refusal))
            must_push(&v->view->stalled,
                      (struct stall){alloc->group->key, atom_format(v->nomad->atoms, "%s %s",
                                                                    alloc->group->key, stall)});
    }
}

static void add_victim(struct view_builder *v, const struct nomad_alloc *victim)
{
    struct nomad *nomad = v->nomad;
    const struct nomad_alloc *replacement = victim->successor;
    while (replacement && replacement->plan_status == ALLOC_EVICTED)
        replacement = replacement->successor;
    bool is_stranded = replacement && replacement->plan_status == ALLOC_UNPLACED;
    const char *if_not_replaced = !is_stranded                    ? "leaving anyway"
                                  : alloc_is_skipped(replacement) ? "Nomad would not replace it"
                                                                  : "fits nowhere";
    must_push(
        &v->view->evicted,
        (struct evicted_row){
            nomad_alloc_name(nomad, victim), nomad_node_name(nomad, victim->node),
            nomad_alloc_name(nomad, victim->preemptor),
            replacement && alloc_is_kept(replacement) ? nomad_node_name(nomad, replacement->node)
                                                      : NULL,
            atom_text(nomad->atoms, if_not_replaced), is_stranded && needs_node(v, replacement)});
}

/* Records a doubt for each job with queued allocations that the input does not describe. They stay
 * blocked and cannot compete with a proposal, unless the plan frees capacity. */
static void note_queued(const struct nomad_plan *plan)
{
    struct nomad *nomad = plan->nomad;
    if (plan->only_replaces || (nomad->proposals.count && !(plan->departures && plan->added.count)))
        return;
    EACH_IN (i, &nomad->job_records) {
        const struct nomad_job *job = nomad->job_records.at[i]->job;
        if (job && job->queued && !job->is_stopped && !job->is_dead && !job_is_parent(job))
            doubts_note_queued(nomad, job);
    }
}

void nomad_plan_view(struct nomad_plan *plan, const struct selection *selection,
                     struct plan_view *out)
{
    struct nomad *nomad = plan->nomad;
    struct view_builder v = {nomad, out, selection, .only_replaces = plan->only_replaces};
    *out = (struct plan_view){0};
    EACH_IN (i, &plan->added)
        add_planned(&v, plan->added.at[i]);
    EACH_IN (i, &plan->evicted)
        if (!replaces_a_victim(plan->evicted.at[i]))
            add_victim(&v, plan->evicted.at[i]);
    for (size_t i = 0; !plan->only_replaces && i < nomad->allocs.count; i++) {
        const struct nomad_alloc *alloc = nomad->allocs.at[i];
        if (alloc->plan_status == ALLOC_UPDATED ? is_surely_placed(&v, alloc)
                                                : alloc->plan_status == ALLOC_STOPPED)
            add_row(&v, alloc->plan_status == ALLOC_UPDATED ? &out->updated : &out->stopped, alloc);
        if (alloc->plan_status == ALLOC_STOPPED && alloc->job_record->is_proposed &&
            !alloc->group && job_group(alloc->job_record->job, alloc->group_name))
            notes_assume(&nomad->notes, atom_format(nomad->atoms,
                                                    "the allocations of %s are replaced, since the "
                                                    "input lacks the version that they run",
                                                    alloc->job_record->key));
    }
    note_queued(plan);
    if (!nomad->shows_allocs)
        doubts_note_allocs(nomad);
    if (!nomad->shows_nodes && !plan->added.count)
        doubts_note_usage(nomad);
    out->verdict = notes_verdict(&nomad->notes, v.verdict_is_no);
    map_free(&v.seen);
}
