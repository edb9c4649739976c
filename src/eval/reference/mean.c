/* The twins of the terms of a mean. Each returns NAN where its term is absent. */
#include "eval/reference/naive.h"

#include <math.h>

struct asking {
    struct naive *naive;
    const struct spec *spec;
    const void *settings, *clause;
    node_id node;
};

static double packing(const struct asking *a)
{
    const struct packing_settings *settings = a->settings;
    const struct amount *capacity = a->naive->cluster->nodes[a->node].def->capacity;
    double sum = 0;
    for (size_t i = 0; i < 2; i++) {
        int64_t resource = settings->resources[i];
        int64_t used =
            naive_used(a->naive, a->node, resource) + amounts_value(a->spec->requests, resource);
        sum += pow(10, 1 - (double)used / fmax(1, (double)amounts_value(capacity, resource)));
    }
    return fmin(18, fmax(0, settings->prefers_free ? sum - 2 : 20 - sum)) / 18;
}

static double liking(const struct asking *a)
{
    LIST(struct preference) list = a->clause;
    double matched = 0, all = 0;
    EACH (i, list) {
        all += fabs((double)list[i]->weight);
        if (selector_matches(list[i]->nodes, naive_labels(a->naive, a->node)))
            matched += (double)list[i]->weight;
    }
    return list ? matched / all : NAN;
}

static double crowding(const struct asking *a)
{
    const struct crowding *clause = a->clause;
    if (!clause)
        return NAN;
    struct naive_question kin = {clause, clause->counted, .key = clause->topology};
    double count = (double)naive_count_at(a->naive, kin, a->node);
    return count != 0 ? -(count + 1) / (double)clause->wanted : NAN;
}

static double penalty(const struct asking *a)
{
    return a->clause && matcher_matches(a->clause, naive_labels(a->naive, a->node)) ? -1 : NAN;
}

static double count_of(const struct naive_counts *counts, const void *value)
{
    const struct map_slot *slot = map_find(&counts->by_value, MAP_KEY(value));
    return slot ? (double)slot->number : 0;
}

static double evenly(const struct naive_counts *counts, const void *value)
{
    double least = INFINITY, most = 0, own = count_of(counts, value);
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&counts->by_value, &cursor));) {
        least = slot->number ? fmin(least, (double)slot->number) : least;
        most = fmax(most, (double)slot->number);
    }
    if (own == 0)
        return most / least;
    if (own != least)
        return (least - own) / least;
    return least == most ? -1 : (most - least) / least;
}

static double by_quota(const struct dispersal *d, const struct naive_counts *counts,
                       const void *value)
{
    double rest = (double)counts->total, lowest = -1, quota = d->rest, count = -1;
    EACH (i, d->quotas) {
        double own = count_of(counts, d->quotas[i]->value), wanted = d->quotas[i]->tasks;
        rest -= own;
        lowest = wanted != 0 ? fmin(lowest, (wanted - (own + 1)) / wanted * d->weight) : lowest;
        if (d->quotas[i]->value == value) {
            quota = wanted;
            count = own;
        }
    }
    if (d->rest > 0)
        lowest = fmin(lowest, (d->rest - (rest + 1)) / d->rest * d->weight);
    if (quota <= 0)
        return quota != 0 ? -1 : lowest;
    return (quota - ((count < 0 ? rest : count) + 1)) / quota * d->weight;
}

static double dispersal(const struct asking *a)
{
    LIST(struct dispersal) list = a->clause;
    double sum = 0;
    EACH (i, list) {
        const struct naive_counts *counts = naive_count(
            a->naive, (struct naive_question){list[i], list[i]->counted, .key = list[i]->topology});
        const void *value = labels_value(naive_labels(a->naive, a->node), list[i]->topology);
        sum += !value            ? -1
               : list[i]->quotas ? by_quota(list[i], counts, value)
                                 : evenly(counts, value);
    }
    return sum != 0 ? sum : NAN;
}

static double naive_mean(struct naive *naive, node_id node)
{
    static const struct {
        const struct rule *rule;
        double (*twin)(const struct asking *);
    } twins[] = {
        {&packing_term_rule, packing},     {&liking_term_rule, liking},
        {&crowding_term_rule, crowding},   {&penalty_term_rule, penalty},
        {&dispersal_term_rule, dispersal},
    };
    const struct spec *spec = task_spec(naive->cluster, naive->task);
    double sum = 0, terms = 0;
    EACH (r, spec->profile->rules) {
        const struct rule_use *use = spec->profile->rules[r];
        struct asking asking = {naive, spec, use->settings, spec_clause(spec, use->clause), node};
        for (size_t t = 0; t < COUNT_OF(twins); t++) {
            double term = twins[t].rule == use->rule ? twins[t].twin(&asking) : NAN;
            sum += isnan(term) ? 0 : term * (double)use->weight;
            terms += !isnan(term);
        }
    }
    return sum / terms;
}

double naive_shortfall(const struct cluster *cluster, task_id task, node_id chosen)
{
    struct naive naive = naive_create(cluster, task);
    double best = -INFINITY, own = -INFINITY;
    for (node_id node = 0; node < cluster_span(cluster); node++) {
        if (!cluster->nodes[node].def || naive_filter(&naive, node) != NAIVE_FITS)
            continue;
        double mean = naive_mean(&naive, node);
        best = fmax(best, mean);
        own = node == chosen ? mean : own;
    }
    naive_free(&naive);
    return isinf(best) ? (chosen == NO_NODE ? 0 : INFINITY) : best - own;
}
