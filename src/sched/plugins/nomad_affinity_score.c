/* The weights of the preferences that a node matches, as a share of all their sizes. */
#include "sched/plugins/plugins.h"
#include "sched/plugins/preference_weights.h"

struct liking {
    const int32_t *matched; /* NULL if it is 0 everywhere */
    double all;
};

static void score_nodes(const struct score *score, const struct node_block *block, double *totals)
{
    const struct liking *liking = score->state;
    for (size_t lane = 0; liking->matched && lane < block->lanes; lane++)
        totals[lane] += score->weight * liking->matched[block_node(block, lane)] / liking->all;
}

static void prepare(struct preparation *p)
{
    LIST(struct preference) preferences = p->clause;
    const struct node_values *values = preferences ? preference_weights(p) : NULL;
    struct liking *liking = values ? prepare_array(p, 1, sizeof *liking) : NULL;
    if (!liking)
        return;
    liking->matched = values->of;
    EACH (i, preferences)
        liking->all += (double)llabs(preferences[i]->weight);
    add_score(p, (struct score){.local = score_nodes, .state = liking});
}

const struct plugin nomad_affinity_score_plugin = {prepare};
