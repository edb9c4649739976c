/* -1 on the nodes that match, such as those where the task has failed before. */
#include "sched/plugins/rules.h"

static bool score_field(const struct score *score, const struct field *field, double *totals)
{
    for (size_t i = 0; i < field->count; i++) {
        bool is_shunned = bits_has(score->state, field->nodes[i]);
        totals[i] -= score->weight * is_shunned;
        field->terms[i] += is_shunned;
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

const struct rule penalty_term_rule = {prepare};
