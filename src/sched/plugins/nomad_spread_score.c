/* Prefers the domains that are short of their share of matching tasks. The term is a sum over
 * dispersals, each of which gives -1 to a node that lacks its key. */
#include "sched/plugins/plugins.h"

#include <math.h>

struct divided {
    const struct target_spread *dispersal;
    const struct counter *counter;
    uint32_t *quota_of;  /* by domain: its place among the quotas, plus one */
    uint32_t *domain_of; /* by quota */
    double *scores;      /* by `quota_of`; scratch */
};

struct dispersals {
    size_t count;
    struct divided at[];
};

/* With `min_count` and `most` the extremes among domains in use, and `count` the node's. */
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
    /* Placing evenly keeps nearly every count at one of these. */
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

/* A quota of 0 scores no better than any other, however far over its own that one is. */
static void score_quotas(const struct divided *divided)
{
    const struct target_spread *dispersal = divided->dispersal;
    int64_t rest = divided->counter->total;
    double lowest = -1;
    for (size_t slot = list_count(dispersal->targets) + 1; slot--;) {
        double quota = slot ? dispersal->targets[slot - 1]->tasks : dispersal->implicit_target;
        int64_t count =
            slot ? counter_in_domain(divided->counter, divided->domain_of[slot - 1]) : rest;
        rest -= count;
        divided->scores[slot] = quota > 0
                                    ? (quota - (double)(count + 1)) / quota * dispersal->weight
                                : quota < 0 ? -1
                                            : NAN;
        lowest = fmin(lowest, divided->scores[slot]);
    }
    for (size_t slot = 0; slot <= list_count(dispersal->targets); slot++)
        if (isnan(divided->scores[slot]))
            divided->scores[slot] = lowest;
}

static void add_by_quota(const struct divided *divided, const struct feasible_nodes *feasible)
{
    score_quotas(divided);
    for (size_t i = 0; i < feasible->count; i++) {
        uint32_t domain = counter_domain(divided->counter, feasible->nodes[i]);
        feasible->scratch[i] +=
            domain == NO_DOMAIN ? -1 : divided->scores[divided->quota_of[domain]];
    }
}

static bool score_field(const struct score *score, const struct feasible_nodes *feasible,
                        double *totals)
{
    const struct dispersals *all = score->state;
    memset(feasible->scratch, 0, feasible->count * sizeof *feasible->scratch);
    EACH_OF (const struct divided, divided, all->at, all->count) {
        if (divided->dispersal->targets)
            add_by_quota(divided, feasible);
        else
            add_even(divided->counter, feasible);
    }
    double weight = score->weight, *terms = feasible->score_counts;
    const double *raw = feasible->scratch;
    for (size_t i = 0, count = feasible->count; i < count; i++) {
        totals[i] += weight * raw[i];
        terms[i] += raw[i] != 0 ? 1.0 : 0.0;
    }
    return true;
}

static void index_quotas(struct preparation *p, struct divided *divided)
{
    const struct topology *topology = divided->counter->topology;
    LIST(struct domain_target) quotas = divided->dispersal->targets;
    divided->quota_of = prepare_array(p, topology->domains.count, sizeof *divided->quota_of);
    divided->domain_of = prepare_array(p, list_count(quotas), sizeof *divided->domain_of);
    divided->scores = prepare_array(p, list_count(quotas) + 1, sizeof *divided->scores);
    for (size_t i = 0; divided->quota_of && divided->domain_of && i < list_count(quotas); i++) {
        const struct map_slot *slot = map_find(&topology->by_value, MAP_KEY(quotas[i]->value));
        divided->domain_of[i] = slot ? (uint32_t)slot->number : NO_DOMAIN;
        divided->quota_of[divided->domain_of[i]] = (uint32_t)i + 1;
    }
}

static void prepare(struct preparation *p)
{
    LIST(struct target_spread) dispersals = p->clause;
    size_t count = list_count(dispersals);
    struct dispersals *all =
        count ? prepare_array(p, 1, sizeof *all + count * sizeof(struct divided)) : NULL;
    if (!all)
        return;
    all->count = count;
    EACH (i, dispersals) {
        const struct target_spread *dispersal = dispersals[i];
        struct counter_def def = {dispersal->counted, dispersal->topology, NULL,
                                  !dispersal->targets};
        all->at[i] = (struct divided){dispersal, prepare_counter(p, def)};
        reads_counter(p, all->at[i].counter);
        if (all->at[i].counter && dispersal->targets)
            index_quotas(p, &all->at[i]);
    }
    add_score(p, (struct score){.relative = score_field, .state = all});
}

const struct plugin nomad_spread_score_plugin = {prepare};
