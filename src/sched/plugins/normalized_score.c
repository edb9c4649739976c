/* Implements normalized scores as relative scores, or as constants if all values are 0. */
#include "sched/plugins/normalized_score.h"

static void add_normalized(const int32_t *values, const struct feasible_nodes *feasible,
                           double base, double weight, double *totals)
{
    int32_t highest = 1;
    for (size_t i = 0; i < feasible->count; i++)
        highest = values[feasible->nodes[i]] > highest ? values[feasible->nodes[i]] : highest;
    for (size_t i = 0; i < feasible->count; i++)
        totals[i] += base + weight * whole_part(100.0 * values[feasible->nodes[i]] / highest);
}

static bool score_forward(const struct score *score, const struct feasible_nodes *feasible,
                          double *totals)
{
    add_normalized(score->state, feasible, 0, score->weight, totals);
    return true;
}

static bool score_reversed(const struct score *score, const struct feasible_nodes *feasible,
                           double *totals)
{
    add_normalized(score->state, feasible, 100 * score->weight, -score->weight, totals);
    return true;
}

void add_normalized_score(struct preparation *p, const struct node_values *values, bool reversed)
{
    if (!values || !values->of) {
        add_score(p, (struct score){.constant = reversed ? 100 : 0});
        return;
    }
    reads_values(p, values);
    add_score(p, (struct score){.relative = reversed ? score_reversed : score_forward,
                                .state = values->of});
}
