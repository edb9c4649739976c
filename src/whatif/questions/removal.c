/* Implements a removal: the tasks of some nodes leave, and their replacements are placed. Its
 * reruns differ in the order in which the tasks leave, which is also the order of their
 * replacements. */
#include "whatif/questions/removal.h"

#include "base/core/bits.h"
#include "base/core/mix.h"
#include "whatif/questions/order_proofs.h"

enum {
    QUICK_SAMPLE_SIZE = 100, /* the fewest nodes that kube-scheduler compares */
    /* In a rerun where tasks leave gradually, they leave in this many batches, and the replacements
     * of each batch are placed before the next leaves. */
    MAX_BATCHES = 16,
    MIN_BATCHES = 4, /* used when more than FEW_TASKS leave */
    FEW_TASKS = 256,
};

/* How closely a removal is simulated. */
enum precision {
    /* The nodes are only disabled, and each task chooses among a sample of nodes. */
    QUICK,
    /* The nodes are tainted or deleted, and each task chooses among all nodes. */
    EXACT,
    SAMPLED, /* as EXACT, but each task chooses among a sample of nodes */
};

/* A task that has to leave its node. */
struct evictee {
    task_id task;
    node_id node;
    const char *refusal;
    bool is_lost;
    uint64_t node_order; /* tasks leave in the order of this, and then of `rank` */
    int64_t rank;
};

/* A removal in progress. */
struct removal {
    struct simulation *sim;
    const struct node_list *nodes;
    enum removal_mode how;
    bool retries_all; /* every pending task is retried; see resume() */
    bool marks_nodes; /* the nodes are tainted or deleted, not just disabled */
    struct outcome *outcome;
    struct removal_result *report; /* where to report on each task, or NULL */
    bool stops_at_eviction; /* a quick attempt that evicts will be repeated, so it may stop there */
    bool stays;             /* the removal stays in effect for the answer, so it may be described */
    size_t rerun;
    bool has_competitors;

    VEC(struct evictee) remaining; /* the tasks that have not left yet */
    size_t times_doubted;          /* the notes' count when the removal began */
    size_t rounds;
    size_t unreplaced; /* how many tasks have left that nothing replaces */
    bool is_contended, may_return;
};

static int in_eviction_order(const void *left, const void *right)
{
    const struct evictee *a = left, *b = right;
    return a->node_order != b->node_order ? ORDER(a->node_order, b->node_order)
           : a->rank != b->rank           ? ORDER(a->rank, b->rank)
                                          : ORDER(a->task, b->task);
}

static struct task_note note_about(struct simulation *sim, const struct evictee *evictee)
{
    return (struct task_note){sim->ops->task_name(sim, evictee->task),
                              sim->ops->node_name(sim, evictee->node), evictee->refusal};
}

static void report_impact(struct removal *r, const struct evictee *evictee,
                          struct task_impact impact)
{
    struct removal_result *report = r->report;
    report->displaced += impact.kind <= IMPACT_LOST;
    if (impact.kind == IMPACT_PINNED && r->how == DRAINED)
        must_push(&report->staying, note_about(r->sim, evictee));
    EACH_BIT (warning, impact.warnings) {
        struct task_note note = note_about(r->sim, evictee);
        note.warning = (enum removal_warning)warning;
        note.is_loss = impact.kind == IMPACT_LOST && impact.loss_cause == warning;
        must_push(&report->warnings, note);
    }
}

static void list_evictees(struct removal *r)
{
    struct simulation *sim = r->sim;
    r->remaining.count = 0;
    EACH_IN (i, r->nodes)
        EACH_TASK_ON (task, sim->cluster, r->nodes->at[i])
            must_push(&r->remaining, (struct evictee){task, r->nodes->at[i]});
    vec_sort(&r->remaining, in_eviction_order);
    size_t going = 0;
    EACH_IN (i, &r->remaining) {
        struct task_impact impact =
            sim->ops->removal->impact_on(sim, r->remaining.at[i].task, r->how);
        if (r->report)
            report_impact(r, &r->remaining.at[i], impact);
        r->remaining.at[i].is_lost = impact.kind == IMPACT_LOST;
        r->may_return |= (impact.warnings & BIT(WARNING_MAY_RETURN)) != 0;
        /* On an unreachable node, a task that is terminating never goes away. */
        if (r->how == DELETED || impact.kind <= IMPACT_LOST ||
            (impact.kind == IMPACT_ENDING && r->how == DRAINED))
            r->remaining.at[going++] = r->remaining.at[i];
    }
    r->remaining.count = going;
}

/* Releases the holds on the nodes, and makes the nodes unavailable to all tasks. */
static void disable_nodes(struct removal *r)
{
    struct cluster *cluster = r->sim->cluster;
    EACH_IN (i, r->nodes) {
        node_id node = r->nodes->at[i];
        while (cluster->nodes[node].first_holder != NO_TASK)
            must_succeed(task_hold(cluster, cluster->nodes[node].first_holder, NO_NODE, 0));
        must_succeed(node_set_disabled(cluster, node, true));
        if (r->marks_nodes && r->how != DELETED)
            r->sim->ops->removal->mark_node(r->sim, node, r->how);
    }
}

/* Evicts each remaining task whose eviction is permitted, and returns whether any left. If `batch`
 * is not 0, it places the replacements after every `batch` evictions. */
static bool evict_permitted(struct removal *r, size_t batch)
{
    struct simulation *sim = r->sim;
    size_t refused = 0, evicted = 0;
    bool may_renew = r->how == DRAINED && !r->report && !r->stays && sim->ops->removal->renew;
    EACH_IN (i, &r->remaining) {
        struct evictee evictee = r->remaining.at[i];
        if (task_at(sim->cluster, evictee.task)->node != evictee.node)
            continue; /* the task has been preempted in the meantime */
        evictee.refusal =
            r->how == DRAINED && sim->ops->removal->permit_eviction
                ? sim->ops->removal->permit_eviction(sim, evictee.task, &r->is_contended)
                : NULL;
        if (evictee.refusal) {
            r->remaining.at[refused++] = evictee;
            continue;
        }
        if (!may_renew || !sim->ops->removal->renew(sim, evictee.task))
            sim->ops->removal->displace(sim, evictee.task, r->how);
        r->unreplaced += evictee.is_lost;
        evicted++;
        if (batch && evicted % batch == 0 && i + 1 < r->remaining.count)
            sim->ops->removal->place_replacements(sim, false, r->outcome);
    }
    r->remaining.count = refused;
    return evicted;
}

/* Sorts the tasks into the rerun's order, and sets the cluster's perturbation. Returns how many
 * tasks leave before any replacement is placed, or 0 if all of them do. */
static size_t apply_rerun_order(struct removal *r)
{
    struct cluster *cluster = r->sim->cluster;
    struct perturbation perturbation = rerun_perturbation(r->sim, r->rerun);
    bool is_gradual = perturbation.ignores_priority, priorities_differ = false;
    /* kubectl empties one node after another. */
    bool goes_by_node = r->how == DRAINED && is_gradual && perturbation.order == ORDER_SHUFFLED;
    EACH_IN (i, &r->remaining) {
        struct evictee *evictee = &r->remaining.at[i];
        const struct task *task = task_at(cluster, evictee->task);
        evictee->node_order = goes_by_node ? mix(perturbation.tie_seed, evictee->node) : 0;
        evictee->rank = perturbation_rank(cluster, &perturbation, task->name, task->group->spec, i);
        priorities_differ |=
            task->group->spec->priority != task_spec(cluster, r->remaining.at[0].task)->priority;
    }
    vec_sort(&r->remaining, in_eviction_order);
    /* The order of leaving cannot reorder the tasks that were already pending, or those of nodes
     * that are deleted at once. The pending queue shuffles them instead. */
    if (perturbation.order == ORDER_SHUFFLED &&
        (r->has_competitors || (r->how == DELETED && is_gradual && priorities_differ)))
        perturbation.shuffle_seed = r->rerun;
    perturbation.order = ORDER_AS_GIVEN;
    cluster->perturbation = perturbation;
    size_t batches = r->remaining.count > FEW_TASKS ? MIN_BATCHES : MAX_BATCHES;
    return is_gradual && r->how != DELETED ? (r->remaining.count + batches - 1) / batches : 0;
}

static size_t count_failures(const struct removal *r)
{
    return r->remaining.count + r->outcome->unplaced.count;
}

static size_t count_lost(const struct removal *r)
{
    return r->how == DRAINED ? 0 : r->unreplaced;
}

/* Makes the removal, and returns whether every task was evicted and placed. Like kubectl drain, it
 * retries the refused evictions for as long as running replacements restore the budgets. */
static bool perform(struct removal *r, bool takes_sample)
{
    struct simulation *sim = r->sim;
    struct cluster *cluster = sim->cluster;
    if (r->report)
        r->report->displaced = r->report->staying.count = r->report->warnings.count = 0;
    r->is_contended = r->may_return = false;
    r->unreplaced = 0;
    r->times_doubted = sim->notes->times_doubted;
    list_evictees(r);
    cluster->perturbation =
        (struct perturbation){takes_sample ? QUICK_SAMPLE_SIZE : 0, 0, cluster->arrivals};
    size_t batch = r->rerun ? apply_rerun_order(r) : 0;
    sim->ops->run->resume(sim, r->retries_all);
    disable_nodes(r);
    r->rounds = evict_permitted(r, batch);
    for (size_t i = 0; r->marks_nodes && r->how == DELETED && i < r->nodes->count; i++)
        must_succeed(node_remove(cluster, r->nodes->at[i]));
    sim->ops->removal->place_replacements(sim, r->stops_at_eviction, r->outcome);
    for (; evict_permitted(r, 0); r->rounds++)
        sim->ops->removal->place_replacements(sim, false, r->outcome);
    cluster->perturbation = (struct perturbation){0};
    r->has_competitors = r->outcome->competitors;
    return !count_failures(r);
}

/* Returns whether perform_in_trial() would repeat a quick attempt that evicts, in the same way
 * however that attempt ends. All the replacements of a loss exist before the first is placed. */
static bool repeats_if_it_evicts(struct removal *r)
{
    struct simulation *sim = r->sim;
    if (r->how == DRAINED || r->rerun || sim->cluster->node_count <= QUICK_SAMPLE_SIZE)
        return false;
    if (r->report || r->how != DELETED || !sim->ops->removal->mark_node)
        return r->report;
    size_t replaced = 0;
    for (size_t i = 0; i < r->nodes->count && replaced <= MANY_TASKS; i++)
        EACH_TASK_ON (task, sim->cluster, r->nodes->at[i])
            replaced += sim->ops->removal->impact_on(sim, task, r->how).kind == IMPACT_REPLACED;
    return replaced > MANY_TASKS;
}

/* Makes the removal in a new trial, which it leaves open in `*trial`. A quick attempt that fails or
 * evicts is repeated exactly if that could change the result. */
static void perform_in_trial(struct removal *r, enum precision precision, struct trial *trial)
{
    struct simulation *sim = r->sim;
    *trial = trial_begin(sim);
    bool can_mark = sim->ops->removal->mark_node != NULL, takes_sample = precision == SAMPLED;
    r->marks_nodes = can_mark && precision != QUICK;
    if (precision == QUICK) {
        r->stops_at_eviction = repeats_if_it_evicts(r);
        bool succeeds = perform(r, true);
        r->stops_at_eviction = false;
        if (succeeds && !r->outcome->departures)
            return;
        /* The reason that a task is unplaced may depend on a node's taints. But tainting a node
         * costs more than disabling it, so only a small cluster is tainted just for the message. */
        bool explains = r->report && r->outcome->unplaced.count &&
                        sim->cluster->node_count <= QUICK_SAMPLE_SIZE;
        r->marks_nodes = can_mark && (r->how == DELETED || explains ||
                                      sim->ops->removal->needs_marked_nodes(sim));
        takes_sample = !r->report && outcome_tasks(r->outcome) > MANY_TASKS;
        if ((takes_sample || (r->rerun && !r->outcome->departures)) && !r->marks_nodes)
            return;
        trial_undo(sim, *trial);
        *trial = trial_begin(sim);
    }
    r->retries_all = true;
    perform(r, takes_sample);
}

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

struct removal_counts removal_count_failures(struct simulation *sim, const struct node_list *nodes,
                                             enum removal_mode how, size_t rerun,
                                             struct outcome *out)
{
    struct removal r = {sim, nodes, how, .outcome = out, .rerun = rerun};
    struct trial trial;
    perform_in_trial(&r, QUICK, &trial);
    trial_keep(sim);
    struct removal_counts counts = {count_failures(&r), count_lost(&r), is_always_blocked(&r),
                                    r.is_contended, r.may_return};
    vec_free(&r.remaining);
    return counts;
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
        must_push(&out->blocked, note_about(sim, &r->remaining.at[i]));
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
    bool is_no = out->blocked.count;
    EACH_IN (i, &view->unplaced)
        is_no |= view->unplaced.at[i].affects_verdict && !view->unplaced.at[i].is_doubted;
    EACH_IN (i, &view->evicted)
        is_no |= view->evicted.at[i].affects_verdict;
    view->verdict = verdict_decide(is_no, sim->notes->times_doubted != r->times_doubted);
    view->is_order_dependent &= !is_no;
}

static bool fails_in(void *context, size_t rerun)
{
    struct removal *r = context;
    struct trial trial = trial_begin(r->sim);
    r->rerun = rerun;
    bool fails = !perform(r, false);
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
    bool succeeds = perform(r, false);
    r->rerun = 0;
    if (succeeds)
        trial_keep(r->sim);
    else
        trial_undo(r->sim, trial);
    return succeeds;
}

/* Returns how many reruns the verdict needs, which is 0 if no order could change it. Call it while
 * the default order is in effect. */
static size_t count_needed_reruns(struct removal *r, struct trial trial,
                                  const struct plan_view *view)
{
    struct simulation *sim = r->sim;
    size_t count = rerun_count(sim, outcome_tasks(r->outcome), RERUNS_FOR_ANSWER);
    bool is_proven;
    if (!count || count_lost(r) || sim->status != STOW_OK)
        is_proven = true;
    else if (outcome_has_start_failure(sim, trial, r->outcome))
        is_proven = outcome_fails_on_empty_nodes(sim, r->outcome);
    else if (count_failures(r))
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
    perform_in_trial(r, precision, &trial);
    struct notes_mark notes = notes_mark(sim->notes);
    fill_result(r, &out);
    r->report = NULL;
    size_t reruns = count_needed_reruns(r, trial, &out.view);
    bool is_applied = !reruns;
    if (reruns) {
        bool fails = count_failures(r);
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
        perform(r, precision == SAMPLED);
    trial_keep(sim);
    return out;
}

static struct removal_result simulate_one(struct removal r, enum precision precision)
{
    struct outcome outcome = {0};
    r.outcome = &outcome;
    struct removal_result out = simulate(&r, precision);
    vec_free(&r.remaining);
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
    vec_free(&r.remaining);
    return result;
}

struct removal_result removal_simulate_and_undo(struct simulation *sim,
                                                const struct node_list *nodes,
                                                enum removal_mode how)
{
    return simulate_one((struct removal){sim, nodes, how}, QUICK);
}

void removal_undo_case(struct simulation *sim, struct trial trial)
{
    trial_undo(sim, trial);
    sim->cluster->arrivals = trial.arrivals;
}

void removal_result_free(struct removal_result *result)
{
    plan_view_free(&result->view);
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
