/* Where k matching tasks are in the domain already, -(k + 1) / the number wanted in all. */
#include "sched/plugins/plugins.h"

struct crowd {
    const struct counter *counter;
    double wanted;
};

static bool score_field(const struct score *score, const struct feasible_nodes *feasible,
                        double *totals)
{
    const struct crowd *crowd = score->state;
    double step = score->weight / crowd->wanted;
    for (size_t i = 0; crowd->counter->total && i < feasible->count; i++) {
        int32_t count = counter_at_node(crowd->counter, feasible->nodes[i]);
        totals[i] -= (count + (count > 0)) * step;
        feasible->score_counts[i] += count > 0;
    }
    return true;
}

static void prepare(struct preparation *p)
{
    const struct job_anti_affinity *clause = p->clause;
    struct crowd *crowd = clause ? prepare_array(p, 1, sizeof *crowd) : NULL;
    if (!crowd)
        return;
    crowd->counter = prepare_counter(p, (struct counter_def){clause->counted, clause->topology});
    crowd->wanted = (double)clause->desired_count;
    reads_counter(p, crowd->counter);
    add_score(p, (struct score){.relative = score_field, .state = crowd});
}

const struct plugin nomad_job_anti_affinity_score_plugin = {prepare};
