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

static void add_counts(const struct spreading *spreading, const struct counted *spread,
                       const struct feasible_nodes *feasible)
{
    const struct counter *counter = spread->counter;
    double weight =
        log(feasible_count_domains(feasible, counter->topology, spreading->scored) + 2.0);
    bool all_have_key = spread->has_key == spreading->all;
    for (size_t i = 0; i < feasible->count; i++)
        if (all_have_key || bits_has(spread->has_key, feasible->nodes[i]))
            feasible->scratch[i] +=
                counter_at_node(counter, feasible->nodes[i]) * weight + spread->offset;
}

static bool score_feasible(const struct score *score, const struct feasible_nodes *feasible,
                           double *totals)
{
    const struct spreading *spreading = score->state;
    double *raw = feasible->scratch, lowest = INFINITY, highest = 0;
    memset(raw, 0, feasible->count * sizeof *raw);
    for (size_t i = 0; i < spreading->count; i++)
        add_counts(spreading, &spreading->spreads[i], feasible);
    for (size_t i = 0; i < feasible->count; i++) {
        if (!bits_has(spreading->scored, feasible->nodes[i])) {
            raw[i] = -1;
            continue;
        }
        raw[i] = whole_part(raw[i] + 0.5);
        lowest = raw[i] < lowest ? raw[i] : lowest;
        highest = raw[i] > highest ? raw[i] : highest;
    }
    for (size_t i = 0; i < feasible->count; i++)
        if (raw[i] >= 0)
            totals[i] +=
                score->weight *
                (highest > 0 ? whole_part(100 * (highest + lowest - raw[i]) / highest) : 100);
    return true;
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
    add_score(p, (struct score){.relative = score_feasible, .state = spreading});
}

const struct plugin topology_spread_score_plugin = {prepare};
