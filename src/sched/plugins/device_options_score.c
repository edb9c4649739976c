/* Score: prefers the nodes where requests get their earlier options. The sum of the requests'
 * scores is scaled by the highest among the feasible nodes, as kube-scheduler does from 1.35. */
#include "sched/plugins/device_problem.h"
#include "sched/plugins/normalized_score.h"
#include "sched/plugins/plugins.h"

static bool score_nodes(const struct score *score, const struct feasible_nodes *feasible,
                        double *totals)
{
    const struct device_task *task = score->state;
    double highest = 1;
    device_task_select(task);
    for (size_t i = 0; i < feasible->count; i++) {
        feasible->scratch[i] = device_outcome_on(task->problem, feasible->nodes[i])->score;
        highest = feasible->scratch[i] > highest ? feasible->scratch[i] : highest;
    }
    for (size_t i = 0; i < feasible->count; i++)
        totals[i] += score->weight * whole_part(100 * feasible->scratch[i] / highest);
    return true;
}

static bool has_scored_request(const struct device_needs *needs)
{
    EACH (c, needs->claims)
        EACH (r, needs->claims[c]->requests)
            if (needs->claims[c]->requests[r]->top_score)
                return true;
    return false;
}

static void prepare(struct preparation *p)
{
    const struct device_task *task = prepare_device_task(p);
    if (!task || !has_scored_request(task->needs))
        return;
    reads_each_node(p);
    add_score(p, (struct score){.relative = score_nodes, .state = task});
}

const struct plugin device_options_score_plugin = {prepare};
