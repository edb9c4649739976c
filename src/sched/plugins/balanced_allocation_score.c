/* Score: prefers nodes whose resources would be used to the same degree. The score is 100 * (1 -
 * the standard deviation of the fractions in use). A task that requests none of the resources is
 * not scored. */
#include "sched/plugins/allocation_inputs.h"
#include "sched/plugins/normalized_score.h"

#include <math.h>

static double deviation(const struct allocation_inputs *inputs, node_id node)
{
    double fractions[MAX_SCORED_RESOURCES], sum = 0, squares = 0;
    size_t count = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        const struct usage_columns *usage = &inputs->resources[i].usage;
        if (usage->capacity[node])
            sum += fractions[count++] =
                (double)usage_capped(usage, node) / (double)usage->capacity[node];
    }
    if (count <= 2)
        return count == 2 ? fabs((fractions[0] - fractions[1]) / 2) : 0;
    double mean = sum / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += (fractions[i] - mean) * (fractions[i] - mean);
    return sqrt(squares / (double)count);
}

static void score_nodes(const struct score *score, const struct node_block *block, double *totals)
{
    const struct allocation_inputs *inputs = score->state;
    if (inputs->count != 2 || !allocation_inputs_suit_kernels(inputs)) {
        for (size_t lane = 0; lane < block->lanes; lane++)
            totals[lane] +=
                score->weight * whole_part((1 - deviation(inputs, block_node(block, lane))) * 100);
        return;
    }
    struct gathered_columns buffers[2];
    struct usage_columns usages[2] = {block_usage(block, inputs->resources[0].usage, &buffers[0]),
                                      block_usage(block, inputs->resources[1].usage, &buffers[1])};
    block->cluster->kernels->balance(usages, score->weight, totals, block->lanes);
}

static void bound(const struct score *score, const struct usage_ranges *ranges,
                  int32_t *restrict totals)
{
    const struct allocation_inputs *inputs = score->state;
    size_t a = inputs->resources[0].axis, b = inputs->resources[1].axis;
    float weight = (float)score->weight;
    for (size_t i = 0; i < INDEX_FANOUT; i++) {
        float above = ranges->low[a][i] - ranges->high[b][i];
        float below = ranges->low[b][i] - ranges->high[a][i], gap = above > below ? above : below;
        int32_t whole = (int32_t)(100 - 50 * gap);
        totals[i] += (int32_t)((float)(whole < 100 ? whole : 100) * weight);
    }
}

static void prepare(struct preparation *p)
{
    const struct allocation_inputs *inputs = allocation_inputs_prepare(p);
    if (inputs && inputs->requests_any)
        add_score(p, (struct score){score_nodes, .bound = inputs->count == 2 ? bound : NULL,
                                    .state = inputs});
}

const struct plugin balanced_allocation_score_plugin = {prepare};
