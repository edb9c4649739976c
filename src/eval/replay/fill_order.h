/* The order of one fill: the rank of each node, which breaks ties, and the order in which jobs
 * arrive. Both refer to nodes and jobs by their row in the trace. */
#ifndef EVAL_REPLAY_FILL_ORDER_H
#define EVAL_REPLAY_FILL_ORDER_H

#include "eval/replay/run.h"

struct fill_order {
    struct index_list {
        size_t *at;
        size_t count, capacity;
    } ranks, arrivals;
    struct random_state {
        uint64_t seed, draws;
    } random;
};

/* Reads both lists from the source's file. If the source is a seed, it only draws the ranks. */
stow_status fill_order_begin(const struct replay_run *run, struct fill_source source,
                             struct fill_order *out);
/* Draws the arrivals. It shuffles the jobs, and then repeats or drops some until they ask for
 * `percent` of the GPUs. Call it after replay_run_begin(). */
stow_status fill_order_draw_arrivals(const struct replay_run *run, long percent,
                                     struct fill_order *order);

#endif
