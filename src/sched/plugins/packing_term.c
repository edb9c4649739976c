/* How full, or how empty, the node would be in two resources, on an exponential scale. */
#include "sched/plugins/rules.h"

struct packing {
    struct usage usages[2];
    const struct surcharge *surcharge;
    bool by_used;
};

static void score_nodes(const struct score *score, const struct batch *batch, double *totals)
{
    const struct packing *packing = score->state;
    const struct surcharge *surcharge = packing->surcharge;
    struct gathered room[2];
    struct usage usages[] = {batch_usage(batch, packing->usages[0], &room[0]),
                             batch_usage(batch, packing->usages[1], &room[1])};
    if (surcharge) {
        for (size_t lane = 0; lane < batch->lanes; lane++)
            room[0].used[lane] =
                usages[0].used[lane] +
                surcharge->at(batch->cluster, batch_node(batch, lane), surcharge->argument);
        usages[0].used = room[0].used;
    }
    batch->cluster->kernels->packing(usages, packing->by_used, score->weight, totals, batch->lanes);
}

static void prepare(struct preparation *p)
{
    const struct packing_settings *settings = p->use->settings;
    struct packing *packing = prepare_array(p, 1, sizeof *packing);
    if (!packing)
        return;
    for (size_t i = 0; i < 2; i++) {
        const struct resource *resource = p->cluster->resources.at[settings->resources[i]];
        packing->usages[i] = (struct usage){resource->capacity, resource->used,
                                            amounts_value(p->spec->requests, resource->number), 0};
    }
    packing->surcharge = p->clause;
    packing->by_used = !settings->prefers_free;
    add_score(p, (struct score){.local = score_nodes, .state = packing});
}

const struct rule packing_term_rule = {prepare};
