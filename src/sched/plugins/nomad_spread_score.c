/* Score: Nomad's spread, which prefers domains that have fewer matching tasks than they should. The
 * score is a sum over the task's spread blocks. A block gives -1 to a node that lacks its key. */
#include "sched/plugins/plugins.h"

#include <math.h>

struct prepared_spread {
    const struct target_spread *spread;
    const struct counter *counter;
    uint32_t *target_of; /* by domain: the index of its target plus one, or 0 if it has none */
    uint32_t *domain_of; /* by target */
    double *scores;      /* scratch space, indexed by the values of `target_of` */
};

struct prepared_spreads {
    size_t count;
    struct prepared_spread at[];
};

/* Returns the score of a domain with `count` tasks under even spreading. `least` and `most` are the
 * extreme counts among the domains that have tasks. */
static inline double evenness(int32_t count, int32_t least, int32_t most)
{
    int32_t lead = count == least ? most - least : least - count;
    lead = count == least && least == most ? -least : lead;
    return (double)(count ? lead : most) / least;
}

static void add_even(const struct counter *counter, const struct feasible_nodes *feasible)
{
    int32_t least = counter->min_count ? counter->min_count : 1,
            most = (int32_t)counter->histogram.count - 1;
    while (counter->total && !counter->histogram.at[least])
        least++;
    while (most && !counter->histogram.at[most])
        most--;
    /* Even spreading keeps nearly every count at one of these three values. */
    const double usual[] = {evenness(0, least, most), evenness(least, least, most),
                            evenness(least + 1, least, most)};
    for (size_t i = 0; i < feasible->count; i++) {
        uint32_t domain = counter_domain(counter, feasible->nodes[i]);
        int32_t count = counter_in_domain(counter, domain), place = count ? count - least + 1 : 0;
        feasible->scratch[i] += domain == NO_DOMAIN ? -1
                                : place <= 2        ? usual[place]
                                                    : evenness(count, least, most);
    }
}

/* Computes the score of each target, with the implicit target at index 0. A target of 0 tasks gets
 * the lowest score of any target, and at most -1. */
static void score_targets(const struct prepared_spread *prepared)
{
    const struct target_spread *spread = prepared->spread;
    int64_t rest = prepared->counter->total;
    double lowest = -1;
    for (size_t slot = list_count(spread->targets) + 1; slot--;) {
        double target = slot ? spread->targets[slot - 1]->tasks : spread->implicit_target;
        int64_t count =
            slot ? counter_in_domain(prepared->counter, prepared->domain_of[slot - 1]) : rest;
        rest -= count;
        prepared->scores[slot] = target > 0
                                     ? (target - (double)(count + 1)) / target * spread->weight
                                 : target < 0 ? -1
                                              : NAN;
        lowest = fmin(lowest, prepared->scores[slot]);
    }
    for (size_t slot = 0; slot <= list_count(spread->targets); slot++)
        if (isnan(prepared->scores[slot]))
            prepared->scores[slot] = lowest;
}

static void add_by_target(const struct prepared_spread *prepared,
                          const struct feasible_nodes *feasible)
{
    score_targets(prepared);
    for (size_t i = 0; i < feasible->count; i++) {
        uint32_t domain = counter_domain(prepared->counter, feasible->nodes[i]);
        feasible->scratch[i] +=
            domain == NO_DOMAIN ? -1 : prepared->scores[prepared->target_of[domain]];
    }
}

static bool score_feasible(const struct score *score, const struct feasible_nodes *feasible,
                           double *totals)
{
    const struct prepared_spreads *all = score->state;
    memset(feasible->scratch, 0, feasible->count * sizeof *feasible->scratch);
    EACH_OF (const struct prepared_spread, prepared, all->at, all->count) {
        if (prepared->spread->targets)
            add_by_target(prepared, feasible);
        else
            add_even(prepared->counter, feasible);
    }
    double weight = score->weight, *terms = feasible->score_counts;
    const double *raw = feasible->scratch;
    for (size_t i = 0, count = feasible->count; i < count; i++) {
        totals[i] += weight * raw[i];
        terms[i] += raw[i] != 0 ? 1.0 : 0.0;
    }
    return true;
}

static void index_targets(struct preparation *p, struct prepared_spread *prepared)
{
    const struct topology *topology = prepared->counter->topology;
    LIST(struct domain_target) targets = prepared->spread->targets;
    reads_node_definitions(p);
    prepared->target_of = prepare_array(p, topology->domains.count, sizeof *prepared->target_of);
    prepared->domain_of = prepare_array(p, list_count(targets), sizeof *prepared->domain_of);
    prepared->scores = prepare_array(p, list_count(targets) + 1, sizeof *prepared->scores);
    for (size_t i = 0; prepared->target_of && prepared->domain_of && i < list_count(targets); i++) {
        const struct map_slot *slot = map_find(&topology->by_value, MAP_KEY(targets[i]->value));
        prepared->domain_of[i] = slot ? (uint32_t)slot->number : NO_DOMAIN;
        prepared->target_of[prepared->domain_of[i]] = (uint32_t)i + 1;
    }
}

static void prepare(struct preparation *p)
{
    LIST(struct target_spread) spreads = p->clause;
    size_t count = list_count(spreads);
    struct prepared_spreads *all =
        count ? prepare_array(p, 1, sizeof *all + count * sizeof(struct prepared_spread)) : NULL;
    if (!all)
        return;
    all->count = count;
    EACH (i, spreads) {
        const struct target_spread *spread = spreads[i];
        struct counter_def def = {spread->counted, spread->topology, NULL, !spread->targets};
        all->at[i] = (struct prepared_spread){spread, prepare_counter(p, def)};
        reads_counter(p, all->at[i].counter);
        if (all->at[i].counter && spread->targets)
            index_targets(p, &all->at[i]);
    }
    add_score(p, (struct score){.relative = score_feasible, .state = all});
}

const struct plugin nomad_spread_score_plugin = {prepare};
