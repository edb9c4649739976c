#include "whatif/questions/order_proofs.h"

#include <math.h>

enum {
    MAX_SPECS_TRIED = 8, /* of the tasks that were left out */
    /* On so few nodes reruns are cheap, and a task may well owe its start to the node that it got,
     * as when its disk is attached there. No count shows that. */
    FEW_NODES = 32,
};

/* What all the tasks of an outcome ask for, by resource. NULL if that is not known. */
static double *demand_of(const struct cluster *cluster, const struct outcome *outcome)
{
    bool is_known = !outcome->competitors && !cluster->holders.count;
    double *demand = must_array(cluster->resources.count, double);
    for (size_t i = 0; is_known && i < outcome->placed.count + outcome->unplaced.count; i++) {
        task_id task = i < outcome->placed.count
                           ? outcome->placed.at[i]
                           : outcome->unplaced.at[i - outcome->placed.count].id;
        is_known = task != NO_TASK && !task_at(cluster, task)->grants;
        for (size_t r = 0; is_known && r < cluster->resources.count; r++)
            demand[r] += (double)task_amount(cluster, task, (int64_t)r);
    }
    if (!is_known)
        free(demand);
    return is_known ? demand : NULL;
}

/* To close a node to the shape, the others must use up its slack in some resource, which takes a
 * share of their whole demand for that. The shares of one resource add up to 1 at most. */
static bool always_keeps_a_node(struct cluster *cluster, const struct task_class *class,
                                const double *demand)
{
    const struct filter *end = class->filters + class->filter_count;
    double shares = 0, enough = 0.001;
    for (const struct filter *f = class->filters; f < end; f++)
        enough += f->is_request;
    for (node_id block = 0; block < cluster->block_count && shares <= enough; block++) {
        struct node_block batch = {cluster, NULL, block * BLOCK_NODES, BLOCK_NODES};
        EACH_BIT (lane, task_class_filter(class, ALL_FILTERS, &batch, cluster->present[block])) {
            node_id node = block_node(&batch, lane);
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

/* Where every filter reads one node alone, each other task can spoil one node at most. So a task
 * that still fits more nodes than there were others had one left, whatever they did. */
bool outcome_always_succeeds(struct simulation *sim, const struct outcome *outcome)
{
    struct cluster *cluster = sim->cluster;
    if (outcome->placed.count && cluster->node_count > 1 && cluster->node_count <= FEW_NODES)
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

static task_id required_task_at(const struct outcome *outcome, size_t i)
{
    if (i < outcome->placed.count)
        return outcome->placed.at[i];
    const struct unplaced_task *unplaced = &outcome->unplaced.at[i - outcome->placed.count];
    return unplaced->is_required ? unplaced->id : NO_TASK;
}

/* Those that must all have a node. */
#define EACH_REQUIRED(task, outcome)                                                               \
    for (task_id task##_i = 0, task;                                                               \
         task##_i < (outcome)->placed.count + (outcome)->unplaced.count; task##_i++)               \
        if (((task) = required_task_at(outcome, task##_i)) != NO_TASK)

/* Whether fewer than `count` like this one fit, by their requests and the static rules alone. */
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
                int64_t own =
                    r ? (r->capacity[node] - (empties_nodes ? 0 : r->used[node])) / f->amount
                      : slots;
                slots = own < slots ? own : slots;
            }
            if ((count -= slots > 0 ? slots : 0) <= 0)
                break;
        }
    }
    return count > 0;
}

static bool any_spec_lacks_slots(struct simulation *sim, const struct outcome *outcome,
                                 bool empties_nodes)
{
    struct map counts = {0}; /* by spec; 0 once it has been tried */
    bool lacks = false;
    EACH_REQUIRED(task, outcome)
    {
        must_slot(&counts, task_spec(sim->cluster, task))->number++;
    }
    for (size_t i = 0, tried = 0; !lacks && tried < MAX_SPECS_TRIED && i < outcome->unplaced.count;
         i++) {
        task_id task = required_task_at(outcome, outcome->placed.count + i);
        struct map_slot *slot =
            task == NO_TASK ? NULL : must_slot(&counts, task_spec(sim->cluster, task));
        if (!slot || !slot->number)
            continue;
        lacks = lacks_slots(sim, task, slot->number, empties_nodes);
        slot->number = 0;
        tried++;
    }
    map_free(&counts);
    return lacks;
}

/* Only what a filter checks must fit. The first task that was left out names the resources. */
static bool exceeds_supply(struct simulation *sim, const struct outcome *outcome, task_id unplaced)
{
    struct cluster *cluster = sim->cluster;
    const struct task_class *class = simulation_task_class(sim, unplaced);
    EACH_OF (const struct filter, f, class->filters, class->filter_count) {
        const struct resource *r = f->is_request ? f->subject : NULL;
        wide lack = 0;
        if (!r)
            continue;
        EACH_REQUIRED(task, outcome)
        {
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

/* Whether some order could have ended with more room: by an eviction, or with a rival left out. */
static bool may_gain_room(const struct cluster *cluster, const struct outcome *outcome)
{
    bool may = outcome->competitors || outcome->departures;
    EACH_REQUIRED(task, outcome)
    {
        may |= task_at(cluster, task)->owner ||
               task_spec(cluster, task)->priority > cluster->lowest_priority;
    }
    return may;
}

/* With nothing placed, whichever task comes first meets the cluster as it is now. A gang is more
 * than one task, and what a relative filter sees may change with each task that leaves. */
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
    /* A volume that was made for one task narrows the nodes of the others that use it. */
    bool has_grants = false;
    EACH_IN (i, &outcome->placed)
        has_grants |= task_at(sim->cluster, outcome->placed.at[i])->grants != NULL;
    struct trial trial = trial_begin(sim);
    for (size_t i = 0; has_grants && i < outcome->placed.count; i++)
        if (task_at(sim->cluster, outcome->placed.at[i])->node != NO_NODE)
            must_succeed(task_unbind(sim->cluster, outcome->placed.at[i]));
    bool has = any_spec_lacks_slots(sim, outcome, true);
    trial_undo(sim, trial);
    return has;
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
    if (unplaced == NO_TASK)
        return false;
    if (stalls || may_gain_room(sim->cluster, outcome))
        return outcome_fails_on_empty_nodes(sim, outcome);
    struct trial trial = trial_begin(sim);
    EACH_IN (i, &outcome->placed)
        must_succeed(task_unbind(sim->cluster, outcome->placed.at[i]));
    bool is_hopeless =
        any_spec_lacks_slots(sim, outcome, false) || exceeds_supply(sim, outcome, unplaced);
    trial_undo(sim, trial);
    return is_hopeless;
}
