/* Implements the proofs that an outcome does not depend on order, from the free capacity of the
 * nodes and the requests of the tasks. */
#include "whatif/questions/order_proofs.h"

#include "whatif/questions/copies.h"
#include "whatif/questions/feasibility.h"

#include <math.h>

enum {
    MAX_SPECS_TRIED = 8, /* how many distinct specs of unplaced tasks a proof tries */
    /* Success is never taken as proven on this many nodes or fewer. Reruns are cheap there, and a
     * task may start only because of the node that it got, as when its disk is attached to that
     * node. Counting cannot show that. */
    FEW_NODES = 32,
};

/* Returns the total request of all the outcome's tasks for each resource, or NULL if other tasks,
 * holds or grants make the total unknown. The caller frees it. */
static double *demand_of(const struct cluster *cluster, const struct outcome *outcome)
{
    bool is_known = !outcome->competitors && !cluster->holders.count;
    double *demand = must_array(cluster->resources.count, double);
    for (size_t i = 0; is_known && i < outcome->placed.count + outcome->unplaced.count; i++) {
        task_id task = i < outcome->placed.count
                           ? outcome->placed.at[i]
                           : outcome->unplaced.at[i - outcome->placed.count].id;
        is_known = task != NO_TASK && !task_grants(cluster, task);
        for (size_t r = 0; is_known && r < cluster->resources.count; r++)
            demand[r] += (double)task_amount(cluster, task, (int64_t)r);
    }
    if (!is_known)
        free(demand);
    return is_known ? demand : NULL;
}

/* Returns whether some node still fits the class however the other tasks are placed. To make a node
 * infeasible, they must use up its spare capacity in some resource, which takes a fraction of their
 * total demand for that resource. The fractions of one resource add up to at most 1. So they cannot
 * make every node infeasible if the nodes' smallest fractions add up to more than the number of
 * resources. */
static bool always_keeps_a_node(struct cluster *cluster, const struct task_class *class,
                                const double *demand)
{
    const struct filter *end = class->filters + class->filter_count;
    double shares = 0, enough = 0.001;
    for (const struct filter *f = class->filters; f < end; f++)
        enough += f->is_request;
    for (node_id block = 0; block < cluster->block_count && shares <= enough; block++) {
        struct node_block nodes = {cluster, NULL, block * BLOCK_NODES, BLOCK_NODES};
        EACH_BIT (lane, task_class_filter(class, ALL_FILTERS, &nodes, cluster->present[block])) {
            node_id node = block_node(&nodes, lane);
            double least = INFINITY;
            for (const struct filter *f = class->filters; f < end; f++) {
                const struct resource *r = f->is_request ? f->subject : NULL;
                if (r)
                    least = fmin(least, (double)(r->capacity[node] - r->used[node] - f->amount) /
                                            demand[r->number]);
            }
            shares += least;
        }
    }
    return shares > enough;
}

/* If every filter reads only one node, each other task can make at most one node infeasible. So a
 * task that still fits more nodes than there are other tasks would have had a node in any order. */
bool outcome_always_succeeds(struct simulation *sim, const struct outcome *outcome)
{
    struct cluster *cluster = sim->cluster;
    if (outcome->added_nodes ||
        (outcome->placed.count && cluster->node_count > 1 && cluster->node_count <= FEW_NODES))
        return false;
    size_t enough = outcome->placed.count + outcome->unplaced.count + outcome->competitors +
                    cluster->holders.count;
    double *demand = enough > cluster->node_count / 2 ? demand_of(cluster, outcome) : NULL;
    struct map seen = {0};
    bool is_certain = !outcome->node_limited && (!outcome->departures || !outcome->placed.count);
    for (size_t i = 0; is_certain && i < outcome->placed.count; i++) {
        const struct task *task = task_at(cluster, outcome->placed.at[i]);
        if (!(is_certain = !task->owner) || must_slot(&seen, task->group)->number++)
            continue;
        const struct task_class *class = simulation_task_class(sim, outcome->placed.at[i]);
        is_certain =
            !class->has_relative_filter && !class->reads_everything &&
            ((demand && !class->reads_tasks && always_keeps_a_node(cluster, class, demand)) ||
             count_fitting_nodes(cluster, class, enough) >= enough);
    }
    map_free(&seen);
    free(demand);
    return is_certain;
}

/* Returns whether the run added just the outcome's tasks and took none away, and those are copies
 * of one task that starts on any node. A copy that may preempt gives up its hold when it fits
 * nowhere, so no hold outlasts the run in any order. If some copies are left out, all must be
 * required, or it would matter which. */
static bool is_run_of_copies(const struct cluster *cluster, struct trial trial,
                             const struct outcome *outcome)
{
    if (!outcome->placed.count || outcome->competitors || outcome->departures ||
        outcome->added_nodes || outcome->node_limited ||
        cluster->arrivals - trial.arrivals != outcome_tasks(outcome))
        return false;
    const struct replica_group *group = task_at(cluster, outcome->placed.at[0])->group;
    for (size_t i = 0; i < outcome_tasks(outcome); i++) {
        task_id id = i < outcome->placed.count ? outcome->placed.at[i]
                                               : outcome->unplaced.at[i - outcome->placed.count].id;
        if (id == NO_TASK || task_at(cluster, id)->group != group || task_at(cluster, id)->owner)
            return false;
    }
    EACH_IN (i, &outcome->unplaced)
        if (!outcome->unplaced.at[i].is_required)
            return false;
    return group->spec->may_preempt;
}

/* Nothing is preempted until as many copies as fit have been placed. Without a relative filter,
 * every order has then filled each node alike, so preemption fails as it did in this one. */
bool run_places_as_many_in_any_order(struct simulation *sim, struct trial trial,
                                     const struct outcome *outcome)
{
    struct cluster *cluster = sim->cluster;
    if (cluster->node_count <= FEW_NODES || !is_run_of_copies(cluster, trial, outcome))
        return false;
    task_id first = outcome->placed.at[0];
    if (outcome->unplaced.count && simulation_task_class(sim, first)->has_relative_filter &&
        task_spec(cluster, first)->priority > cluster->lowest_priority)
        return false;
    struct trial unbinding = trial_begin(sim);
    for (size_t i = 1; i < outcome->placed.count; i++)
        must_succeed(task_unbind(cluster, outcome->placed.at[i]));
    int64_t count = copies_count(cluster, first, (int64_t)outcome_tasks(outcome), false);
    trial_undo(sim, unbinding);
    return count == (int64_t)outcome->placed.count;
}

/* Returns the i-th of the placed and then the unplaced tasks, or NO_TASK if it is unplaced and not
 * required. */
static task_id required_task_at(const struct outcome *outcome, size_t i)
{
    if (i < outcome->placed.count)
        return outcome->placed.at[i];
    const struct unplaced_task *unplaced = &outcome->unplaced.at[i - outcome->placed.count];
    return unplaced->is_required ? unplaced->id : NO_TASK;
}

/* Loops over the tasks that must all have a node. */
#define EACH_REQUIRED(task, outcome)                                                               \
    for (task_id task##_i = 0, task;                                                               \
         task##_i < (outcome)->placed.count + (outcome)->unplaced.count; task##_i++)               \
        if (((task) = required_task_at(outcome, task##_i)) != NO_TASK)

/* Returns whether fewer than `count` copies of the task fit, judging only by their requests and the
 * static filters. */
static bool lacks_slots(struct simulation *sim, task_id task, int64_t count, bool empties_nodes)
{
    struct cluster *cluster = sim->cluster;
    const struct task_class *class = simulation_task_class(sim, task);
    for (node_id block = 0; block < cluster->block_count && count > 0; block++) {
        EACH_BIT (lane,
                  statically_allowed_nodes(cluster, class, block) & ~cluster->disabled[block]) {
            node_id node = block * BLOCK_NODES + (node_id)lane;
            int64_t slots = count;
            EACH_OF (const struct filter, f, class->filters, class->filter_count) {
                const struct resource *r = f->is_request && f->amount ? f->subject : NULL;
                int64_t copies =
                    r ? (r->capacity[node] - (empties_nodes ? 0 : r->used[node])) / f->amount
                      : slots;
                slots = copies < slots ? copies : slots;
            }
            if ((count -= slots > 0 ? slots : 0) <= 0)
                break;
        }
    }
    return count > 0;
}

/* Returns how many domains of the counter have an enabled node that the class's static filters
 * allow, or SIZE_MAX if the counter does not cover one of those nodes. */
static size_t count_allowed_domains(struct cluster *cluster, const struct task_class *class,
                                    const struct counter *counter)
{
    uint64_t *seen = must_array(counter->topology->domains.count / 64 + 1, uint64_t);
    size_t count = 0;
    bool covers_all = true;
    for (node_id block = 0; covers_all && block < cluster->block_count; block++) {
        EACH_BIT (lane,
                  statically_allowed_nodes(cluster, class, block) & ~cluster->disabled[block]) {
            node_id node = block * BLOCK_NODES + (node_id)lane;
            covers_all &= counter_covers_node(counter, node);
            count += !bits_has(seen, counter_domain(counter, node));
            bits_add(seen, counter_domain(counter, node));
        }
    }
    free(seen);
    return covers_all ? count : SIZE_MAX;
}

/* Returns whether more copies of the task are required than their domains could hold when empty,
 * as when they repel each other and outnumber the nodes. */
static bool lacks_domains(struct simulation *sim, const struct outcome *outcome, task_id task)
{
    struct cluster *cluster = sim->cluster;
    const struct task_class *class = simulation_task_class(sim, task);
    wide copies = 0;
    EACH_REQUIRED (other, outcome) {
        copies += task_at(cluster, other)->group == task_at(cluster, task)->group;
    }
    EACH_OF (const struct filter, f, class->filters, class->filter_count) {
        struct copy_limit limit = {0};
        if (f->limit_copies && f->limit_copies(f, cluster, &limit) && limit.counter &&
            !limit.is_above_lowest && limit.most > 0 && copies > limit.most &&
            counter_matches_task(cluster, limit.counter, task) &&
            copies > (wide)limit.most * count_allowed_domains(cluster, class, limit.counter))
            return true;
    }
    return false;
}

/* Returns whether lacks_slots() or lacks_domains() is true of the required tasks that share a spec
 * with some unplaced task. */
static bool any_spec_lacks_slots(struct simulation *sim, const struct outcome *outcome,
                                 bool empties_nodes)
{
    struct map counts = {0}; /* spec -> how many tasks have it; 0 once the spec has been tried */
    bool lacks = false;
    EACH_REQUIRED (task, outcome) {
        must_slot(&counts, task_spec(sim->cluster, task))->number++;
    }
    for (size_t i = 0, tried = 0; !lacks && tried < MAX_SPECS_TRIED && i < outcome->unplaced.count;
         i++) {
        task_id task = required_task_at(outcome, outcome->placed.count + i);
        struct map_slot *slot =
            task == NO_TASK ? NULL : must_slot(&counts, task_spec(sim->cluster, task));
        if (!slot || !slot->number)
            continue;
        lacks = lacks_slots(sim, task, slot->number, empties_nodes) ||
                lacks_domains(sim, outcome, task);
        slot->number = 0;
        tried++;
    }
    map_free(&counts);
    return lacks;
}

/* Returns whether the required tasks together request more of some resource than is free. Only a
 * resource that a filter checks has to fit, so it tries those that are checked for `unplaced`. */
static bool exceeds_supply(struct simulation *sim, const struct outcome *outcome, task_id unplaced)
{
    struct cluster *cluster = sim->cluster;
    const struct task_class *class = simulation_task_class(sim, unplaced);
    EACH_OF (const struct filter, f, class->filters, class->filter_count) {
        const struct resource *r = f->is_request ? f->subject : NULL;
        wide lack = 0;
        if (!r)
            continue;
        EACH_REQUIRED (task, outcome) {
            const struct spec *spec = task_spec(cluster, task);
            if (spec->profile == class->spec->profile)
                lack += amounts_value(spec->requests, r->number);
        }
        for (node_id block = 0; block < cluster->block_count && lack > 0; block++) {
            EACH_BIT (lane, cluster->present[block] & ~cluster->disabled[block]) {
                size_t node = (size_t)block * BLOCK_NODES + lane;
                lack -= r->capacity[node] > r->used[node] ? r->capacity[node] - r->used[node] : 0;
            }
        }
        if (lack > 0)
            return true;
    }
    return false;
}

/* Returns whether another order could have had more room, through an eviction or by leaving a
 * competing task unplaced. */
static bool may_gain_room(const struct cluster *cluster, const struct outcome *outcome)
{
    bool may = outcome->competitors || outcome->departures;
    EACH_REQUIRED (task, outcome) {
        may |= task_at(cluster, task)->owner ||
               task_spec(cluster, task)->priority > cluster->lowest_priority;
    }
    return may;
}

/* Returns whether nothing could be placed in any order. If nothing was placed, whichever task comes
 * first sees the cluster as it is now. That does not hold for a gang, which is several tasks, or
 * for a filter that counts tasks across nodes, whose view changes with each task that leaves. */
static bool is_stuck_from_the_start(struct simulation *sim, const struct outcome *outcome)
{
    bool is_stuck = !outcome->placed.count && !outcome->competitors;
    for (size_t i = 0; is_stuck && outcome->unplaced.count > 1 && i < outcome->unplaced.count;
         i++) {
        task_id task = outcome->unplaced.at[i].id;
        is_stuck = task == NO_TASK || (!task_at(sim->cluster, task)->owner &&
                                       !simulation_task_class(sim, task)->has_relative_filter);
    }
    return is_stuck;
}

bool outcome_fails_on_empty_nodes(struct simulation *sim, const struct outcome *outcome)
{
    if (outcome->added_nodes) /* another order may get other nodes */
        return false;
    /* A volume that was provisioned for one task limits the nodes of the other tasks that use it,
     * so the placements are undone first. */
    bool has_grants = false;
    EACH_IN (i, &outcome->placed)
        has_grants |= task_grants(sim->cluster, outcome->placed.at[i]) != NULL;
    struct trial trial = trial_begin(sim);
    for (size_t i = 0; has_grants && i < outcome->placed.count; i++)
        if (task_at(sim->cluster, outcome->placed.at[i])->node != NO_NODE)
            must_succeed(task_unbind(sim->cluster, outcome->placed.at[i]));
    bool fails = any_spec_lacks_slots(sim, outcome, true);
    trial_undo(sim, trial);
    return fails;
}

bool outcome_has_start_failure(const struct simulation *sim, struct trial trial,
                               const struct outcome *outcome)
{
    EACH_IN (i, &outcome->unplaced)
        if (outcome->unplaced.at[i].id == NO_TASK)
            return transaction_count_binds(sim->cluster, trial.transaction) > outcome->placed.count;
    return false;
}

bool outcome_always_fails(struct simulation *sim, const struct outcome *outcome, bool stalls)
{
    task_id unplaced = NO_TASK;
    for (size_t i = 0; unplaced == NO_TASK && i < outcome->unplaced.count; i++)
        unplaced = required_task_at(outcome, outcome->placed.count + i);
    if (!sim->cluster->node_count || is_stuck_from_the_start(sim, outcome))
        return true;
    if (unplaced == NO_TASK || outcome->added_nodes)
        return false;
    if (stalls || may_gain_room(sim->cluster, outcome))
        return outcome_fails_on_empty_nodes(sim, outcome);
    struct trial trial = trial_begin(sim);
    EACH_IN (i, &outcome->placed)
        must_succeed(task_unbind(sim->cluster, outcome->placed.at[i]));
    /* An autoscaler might add a node if another task were the one left out. */
    bool always_fails = any_spec_lacks_slots(sim, outcome, false) ||
                        (!sim->adds_nodes && exceeds_supply(sim, outcome, unplaced));
    trial_undo(sim, trial);
    return always_fails;
}
