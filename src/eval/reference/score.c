/* Reference implementations of kube-scheduler's scores. Each writes an unweighted score for every
 * feasible node. */
#include "eval/reference/reference.h"

#include <math.h>

struct scoring {
    struct reference *reference;
    const struct spec *spec;
    const struct plugin_config *config;
    const void *clause;
    const node_id *nodes;
    size_t count;
    int64_t *out;
};

static void scale_by_highest(const struct scoring *s, bool reversed)
{
    int64_t highest = 0;
    for (size_t i = 0; i < s->count; i++)
        highest = s->out[i] > highest ? s->out[i] : highest;
    for (size_t i = 0; i < s->count; i++) {
        int64_t score = highest ? 100 * s->out[i] / highest : 0;
        s->out[i] = reversed ? 100 - score : score;
    }
}

static void taints(const struct scoring *s)
{
    for (size_t i = 0; i < s->count; i++) {
        LIST(struct taint) list =
            labels_value(reference_labels(s->reference, s->nodes[i]), s->config->settings);
        EACH (j, list)
            s->out[i] += list[j]->soft && !taint_is_tolerated(list[j], s->clause);
    }
    scale_by_highest(s, true);
}

static void preferences(const struct scoring *s)
{
    LIST(struct preference) list = s->clause;
    for (size_t i = 0; i < s->count; i++)
        EACH (j, list)
            if (selector_matches(list[j]->nodes, reference_labels(s->reference, s->nodes[i])))
                s->out[i] += list[j]->weight;
    scale_by_highest(s, false);
}

static int64_t requested(const struct scoring *s, const struct scored_resource *resource)
{
    return amounts_value(s->config->clause == CLAUSE_NONE ? s->spec->requests : s->clause,
                         resource->used_of);
}

/* Writes a resource's usage with the task added. Returns its capacity, or 0 if it is left out. */
static int64_t measure(const struct scoring *s, const struct scored_resource *resource,
                       node_id node, wide *used)
{
    int64_t capacity =
        amounts_value(s->reference->cluster->nodes[node].def->capacity, resource->capacity_of);
    *used = (wide)reference_used(s->reference, node, resource->used_of) + requested(s, resource);
    if (*used > capacity)
        *used = capacity;
    return resource->only_if_requested && !requested(s, resource) ? 0 : capacity;
}

static int64_t curve_at(LIST(struct curve_point) curve, int64_t x)
{
    size_t i = 0;
    while (i < list_count(curve) && curve[i]->percent_used < x)
        i++;
    if (!i || i == list_count(curve))
        return curve[i ? i - 1 : 0]->score;
    int64_t rise = curve[i]->score - curve[i - 1]->score;
    int64_t run = curve[i]->percent_used - curve[i - 1]->percent_used;
    return curve[i - 1]->score + rise * (x - curve[i - 1]->percent_used) / run;
}

static void allocation(const struct scoring *s)
{
    const struct allocation_settings *settings = s->config->settings;
    bool curved = settings->strategy == REQUESTED_TO_CAPACITY_RATIO;
    for (size_t i = 0; i < s->count; i++) {
        int64_t sum = 0, weights = 0;
        EACH (r, settings->resources) {
            wide used;
            int64_t capacity = measure(s, settings->resources[r], s->nodes[i], &used);
            if (!capacity)
                continue;
            int64_t score =
                (int64_t)((settings->strategy == LEAST_ALLOCATED ? capacity - used : used) * 100 /
                          capacity);
            score = curved ? curve_at(settings->curve, score) : score;
            sum += score * settings->resources[r]->weight;
            weights += score || !curved ? settings->resources[r]->weight : 0;
        }
        if (weights)
            s->out[i] = curved ? llround((double)sum / (double)weights) : sum / weights;
    }
}

static int64_t balance_of(const struct scoring *s, node_id node, bool with_task)
{
    const struct allocation_settings *settings = s->config->settings;
    double fractions[MAX_SCORED_RESOURCES], sum = 0, deviation = 0;
    size_t count = 0;
    EACH (r, settings->resources) {
        wide used;
        int64_t capacity = measure(s, settings->resources[r], node, &used);
        if (!with_task)
            used = wide_min(reference_used(s->reference, node, settings->resources[r]->used_of),
                            capacity);
        if (capacity)
            sum += fractions[count++] = (double)used / (double)capacity;
    }
    for (size_t r = 0; count > 2 && r < count; r++)
        deviation += (fractions[r] - sum / (double)count) * (fractions[r] - sum / (double)count);
    if (count >= 2)
        deviation =
            count == 2 ? fabs((fractions[0] - fractions[1]) / 2) : sqrt(deviation / (double)count);
    return (int64_t)((1 - deviation) * 100);
}

static void balance(const struct scoring *s)
{
    const struct allocation_settings *settings = s->config->settings;
    bool requests_any = false;
    EACH (r, settings->resources)
        requests_any |= requested(s, settings->resources[r]) > 0;
    for (size_t i = 0; requests_any && i < s->count; i++) {
        s->out[i] = balance_of(s, s->nodes[i], true);
        if (spec_clause(s->spec, CLAUSE_BALANCE_CHANGE))
            s->out[i] = 50 + (50 + s->out[i] - balance_of(s, s->nodes[i], false)) / 2;
    }
}

static double spread_weight(const struct scoring *s, const struct soft_spread *clause,
                            const struct spread_constraint *spread)
{
    struct map domains = {0};
    for (size_t i = 0; i < s->count; i++) {
        label_list labels = reference_labels(s->reference, s->nodes[i]);
        const void *value = spread->by_node ? &s->nodes[i] : labels_value(labels, spread->topology);
        if (matcher_matches(clause->scored, labels))
            must_have_memory(map_put(&domains, value ? value : s, s));
    }
    double weight = log((double)domains.count + 2);
    map_free(&domains);
    return weight;
}

static int64_t spread_count(const struct scoring *s, const struct spread_constraint *spread,
                            node_id node)
{
    if (!spread->by_node)
        return reference_count_at(s->reference,
                                  (struct reference_count_query){spread, spread->counted, NULL,
                                                                 spread->topology, spread->scope},
                                  node);
    int64_t count = 0;
    EACH_IN (t, &s->reference->on_node[node])
        count += selector_matches(
            spread->counted,
            task_at(s->reference->cluster, s->reference->on_node[node].at[t])->group->labels);
    return count;
}

static void topology_spread(const struct scoring *s)
{
    const struct soft_spread *clause = s->clause;
    if (!clause)
        return;
    double *sums = must_array(s->count, double);
    EACH (c, clause->spreads) {
        const struct spread_constraint *spread = clause->spreads[c];
        double weight = spread_weight(s, clause, spread);
        for (size_t i = 0; i < s->count; i++)
            if (labels_value(reference_labels(s->reference, s->nodes[i]), spread->topology))
                sums[i] += (double)spread_count(s, spread, s->nodes[i]) * weight +
                           (double)(spread->max_skew - 1);
    }
    int64_t lowest = INT64_MAX, highest = 0;
    for (size_t i = 0; i < s->count; i++) {
        bool scored = matcher_matches(clause->scored, reference_labels(s->reference, s->nodes[i]));
        s->out[i] = scored ? llround(sums[i]) : -1;
        lowest = scored && s->out[i] < lowest ? s->out[i] : lowest;
        highest = s->out[i] > highest ? s->out[i] : highest;
    }
    for (size_t i = 0; i < s->count; i++)
        s->out[i] = s->out[i] < 0 ? 0
                    : highest     ? 100 * (highest + lowest - s->out[i]) / highest
                                  : 100;
    free(sums);
}

static void affinity(const struct scoring *s)
{
    const struct affinity_settings *settings = s->config->settings;
    LIST(struct affinity_term) own = s->spec->terms;
    const struct reference_terms *theirs = reference_matching_terms(s->reference);
    bool applies = !settings->needs_own_preferred_term;
    EACH (t, own)
        applies |= own[t]->kind == TERM_PREFERRED;
    int64_t lowest = INT64_MAX, highest = INT64_MIN;
    for (size_t i = 0; applies && i < s->count; i++) {
        EACH (t, own)
            if (own[t]->kind == TERM_PREFERRED)
                s->out[i] +=
                    own[t]->weight *
                    reference_count_at(s->reference,
                                       (struct reference_count_query){&own[t], own[t]->selector,
                                                                      .key = own[t]->topology},
                                       s->nodes[i]);
        EACH_IN (t, theirs) {
            const struct affinity_term *term = theirs->at[t];
            int64_t factor = term->kind == TERM_REQUIRED_AFFINITY ? settings->hard_affinity_weight
                                                                  : term->kind == TERM_PREFERRED;
            s->out[i] += factor * term->weight *
                         reference_count_at(s->reference,
                                            (struct reference_count_query){term, .term = term,
                                                                           .key = term->topology},
                                            s->nodes[i]);
        }
        lowest = s->out[i] < lowest ? s->out[i] : lowest;
        highest = s->out[i] > highest ? s->out[i] : highest;
    }
    for (size_t i = 0; i < s->count; i++)
        s->out[i] =
            highest > lowest
                ? (int64_t)(100 * ((double)(s->out[i] - lowest) / (double)(highest - lowest)))
                : 0;
}

static const struct image *find_image(const struct cluster *cluster, node_id node, const char *name)
{
    LIST(struct image) images = cluster->nodes[node].def ? cluster->nodes[node].def->images : NULL;
    EACH (i, images)
        if (images[i]->name == name)
            return images[i];
    return NULL;
}

static void image_locality(const struct scoring *s)
{
    const struct cluster *cluster = s->reference->cluster;
    LIST(char) names = s->clause;
    EACH (n, names) {
        const struct image *first = NULL;
        double copies = 0;
        for (node_id node = 0; node < cluster_slot_count(cluster); node++) {
            const struct image *image = find_image(cluster, node, names[n]);
            first = first ? first : image;
            copies += image != NULL;
        }
        for (size_t i = 0; first && i < s->count; i++)
            if (find_image(cluster, s->nodes[i], names[n]))
                s->out[i] += (int64_t)((double)first->bytes * (copies / cluster->node_count));
    }
    int64_t least = INT64_C(23) << 20, most = (INT64_C(1000) << 20) * (int64_t)list_count(names);
    for (size_t i = 0; names && i < s->count; i++)
        s->out[i] = s->out[i] < least  ? 0
                    : s->out[i] > most ? 100
                                       : 100 * (s->out[i] - least) / (most - least);
}

void reference_score(struct reference *reference, const node_id *nodes, size_t count,
                     int64_t *totals)
{
    static const struct {
        const struct plugin *plugin;
        void (*implementation)(const struct scoring *);
    } implementations[] = {
        {&taint_score_plugin, taints},
        {&node_affinity_score_plugin, preferences},
        {&allocation_score_plugin, allocation},
        {&balanced_allocation_score_plugin, balance},
        {&topology_spread_score_plugin, topology_spread},
        {&pod_affinity_score_plugin, affinity},
        {&image_locality_score_plugin, image_locality},
    };
    const struct spec *spec = task_spec(reference->cluster, reference->task);
    memset(totals, 0, count * sizeof *totals);
    EACH (r, spec->profile->plugins) {
        const struct plugin_config *config = spec->profile->plugins[r];
        struct scoring s = {reference,
                            spec,
                            config,
                            spec_clause(spec, config->clause),
                            nodes,
                            count,
                            must_array(count, int64_t)};
        for (size_t t = 0; t < COUNT_OF(implementations); t++)
            if (implementations[t].plugin == config->plugin)
                implementations[t].implementation(&s);
        for (size_t i = 0; i < count; i++)
            totals[i] += config->weight * s.out[i];
        free(s.out);
    }
}
