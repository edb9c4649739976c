/* Score: Nomad's node affinity. It is the sum of the weights of the preferences that the node
 * matches, divided by the sum of the absolute weights of all preferences. */
#include "sched/plugins/plugins.h"
#include "sched/plugins/preference_weights.h"

struct affinity {
    const int32_t *matched; /* indexed by node; NULL if it is 0 on all nodes */
    double total_weight;
};

static void score_nodes(const struct score *score, const struct node_block *block, double *totals)
{
    const struct affinity *affinity = score->state;
    for (size_t lane = 0; affinity->matched && lane < block->lanes; lane++)
        totals[lane] +=
            score->weight * affinity->matched[block_node(block, lane)] / affinity->total_weight;
}

static void prepare(struct preparation *p)
{
    LIST(struct preference) preferences = p->clause;
    const struct node_values *values = preferences ? preference_weights(p) : NULL;
    struct affinity *affinity = values ? prepare_array(p, 1, sizeof *affinity) : NULL;
    if (!affinity)
        return;
    affinity->matched = values->of;
    EACH (i, preferences)
        affinity->total_weight += (double)llabs(preferences[i]->weight);
    add_score(p, (struct score){.local = score_nodes, .state = affinity});
}

const struct plugin nomad_affinity_score_plugin = {prepare};
