/* Runs independent cases on all the cores that the process may use, with the results that one core
 * gives.
 *
 * The cases may change one large structure, provided that each undoes its changes. They run in
 * forked worker processes, which share the memory that they only read. The caller gets the results
 * in the order of the cases. Work that is too short to repay a fork runs in the calling process,
 * and so does a call from a worker or from `accept`.
 *
 * A worker neither flushes the output that it inherits nor closes connections, and ends when its
 * parent does. If a worker dies, the program exits with an error. The caller must have no other
 * threads. */
#ifndef BASE_UTIL_PARALLEL_H
#define BASE_UTIL_PARALLEL_H

#include "base/util/transfer.h"

struct parallel_cases {
    size_t count;
    void *context;
    size_t result_size;
    /* Optional. It is called once in each process, before the first case that runs there. If all
     * the cases run in workers, the caller is spared its effect. */
    void (*begin)(void *context);
    /* Runs one case, and fills in its zeroed result. What it writes elsewhere may be lost. */
    void (*run)(void *context, size_t index, void *result);
    /* Transfers what a result points to. It is NULL if results have no pointers. Once it refuses a
     * result, that case and all later ones run in the calling process. */
    void (*transfer)(struct transfer *t, void *result);
    /* Takes over a result, in the calling process. Returns whether to go on to the next case. */
    bool (*accept)(void *context, size_t index, void *result);
    /* A guess at the time of one case, or 0 to find out by running the first ones. */
    double expected_seconds;
    /* A guess at the fraction of this process's memory that each worker will need for itself, or 0
     * for a half. See parallel_workers_within_budget(). */
    double memory_share;
};

/* Runs the cases. Texts in their results become atoms of `atoms`. */
void parallel_run(const struct parallel_cases *cases, struct atoms *atoms);

/* Returns how many workers the memory of the machine and of the process's cgroup could hold, even
 * if each grew as large as this process has been. Whoever uses worker.h must start no more. */
size_t parallel_workers_within_limit(void);
/* Returns how many workers are within that limit and within the memory budget, if each needs this
 * share of the process's memory for itself. The budget is for all processes together. It is 300 MB
 * for each usable core, but at least 600 MB, and at least twice this process's memory. */
size_t parallel_workers_within_budget(double share);

#endif
