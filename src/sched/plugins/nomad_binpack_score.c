/* Score: Nomad's bin packing. It rates how full, or how empty, the node would be in two resources,
 * on an exponential scale. The formula is in sched/engine/kernels.h. */
#include "sched/plugins/plugins.h"

struct binpack {
    struct usage_columns usages[2];
    const struct extra_request *extra;
    bool by_used;
};

static void score_nodes(const struct score *score, const struct node_block *block, double *totals)
{
    const struct binpack *binpack = score->state;
    const struct extra_request *extra = binpack->extra;
    struct gathered_columns buffers[2];
    struct usage_columns usages[] = {block_usage(block, binpack->usages[0], &buffers[0]),
                                     block_usage(block, binpack->usages[1], &buffers[1])};
    if (extra) {
        for (size_t lane = 0; lane < block->lanes; lane++)
            buffers[0].used[lane] =
                usages[0].used[lane] +
                extra->on_node(block->cluster, block_node(block, lane), extra->argument);
        usages[0].used = buffers[0].used;
    }
    block->cluster->kernels->packing(usages, binpack->by_used, score->weight, totals, block->lanes);
}

static void prepare(struct preparation *p)
{
    const struct binpack_settings *settings = p->config->settings;
    struct binpack *binpack = prepare_array(p, 1, sizeof *binpack);
    if (!binpack)
        return;
    for (size_t i = 0; i < 2; i++) {
        const struct resource *resource = p->cluster->resources.at[settings->resources[i]];
        binpack->usages[i] =
            (struct usage_columns){resource->capacity, resource->used,
                                   amounts_value(p->spec->requests, resource->number), 0};
    }
    binpack->extra = p->clause;
    binpack->by_used = !settings->prefers_free;
    add_score(p, (struct score){.local = score_nodes, .state = binpack});
}

const struct plugin nomad_binpack_score_plugin = {prepare};
