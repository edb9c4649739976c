/* Where k matching tasks are in the domain already, -(k + 1) / the number wanted in all. */
#include "sched/plugins/rules.h"

struct crowd {
    const struct counter *counter;
    double wanted;
};

static bool score_field(const struct score *score, const struct field *field, double *totals)
{
    const struct crowd *crowd = score->state;
    double step = score->weight / crowd->wanted;
    for (size_t i = 0; crowd->counter->total && i < field->count; i++) {
        int32_t count = counter_at(crowd->counter, field->nodes[i]);
        totals[i] -= (count + (count > 0)) * step;
        field->terms[i] += count > 0;
    }
    return true;
}

static void prepare(struct preparation *p)
{
    const struct crowding *clause = p->clause;
    struct crowd *crowd = clause ? prepare_array(p, 1, sizeof *crowd) : NULL;
    if (!crowd)
        return;
    crowd->counter = prepare_counter(p, (struct counter_def){clause->counted, clause->topology});
    crowd->wanted = (double)clause->wanted;
    reads_counter(p, crowd->counter);
    add_score(p, (struct score){.relative = score_field, .state = crowd});
}

const struct rule crowding_term_rule = {prepare};
