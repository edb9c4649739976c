/* The settings of one case of `bench aurora`, as read from a scenario file. */
#ifndef EVAL_BENCH_AURORA_SCENARIO_H
#define EVAL_BENCH_AURORA_SCENARIO_H

#include "eval/bench/scenario.h"
#include <stowplan/aurora.h>

/* What is timed: a scheduling attempt, a search for preemption slots, or a search and then
 * attempts. */
enum aurora_operation {
    OPERATION_ATTEMPT,
    OPERATION_SEARCH,
    OPERATION_PREEMPT,
};

struct aurora_scenario {
    stow_aurora_options options;
    stow_aurora_offer offer;
    /* `sibling` and `pending` belong to the same job */
    stow_aurora_config sibling, victim, pending;
    size_t siblings, victims, pending_tasks, operations, changes;
    enum aurora_operation operation;
    double published; /* Aurora's published result, in operations a second */
};

void aurora_scenario_read(struct reader *r, const struct doc *doc, struct bench_case *out);

#endif
