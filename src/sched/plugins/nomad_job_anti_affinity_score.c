/* Score: Nomad's job anti-affinity. If the node's domain already has k matching tasks and k > 0,
 * the score is -(k + 1) / the desired count. */
#include "sched/plugins/plugins.h"

struct anti_affinity {
    const struct counter *counter;
    double desired_count;
};

static bool score_feasible(const struct score *score, const struct feasible_nodes *feasible,
                           double *totals)
{
    const struct anti_affinity *state = score->state;
    double step = score->weight / state->desired_count;
    for (size_t i = 0; state->counter->total && i < feasible->count; i++) {
        int32_t count = counter_at_node(state->counter, feasible->nodes[i]);
        totals[i] -= (count + (count > 0)) * step;
        feasible->score_counts[i] += count > 0;
    }
    return true;
}

static void prepare(struct preparation *p)
{
    const struct job_anti_affinity *clause = p->clause;
    struct anti_affinity *state = clause ? prepare_array(p, 1, sizeof *state) : NULL;
    if (!state)
        return;
    state->counter = prepare_counter(p, (struct counter_def){clause->counted, clause->topology});
    state->desired_count = (double)clause->desired_count;
    reads_counter(p, state->counter);
    add_score(p, (struct score){.relative = score_feasible, .state = state});
}

const struct plugin nomad_job_anti_affinity_score_plugin = {prepare};
