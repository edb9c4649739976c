/* What each scenario makes of its heats. */
#ifndef EVAL_LIVE_SCENARIOS_H
#define EVAL_LIVE_SCENARIOS_H

#include "eval/live/live_run.h"
#include "eval/live/node_usage.h"
#include "eval/live/result_tree.h"

/* One case, while it runs. */
struct contest {
    const struct perf_case *of;
    struct venue *venue;
    struct tree *tree;
    struct arena arena;
    struct entrant entrant;   /* the present one */
    bool is_shared;           /* among several schedulers */
    VEC(struct series) lines; /* of throughput */
    struct text tables[2];    /* of the schedulers so far */
    struct census census;     /* of node_fairness */
    double request;           /* of each of its pods */
};

/* Each adds the branches of a heat that is over, at `depth`. */
void throughput_take(struct contest *contest, const struct heat *heat, int depth);
void stages_take(struct contest *contest, const struct heat *heat, int depth);
void fairness_take(struct contest *contest, const struct heat *heat, int depth);

/* After all the heats. */
void throughput_draw(struct contest *contest, size_t pods);
/* Before each heat: fills in the entrant's request. On a failure, it writes the branch's name. */
bool fairness_prepare(struct contest *contest, const char **step);
/* The same, before anything is created. */
bool fairness_foresee(struct contest *contest);

#endif
