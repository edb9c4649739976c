/* Looks for cheaper nodes by packing all the tasks as one batch, for the profile `pack`.
 *
 * The search of size.c has found nodes that are enough when tasks are placed one at a time. The
 * solver starts from that placement, and proposes other nodes. A proposal counts only if an
 * ordinary run then places everything on those nodes, with no knowledge of the solver's packing. */
#include "whatif/questions/sizer.h"

#include "base/core/bits.h"
#include "sched/backlog/backlog.h"
#include "sched/backlog/batch_plan.h"

enum {
    /* This is less than a run has, so that a run is likely to find such a packing again. */
    SEARCH_WORK = MAX_BATCH_WORK * 3 / 4,
    MAX_MARGINS = 8,
};

struct node_counts {
    size_t of[MAX_NODE_TYPES][MAX_LOCATIONS];
};

struct type_and_location {
    size_t type, location;
};

struct proposal {
    struct node_counts counts;
    /* What to add if it is not enough: first its cheapest type that takes any task, and then the
     * type that it has most of. */
    struct type_and_location cheapest, commonest;
    bool has_cheapest;
};

static double counts_cost(const struct sizer *s, const struct node_counts *counts)
{
    double sum = 0;
    for (size_t t = 0; t < s->type_count; t++)
        for (size_t p = 0; p < sizer_location_count(s, t); p++)
            sum += (double)counts->of[t][p] * s->costs[t];
    return sum;
}

static bool has_only_own_tasks(const struct cluster *cluster, node_id node)
{
    EACH_TASK_ON (id, cluster, node)
        if (!(task_at(cluster, id)->traits & TRAIT_PINNED))
            return false;
    return true;
}

/* Offers every node. A new node has its type's cost and stands for any number, unless it has a task
 * that cannot move. It is then part of the proposal. Returns what each new node is, by node. */
static struct type_and_location *offer_nodes(const struct sizer *s, const struct node_list *added,
                                             struct node_offers *offers, struct proposal *proposal)
{
    const struct cluster *cluster = s->sim->cluster;
    struct type_and_location *kinds =
        must_array(cluster_slot_count(cluster), struct type_and_location);
    bool *is_sample = must_array(cluster_slot_count(cluster), bool);
    size_t next = 0;
    for (size_t t = 0; t < s->type_count; t++) {
        for (size_t p = 0; p < sizer_location_count(s, t); p++) {
            for (size_t i = 0; i < s->counts[t][p]; i++) {
                node_id node = added->at[next++];
                kinds[node] = (struct type_and_location){t, p};
                is_sample[node] = has_only_own_tasks(cluster, node);
                proposal->counts.of[t][p] += !is_sample[node];
            }
        }
    }
    EACH_NODE (node, cluster)
        if (!cluster->nodes[node].hold_count)
            must_push(offers,
                      (struct node_offer){node, is_sample[node] ? s->costs[kinds[node].type] : 0,
                                          is_sample[node]});
    free(is_sample);
    return kinds;
}

static bool takes_any_task(const struct backlog *b, size_t type)
{
    EACH_IN (set, &b->sets)
        if (bits_has(b->problem.types[type].allows, set))
            return true;
    return false;
}

/* Adds the packing's new nodes to the proposal. A type of bin may stand for nodes in several
 * locations, and then the one with the fewest is taken. */
static void count_new_nodes(const struct backlog *b, const struct packed_bins *bins,
                            const struct type_and_location *kinds, struct proposal *out)
{
    size_t in_location[MAX_LOCATIONS] = {0}, most = 0;
    double lowest_price = 0;
    EACH_IN (type, &b->offers) {
        const struct node_offer *offer = b->offers.at[type].at;
        if (offer->is_sample && (!out->has_cheapest || offer->price < lowest_price) &&
            takes_any_task(b, type)) {
            out->cheapest = out->commonest = kinds[offer->node];
            out->has_cheapest = true;
            lowest_price = offer->price;
        }
    }
    EACH_OF (const struct packed_bin, bin, bins->at, bins->count) {
        const struct node_offers *offers = &b->offers.at[bin->type];
        if (!offers->at[0].is_sample)
            continue;
        struct type_and_location kind = kinds[offers->at[0].node];
        EACH_OF (const struct node_offer, offer, offers->at, offers->count)
            if (in_location[kinds[offer->node].location] < in_location[kind.location])
                kind = kinds[offer->node];
        in_location[kind.location]++;
        if (++out->counts.of[kind.type][kind.location] > most) {
            most = out->counts.of[kind.type][kind.location];
            out->commonest = kind;
        }
    }
}

/* Makes a run with the nodes of `counts`, and packs what it has placed again. Returns whether the
 * packing has every such task. */
static bool propose(struct sizer *s, struct proposal *out)
{
    struct simulation *sim = s->sim;
    struct backlog backlog = {sim->cluster};
    struct backlog_tasks tasks = {0};
    sizer_list_nodes(s);
    struct trial trial = trial_begin(sim);
    struct node_list added = size_add_nodes(sim, &s->nodes);
    run_for_outcome(sim, 0, &s->outcome);
    EACH_OF (const task_id, id, s->outcome.placed.at, s->outcome.placed.count)
        must_push(&tasks, (struct backlog_task){*id, task_at(sim->cluster, *id)->node});
    bool is_complete = sim->status == STOW_OK && !batch_is_too_large(sim->cluster, tasks.count) &&
                       backlog_lift(&backlog, &tasks);
    if (is_complete) {
        struct node_offers offers = {0};
        struct binpack_result result;
        struct type_and_location *kinds = offer_nodes(s, &added, &offers, out);
        backlog_describe(&backlog, &offers);
        backlog.problem.work = backlog_work(&backlog, SEARCH_WORK);
        must_succeed(binpack_solve(&backlog.problem, &result));
        count_new_nodes(&backlog, &result.bins, kinds, out);
        EACH_IN (set, &backlog.sets)
            is_complete &= !result.left_out[set];
        binpack_result_free(&result);
        vec_free(&offers);
        free(kinds);
    }
    run_undo(sim, trial);
    backlog_free(&backlog);
    vec_free(&tasks);
    vec_free(&added);
    return is_complete;
}

static bool suffices_as_batch(struct sizer *s, const struct node_counts *counts)
{
    for (size_t t = 0; t < s->type_count; t++) {
        size_t sum = 0;
        for (size_t p = 0; p < MAX_LOCATIONS; p++)
            sum += counts->of[t][p];
        if (sum > MAX_NEW_NODES)
            return false;
    }
    memcpy(s->counts, counts->of, sizeof s->counts);
    size_t failures = sizer_count_failures(s, s->min_failures);
    if (failures > s->min_failures)
        return false;
    s->min_failures = failures;
    return true;
}

void sizer_improve_by_batch(struct sizer *s)
{
    struct node_counts *best = must_new(struct node_counts);
    struct proposal *proposal = must_new(struct proposal);
    memcpy(best->of, s->counts, sizeof best->of);
    double best_cost = counts_cost(s, best);
    /* One more node of each type in each location shows the solver what such a node offers. */
    for (size_t t = 0; t < s->type_count; t++)
        for (size_t p = 0; p < sizer_location_count(s, t); p++)
            s->counts[t][p]++;
    bool is_proposed = best_cost > 0 && propose(s, proposal);
    s->sim->skips_batches = false;
    map_free(&s->known_failures);
    for (size_t margin = 0; is_proposed && margin < MAX_MARGINS; margin++) {
        if (counts_cost(s, &proposal->counts) >= best_cost * (1 - 1e-9))
            break;
        if (suffices_as_batch(s, &proposal->counts)) {
            *best = proposal->counts;
            break;
        }
        struct type_and_location more = margin ? proposal->commonest : proposal->cheapest;
        proposal->counts.of[more.type][more.location] += margin < 3 ? 1 : (size_t)1 << (margin - 2);
        is_proposed = proposal->has_cheapest;
    }
    memcpy(s->counts, best->of, sizeof s->counts);
    free(proposal);
    free(best);
}
