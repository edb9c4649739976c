/* -1 on the nodes that match, such as those where the task has failed before. */
#include "sched/plugins/plugins.h"

static bool score_field(const struct score *score, const struct feasible_nodes *feasible,
                        double *totals)
{
    for (size_t i = 0; i < feasible->count; i++) {
        bool is_shunned = bits_has(score->state, feasible->nodes[i]);
        totals[i] -= score->weight * is_shunned;
        feasible->score_counts[i] += is_shunned;
    }
    return true;
}

static void prepare(struct preparation *p)
{
    if (!p->clause)
        return;
    const uint64_t *shunned = prepare_nodes(p, p->clause);
    reads_set(p, shunned);
    add_score(p, (struct score){.relative = score_field, .state = shunned});
}

const struct plugin nomad_penalty_score_plugin = {prepare};
