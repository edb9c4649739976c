/* The order of one fill: each node's rank, and the jobs as they arrive. Both are by their rows. */
#ifndef EVAL_REPLAY_FILL_ORDER_H
#define EVAL_REPLAY_FILL_ORDER_H

#include "eval/replay/run.h"

/* All zeros is empty. */
struct order {
    struct indexes {
        size_t *at;
        size_t count, capacity;
    } ranks, arrivals;
    struct dice {
        uint64_t seed, throws;
    } dice;
};

/* From a file it reads both lists. From a seed it draws only the ranks. */
stow_status order_begin(const struct run *run, struct fill_source source, struct order *out);
/* After run_begin(). The jobs are shuffled, and drawn again or thinned out until they ask for so
 * much of the GPUs. */
stow_status order_draw_arrivals(const struct run *run, long percent, struct order *order);

#endif
