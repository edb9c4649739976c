/* Finds each node's refusals, scores and possible victims for one allocation, and then the
 * verdict. */
#include "nomad/whatif/why.h"

#include "nomad/scheduler/alloc_metric.h"
#include "nomad/scheduler/doubts.h"
#include "nomad/scheduler/eviction.h"
#include "nomad/scheduler/obstacles.h"
#include "nomad/scheduler/plan.h"
#include "nomad/scheduler/reconcile.h"
#include "nomad/whatif/lookup.h"
#include "sched/engine/choose.h"
#include "sched/engine/diagnosis.h"
#include "sched/engine/transaction.h"

#include <math.h>

struct why_query {
    struct nomad *nomad;
    struct nomad_alloc alloc;
    const struct task_class *class;
    struct scorecard card; /* the scores of every node */
    struct why_view *view;
    const char *our_preemption_node; /* as in struct metric_builder */
};

static bool has_group_and_index(const struct nomad_alloc *alloc, const struct nomad_group *group,
                                int64_t index)
{
    return alloc->group_name == group->name && alloc->index == index;
}

/* Returns the group's lowest index that has no allocation, or -1. */
static int64_t first_missing(const struct job_record *record, const struct nomad_group *group)
{
    int64_t index = 0;
    EACH_IN (i, &record->allocs) /* they are sorted by index */
        index += alloc_is_live(record->allocs.at[i]) &&
                 has_group_and_index(record->allocs.at[i], group, index);
    return index < group->count ? index : -1;
}

/* Chooses the group to explain when the user names only a job. It prefers a group with a missing
 * allocation that fits nowhere, then any group with a missing allocation. */
static struct nomad_group *choose_group(struct nomad *nomad, struct job_record *record)
{
    struct nomad_group *groups = record->job->groups, *lacking = NULL;
    EACH_OF (struct nomad_group, group, groups, record->job->group_count) {
        struct nomad_alloc probe = {record, .group = group, .index = first_missing(record, group)};
        if (probe.index < 0)
            continue;
        translate_planned(nomad, &probe);
        must_succeed(choose_node(nomad->cluster, probe.task, &probe.node));
        translate_remove(nomad, &probe);
        if (probe.node == NO_NODE)
            return group;
        lacking = lacking ? lacking : group;
    }
    return lacking ? lacking : groups;
}

/* Returns the obstacle that the reconciler would give this allocation, or NULL. */
static const struct obstacle *find_obstacle(struct nomad *nomad, const struct nomad_alloc *own)
{
    struct job_record *record = own->job_record;
    struct nomad_plan plan = {nomad};
    struct transaction transaction = transaction_begin(nomad->cluster);
    size_t mark = undo_log_begin(&nomad->undo_log);
    UNDO_SAVE(&nomad->undo_log, record->is_proposed);
    record->is_proposed = record->job != record->stored;
    nomad_reconcile(&plan, record);
    const struct obstacle *found = NULL;
    EACH_IN (i, &plan.added) {
        const struct nomad_alloc *alloc = plan.added.at[i];
        if (!found && has_group_and_index(alloc, own->group, own->index) &&
            (own->node == NO_NODE || own->node == alloc->node))
            found = alloc->obstacle;
    }
    transaction_rollback(nomad->cluster, transaction);
    undo_log_rollback(&nomad->undo_log, mark);
    nomad_plan_free(&plan);
    return found;
}

/* Removes any existing allocation with the same name, so that it does not compete with itself. */
static void remove_allocs_with_same_name(struct why_query *q)
{
    struct nomad_alloc *own = &q->alloc;
    bool is_system = job_is_system(own->group->job);
    EACH_IN (i, &own->job_record->allocs) {
        struct nomad_alloc *old = own->job_record->allocs.at[i];
        if (!has_group_and_index(old, own->group, own->index) || old->is_stopping ||
            old->has_successor)
            continue;
        own->penalty_nodes = is_system ? NULL : old->penalty_nodes;
        if (old->task != NO_TASK && is_system)
            q->view->current_state =
                atom_text(q->nomad->atoms, "The group's own allocations are left out.");
        else if (old->task != NO_TASK)
            q->view->current_state =
                atom_format(q->nomad->atoms, "It runs on %s, and is judged as if it were pending.",
                            nomad_node_name(q->nomad, old->node));
        else if (old->status == CLIENT_COMPLETE)
            q->view->current_state =
                atom_text(q->nomad->atoms, "It has finished, and is judged as if it were pending.");
        UNDO_SAVE(&q->nomad->undo_log, old->task);
        translate_remove(q->nomad, old);
    }
}

/* Fills in a node's scores, of which the last is for preemption. `search` is NULL if the allocation
 * fits without victims. */
static void score(struct why_query *q, struct node_row *row, node_id node,
                  const struct victim_search *search)
{
    size_t count = q->class->score_count;
    double *scores = must(arena_array(&q->view->arena, count + 1, sizeof *scores)), sum = 0,
           terms = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_local = !q->class->scores[i].relative;
        double value = search && is_local ? search->local_scores.at[i]
                                          : q->card.scores[i * q->card.node_count + node];
        scores[i] = is_local || value != 0 ? value : NAN;
    }
    scores[count] = search && !job_is_system(q->alloc.group->job)
                        ? nomad_preemption_score(search->victims.at, search->victims.count)
                        : NAN;
    for (size_t i = 0; i <= count; i++) {
        sum += isnan(scores[i]) ? 0 : scores[i];
        terms += !isnan(scores[i]);
    }
    row->scores = scores;
    row->total = sum / terms;
}

static LIST(char) reasons_at(struct why_query *q, node_id node)
{
    struct atoms *atoms = q->nomad->atoms;
    size_t begin = list_begin(atoms);
    bool lacks_devices = false;
    EACH_OF (const struct filter, f, q->class->filters, q->class->filter_count) {
        if ((f->reason == EXHAUSTED_OF_DEVICES && lacks_devices) ||
            !filter_rejects_node(q->nomad->cluster, f, node))
            continue;
        lacks_devices |= f->reason == FILTERED_BY_DEVICES;
        list_add(atoms, nomad_refusal_text(q->nomad, f, node));
    }
    return list_end_distinct(atoms, begin);
}

static void try_preempting(struct why_query *q, struct node_row *row, node_id node)
{
    struct nomad *nomad = q->nomad;
    struct nomad_strategy strategy = nomad_strategy_make(nomad, q->alloc.job_record, 1);
    struct victim_search search = {nomad->cluster, q->class, q->alloc.task,
                                   .strategy = &strategy.base};
    enum victim_outcome outcome;
    must_succeed(victims_find(&search, node, &outcome));
    struct decision decision = {NO_NODE};
    if (outcome == VICTIMS_FOUND &&
        eviction_predict(&strategy, &q->alloc, node, &decision) != EVICTION_WORKS) {
        q->our_preemption_node = q->our_preemption_node ? q->our_preemption_node : row->node;
        for (size_t i = 0;
             notes_is_accepted(&nomad->notes, ASSUME_STOWPLAN) && i < search.victims.count; i++)
            must_push(&decision.victims, search.victims.at[i].task);
    }
    if (decision.victims.count) {
        size_t begin = list_begin(nomad->atoms);
        EACH_IN (i, &decision.victims)
            list_add(nomad->atoms,
                     nomad_alloc_name(nomad, nomad->alloc_of_task.at[decision.victims.at[i]]));
        row->victims = list_end_sorted(nomad->atoms, begin, text_order);
        score(q, row, node, &search);
    }
    decision_free(&decision);
    victim_search_free(&search);
}

static int best_first(const void *left, const void *right)
{
    const struct node_row *a = left, *b = right;
    if (!a->reasons != !b->reasons || !a->victims != !b->victims)
        return !a->reasons != !b->reasons ? ORDER(!b->reasons, !a->reasons)
                                          : ORDER(!a->victims, !b->victims);
    return a->total != b->total ? ORDER(b->total, a->total) : strcmp(a->node, b->node);
}

static void judge_nodes(struct why_query *q)
{
    struct nomad *nomad = q->nomad;
    struct why_view *view = q->view;
    q->class = translate_task_class(nomad, &q->alloc);
    must_succeed(scorecard_make_for(&q->card, nomad->cluster, q->class, nomad->cluster->present));
    size_t begin = list_begin(nomad->atoms);
    for (size_t i = 0; i < q->class->score_count; i++)
        list_add(nomad->atoms, q->class->scores[i].config->name);
    list_add(nomad->atoms, atom_text(nomad->atoms, "preemption"));
    view->score_names = list_end(nomad->atoms, begin);
    for (node_id node = 0; node < nomad->nodes.count; node++) {
        struct node_row row = {nomad_node_name(nomad, node), reasons_at(q, node)};
        view->feasible += !row.reasons;
        if (!row.reasons)
            score(q, &row, node, NULL);
        else if (nomad_may_preempt(nomad, q->alloc.group->job))
            try_preempting(q, &row, node);
        must_push(&view->nodes, row);
    }
    scorecard_free(&q->card);
}

/* Counts the nodes that refuse a system job. The job must fit on the named node, or if none is
 * named, on every feasible node. */
static int64_t count_system_refusals(struct why_query *q, struct metric_builder *builder)
{
    int64_t count = 0;
    for (node_id node = 0; node < q->nomad->nodes.count; node++) {
        const struct filter *refusing = nomad_first_refusal(q->nomad->cluster, q->class, node);
        if (!refusing || (q->alloc.node == NO_NODE ? !reason_is_exhaustion(refusing->reason)
                                                   : node != q->alloc.node))
            continue;
        metric_builder_add(builder, refusing, node);
        const struct node_row *row = &q->view->nodes.at[node];
        if (!count++ && row->victims) {
            q->view->preempts_on = row->node;
            q->view->victims = row->victims;
        }
    }
    return count;
}

static void conclude(struct why_query *q)
{
    struct why_view *view = q->view;
    struct metric_builder builder = {q->nomad, q->alloc.group};
    int64_t unplaced = job_is_system(q->alloc.group->job) ? count_system_refusals(q, &builder) : 0;
    vec_sort(&view->nodes, best_first);
    if (!unplaced && !view->feasible) {
        unplaced = 1;
        metric_builder_add_all(&builder, &q->alloc);
        view->victims = view->nodes.count ? view->nodes.at[0].victims : NULL;
        view->preempts_on = view->victims ? view->nodes.at[0].node : NULL;
    }
    builder.our_preemption_node = view->victims ? NULL : q->our_preemption_node;
    const struct alloc_metric *metric = unplaced ? metric_builder_finish(&builder, unplaced) : NULL;
    bool is_prevented = q->alloc.obstacle && q->alloc.obstacle->is_final;
    if ((view->failure = metric)) {
        view->refusal = metric->refusal;
    } else if (is_prevented) {
        view->refusal.message = atom_text(q->nomad->atoms, q->alloc.obstacle->reason);
    } else {
        doubts_note_success(q->nomad, q->alloc.group);
        doubts_note_placement(q->nomad, &q->alloc);
    }
    view->verdict =
        notes_verdict(&q->nomad->notes,
                      is_prevented || (metric && !doubts_note_failure(q->nomad, q->alloc.group)));
}

stow_status nomad_why(struct nomad *nomad, const char *name, const char *namespace,
                      struct why_view *out, struct nomad_alloc *judged, stow_error *err)
{
    *out = (struct why_view){0};
    EACH_IN (i, &nomad->proposals) {
        struct job_record *record = nomad_job_record(nomad, nomad->proposals.at[i]->key);
        UNDO_SAVE(&nomad->undo_log, record->job);
        record->job = nomad->proposals.at[i];
    }
    struct alloc_ref ref;
    TRY(nomad_lookup(nomad, name, namespace, &ref, err));
    struct nomad_group *group = ref.group ? ref.group : choose_group(nomad, ref.job_record);
    int64_t index = ref.index < 0 ? first_missing(ref.job_record, group) : ref.index;
    struct why_query q = {
        nomad,
        {ref.job_record, NULL, group->name, group, index < 0 ? 0 : index, .node = ref.node},
        .view = out};
    out->task = nomad_alloc_name(nomad, &q.alloc);
    q.alloc.obstacle = find_obstacle(nomad, &q.alloc);
    remove_allocs_with_same_name(&q);
    translate_planned(nomad, &q.alloc);
    if (nomad->nodes.count)
        judge_nodes(&q);
    conclude(&q);
    translate_remove(nomad, &q.alloc);
    *judged = q.alloc;
    return STOW_OK;
}
