/* Score: how full the node would be, as in NodeResourcesFit. It is a weighted mean over resources
 * of the percentage free, the percentage used, or a curve over the percentage used. A resource that
 * the node lacks is left out. */
#include "sched/plugins/allocation_inputs.h"

static int64_t on_curve(LIST(struct curve_point) curve, int64_t percent)
{
    EACH (i, curve) {
        const struct curve_point *to = curve[i], *from = curve[i ? i - 1 : 0];
        if (percent > to->percent_used)
            continue;
        if (!i)
            return to->score;
        return from->score + (to->score - from->score) * (percent - from->percent_used) /
                                 (to->percent_used - from->percent_used);
    }
    return curve[list_count(curve) - 1]->score;
}

static int64_t score_in_integers(const struct allocation_inputs *inputs, node_id node)
{
    int64_t strategy = inputs->settings->strategy, sum = 0, weights = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        const struct usage_columns *usage = &inputs->resources[i].usage;
        int64_t capacity = usage->capacity[node], used = usage_capped(usage, node);
        if (!capacity)
            continue;
        int64_t part = strategy == LEAST_ALLOCATED ? capacity - used : used;
        int64_t score = (int64_t)((wide)part * 100 / capacity);
        if (strategy == REQUESTED_TO_CAPACITY_RATIO &&
            !(score = on_curve(inputs->settings->curve, score)))
            continue; /* upstream's buildRequestedToCapacityRatioScorerFunction drops a 0 */
        sum += score * usage->weight;
        weights += usage->weight;
    }
    if (!weights)
        return 0;
    return strategy == REQUESTED_TO_CAPACITY_RATIO ? (2 * sum + weights) / (2 * weights)
                                                   : sum / weights;
}

static void score_nodes(const struct score *score, const struct node_block *block, double *totals)
{
    const struct allocation_inputs *inputs = score->state;
    int64_t strategy = inputs->settings->strategy;
    if (strategy == REQUESTED_TO_CAPACITY_RATIO || !allocation_inputs_suit_kernels(inputs)) {
        for (size_t lane = 0; lane < block->lanes; lane++)
            totals[lane] +=
                score->weight * (double)score_in_integers(inputs, block_node(block, lane));
        return;
    }
    struct gathered_columns buffers[MAX_SCORED_RESOURCES];
    struct usage_columns usages[MAX_SCORED_RESOURCES];
    for (size_t i = 0; i < inputs->count; i++)
        usages[i] = block_usage(block, inputs->resources[i].usage, &buffers[i]);
    block->cluster->kernels->allocation(usages, inputs->count, strategy == MOST_ALLOCATED,
                                        score->weight, totals, block->lanes);
}

static void bound(const struct score *score, const struct usage_ranges *ranges,
                  int32_t *restrict totals)
{
    const struct allocation_inputs *inputs = score->state;
    bool by_used = inputs->settings->strategy == MOST_ALLOCATED;
    float sums[INDEX_FANOUT] = {0}, weights = 0, base = by_used ? 0 : 100,
          slope = by_used ? 100 : -100;
    EACH_OF (const struct allocation_input, r, inputs->resources, inputs->count) {
        const float *fractions = by_used ? ranges->high[r->axis] : ranges->low[r->axis];
        float weight = (float)r->usage.weight;
        weights += weight;
        for (size_t i = 0; i < INDEX_FANOUT; i++)
            sums[i] += (float)(int32_t)(base + slope * fractions[i]) * weight;
    }
    float reciprocal = 1 / weights, weight = (float)score->weight;
    for (size_t i = 0; i < INDEX_FANOUT; i++)
        totals[i] += (int32_t)((float)(int32_t)((sums[i] + 0.5F) * reciprocal) * weight);
}

static void prepare(struct preparation *p)
{
    const struct allocation_inputs *inputs = allocation_inputs_prepare(p);
    int64_t weights = 0;
    for (size_t i = 0; inputs && i < inputs->count; i++)
        weights += inputs->resources[i].usage.weight;
    bool is_bounded = weights > 0 && weights <= MAX_BOUNDED_WEIGHT &&
                      inputs->settings->strategy != REQUESTED_TO_CAPACITY_RATIO;
    add_score(p, (struct score){score_nodes, .bound = is_bounded ? bound : NULL, .state = inputs});
}

const struct plugin allocation_score_plugin = {prepare};
