/* A task with GPUs is scored by a node's free GPUs, and any other by its free CPU. Bin packing
 * prefers the least free amount, and spreading the largest free fraction. Before that, a task with
 * no GPUs prefers a node that has none. */
#include "kube/kai/node_score.h"

#include "sched/plugins/plugins.h"

enum {
    PLACEMENT_SCORE = 9,
    RESOURCE_TYPE_SCORE = 10,
};

struct node_score {
    const struct resource *scored, *gpus;
    double unit;
    bool spreads;
};

static void score_nodes(const struct score *score, const struct node_block *block, double *totals)
{
    const struct node_score *state = score->state;
    for (size_t lane = 0; lane < block->lanes; lane++) {
        node_id node = block_node(block, lane);
        double capacity = (double)state->scored->capacity[node],
               idle = capacity - (double)state->scored->used[node], own = 0;
        /* KAI scales between the emptiest and the fullest node, which gives the same order. */
        if (capacity > 0 && idle >= 0)
            own =
                PLACEMENT_SCORE * (state->spreads ? idle / capacity : 1 / (1 + idle / state->unit));
        if (state->scored != state->gpus && !state->gpus->capacity[node])
            own += RESOURCE_TYPE_SCORE;
        totals[lane] += score->weight * own;
    }
}

static void prepare(struct preparation *p)
{
    const struct kai_placement *settings = p->config->settings;
    struct node_score *state = prepare_array(p, 1, sizeof *state);
    if (!state)
        return;
    const struct resource *gpus = p->cluster->resources.at[settings->gpu];
    *state = amounts_value(p->spec->requests, settings->gpu) ||
                     spec_clause(p->spec, CLAUSE_DEVICE_FULLNESS)
                 ? (struct node_score){gpus, gpus, 1, settings->spreads_gpus}
                 : (struct node_score){p->cluster->resources.at[settings->cpu], gpus, 1000,
                                       settings->spreads_cpu};
    add_score(p, (struct score){.local = score_nodes, .state = state});
}

const struct plugin kai_node_score_plugin = {prepare};
