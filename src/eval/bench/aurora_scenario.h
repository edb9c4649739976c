/* One case of a scenario file for the Aurora profile. */
#ifndef EVAL_BENCH_AURORA_SCENARIO_H
#define EVAL_BENCH_AURORA_SCENARIO_H

#include "eval/bench/scenario.h"
#include <stowplan/aurora.h>

enum aurora_operation {
    OPERATION_ATTEMPT,
    OPERATION_SEARCH,
    OPERATION_PREEMPT,
};

struct aurora_scenario {
    stow_aurora_options options;
    stow_aurora_offer offer;
    stow_aurora_config sibling, victim, pending; /* the first and the last are of one job */
    size_t siblings, victims, pending_tasks, operations, changes;
    enum aurora_operation operation;
    double published; /* operations a second */
};

void aurora_scenario_read(struct reader *r, const struct doc *doc, struct bench_case *out);

#endif
