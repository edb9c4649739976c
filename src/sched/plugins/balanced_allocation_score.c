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
        const struct usage_columns *usage = &inputs->usages[i];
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
    if (inputs->count != 2 || !allocation_inputs_suit_kernels(inputs, block)) {
        for (size_t lane = 0; lane < block->lanes; lane++)
            totals[lane] +=
                score->weight * whole_part((1 - deviation(inputs, block_node(block, lane))) * 100);
        return;
    }
    struct gathered_columns buffers[2];
    struct usage_columns usages[2] = {block_usage(block, inputs->usages[0], &buffers[0]),
                                      block_usage(block, inputs->usages[1], &buffers[1])};
    block->cluster->kernels->balance(usages, score->weight, totals, block->lanes);
}

static void prepare(struct preparation *p)
{
    const struct allocation_inputs *inputs = allocation_inputs_prepare(p);
    if (inputs && inputs->requests_any)
        add_score(p,
                  (struct score){score_nodes, .formula = PERCENT_BALANCED, .usages = inputs->usages,
                                 .usage_count = inputs->count, .state = inputs});
}

const struct plugin balanced_allocation_score_plugin = {prepare};
