/* Score: prefers nodes whose resources would be used to the same degree. The score is 100 * (1 -
 * the standard deviation of the fractions in use). A task that requests none of the resources is
 * not scored. With CLAUSE_BALANCE_CHANGE, the score is 75 plus half of what the task adds to that.
 */
#include "sched/plugins/allocation_inputs.h"
#include "sched/plugins/normalized_score.h"

#include <math.h>

static double deviation(const struct allocation_inputs *inputs, node_id node, bool with_task)
{
    double fractions[MAX_SCORED_RESOURCES], sum = 0, squares = 0;
    size_t count = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        struct usage_columns usage = inputs->usages[i];
        usage.request = with_task ? usage.request : 0;
        if (usage.capacity[node])
            sum += fractions[count++] =
                (double)usage_capped(&usage, node) / (double)usage.capacity[node];
    }
    if (count <= 2)
        return count == 2 ? fabs((fractions[0] - fractions[1]) / 2) : 0;
    double mean = sum / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += (fractions[i] - mean) * (fractions[i] - mean);
    return sqrt(squares / (double)count);
}

/* Adds `weight` times each node's balance to `totals`. */
static void add_balance(const struct allocation_inputs *inputs, const struct node_block *block,
                        bool with_task, double weight, double *totals)
{
    if (inputs->count != 2 || !allocation_inputs_suit_kernels(inputs, block)) {
        for (size_t lane = 0; lane < block->lanes; lane++)
            totals[lane] +=
                weight *
                whole_part((1 - deviation(inputs, block_node(block, lane), with_task)) * 100);
        return;
    }
    struct gathered_columns buffers[2];
    struct usage_columns usages[2] = {block_usage(block, inputs->usages[0], &buffers[0]),
                                      block_usage(block, inputs->usages[1], &buffers[1])};
    if (!with_task)
        usages[0].request = usages[1].request = 0;
    block->cluster->kernels->balance(usages, weight, totals, block->lanes);
}

static void score_balance(const struct score *score, const struct node_block *block, double *totals)
{
    add_balance(score->state, block, true, score->weight, totals);
}

static void score_change(const struct score *score, const struct node_block *block, double *totals)
{
    double halves[BLOCK_NODES], weight = score->weight;
    size_t lanes = block->lanes;
    for (size_t lane = 0; lane < lanes || lane % 8; lane++) /* kernels write whole vectors */
        halves[lane] = 75;
    add_balance(score->state, block, true, 0.5, halves);
    add_balance(score->state, block, false, -0.5, halves);
    for (size_t lane = 0; lane < lanes; lane++)
        totals[lane] += weight * (int32_t)halves[lane];
}

static void prepare(struct preparation *p)
{
    const struct allocation_inputs *inputs = allocation_inputs_prepare(p);
    if (!inputs || !inputs->requests_any)
        return;
    struct score score = {score_balance, .formula = PERCENT_BALANCED, .usages = inputs->usages,
                          .usage_count = inputs->count, .state = inputs};
    if (spec_clause(p->spec, CLAUSE_BALANCE_CHANGE)) {
        score.local = score_change;
        score.formula = inputs->count <= 2 ? BALANCE_CHANGE : NO_FORMULA;
    }
    add_score(p, score);
}

const struct plugin balanced_allocation_score_plugin = {prepare};
