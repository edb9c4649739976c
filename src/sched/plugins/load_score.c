/* Score: how idle the node is, by its measured load plus an estimate for the tasks that are too new
 * to show in the measurement. A node whose load is unknown scores 0, like a fully loaded node. */
#include "sched/plugins/plugins.h"

/* Returns the weighted mean of the node's CPU and memory load, from 0 to 1. */
static double load_of(const struct cluster *cluster, const struct load_settings *settings,
                      node_id node, bool is_busy)
{
    double load = 0, weights = 0;
    EACH_OF (const struct load_metric, p, settings->metrics, LOAD_KINDS) {
        int64_t measured = cluster->resources.at[p->measured]->capacity[node];
        int64_t machine = cluster->resources.at[p->estimate]->capacity[node];
        int64_t estimate =
            cluster->resources.at[is_busy ? p->busy_estimate : p->estimate]->used[node];
        if (!measured)
            return 1;
        double part = (double)(measured - 1) / (100.0 * LOAD_PERCENT) +
                      (machine ? (double)estimate / (double)machine : 0);
        load += (double)p->weight * (part < 1 ? part : 1);
        weights += (double)p->weight;
    }
    return weights > 0 ? load / weights : 1;
}

static void score_nodes(const struct score *score, const struct node_block *block, double *totals)
{
    const struct load_settings *settings = score->state;
    for (size_t lane = 0; lane < block->lanes; lane++) {
        double load = load_of(block->cluster, settings, block_node(block, lane), false);
        if (load >= settings->busy_fraction)
            load = load_of(block->cluster, settings, block_node(block, lane), true);
        totals[lane] += score->weight * 100 * (1 - load);
    }
}

static void prepare(struct preparation *p)
{
    add_score(p, (struct score){.local = score_nodes, .state = p->config->settings});
}

const struct plugin load_score_plugin = {prepare};
