/* Reference implementations of Nomad's scores, which are averaged. Each returns NAN where its score
 * does not count towards the mean. */
#include "eval/reference/reference.h"

#include <math.h>

struct scoring {
    struct reference *reference;
    const struct spec *spec;
    const void *settings, *clause;
    node_id node;
};

static double binpack(const struct scoring *s)
{
    const struct binpack_settings *settings = s->settings;
    const struct amount *capacity = s->reference->cluster->nodes[s->node].def->capacity;
    double sum = 0;
    for (size_t i = 0; i < 2; i++) {
        int64_t resource = settings->resources[i];
        int64_t used = reference_used(s->reference, s->node, resource) +
                       amounts_value(s->spec->requests, resource);
        sum += pow(10, 1 - (double)used / fmax(1, (double)amounts_value(capacity, resource)));
    }
    return fmin(18, fmax(0, settings->prefers_free ? sum - 2 : 20 - sum)) / 18;
}

static double affinity(const struct scoring *s)
{
    LIST(struct preference) list = s->clause;
    double matched = 0, all = 0;
    EACH (i, list) {
        all += fabs((double)list[i]->weight);
        if (selector_matches(list[i]->nodes, reference_labels(s->reference, s->node)))
            matched += (double)list[i]->weight;
    }
    return list ? matched / all : NAN;
}

static double job_anti_affinity(const struct scoring *s)
{
    const struct job_anti_affinity *clause = s->clause;
    if (!clause)
        return NAN;
    struct reference_count_query query = {clause, clause->counted, .key = clause->topology};
    double count = (double)reference_count_at(s->reference, query, s->node);
    return count != 0 ? -(count + 1) / (double)clause->desired_count : NAN;
}

static double penalty(const struct scoring *s)
{
    return s->clause && matcher_matches(s->clause, reference_labels(s->reference, s->node)) ? -1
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

static double by_target(const struct target_spread *block, const struct reference_counts *counts,
                        const void *value)
{
    double rest = (double)counts->total, lowest = -1, target = block->implicit_target, count = -1;
    EACH (i, block->targets) {
        double own = count_of(counts, block->targets[i]->value), wanted = block->targets[i]->tasks;
        rest -= own;
        lowest = wanted != 0 ? fmin(lowest, (wanted - (own + 1)) / wanted * block->weight) : lowest;
        if (block->targets[i]->value == value) {
            target = wanted;
            count = own;
        }
    }
    if (block->implicit_target > 0)
        lowest = fmin(lowest, (block->implicit_target - (rest + 1)) / block->implicit_target *
                                  block->weight);
    if (target <= 0)
        return target != 0 ? -1 : lowest;
    return (target - ((count < 0 ? rest : count) + 1)) / target * block->weight;
}

static double spread(const struct scoring *s)
{
    LIST(struct target_spread) list = s->clause;
    double sum = 0;
    EACH (i, list) {
        const struct reference_counts *counts =
            reference_count(s->reference, (struct reference_count_query){list[i], list[i]->counted,
                                                                         .key = list[i]->topology});
        const void *value =
            labels_value(reference_labels(s->reference, s->node), list[i]->topology);
        sum += !value             ? -1
               : list[i]->targets ? by_target(list[i], counts, value)
                                  : evenly(counts, value);
    }
    return sum != 0 ? sum : NAN;
}

static double reference_mean(struct reference *reference, node_id node)
{
    static const struct {
        const struct plugin *plugin;
        double (*implementation)(const struct scoring *);
    } implementations[] = {
        {&nomad_binpack_score_plugin, binpack},
        {&nomad_affinity_score_plugin, affinity},
        {&nomad_job_anti_affinity_score_plugin, job_anti_affinity},
        {&nomad_penalty_score_plugin, penalty},
        {&nomad_spread_score_plugin, spread},
    };
    const struct spec *spec = task_spec(reference->cluster, reference->task);
    double sum = 0, terms = 0;
    EACH (r, spec->profile->plugins) {
        const struct plugin_config *config = spec->profile->plugins[r];
        struct scoring scoring = {reference, spec, config->settings,
                                  spec_clause(spec, config->clause), node};
        for (size_t t = 0; t < COUNT_OF(implementations); t++) {
            double term = implementations[t].plugin == config->plugin
                              ? implementations[t].implementation(&scoring)
                              : NAN;
            sum += isnan(term) ? 0 : term * (double)config->weight;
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
