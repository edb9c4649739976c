/* How full, or how empty, the node would be in two resources, on an exponential scale. */
#include "sched/plugins/plugins.h"

struct packing {
    struct usage_columns usages[2];
    const struct extra_request *surcharge;
    bool by_used;
};

static void score_nodes(const struct score *score, const struct node_block *block, double *totals)
{
    const struct packing *packing = score->state;
    const struct extra_request *surcharge = packing->surcharge;
    struct gathered_columns room[2];
    struct usage_columns usages[] = {block_usage(block, packing->usages[0], &room[0]),
                                     block_usage(block, packing->usages[1], &room[1])};
    if (surcharge) {
        for (size_t lane = 0; lane < block->lanes; lane++)
            room[0].used[lane] =
                usages[0].used[lane] +
                surcharge->on_node(block->cluster, block_node(block, lane), surcharge->argument);
        usages[0].used = room[0].used;
    }
    block->cluster->kernels->packing(usages, packing->by_used, score->weight, totals, block->lanes);
}

static void prepare(struct preparation *p)
{
    const struct binpack_settings *settings = p->config->settings;
    struct packing *packing = prepare_array(p, 1, sizeof *packing);
    if (!packing)
        return;
    for (size_t i = 0; i < 2; i++) {
        const struct resource *resource = p->cluster->resources.at[settings->resources[i]];
        packing->usages[i] =
            (struct usage_columns){resource->capacity, resource->used,
                                   amounts_value(p->spec->requests, resource->number), 0};
    }
    packing->surcharge = p->clause;
    packing->by_used = !settings->prefers_free;
    add_score(p, (struct score){.local = score_nodes, .state = packing});
}

const struct plugin nomad_binpack_score_plugin = {prepare};
