/* Implements removal_attempt.h. Reruns differ in the order in which the tasks leave, which is also
 * the order of their replacements. */
#include "whatif/questions/removal_attempt.h"

#include "base/core/bits.h"
#include "base/core/mix.h"

enum {
    QUICK_SAMPLE_SIZE = 100, /* the fewest nodes that kube-scheduler compares */
    /* In a rerun where tasks leave gradually, they leave in this many batches, and the replacements
     * of each batch are placed before the next leaves. */
    MAX_BATCHES = 16,
    MIN_BATCHES = 4, /* used when more than FEW_TASKS leave */
    FEW_TASKS = 256,
};

static int in_eviction_order(const void *left, const void *right)
{
    const struct evictee *a = left, *b = right;
    return a->node_order != b->node_order ? ORDER(a->node_order, b->node_order)
           : a->rank != b->rank           ? ORDER(a->rank, b->rank)
                                          : ORDER(a->task, b->task);
}

struct task_note evictee_note(struct simulation *sim, const struct evictee *evictee)
{
    return (struct task_note){sim->ops->task_name(sim, evictee->task),
                              sim->ops->node_name(sim, evictee->node), evictee->refusal};
}

static void add_event(struct simulation *sim, task_id task, enum member_change change,
                      struct member_events *out)
{
    struct member member = sim->ops->workloads->member_of(sim, task);
    if (member.workload)
        must_push(out, (struct member_event){member, change});
}

void removal_add_leaving(struct simulation *sim, task_id task, struct task_impact impact,
                         struct member_events *out)
{
    if (impact.kind == IMPACT_LOST && impact.loss_cause == WARNING_FAILS_JOB)
        add_event(sim, task, MEMBER_FAILS_THE_JOB, out);
    if (impact.kind != IMPACT_ENDING)
        add_event(sim, task,
                  impact.kind == IMPACT_REPLACED ? MEMBER_REPLACED
                  : impact.kind == IMPACT_LOST   ? MEMBER_LOST
                                                 : MEMBER_WITH_NODE,
                  out);
}

struct member_events removal_events(struct removal *r)
{
    struct member_events all = {0};
    must_have_memory(vec_reserve(&all, 2 * r->leaving.count));
    EACH_IN (i, &r->leaving)
        must_push(&all, r->leaving.at[i]);
    EACH_IN (i, &r->remaining)
        add_event(r->sim, r->remaining.at[i].task, MEMBER_BLOCKED, &all);
    r->sim->ops->workloads->list_events(r->sim, &all);
    return all;
}

size_t removal_failures(struct removal *r)
{
    if (!availability_decides(r->sim))
        return r->remaining.count + r->outcome->unplaced.count;
    struct member_events events = removal_events(r);
    size_t count = availability_count_failures(r->sim, &events, r->how);
    vec_free(&events);
    return r->remaining.count + count;
}

size_t removal_losses(struct removal *r)
{
    return r->how == DRAINED ? 0
           : availability_decides(r->sim)
               ? availability_count_sure_failures(r->sim, &r->leaving, r->how, NULL)
               : r->unreplaced;
}

static bool records_leaving(const struct removal *r)
{
    return r->report || availability_decides(r->sim);
}

static void report_impact(struct removal *r, const struct evictee *evictee,
                          struct task_impact impact)
{
    struct removal_result *report = r->report;
    report->displaced += impact.kind <= IMPACT_LOST;
    /* A replacement that returns would hold up a drain, but in a loss it harms only its workload.
     */
    if (impact.warnings & BIT(WARNING_MAY_RETURN) && r->how != DRAINED &&
        !selection_has_task(r->sim, evictee->task))
        impact.warnings &= ~(unsigned)BIT(WARNING_MAY_RETURN);
    if (impact.kind == IMPACT_PINNED && r->how == DRAINED)
        must_push(&report->staying, evictee_note(r->sim, evictee));
    EACH_BIT (warning, impact.warnings) {
        struct task_note note = evictee_note(r->sim, evictee);
        note.warning = (enum removal_warning)warning;
        note.is_loss = impact.kind == IMPACT_LOST && impact.loss_cause == warning;
        must_push(&report->warnings, note);
    }
}

static void list_evictees(struct removal *r)
{
    struct simulation *sim = r->sim;
    r->remaining.count = r->leaving.count = 0;
    if (records_leaving(r))
        census_take(sim);
    EACH_IN (i, r->nodes)
        EACH_TASK_ON (task, sim->cluster, r->nodes->at[i])
            if (!r->only || map_find(r->only, MAP_KEY(sim->ops->task_name(sim, task))))
                must_push(&r->remaining, (struct evictee){task, r->nodes->at[i]});
    vec_sort(&r->remaining, in_eviction_order);
    size_t going = 0;
    EACH_IN (i, &r->remaining) {
        struct task_impact impact =
            sim->ops->removal->impact_on(sim, r->remaining.at[i].task, r->how);
        if (r->report)
            report_impact(r, &r->remaining.at[i], impact);
        r->remaining.at[i].impact = impact;
        r->may_return |= (impact.warnings & BIT(WARNING_MAY_RETURN)) != 0;
        /* On an unreachable node, a task that is terminating never goes away. */
        if (r->how == DELETED || impact.kind <= IMPACT_LOST ||
            (impact.kind == IMPACT_ENDING && r->how == DRAINED))
            r->remaining.at[going++] = r->remaining.at[i];
        else if (r->how == UNREACHABLE && records_leaving(r))
            removal_add_leaving(sim, r->remaining.at[i].task, impact, &r->leaving);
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
        if (records_leaving(r))
            removal_add_leaving(sim, evictee.task, evictee.impact, &r->leaving);
        if (!may_renew || !sim->ops->removal->renew(sim, evictee.task))
            sim->ops->removal->displace(sim, evictee.task, r->how);
        r->unreplaced += evictee.impact.kind == IMPACT_LOST;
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

/* Takes the nodes away, and evicts the tasks that may leave at once. */
static void begin_removal(struct removal *r, bool takes_sample)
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
    if (sim->adds_nodes && r->how != DRAINED && r->nodes->count) {
        UNDO_SAVE(sim->undo_log, sim->outage);
        sim->outage.sample = cluster->nodes[r->nodes->at[0]].def;
        sim->outage.how = r->how;
    }
    disable_nodes(r);
    r->rounds = evict_permitted(r, batch);
    for (size_t i = 0; r->marks_nodes && r->how == DELETED && i < r->nodes->count; i++)
        must_succeed(node_remove(cluster, r->nodes->at[i]));
}

/* Places the replacements, and returns whether every task was evicted and placed. Like kubectl
 * drain, it retries the refused evictions for as long as running replacements restore the
 * budgets. */
static bool finish_removal(struct removal *r)
{
    struct simulation *sim = r->sim;
    sim->ops->removal->place_replacements(sim, r->stops_at_eviction, r->outcome);
    for (; evict_permitted(r, 0); r->rounds++)
        sim->ops->removal->place_replacements(sim, false, r->outcome);
    sim->cluster->perturbation = (struct perturbation){0};
    r->has_competitors = r->outcome->competitors;
    return !r->remaining.count && !r->outcome->unplaced.count;
}

void removal_perform(struct removal *r, bool takes_sample)
{
    begin_removal(r, takes_sample);
    finish_removal(r);
}

/* Returns whether removal_perform_in_trial() would repeat a quick attempt that evicts, in the same
 * way however that attempt ends. All the replacements of a loss exist before the first is placed.
 */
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

/* Returns whether a quick attempt must be repeated, and if so, decides how. */
static bool must_repeat(struct removal *r, bool succeeds, bool *takes_sample)
{
    struct simulation *sim = r->sim;
    if (succeeds && !r->outcome->departures)
        return false;
    /* The reason that a task is unplaced may depend on a node's taints. But tainting a node costs
     * more than disabling it, so only a small cluster is tainted just for the message. */
    bool explains =
        r->report && r->outcome->unplaced.count && sim->cluster->node_count <= QUICK_SAMPLE_SIZE;
    r->marks_nodes = sim->ops->removal->mark_node &&
                     (r->how == DELETED || explains || sim->ops->removal->needs_marked_nodes(sim));
    *takes_sample = !r->report && outcome_tasks(r->outcome) > MANY_TASKS;
    return r->marks_nodes || !(*takes_sample || (r->rerun && !r->outcome->departures));
}

/* Makes a quick attempt in the open trial, and repeats it if it fails or evicts and that could
 * change the result. In the default order, all the tasks of a loss leave before the first is
 * placed. Unless the nodes must be marked, it is therefore enough to repeat the placement. */
static void perform_quickly(struct removal *r, struct trial *trial)
{
    struct simulation *sim = r->sim;
    bool takes_sample = true;
    r->marks_nodes = false;
    r->stops_at_eviction = repeats_if_it_evicts(r);
    begin_removal(r, takes_sample);
    struct trial placement = trial_begin(sim);
    bool repeats = must_repeat(r, finish_removal(r), &takes_sample);
    r->stops_at_eviction = false;
    r->retries_all |= repeats;
    if (repeats && r->how != DRAINED && !r->rerun && !r->marks_nodes &&
        removal_schedules_by_priority(sim)) {
        trial_undo(sim, placement);
        /* Later shuffles depend on the count of arrivals, and not on how the attempt is repeated.
         */
        sim->cluster->arrivals += placement.arrivals - trial->arrivals;
        sim->ops->removal->requeue(sim);
        finish_removal(r);
        return;
    }
    trial_keep(sim);
    if (!repeats)
        return;
    trial_undo(sim, *trial);
    *trial = trial_begin(sim);
    removal_perform(r, takes_sample);
}

void removal_perform_in_trial(struct removal *r, enum precision precision, struct trial *trial)
{
    *trial = trial_begin(r->sim);
    if (precision == QUICK) {
        perform_quickly(r, trial);
        return;
    }
    r->marks_nodes = r->sim->ops->removal->mark_node;
    r->retries_all = true;
    removal_perform(r, precision == SAMPLED);
}
