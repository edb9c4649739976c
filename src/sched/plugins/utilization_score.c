/* Scores how full the node is, with no rounding: a weighted mean over resources of the percentage
 * used, or of the percentage free. A resource that the node lacks is neither, and keeps its weight.
 */
#include "sched/plugins/plugins.h"

struct fullness {
    bool prefers_free;
    size_t count;
    struct part {
        const struct resource *resource;
        double extra, weight; /* the weights add up to 100 */
    } parts[];
};

static void score_nodes(const struct score *score, const struct node_block *block, double *totals)
{
    const struct fullness *fullness = score->state;
    for (size_t lane = 0; lane < block->lanes; lane++) {
        node_id node = block_node(block, lane);
        double used = 0;
        EACH_OF (const struct part, p, fullness->parts, fullness->count)
            if (p->resource->capacity[node])
                used += p->weight * ((double)p->resource->used[node] + p->extra) /
                        (double)p->resource->capacity[node];
        totals[lane] += score->weight * (fullness->prefers_free ? 100 - used : used);
    }
}

static void prepare(struct preparation *p)
{
    const struct utilization_settings *settings = p->config->settings;
    struct fullness *fullness = prepare_array(
        p, 1, sizeof *fullness + list_count(settings->resources) * sizeof *fullness->parts);
    if (!fullness)
        return;
    double weights = 0;
    fullness->prefers_free = settings->prefers_free;
    EACH (i, settings->resources) {
        const struct weighted_resource *weighed = settings->resources[i];
        int64_t asked =
            settings->with_task ? amounts_value(p->spec->requests, weighed->resource) : 0;
        if (weighed->weight <= 0 || (settings->with_task && !asked))
            continue;
        fullness->parts[fullness->count++] = (struct part){
            p->cluster->resources.at[weighed->resource], (double)asked, weighed->weight};
        weights += weighed->weight;
    }
    for (size_t i = 0; i < fullness->count; i++)
        fullness->parts[i].weight *= 100 / weights;
    add_score(p, (struct score){.local = score_nodes, .state = fullness});
}

const struct plugin utilization_score_plugin = {prepare};
