/* Score: Nomad's rescheduling penalty. It is -1 on the nodes that the clause matches, such as the
 * nodes where the task has failed before. */
#include "sched/plugins/plugins.h"

static bool score_feasible(const struct score *score, const struct feasible_nodes *feasible,
                           double *totals)
{
    for (size_t i = 0; i < feasible->count; i++) {
        bool is_penalized = bits_has(score->state, feasible->nodes[i]);
        totals[i] -= score->weight * is_penalized;
        feasible->score_counts[i] += is_penalized;
    }
    return true;
}

static void prepare(struct preparation *p)
{
    if (!p->clause)
        return;
    const uint64_t *penalized = prepare_nodes(p, p->clause);
    reads_set(p, penalized);
    add_score(p, (struct score){.relative = score_feasible, .state = penalized});
}

const struct plugin nomad_penalty_score_plugin = {prepare};
