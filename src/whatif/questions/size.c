/* Implements the search for how many nodes to add.
 *
 * It assumes that more nodes never do harm, so each count is found by bisection. Each type in turn
 * is tried as the main one, and the cheapest result is then improved by swapping nodes of one type
 * for nodes of another. All of that uses the default order. If the result then fails in a rerun,
 * nodes are added until it fails in none. */
#include "whatif/questions/sizer.h"

#include "base/core/bits.h"
#include "whatif/questions/cases.h"

#include <math.h>

enum {
    MAX_SWAP_ROUNDS = 8,
    /* A count to try for tasks that need more than their own room, such as the members of a
     * gang. */
    AMPLE_NODES = 1000,
    MARGIN_GROWTH = 4,     /* the factor by which the margin for reruns grows at each try */
    MARGIN_PRECISION = 32, /* that margin is found to within the count divided by this */
    /* With reruns, a location is trimmed only if it can spare its count divided by this. */
    TRIM_DIVISOR = 4,
    /* Every count up to this is tried, since with so few nodes one more can do harm. */
    FEW_NODES = 8,
};

static size_t failures_of(struct sizer *s, const struct node_mix *mix, size_t enough)
{
    sizer_distribute(s, mix);
    return sizer_count_failures(s, enough);
}

/* Lowers `*count`, which is enough, to the least that is enough. `count` points into `mix`, or into
 * `s->counts` if `mix` is NULL. */
static void minimize_count(struct sizer *s, struct node_mix *mix, size_t *count)
{
    size_t low = 0, high = *count; /* every count below `low` fails */
    for (size_t stride = 1; low < high; stride *= low < FEW_NODES ? 1 : 2) {
        *count = low + (stride - 1 < (high - low) / 2 ? stride - 1 : (high - low) / 2);
        if (mix)
            sizer_distribute(s, mix);
        if (sizer_count_failures(s, s->min_failures) <= s->min_failures)
            high = *count;
        else
            low = *count + 1;
    }
    *count = high;
}

static double mix_cost(const struct sizer *s, const struct node_mix *mix)
{
    double sum = 0;
    for (size_t t = 0; t < s->type_count; t++)
        sum += (double)mix->of[t] * s->costs[t];
    return sum;
}

/* Returns whether the mix fixes all the failures that can be fixed. */
static bool suffices(struct sizer *s, const struct node_mix *mix)
{
    return failures_of(s, mix, s->min_failures) <= s->min_failures;
}

static void keep_if_cheaper(const struct sizer *s, const struct node_mix *mix,
                            struct node_mix *best)
{
    if (mix_cost(s, mix) < mix_cost(s, best))
        *best = *mix;
}

/* Minimizes the count of each type, from the most expensive. The type `last` is minimized last, so
 * it does most of the work. */
static struct node_mix minimize_all(struct sizer *s, struct node_mix mix, size_t last)
{
    for (uint64_t done = BIT(last); bits_count(done) < s->type_count;) {
        size_t costliest = last;
        EACH_BIT (t, bits_first(s->type_count) & ~done)
            costliest = costliest == last || s->costs[t] > s->costs[costliest] ? t : costliest;
        minimize_count(s, &mix, &mix.of[costliest]);
        done |= BIT(costliest);
    }
    minimize_count(s, &mix, &mix.of[last]);
    return mix;
}

/* Tries two swaps, and keeps them if they are cheaper: one `from` node for several `to` nodes, and
 * several `from` nodes for one `to` node. */
static void try_swaps(struct sizer *s, struct node_mix *best, const struct node_mix *ample,
                      size_t from, size_t to)
{
    struct node_mix mix = *best;
    double affordable = ceil(s->costs[from] / s->costs[to]) - 1;
    mix.of[from]--;
    mix.of[to] += affordable < (double)ample->of[to] ? (size_t)affordable : ample->of[to];
    if (affordable > 0 && suffices(s, &mix)) {
        minimize_count(s, &mix, &mix.of[to]);
        keep_if_cheaper(s, &mix, best);
    }
    mix = *best;
    affordable = floor(s->costs[to] / s->costs[from]) + 1;
    if (affordable > (double)mix.of[from])
        return;
    mix.of[to]++;
    mix.of[from] -= (size_t)affordable;
    if (suffices(s, &mix)) {
        minimize_count(s, &mix, &mix.of[from]);
        keep_if_cheaper(s, &mix, best);
    }
}

static void improve_by_swaps(struct sizer *s, struct node_mix *best, const struct node_mix *ample)
{
    double before = INFINITY;
    for (int round = 0; round < MAX_SWAP_ROUNDS && mix_cost(s, best) < before; round++) {
        before = mix_cost(s, best);
        for (size_t from = 0; from < s->type_count; from++)
            for (size_t to = 0; to < s->type_count; to++)
                if (from != to && best->of[from] && ample->of[to])
                    try_swaps(s, best, ample, from, to);
    }
}

/* The state of find_mix(), which tries each type on its own, on every core. */
struct type_search {
    struct sizer *sizer;
    size_t failures;              /* with no new nodes */
    size_t alone[MAX_NODE_TYPES]; /* with ample nodes of only one type */
    struct node_mix *ample, best;
    bool needs_a_mix, has_best;
};

/* What trying one type gave, and what the sizer learned meanwhile. */
struct type_result {
    bool was_tried;
    struct node_mix mix;
    size_t failures, max_tasks;
    bool loses_tasks;
};

static void learn_from(struct sizer *s, const struct type_result *result)
{
    s->max_tasks = result->max_tasks > s->max_tasks ? result->max_tasks : s->max_tasks;
    s->loses_tasks |= result->loses_tasks;
}

/* Counts the failures with more than enough nodes of one type. */
static void try_ample(void *context, size_t t, void *result)
{
    const struct type_search *search = context;
    struct sizer *s = search->sizer;
    struct node_mix only = {0}, more = {0};
    size_t count =
        search->failures * sizer_location_count(s, t) * (1U + s->goal->must_survive_loss);
    only.of[t] = count < MAX_NEW_NODES ? count : MAX_NEW_NODES;
    more.of[t] = AMPLE_NODES;
    size_t left = failures_of(s, &only, search->failures);
    size_t with_more = left && count < AMPLE_NODES ? failures_of(s, &more, left) : SIZE_MAX;
    *(struct type_result *)result =
        (struct type_result){true, with_more < left ? more : only,
                             with_more < left ? with_more : left, s->max_tasks, s->loses_tasks};
}

static bool record_ample(void *context, size_t t, void *result)
{
    struct type_search *search = context;
    struct sizer *s = search->sizer;
    const struct type_result *r = result;
    learn_from(s, r);
    search->alone[t] = r->failures;
    search->ample->of[t] = r->failures <= search->failures ? r->mix.of[t] : 0;
    s->min_failures = r->failures < s->min_failures ? r->failures : s->min_failures;
    return true;
}

/* Finds the fewest nodes that are enough if one type does all or most of the work. */
static void try_as_main_type(void *context, size_t t, void *result)
{
    const struct type_search *search = context;
    struct sizer *s = search->sizer;
    struct node_mix mix = {0};
    if (!search->ample->of[t] || (!search->needs_a_mix && search->alone[t] > s->min_failures))
        return;
    mix.of[t] = search->ample->of[t];
    if (search->needs_a_mix)
        mix = minimize_all(s, *search->ample, t);
    else
        minimize_count(s, &mix, &mix.of[t]);
    *(struct type_result *)result =
        (struct type_result){true, mix, s->min_failures, s->max_tasks, s->loses_tasks};
}

static bool keep_cheapest(void *context, size_t t, void *result)
{
    struct type_search *search = context;
    const struct type_result *r = result;
    (void)t;
    if (!r->was_tried)
        return true;
    learn_from(search->sizer, r);
    search->best = search->has_best ? search->best : r->mix;
    search->has_best = true;
    keep_if_cheaper(search->sizer, &r->mix, &search->best);
    return true;
}

/* Returns the cheapest mix that it finds for the `failures` that there are with no new nodes. It
 * also sets `min_failures`, and sets `*ample` to a count of each type that is more than enough, or
 * to 0 for a type that does harm. */
static struct node_mix find_mix(struct sizer *s, size_t failures, struct node_mix *ample)
{
    struct type_search search = {s, failures, .ample = ample};
    s->min_failures = failures;
    cases_run(s->sim, &(struct parallel_cases){s->type_count, &search, sizeof(struct type_result),
                                               .run = try_ample, .accept = record_ample});
    size_t together =
        s->min_failures && s->type_count > 1 ? failures_of(s, ample, s->min_failures) : SIZE_MAX;
    search.needs_a_mix = together < s->min_failures;
    s->min_failures = search.needs_a_mix ? together : s->min_failures;
    if (s->min_failures == failures || (s->min_failures && s->goal->is_all_or_nothing))
        return (struct node_mix){0};
    search.best = *ample;
    cases_run(s->sim, &(struct parallel_cases){s->type_count, &search, sizeof(struct type_result),
                                               .run = try_as_main_type, .accept = keep_cheapest});
    /* A type that is not enough alone may still do part of the work more cheaply. */
    for (size_t t = 0; !search.needs_a_mix && t < s->type_count; t++) {
        struct node_mix mix = search.best;
        mix.of[t] = ample->of[t];
        if (search.alone[t] > s->min_failures && search.alone[t] < failures && suffices(s, &mix)) {
            mix = minimize_all(s, mix, t);
            keep_if_cheaper(s, &mix, &search.best);
        }
    }
    return search.best;
}

/* Adds the fewest nodes of one type that make the mix enough. Returns false if that takes more than
 * `most`. */
static bool grow(struct sizer *s, struct node_mix *mix, size_t type, size_t most)
{
    size_t base = mix->of[type], low = 0, high = 0; /* `low` more nodes are too few */
    most = base + most < MAX_NEW_NODES ? most : MAX_NEW_NODES - base;
    for (bool is_enough = false; !is_enough; is_enough = suffices(s, mix)) {
        if (high >= most)
            return false;
        low = high;
        high = !high ? 1 : MARGIN_GROWTH * high < most ? MARGIN_GROWTH * high : most;
        mix->of[type] = base + high;
    }
    while (high - low > 1 + (base + high) / MARGIN_PRECISION) {
        size_t middle = low + (high - low) / 2;
        mix->of[type] = base + middle;
        *(suffices(s, mix) ? &high : &low) = middle;
    }
    mix->of[type] = base + high;
    return true;
}

/* Returns the most nodes of a type that could help. A task can make at most one node infeasible, so
 * one more node for each task in each location is the limit. */
static size_t most_to_add(const struct sizer *s, size_t type)
{
    return (s->max_tasks + 1) * sizer_location_count(s, type);
}

/* Adds nodes to a mix that fails in some rerun. Returns whether it found a mix that fails in
 * none. */
static bool add_margin(struct sizer *s, struct node_mix *best)
{
    const struct node_mix first = *best;
    struct node_mix ample = first;
    bool is_found = false;
    for (size_t t = 0; t < s->type_count; t++) {
        ample.of[t] += most_to_add(s, t);
        ample.of[t] = ample.of[t] < MAX_NEW_NODES ? ample.of[t] : MAX_NEW_NODES;
    }
    /* The types that are already in the mix come first, since they are the most likely to help. */
    for (size_t i = 0; i < 2 * s->type_count; i++) {
        size_t t = i % s->type_count, most = ample.of[t] - first.of[t];
        struct node_mix mix = first;
        if ((i < s->type_count) != (first.of[t] > 0))
            continue;
        double affordable =
            ceil((mix_cost(s, best) - mix_cost(s, &first)) / s->costs[t] - 1e-9) - 1;
        most = !is_found || affordable >= (double)most ? most : (size_t)fmax(affordable, 0);
        mix.of[t] += most;
        if (!most || (is_found && !suffices(s, &mix)))
            continue;
        mix = first;
        if (grow(s, &mix, t, most)) {
            *best = mix;
            is_found = true;
        }
    }
    if (!is_found && s->type_count > 1 && (is_found = suffices(s, &ample)))
        *best = minimize_all(s, ample, 0);
    /* The added nodes may make some nodes of another type unnecessary. */
    for (size_t t = 0; is_found && t < s->type_count; t++) {
        struct node_mix mix = *best;
        mix.of[t] -= mix.of[t] > 0;
        if (best->of[t] && best->of[t] == first.of[t] && suffices(s, &mix)) {
            minimize_count(s, &mix, &mix.of[t]);
            *best = mix;
        }
    }
    return is_found;
}

/* Spreads the mix evenly over the locations, and then removes the nodes that a location does not
 * need. Reruns are slow, so with reruns it first tests whether many nodes can go at once. */
static void trim_locations(struct sizer *s, const struct node_mix *mix)
{
    sizer_distribute(s, mix);
    for (size_t t = 0; t < s->type_count; t++) {
        for (size_t p = sizer_location_count(s, t); mix->of[t] > 1 && p--;) {
            size_t *count = &s->counts[t][p], step = 1 + *count / TRIM_DIVISOR;
            if (s->checks_reruns && *count) {
                *count -= step;
                if (sizer_count_failures(s, s->min_failures) > s->min_failures) {
                    *count += step;
                    continue;
                }
            }
            minimize_count(s, NULL, count);
        }
    }
}

/* Adds the node types that the stuck specs need, unless the goal has them already. */
static void infer_types(struct sizer *s)
{
    struct size_goal *goal = s->goal;
    struct node_type_list more = {0};
    size_t known = goal->types.count;
    if (s->stuck) {
        node_types_infer(s->sim, s->stuck, goal->max_inferred_types, goal->may_enlarge,
                         goal->grouping.is_by_pool, &more);
        stuck_specs_free(s->stuck);
    }
    EACH_IN (i, &more) {
        bool is_new = goal->types.count < MAX_NODE_TYPES;
        for (size_t t = 0; t < known; t++)
            is_new &= goal->types.at[t].like != more.at[i].like;
        if (is_new)
            must_push(&goal->types, more.at[i]);
    }
    vec_free(&more);
    s->stuck = NULL;
    sizer_prepare_types(s);
}

/* Adds nodes until no rerun does worse than the default order, and returns whether that worked. The
 * result is in `counts`, which is unchanged on failure. A rerun may leave other tasks unplaced than
 * the default order did, so their specs are added to `stuck` unless it is NULL. */
static bool add_nodes_for_reruns(struct sizer *s, struct node_mix best, struct stuck_specs *stuck)
{
    size_t counts[MAX_NODE_TYPES][MAX_LOCATIONS];
    memcpy(counts, s->counts, sizeof counts);
    s->checks_reruns = true;
    s->stuck = stuck;
    if (sizer_count_failures(s, s->min_failures) <= s->min_failures)
        return true;
    infer_types(s);
    if (suffices(s, &best) || add_margin(s, &best)) {
        trim_locations(s, &best);
        return true;
    }
    memcpy(s->counts, counts, sizeof counts);
    return false;
}

struct size_result size_search(struct simulation *sim, struct size_goal *goal)
{
    struct sizer *s = must_new(struct sizer);
    struct stuck_specs all = {0}, *stuck = goal->types.count ? NULL : &all;
    *s = (struct sizer){sim, goal, .stuck = stuck, .last_failed_rerun = HARDEST_RERUN};
    sizer_choose_types(s);
    sim->skips_batches = simulation_uses_pack(sim) && !goal->must_survive_loss;
    size_t failures = sizer_count_failures(s, SIZE_MAX);
    infer_types(s);
    bool gives_up = s->loses_tasks && goal->is_all_or_nothing;
    struct node_mix ample = {0},
                    best = failures && !gives_up ? find_mix(s, failures, &ample) : ample;
    improve_by_swaps(s, &best, &ample);
    trim_locations(s, &best);
    if (sim->skips_batches)
        sizer_improve_by_batch(s);
    sizer_list_nodes(s);
    struct size_result out = {.failures_left = s->min_failures,
                              .default_order_nodes = s->nodes.count};
    gives_up |= s->min_failures && goal->is_all_or_nothing;
    out.passes_reruns = search_needs_reruns(sim) && !gives_up && sim->status == STOW_OK &&
                        add_nodes_for_reruns(s, best, stuck);
    stuck_specs_free(&all);
    sizer_list_nodes(s);
    out.nodes = s->nodes;
    out.loses_tasks = s->loses_tasks;
    outcome_free(&s->outcome);
    map_free(&s->known_failures);
    free(s);
    return out;
}
