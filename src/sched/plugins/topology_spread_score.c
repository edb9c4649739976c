/* Score: topology spread constraints with ScheduleAnyway. It prefers nodes whose domains have fewer
 * matching tasks. Each constraint is weighted by ln(its number of feasible domains + 2), so that a
 * constraint over many small domains is not drowned out. */
#include "sched/plugins/normalized_score.h"
#include "sched/plugins/plugins.h"

#include <math.h>

struct counted {
    const struct counter *counter;
    const uint64_t *has_key;
    double offset;
};

struct spreading {
    const uint64_t *scored, *all;
    size_t count;
    struct counted spreads[];
};

static double weight_of(const struct spreading *spreading, const struct counter *counter,
                        const struct feasible_nodes *feasible)
{
    return log(feasible_count_domains(feasible, counter->topology, spreading->scored) + 2.0);
}

/* Adds one constraint's part of each raw score to the scratch of `fewest`, and of `most` unless
 * that is NULL. */
static inline void add_counts(const struct spreading *spreading, const struct counted *spread,
                              const struct feasible_nodes *fewest,
                              const struct feasible_nodes *most)
{
    const struct counter *counter = spread->counter;
    double low = counter->total ? weight_of(spreading, counter, fewest) : 0;
    /* Only domains of one node are counted by the sizes of buckets. */
    double high = most && counter->total && counter->topology->lone_domains
                      ? weight_of(spreading, counter, most)
                      : low;
    bool all_have_key = spread->has_key == spreading->all;
    for (size_t i = 0; i < fewest->count; i++) {
        if (!all_have_key && !bits_has(spread->has_key, fewest->nodes[i]))
            continue;
        double count = counter->total ? counter_at_node(counter, fewest->nodes[i]) : 0;
        fewest->scratch[i] += count * low + spread->offset;
        if (most)
            most->scratch[i] += count * high + spread->offset;
    }
}

/* The least and the greatest raw score among the nodes that are scored. */
struct raw_range {
    double lowest, highest;
};

/* Rounds each node's raw score in `feasible->scratch`, or writes -1 if the node is not scored. */
static inline struct raw_range round_raw_scores(const struct spreading *spreading,
                                                const struct feasible_nodes *feasible)
{
    double *raw = feasible->scratch, lowest = INFINITY, highest = 0;
    for (size_t i = 0; i < feasible->count; i++) {
        if (spreading->scored != spreading->all &&
            !bits_has(spreading->scored, feasible->nodes[i])) {
            raw[i] = -1;
            continue;
        }
        raw[i] = whole_part(raw[i] + 0.5);
        lowest = raw[i] < lowest ? raw[i] : lowest;
        highest = raw[i] > highest ? raw[i] : highest;
    }
    return (struct raw_range){lowest, highest};
}

/* Returns the score of a node whose raw score is `excess` above the lowest. */
static inline double normalized(double excess, double highest)
{
    return excess <= 0         ? 100
           : excess >= highest ? 0
                               : whole_part(100 * (highest - excess) / highest);
}

static bool score_feasible(const struct score *score, const struct feasible_nodes *feasible,
                           double *totals)
{
    const struct spreading *spreading = score->state;
    memset(feasible->scratch, 0, feasible->count * sizeof *feasible->scratch);
    for (size_t i = 0; i < spreading->count; i++)
        add_counts(spreading, &spreading->spreads[i], feasible, NULL);
    struct raw_range range = round_raw_scores(spreading, feasible);
    const double *raw = feasible->scratch;
    for (size_t i = 0; i < feasible->count; i++)
        if (raw[i] >= 0)
            totals[i] += score->weight * normalized(raw[i] - range.lowest, range.highest);
    return true;
}

/* No raw score falls when there are more domains. The normalized score falls with the node's
 * excess, and rises with the highest raw score. */
static void score_range(const struct score *score, const struct feasible_nodes *fewest,
                        const struct feasible_nodes *most, double *lows, double *highs)
{
    const struct spreading *spreading = score->state;
    for (size_t i = 0; i < fewest->count; i++)
        fewest->scratch[i] = most->scratch[i] = 0;
    for (size_t i = 0; i < spreading->count; i++)
        add_counts(spreading, &spreading->spreads[i], fewest, most);
    struct raw_range low = round_raw_scores(spreading, fewest),
                     high = round_raw_scores(spreading, most);
    for (size_t i = 0; i < fewest->count; i++) {
        if (fewest->scratch[i] < 0)
            continue;
        double worst = score->weight * normalized(most->scratch[i] - low.lowest, low.highest),
               best = score->weight * normalized(fewest->scratch[i] - high.lowest, high.highest);
        lows[i] += worst < best ? worst : best;
        highs[i] += worst < best ? best : worst;
    }
}

static void prepare(struct preparation *p)
{
    struct atoms *atoms = &p->cluster->atoms;
    const struct soft_spread *clause = p->clause;
    size_t count = clause ? list_count(clause->spreads) : 0;
    struct spreading *spreading =
        count ? prepare_array(p, 1, sizeof *spreading + count * sizeof(struct counted)) : NULL;
    if (!spreading)
        return;
    *spreading = (struct spreading){prepare_nodes(p, clause->scored), p->cluster->present, count};
    reads_set(p, spreading->scored);
    for (size_t i = 0; i < count; i++) {
        const struct spread_constraint *spread = clause->spreads[i];
        struct counter_def def = {spread->counted, spread->topology, spread->scope, false};
        if (spread->by_node)
            def = (struct counter_def){spread->counted, atom_private(atoms, KEY_NAME), NULL, false};
        matcher has_key = list_of_one(atoms, selector_with_key(atoms, NULL, spread->topology));
        spreading->spreads[i] = (struct counted){prepare_counter(p, def), prepare_nodes(p, has_key),
                                                 (double)(spread->max_skew - 1)};
        reads_counter(p, spreading->spreads[i].counter);
        reads_set(p, spreading->spreads[i].has_key);
    }
    add_score(p, (struct score){.relative = score_feasible,
                                .relative_range = score_range,
                                .state = spreading});
}

const struct plugin topology_spread_score_plugin = {prepare};
