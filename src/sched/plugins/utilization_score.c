/* Score: how full or how empty the node is, with no rounding. It is a weighted mean over resources
 * of the percentage used, or 100 minus that mean. A resource that the node lacks counts as unused,
 * and keeps its weight. */
#include "sched/plugins/plugins.h"

struct utilization {
    bool prefers_free;
    size_t count;
    struct part {
        const struct resource *resource;
        double request, weight; /* the weights add up to 100 */
    } parts[];
};

static void score_nodes(const struct score *score, const struct node_block *block, double *totals)
{
    const struct utilization *utilization = score->state;
    for (size_t lane = 0; lane < block->lanes; lane++) {
        node_id node = block_node(block, lane);
        double used = 0;
        EACH_OF (const struct part, p, utilization->parts, utilization->count)
            if (p->resource->capacity[node])
                used += p->weight * ((double)p->resource->used[node] + p->request) /
                        (double)p->resource->capacity[node];
        totals[lane] += score->weight * (utilization->prefers_free ? 100 - used : used);
    }
}

static void prepare(struct preparation *p)
{
    const struct utilization_settings *settings = p->config->settings;
    struct utilization *utilization = prepare_array(
        p, 1, sizeof *utilization + list_count(settings->resources) * sizeof *utilization->parts);
    if (!utilization)
        return;
    double weights = 0;
    utilization->prefers_free = settings->prefers_free;
    EACH (i, settings->resources) {
        const struct weighted_resource *weighted = settings->resources[i];
        int64_t request =
            settings->with_task ? amounts_value(p->spec->requests, weighted->resource) : 0;
        if (weighted->weight <= 0 || (settings->with_task && !request))
            continue;
        utilization->parts[utilization->count++] = (struct part){
            p->cluster->resources.at[weighted->resource], (double)request, weighted->weight};
        weights += weighted->weight;
    }
    for (size_t i = 0; i < utilization->count; i++)
        utilization->parts[i].weight *= 100 / weights;
    add_score(p, (struct score){.local = score_nodes, .state = utilization});
}

const struct plugin utilization_score_plugin = {prepare};
