/* Prefers nodes whose resources would be used to the same degree: 100 (1 - the standard deviation
 * of the shares used). A task that asks for none of them is not scored. */
#include "sched/plugins/allocation_inputs.h"
#include "sched/plugins/normalized_score.h"

#include <math.h>

static double deviation(const struct sizing *sizing, node_id node)
{
    double shares[MAX_SCORED_RESOURCES], sum = 0, squares = 0;
    size_t count = 0;
    for (size_t i = 0; i < sizing->count; i++) {
        const struct usage_columns *usage = &sizing->resources[i].usage;
        if (usage->capacity[node])
            sum += shares[count++] =
                (double)usage_capped(usage, node) / (double)usage->capacity[node];
    }
    if (count <= 2)
        return count == 2 ? fabs((shares[0] - shares[1]) / 2) : 0;
    double mean = sum / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += (shares[i] - mean) * (shares[i] - mean);
    return sqrt(squares / (double)count);
}

static void score_nodes(const struct score *score, const struct node_block *block, double *totals)
{
    const struct sizing *sizing = score->state;
    if (sizing->count != 2 || !allocation_inputs_suit_kernels(sizing)) {
        for (size_t lane = 0; lane < block->lanes; lane++)
            totals[lane] +=
                score->weight * whole_part((1 - deviation(sizing, block_node(block, lane))) * 100);
        return;
    }
    struct gathered_columns room[2];
    struct usage_columns usages[2] = {block_usage(block, sizing->resources[0].usage, &room[0]),
                                      block_usage(block, sizing->resources[1].usage, &room[1])};
    block->cluster->kernels->balance(usages, score->weight, totals, block->lanes);
}

static void bound(const struct score *score, const struct usage_ranges *ranges,
                  int32_t *restrict totals)
{
    const struct sizing *sizing = score->state;
    size_t a = sizing->resources[0].axis, b = sizing->resources[1].axis;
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
    const struct sizing *sizing = allocation_inputs_prepare(p);
    if (sizing && sizing->asks_for_any)
        add_score(p, (struct score){score_nodes, .bound = sizing->count == 2 ? bound : NULL,
                                    .state = sizing});
}

const struct plugin balanced_allocation_score_plugin = {prepare};
