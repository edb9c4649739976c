/* Implements reruns: how many to make, how each differs from the default order, and how their
 * outcomes are compared. */
#include "whatif/questions/rerun.h"

#include "base/util/clock.h"
#include "whatif/questions/cases.h"
#include "whatif/questions/feasibility.h"
#include "whatif/questions/order_proofs.h"

enum {
    /* The reruns of one question share RERUN_WORK units of work. In each rerun, a task costs one
     * unit and a node costs NODE_WORK. */
    RERUN_WORK = 16384,
    NODE_WORK = 16,
    MAX_RERUNS = 128,
};

/* Only `pack` has a forecast. With `pack`, stowplan is the real scheduler, so it compares all nodes
 * and chooses the order of the tasks that wait together. */
bool simulation_uses_pack(const struct simulation *sim)
{
    return sim->cluster->forecast != NULL;
}

bool search_needs_reruns(const struct simulation *sim)
{
    return !sim->skips_reruns && !notes_is_accepted(sim->notes, ASSUME_ORDER);
}

size_t rerun_count(const struct simulation *sim, size_t tasks, enum rerun_purpose purpose)
{
    size_t count =
        (size_t)purpose * RERUN_WORK / (1 + tasks + (size_t)NODE_WORK * sim->cluster->node_count);
    return sim->skips_reruns                      ? 0
           : count < MIN_RERUNS                   ? MIN_RERUNS
           : count > (size_t)purpose * MAX_RERUNS ? (size_t)purpose * MAX_RERUNS
                                                  : count;
}

struct perturbation rerun_perturbation(const struct simulation *sim, size_t rerun)
{
    static const enum task_order rotation[] = {ORDER_SHUFFLED, ORDER_BY_WORKLOAD, ORDER_SHUFFLED};
    struct perturbation perturbation = {.first_arrival = sim->cluster->arrivals};
    if (!rerun)
        return perturbation;
    perturbation.sample_size = simulation_uses_pack(sim) ? 0 : sim->scheduler_sample_size;
    perturbation.tie_seed = rerun;
    perturbation.shuffle_seed = simulation_has_queues(sim) ? 0 : rerun;
    perturbation.order = rerun == HARDEST_RERUN       ? ORDER_SMALLEST_FIRST
                         : rerun == HARDEST_RERUN + 1 ? ORDER_LARGEST_FIRST
                                                      : rotation[rerun % COUNT_OF(rotation)];
    perturbation.ignores_priority = rerun % 2;
    return perturbation;
}

size_t rerun_find(struct simulation *sim, size_t count,
                  bool (*is_found)(void *context, size_t rerun), void *context)
{
    double start = clock_seconds(), before = sim->rerun_seconds;
    size_t found = 0;
    for (size_t rerun = 1; !found && rerun <= count; rerun++)
        found = is_found(context, rerun) ? rerun : 0;
    sim->rerun_seconds = before + clock_seconds() - start;
    return found;
}

struct rerun_search {
    bool (*is_found)(void *context, size_t rerun);
    void *context;
    size_t found;
};

static void try_rerun(void *context, size_t index, void *result)
{
    const struct rerun_search *search = context;
    *(bool *)result = search->is_found(search->context, index + 1);
}

static bool stop_if_found(void *context, size_t index, void *result)
{
    struct rerun_search *search = context;
    search->found = *(bool *)result ? index + 1 : 0;
    return !search->found;
}

size_t rerun_find_parallel(struct simulation *sim, size_t count,
                           bool (*is_found)(void *context, size_t rerun), void *context)
{
    double start = clock_seconds(), before = sim->rerun_seconds;
    struct rerun_search search = {is_found, context};
    cases_run(sim, &(struct parallel_cases){count, &search, sizeof(bool), .run = try_rerun,
                                            .accept = stop_if_found});
    sim->rerun_seconds = before + clock_seconds() - start;
    return search.found;
}

void run_undo(struct simulation *sim, struct trial trial)
{
    trial_undo(sim, trial);
    sim->cluster->arrivals = trial.arrivals;
}

/* With `pack`, the pending tasks keep their order, and only the proposed tasks are reordered. */
struct perturbation run_perturbation(const struct simulation *sim, size_t rerun)
{
    struct perturbation perturbation = rerun_perturbation(sim, rerun);
    perturbation.puts_new_last = perturbation.keeps_existing_order = simulation_uses_pack(sim);
    if (perturbation.order == ORDER_SHUFFLED && perturbation.keeps_existing_order)
        perturbation.order = ORDER_BY_WORKLOAD;
    perturbation.shuffle_seed =
        perturbation.order == ORDER_SHUFFLED ? rerun : perturbation.shuffle_seed;
    perturbation.ignores_priority &= perturbation.shuffle_seed && sim->has_proposals;
    return perturbation;
}

void run_in_order(struct simulation *sim, size_t rerun, struct outcome *out)
{
    sim->cluster->perturbation = run_perturbation(sim, rerun);
    sim->ops->run->place_all(sim, out);
    sim->cluster->perturbation = (struct perturbation){0};
}

void run_for_outcome(struct simulation *sim, size_t rerun, struct outcome *out)
{
    const struct run_ops *ops = sim->ops->run;
    sim->cluster->perturbation = run_perturbation(sim, rerun);
    (ops->place_for_outcome ? ops->place_for_outcome : ops->place_all)(sim, out);
    sim->cluster->perturbation = (struct perturbation){0};
}

size_t run_rerun_count(const struct simulation *sim, size_t tasks, enum rerun_purpose purpose)
{
    return simulation_uses_pack(sim) && !sim->has_proposals ? 0 : rerun_count(sim, tasks, purpose);
}

static size_t count_required_unplaced(const struct outcome *outcome)
{
    size_t count = 0;
    EACH_IN (i, &outcome->unplaced)
        count += outcome->unplaced.at[i].is_required;
    return count;
}

/* The facts about a run that only the frontend's description of it gives. */
struct summary {
    bool is_no, stalls, has_failures;
};

/* Describes the run that is in effect, without leaving any notes. */
static struct summary summarize(struct simulation *sim)
{
    struct plan_view view = {0};
    struct notes_mark notes = notes_mark(sim->notes);
    sim->ops->run->describe(sim, false, &view);
    notes_discard(sim->notes, sim->atoms, notes);
    struct summary summary = {view.verdict == VERDICT_NO, view.stalled.count, view.failures.count};
    plan_view_free(&view);
    return summary;
}

/* A proposal also fails if it takes the room of a task that was already pending. */
bool run_fails(struct simulation *sim, const struct outcome *outcome)
{
    return sim->status != STOW_OK || count_required_unplaced(outcome) ||
           (sim->has_proposals && outcome->unplaced.count && summarize(sim).is_no);
}

/* Returns whether the failed run that is in effect provably fails in every order. */
static bool run_always_fails(struct simulation *sim, struct trial trial,
                             const struct outcome *outcome)
{
    if (sim->status != STOW_OK)
        return true;
    /* The proofs take every placed task to be needed, but one that is not selected might be the one
     * left out in another order. */
    if (sim->selection.is_given && outcome->placed.count)
        return false;
    if (outcome_has_start_failure(sim, trial, outcome))
        return outcome_fails_on_empty_nodes(sim, outcome);
    bool are_refused = count_required_unplaced(outcome);
    EACH_IN (i, &outcome->unplaced)
        are_refused &=
            !outcome->unplaced.at[i].is_required || outcome->unplaced.at[i].id == NO_TASK;
    struct summary summary =
        sim->has_proposals || are_refused ? summarize(sim) : (struct summary){0};
    return (are_refused && !summary.has_failures) ||
           outcome_always_fails(sim, outcome, summary.stalls);
}

enum rerun_result {
    SAME_RESULT,
    OTHER_RESULT,
    /* More of the tasks that were already pending are left unplaced, though no proposed task has
     * taken their room. */
    MORE_UNPLACED,
};

/* The result of the default order, which each rerun is compared with. */
struct comparison {
    struct simulation *sim;
    struct trial first; /* the trial of the default order */
    bool is_undone;     /* that trial has been undone in this process */
    bool fails;         /* whether the default order fails */
    /* How many tasks the default order leaves unplaced. */
    size_t unplaced;
    struct outcome outcome; /* working space for the reruns */
    size_t skipped;         /* how many reruns come before the first case */
    /* The last rerun that was compared, and its result. */
    size_t last;
    enum rerun_result result;
    bool pending_varies; /* a rerun does worse even with the proposed tasks last */
};

static void undo_default_order(void *context)
{
    struct comparison *r = context;
    if (!r->is_undone)
        run_undo(r->sim, r->first);
    r->is_undone = true;
}

/* Finds whether a rerun leaves more tasks unplaced even when the proposed tasks come after all the
 * pending tasks. */
static void try_pending_first(void *context, size_t index, void *does_worse)
{
    struct comparison *r = context;
    struct simulation *sim = r->sim;
    struct trial trial = trial_begin(sim);
    sim->cluster->perturbation = run_perturbation(sim, index + 1);
    sim->cluster->perturbation.shuffle_seed = rerun_perturbation(sim, index + 1).shuffle_seed;
    sim->cluster->perturbation.puts_new_last = true;
    sim->ops->run->place_all(sim, &r->outcome);
    sim->cluster->perturbation = (struct perturbation){0};
    run_undo(sim, trial);
    *(bool *)does_worse = r->outcome.unplaced.count > r->unplaced;
}

static bool accept_pending_first(void *context, size_t index, void *does_worse)
{
    struct comparison *r = context;
    (void)index;
    r->pending_varies = *(bool *)does_worse;
    return !r->pending_varies;
}

/* Returns whether an unplaced task would fit if the proposed tasks were gone. It unbinds them, so
 * call it inside a trial. */
static bool new_tasks_are_in_the_way(struct simulation *sim, const struct outcome *outcome)
{
    size_t count = 0;
    EACH_IN (i, &outcome->placed) {
        const struct task *task = task_at(sim->cluster, outcome->placed.at[i]);
        if (task_created(sim->cluster, task) || task->node == NO_NODE)
            continue;
        must_succeed(task_unbind(sim->cluster, outcome->placed.at[i]));
        count++;
    }
    EACH_OF (const struct unplaced_task, unplaced, outcome->unplaced.at, outcome->unplaced.count)
        if (unplaced->id == NO_TASK ||
            count_fitting_nodes(sim->cluster, simulation_task_class(sim, unplaced->id), 1))
            return true;
    return !count;
}

/* Makes a rerun, and finds its enum rerun_result. */
static void compare_rerun(void *context, size_t index, void *result)
{
    struct comparison *r = context;
    struct outcome *outcome = &r->outcome;
    struct trial trial = trial_begin(r->sim);
    run_in_order(r->sim, r->skipped + index + 1, outcome);
    bool is_selective = r->sim->selection.is_given;
    bool leaves_more = !r->fails && !is_selective && outcome->unplaced.count > r->unplaced;
    bool differs = r->fails || is_selective
                       ? run_fails(r->sim, outcome) != r->fails
                       : count_required_unplaced(outcome) ||
                             (leaves_more && new_tasks_are_in_the_way(r->sim, outcome));
    run_undo(r->sim, trial);
    *(enum rerun_result *)result = differs       ? OTHER_RESULT
                                   : leaves_more ? MORE_UNPLACED
                                                 : SAME_RESULT;
}

static bool accept_rerun(void *context, size_t index, void *result)
{
    struct comparison *r = context;
    r->result = *(enum rerun_result *)result;
    r->last = r->skipped + index + 1;
    return r->result == SAME_RESULT || (r->result == MORE_UNPLACED && r->pending_varies);
}

/* Returns the first rerun whose result differs from the default order's, or 0. When the tasks that
 * were already pending do not all fit, different orders leave out different tasks. If even their
 * number depends on order, the proposal is blamed for one more only if it has taken that task's
 * room. `seconds` is how long the default order took. */
static size_t find_other_result(struct comparison *r, size_t count, double seconds)
{
    struct parallel_cases reruns = {.count = count,
                                    .context = r,
                                    .result_size = sizeof(enum rerun_result),
                                    .begin = undo_default_order,
                                    .run = compare_rerun,
                                    .accept = accept_rerun,
                                    .expected_seconds = seconds};
    cases_run(r->sim, &reruns);
    if (r->result != MORE_UNPLACED)
        return r->result == OTHER_RESULT ? r->last : 0;
    cases_run(r->sim, &(struct parallel_cases){.count = count,
                                               .context = r,
                                               .result_size = sizeof(bool),
                                               .begin = undo_default_order,
                                               .run = try_pending_first,
                                               .accept = accept_pending_first,
                                               .expected_seconds = seconds});
    if (!r->pending_varies)
        return r->last;
    r->skipped = r->last;
    reruns.count -= r->skipped;
    cases_run(r->sim, &reruns);
    return r->result == OTHER_RESULT ? r->last : 0;
}

/* Implements run_with_reruns(), and leaves `*rerun` in effect. If that is 0 and the default order
 * fails, it is first set to a rerun that succeeds, if there is one. If workers make the reruns, the
 * default order stays in effect here, and need not be placed again. */
static bool run_and_compare(struct simulation *sim, size_t *rerun, struct outcome *out)
{
    double first_start = clock_seconds();
    struct comparison r = {sim, trial_begin(sim)};
    run_in_order(sim, 0, out);
    double start = clock_seconds(), before = sim->rerun_seconds;
    size_t count = run_rerun_count(sim, outcome_tasks(out), RERUNS_FOR_ANSWER);
    r.fails = count && run_fails(sim, out);
    r.unplaced = out->unplaced.count;
    if (count &&
        ((r.fails ? run_always_fails(sim, r.first, out) : outcome_always_succeeds(sim, out)) ||
         run_places_as_many_in_any_order(sim, r.first, out)))
        count = 0;
    size_t found = find_other_result(&r, count, start - first_start);
    outcome_free(&r.outcome);
    *rerun = !*rerun && r.fails ? found : *rerun;
    if (*rerun || r.is_undone) {
        undo_default_order(&r);
        run_in_order(sim, *rerun, out);
    } else {
        trial_keep(sim);
    }
    sim->rerun_seconds = before + clock_seconds() - start;
    return found;
}

bool run_with_reruns(struct simulation *sim, struct outcome *out)
{
    size_t chosen = sim->cluster->perturbation.tie_seed;
    return run_and_compare(sim, &chosen, out);
}

size_t run_before_question(struct simulation *sim, struct outcome *out)
{
    size_t rerun = 0;
    if (sim->has_proposals)
        run_and_compare(sim, &rerun, out);
    else
        run_in_order(sim, 0, out);
    return rerun;
}

size_t run_order_check(struct simulation *sim, size_t tasks,
                       void (*ask)(struct order_check *, void *context), void *context)
{
    double start = clock_seconds();
    struct order_check check = {0};
    size_t count = run_rerun_count(sim, tasks, RERUNS_FOR_ANSWER), chosen = 0;
    for (; count && check.rerun <= count; check.rerun++) {
        struct trial trial = trial_begin(sim);
        run_in_order(sim, check.rerun, &check.outcome);
        check.passes =
            sim->status == STOW_OK && !(sim->has_proposals && run_fails(sim, &check.outcome));
        if (!check.rerun)
            count = !check.outcome.placed.count ||
                            (!check.passes && run_always_fails(sim, trial, &check.outcome))
                        ? 0
                        : run_rerun_count(sim, tasks + outcome_tasks(&check.outcome),
                                          RERUNS_FOR_ANSWER);
        if (count && check.passes)
            ask(&check, context);
        run_undo(sim, trial);
        chosen = check.seeks_success && check.passes ? check.rerun : chosen;
        check.seeks_success =
            (check.seeks_success || !check.rerun) && !check.passes && !check.always_fails;
        count = check.needs_no_more_failures && !check.seeks_success ? 0 : count;
    }
    outcome_free(&check.outcome);
    sim->rerun_seconds += clock_seconds() - start;
    return chosen;
}

void view_mark_order_dependent(struct simulation *sim, struct plan_view *view)
{
    view->is_order_dependent = view->verdict != VERDICT_NO;
    if (view->is_order_dependent && notes_doubt_order(sim->notes, sim->atoms))
        view->verdict = VERDICT_UNKNOWN;
}

void run_and_describe(struct simulation *sim, struct plan_view *out)
{
    struct outcome outcome = {0};
    bool is_dependent = run_with_reruns(sim, &outcome);
    if (sim->status == STOW_OK)
        sim->ops->run->describe(sim, true, out);
    if (is_dependent)
        view_mark_order_dependent(sim, out);
    outcome_free(&outcome);
}
