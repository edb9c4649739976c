/* Implements removal.h: makes attempts at a removal in as many orders as its verdict needs. */
#include "whatif/questions/removal.h"

#include "whatif/questions/order_proofs.h"
#include "whatif/questions/removal_attempt.h"

/* Returns whether the order of evictions could exhaust a disruption budget. A task that is not
 * replaced never restores its budget, so it matters when that task leaves. */
static bool may_use_up_a_budget(const struct removal *r)
{
    return r->how == DRAINED && r->unreplaced && (r->rounds > 1 || r->remaining.count);
}

/* Returns whether some eviction stays refused whatever is placed, because no task that has left
 * could still restore a budget. */
static bool is_always_blocked(const struct removal *r)
{
    return r->remaining.count && !r->outcome->unplaced.count && !may_use_up_a_budget(r);
}

const char *removal_why_node_is_kept(struct simulation *sim, node_id node)
{
    if (labels_value(sim->cluster->nodes[node].def->labels, sim->control_plane_key))
        return atom_text(sim->atoms, "it is in the control plane");
    return sim->ops->removal->opt_out_of ? sim->ops->removal->opt_out_of(sim, node) : NULL;
}

bool removal_surely_fails_workloads(struct simulation *sim, const struct node_list *nodes,
                                    enum removal_mode how, struct map *failing)
{
    struct member_events leaving = {0};
    census_take(sim);
    EACH_IN (i, nodes)
        EACH_TASK_ON (task, sim->cluster, nodes->at[i])
            removal_add_leaving(sim, task, sim->ops->removal->impact_on(sim, task, how), &leaving);
    bool fails = availability_count_sure_failures(sim, &leaving, how, failing);
    vec_free(&leaving);
    return fails;
}

/* Fills in the result's workloads. If they decide the verdict, only the tasks of those that fail
 * still affect it. */
static void describe_workloads(struct removal *r, struct removal_result *out)
{
    struct member_events events = removal_events(r);
    struct map failed = {0};
    bool decide = availability_decides(r->sim);
    availability_describe(r->sim, &events, r->how, &out->workloads, decide ? &failed : NULL);
    EACH_OF (struct unplaced_row, row, out->view.unplaced.at, out->view.unplaced.count)
        row->affects_verdict &= !decide || map_find(&failed, MAP_KEY(row->task));
    EACH_OF (struct evicted_row, row, out->view.evicted.at, out->view.evicted.count)
        row->affects_verdict &= !decide || map_find(&failed, MAP_KEY(row->task));
    map_free(&failed);
    vec_free(&events);
}

/* Describes the removal that is in effect, and decides its verdict. */
static void fill_result(struct removal *r, struct removal_result *out)
{
    struct simulation *sim = r->sim;
    struct plan_view *view = &out->view;
    sim->ops->run->describe(sim, true, view);
    out->rounds = r->rounds;
    out->unreplaced = r->unreplaced;
    out->is_contended = r->is_contended;
    EACH_IN (i, &r->remaining)
        must_push(&out->blocked, evictee_note(sim, &r->remaining.at[i]));
    EACH_IN (i, &out->warnings) {
        const struct task_note *note = &out->warnings.at[i];
        if (note->warning == WARNING_MAY_RETURN) {
            view->is_order_dependent = true;
            notes_doubt(
                sim->notes, sim->atoms, ASSUME_ORDER, note->task,
                atom_text(sim->atoms, sim->ops->removal->warning_texts[WARNING_MAY_RETURN]));
        }
        const char *why = note->warning == WARNING_NO_CONTROLLER
                              ? "no controller would recreate it"
                              : sim->ops->removal->warning_texts[note->warning];
        if (note->is_loss && r->how != DRAINED)
            must_push(
                &view->unplaced,
                (struct unplaced_row){note->task, note->task, {atom_text(sim->atoms, why)}, true});
    }
    describe_workloads(r, out);
    bool is_no = out->blocked.count;
    for (size_t i = 0; availability_decides(sim) && i < out->workloads.harmed.count; i++)
        is_no |= out->workloads.harmed.at[i].affects_verdict;
    EACH_IN (i, &view->unplaced)
        is_no |= view->unplaced.at[i].affects_verdict && !view->unplaced.at[i].is_doubted;
    EACH_IN (i, &view->evicted)
        is_no |= view->evicted.at[i].affects_verdict;
    view->verdict = verdict_decide(is_no, sim->notes->times_doubted != r->times_doubted);
    view->is_order_dependent &= !is_no;
}

static struct removal_counts perform_once(struct removal r)
{
    struct trial trial;
    removal_perform_in_trial(&r, QUICK, &trial);
    trial_keep(r.sim);
    struct removal_counts counts = {removal_failures(&r), removal_losses(&r), is_always_blocked(&r),
                                    r.is_contended, r.may_return};
    if (r.report)
        fill_result(&r, r.report);
    removal_free(&r);
    return counts;
}

struct removal_counts removal_count_failures(struct simulation *sim, const struct node_list *nodes,
                                             enum removal_mode how, size_t rerun,
                                             struct outcome *out)
{
    return perform_once((struct removal){sim, nodes, how, .outcome = out, .rerun = rerun});
}

struct removal_counts removal_evict_some(struct simulation *sim, const struct node_list *nodes,
                                         const struct map *tasks, size_t rerun, struct outcome *out,
                                         struct removal_result *report)
{
    return perform_once((struct removal){sim, nodes, DRAINED, .outcome = out, .report = report,
                                         .rerun = rerun, .only = tasks});
}

static bool fails_in(void *context, size_t rerun)
{
    struct removal *r = context;
    struct trial trial = trial_begin(r->sim);
    r->rerun = rerun;
    removal_perform(r, false);
    bool fails = removal_failures(r);
    r->rerun = 0;
    trial_undo(r->sim, trial);
    return fails;
}

/* Returns whether the rerun succeeds, and leaves it in effect if it does. */
static bool succeeds_in(void *context, size_t rerun)
{
    struct removal *r = context;
    struct trial trial = trial_begin(r->sim);
    r->rerun = rerun;
    removal_perform(r, false);
    bool succeeds = !removal_failures(r);
    r->rerun = 0;
    if (succeeds)
        trial_keep(r->sim);
    else
        trial_undo(r->sim, trial);
    return succeeds;
}

/* Returns whether no order could change a verdict that workloads decide. Which tasks are left out
 * then matters, and no proof tells that. */
static bool is_proven_for_workloads(struct removal *r, const struct plan_view *view)
{
    if (removal_failures(r))
        return is_always_blocked(r) ||
               (!r->remaining.count &&
                availability_count_sure_failures(r->sim, &r->leaving, r->how, NULL));
    return view->is_order_dependent || (!r->outcome->unplaced.count && !may_use_up_a_budget(r) &&
                                        outcome_always_succeeds(r->sim, r->outcome));
}

/* Returns how many reruns the verdict needs, which is 0 if no order could change it. Call it while
 * the default order is in effect. */
static size_t count_needed_reruns(struct removal *r, struct trial trial,
                                  const struct plan_view *view)
{
    struct simulation *sim = r->sim;
    size_t count = rerun_count(sim, outcome_tasks(r->outcome), RERUNS_FOR_ANSWER);
    bool is_proven;
    if (!count || removal_losses(r) || sim->status != STOW_OK)
        is_proven = true;
    else if (availability_decides(sim))
        is_proven = is_proven_for_workloads(r, view);
    else if (outcome_has_start_failure(sim, trial, r->outcome))
        is_proven = outcome_fails_on_empty_nodes(sim, r->outcome);
    else if (removal_failures(r))
        is_proven = is_always_blocked(r) ||
                    (r->outcome->unplaced.count && outcome_always_fails(sim, r->outcome, false));
    else
        is_proven = view->verdict == VERDICT_NO || view->is_order_dependent ||
                    (!may_use_up_a_budget(r) && outcome_always_succeeds(sim, r->outcome));
    return is_proven ? 0 : count;
}

/* Returns whether some rerun succeeds. That rerun is then left in effect, and replaces `*out` and
 * the notes that were made since `notes`. */
static bool find_a_rerun_that_succeeds(struct removal *r, size_t reruns, struct notes_mark notes,
                                       struct removal_result *out)
{
    struct removal_result other = {.nodes = out->nodes, .how = r->how};
    r->report = &other;
    bool is_found = rerun_find(r->sim, reruns, succeeds_in, r);
    r->report = NULL;
    if (is_found) {
        notes_rewind(r->sim->notes, r->sim->atoms, notes);
        fill_result(r, &other);
        view_mark_order_dependent(r->sim, &other.view);
    }
    removal_result_free(is_found ? out : &other);
    *out = is_found ? other : *out;
    return is_found;
}

/* Makes the removal and its reruns. A QUICK removal is undone, and any other is left in effect. */
static struct removal_result simulate(struct removal *r, enum precision precision)
{
    struct simulation *sim = r->sim;
    struct removal_result out = {.how = r->how};
    size_t begin = list_begin(sim->atoms);
    EACH_IN (i, r->nodes)
        list_add(sim->atoms, sim->ops->node_name(sim, r->nodes->at[i]));
    out.nodes = list_end(sim->atoms, begin);
    struct trial trial;
    r->report = &out;
    removal_perform_in_trial(r, precision, &trial);
    struct notes_mark notes = notes_mark(sim->notes);
    fill_result(r, &out);
    r->report = NULL;
    size_t reruns = count_needed_reruns(r, trial, &out.view);
    bool is_applied = !reruns;
    if (reruns) {
        bool fails = removal_failures(r);
        trial_undo(sim, trial);
        trial = trial_begin(sim);
        if (fails)
            is_applied = find_a_rerun_that_succeeds(r, reruns, notes, &out);
        else if (rerun_find(sim, reruns, fails_in, r))
            view_mark_order_dependent(sim, &out.view);
    }
    if (precision == QUICK) {
        trial_undo(sim, trial);
        return out;
    }
    r->stays = true;
    if (!is_applied)
        removal_perform(r, precision == SAMPLED);
    trial_keep(sim);
    return out;
}

static struct removal_result simulate_one(struct removal r, enum precision precision)
{
    struct outcome outcome = {0};
    r.outcome = &outcome;
    struct removal_result out = simulate(&r, precision);
    removal_free(&r);
    outcome_free(&outcome);
    return out;
}

struct removal_result removal_simulate(struct simulation *sim, const struct node_list *nodes,
                                       enum removal_mode how)
{
    return simulate_one((struct removal){sim, nodes, how}, EXACT);
}

struct removal_result removal_simulate_batch(struct simulation *sim, const struct node_list *nodes,
                                             struct outcome *out)
{
    bool is_large = nodes_count_tasks(sim->cluster, nodes) > MANY_TASKS;
    struct removal r = {sim, nodes, DRAINED, .outcome = out};
    struct removal_result result = simulate(&r, is_large ? SAMPLED : EXACT);
    removal_free(&r);
    return result;
}

struct removal_result removal_simulate_and_undo(struct simulation *sim,
                                                const struct node_list *nodes,
                                                enum removal_mode how)
{
    return simulate_one((struct removal){sim, nodes, how}, QUICK);
}

void removal_delete_nodes(struct simulation *sim, const struct node_list *nodes)
{
    struct outcome outcome = {0};
    struct removal r = {sim, nodes, DELETED, .outcome = &outcome};
    struct trial trial;
    removal_perform_in_trial(&r, EXACT, &trial);
    trial_keep(sim);
    removal_free(&r);
    outcome_free(&outcome);
}

void removal_undo_case(struct simulation *sim, struct trial trial)
{
    trial_undo(sim, trial);
    sim->cluster->arrivals = trial.arrivals;
}

void removal_result_free(struct removal_result *result)
{
    plan_view_free(&result->view);
    workload_view_free(&result->workloads);
    vec_free(&result->staying);
    vec_free(&result->warnings);
    vec_free(&result->blocked);
}

void removal_result_list_free(struct removal_result_list *list)
{
    EACH_IN (i, list)
        removal_result_free(&list->at[i]);
    vec_free(list);
}
