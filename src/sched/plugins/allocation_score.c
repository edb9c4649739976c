/* Score: how full the node would be, as in NodeResourcesFit. It is a weighted mean over resources
 * of the percentage free, the percentage used, or a curve over the percentage used. A resource that
 * the node lacks is left out. */
#include "sched/plugins/allocation_inputs.h"

int64_t curve_score(LIST(struct curve_point) curve, int64_t percent)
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
        const struct usage_columns *usage = &inputs->usages[i];
        int64_t capacity = usage->capacity[node], used = usage_capped(usage, node);
        if (!capacity)
            continue;
        int64_t part = strategy == LEAST_ALLOCATED ? capacity - used : used;
        int64_t score = part <= INT64_MAX / 100 ? part * 100 / capacity
                                                : (int64_t)((wide)part * 100 / capacity);
        if (strategy == REQUESTED_TO_CAPACITY_RATIO &&
            !(score = curve_score(inputs->settings->curve, score)))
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
    if (strategy == REQUESTED_TO_CAPACITY_RATIO || !allocation_inputs_suit_kernels(inputs, block)) {
        for (size_t lane = 0; lane < block->lanes; lane++)
            totals[lane] +=
                score->weight * (double)score_in_integers(inputs, block_node(block, lane));
        return;
    }
    struct gathered_columns buffers[MAX_SCORED_RESOURCES];
    struct usage_columns usages[MAX_SCORED_RESOURCES];
    for (size_t i = 0; i < inputs->count; i++)
        usages[i] = block_usage(block, inputs->usages[i], &buffers[i]);
    block->cluster->kernels->allocation(usages, inputs->count, strategy == MOST_ALLOCATED,
                                        score->weight, totals, block->lanes);
}

static enum usage_formula formula_of(const struct allocation_inputs *inputs)
{
    int64_t strategy = inputs->settings->strategy;
    EACH_OF (const struct usage_columns, usage, inputs->usages, inputs->count)
        if (usage->weight <= 0 || usage->weight > MAX_BOUNDED_WEIGHT)
            return NO_FORMULA;
    return strategy == LEAST_ALLOCATED  ? MEAN_PERCENT_FREE
           : strategy == MOST_ALLOCATED ? MEAN_PERCENT_USED
                                        : NO_FORMULA;
}

static void prepare(struct preparation *p)
{
    const struct allocation_inputs *inputs = allocation_inputs_prepare(p);
    if (inputs)
        add_score(p, (struct score){score_nodes, .formula = formula_of(inputs),
                                    .usages = inputs->usages, .usage_count = inputs->count,
                                    .state = inputs});
}

const struct plugin allocation_score_plugin = {prepare};
