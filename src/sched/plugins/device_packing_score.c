/* Score: prefers the node where a task's claims break up the fewest unused devices, and groups of
 * them. It has the scale of pack_score.c, and needs the order DEVICES_FULLEST_FIRST. */
#include "sched/plugins/device_fit.h"
#include "sched/plugins/device_problem.h"
#include "sched/plugins/plugins.h"

static double score_of_node(const struct score *score, node_id node)
{
    const struct device_task *task = score->state;
    return score->weight * score_of_savings(-device_outcome_on(task->problem, node)->breakage);
}

static void score_block(const struct score *score, const struct node_block *block, double *totals)
{
    device_task_select(score->state);
    for (size_t lane = 0; lane < block->lanes; lane++)
        if (block->cluster->nodes[block_node(block, lane)].def)
            totals[lane] += score_of_node(score, block_node(block, lane));
}

static bool score_feasible(const struct score *score, const struct feasible_nodes *feasible,
                           double *totals)
{
    device_task_select(score->state);
    for (size_t i = 0; i < feasible->count; i++)
        totals[i] += score_of_node(score, feasible->nodes[i]);
    return true;
}

static void prepare(struct preparation *p)
{
    const struct device_task *task = prepare_device_task(p);
    if (!task || task->problem->order != DEVICES_FULLEST_FIRST)
        return;
    if (device_task_is_relative(task)) {
        reads_each_node(p);
        add_score(p, (struct score){.relative = score_feasible, .state = task});
    } else {
        add_score(p, (struct score){.local = score_block, .state = task});
    }
}

const struct plugin device_packing_score_plugin = {prepare};
