/* The twins of the terms of a mean. Each returns NAN where its term is absent. */
#include "eval/reference/reference.h"

#include <math.h>

struct asking {
    struct reference *reference;
    const struct spec *spec;
    const void *settings, *clause;
    node_id node;
};

static double packing(const struct asking *a)
{
    const struct binpack_settings *settings = a->settings;
    const struct amount *capacity = a->reference->cluster->nodes[a->node].def->capacity;
    double sum = 0;
    for (size_t i = 0; i < 2; i++) {
        int64_t resource = settings->resources[i];
        int64_t used = reference_used(a->reference, a->node, resource) +
                       amounts_value(a->spec->requests, resource);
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
        if (selector_matches(list[i]->nodes, reference_labels(a->reference, a->node)))
            matched += (double)list[i]->weight;
    }
    return list ? matched / all : NAN;
}

static double crowding(const struct asking *a)
{
    const struct job_anti_affinity *clause = a->clause;
    if (!clause)
        return NAN;
    struct reference_count_query kin = {clause, clause->counted, .key = clause->topology};
    double count = (double)reference_count_at(a->reference, kin, a->node);
    return count != 0 ? -(count + 1) / (double)clause->desired_count : NAN;
}

static double penalty(const struct asking *a)
{
    return a->clause && matcher_matches(a->clause, reference_labels(a->reference, a->node)) ? -1
                                                                                            : NAN;
}

static double count_of(const struct reference_counts *counts, const void *value)
{
    const struct map_slot *slot = map_find(&counts->by_value, MAP_KEY(value));
    return slot ? (double)slot->number : 0;
}

static double evenly(const struct reference_counts *counts, const void *value)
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

static double by_quota(const struct target_spread *d, const struct reference_counts *counts,
                       const void *value)
{
    double rest = (double)counts->total, lowest = -1, quota = d->implicit_target, count = -1;
    EACH (i, d->targets) {
        double own = count_of(counts, d->targets[i]->value), wanted = d->targets[i]->tasks;
        rest -= own;
        lowest = wanted != 0 ? fmin(lowest, (wanted - (own + 1)) / wanted * d->weight) : lowest;
        if (d->targets[i]->value == value) {
            quota = wanted;
            count = own;
        }
    }
    if (d->implicit_target > 0)
        lowest = fmin(lowest, (d->implicit_target - (rest + 1)) / d->implicit_target * d->weight);
    if (quota <= 0)
        return quota != 0 ? -1 : lowest;
    return (quota - ((count < 0 ? rest : count) + 1)) / quota * d->weight;
}

static double dispersal(const struct asking *a)
{
    LIST(struct target_spread) list = a->clause;
    double sum = 0;
    EACH (i, list) {
        const struct reference_counts *counts =
            reference_count(a->reference, (struct reference_count_query){list[i], list[i]->counted,
                                                                         .key = list[i]->topology});
        const void *value =
            labels_value(reference_labels(a->reference, a->node), list[i]->topology);
        sum += !value             ? -1
               : list[i]->targets ? by_quota(list[i], counts, value)
                                  : evenly(counts, value);
    }
    return sum != 0 ? sum : NAN;
}

static double reference_mean(struct reference *reference, node_id node)
{
    static const struct {
        const struct plugin *rule;
        double (*twin)(const struct asking *);
    } twins[] = {
        {&nomad_binpack_score_plugin, packing},
        {&nomad_affinity_score_plugin, liking},
        {&nomad_job_anti_affinity_score_plugin, crowding},
        {&nomad_penalty_score_plugin, penalty},
        {&nomad_spread_score_plugin, dispersal},
    };
    const struct spec *spec = task_spec(reference->cluster, reference->task);
    double sum = 0, terms = 0;
    EACH (r, spec->profile->plugins) {
        const struct plugin_config *use = spec->profile->plugins[r];
        struct asking asking = {reference, spec, use->settings, spec_clause(spec, use->clause),
                                node};
        for (size_t t = 0; t < COUNT_OF(twins); t++) {
            double term = twins[t].rule == use->plugin ? twins[t].twin(&asking) : NAN;
            sum += isnan(term) ? 0 : term * (double)use->weight;
            terms += !isnan(term);
        }
    }
    return sum / terms;
}

double reference_score_gap(const struct cluster *cluster, task_id task, node_id chosen)
{
    struct reference reference = reference_create(cluster, task);
    double best = -INFINITY, own = -INFINITY;
    for (node_id node = 0; node < cluster_slot_count(cluster); node++) {
        if (!cluster->nodes[node].def || reference_filter(&reference, node) != REFERENCE_FITS)
            continue;
        double mean = reference_mean(&reference, node);
        best = fmax(best, mean);
        own = node == chosen ? mean : own;
    }
    reference_free(&reference);
    return isinf(best) ? (chosen == NO_NODE ? 0 : INFINITY) : best - own;
}
