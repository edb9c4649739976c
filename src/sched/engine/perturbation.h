/* Imitates the randomness of real schedulers, so that a what-if question can check whether its
 * answer depends on luck. A real scheduler scores only a sample of the nodes, breaks ties at
 * random, and sees tasks in an order that we cannot predict. */
#ifndef SCHED_ENGINE_PERTURBATION_H
#define SCHED_ENGINE_PERTURBATION_H

#include "sched/engine/model.h"

struct cluster;

/* How to order tasks of equal priority. */
enum task_order {
    ORDER_AS_GIVEN,
    ORDER_SMALLEST_FIRST,
    ORDER_LARGEST_FIRST,
    ORDER_BY_WORKLOAD, /* workloads are shuffled, and the tasks of each stay together */
    ORDER_SHUFFLED,
};

/* The settings for one rerun. All zeros means no perturbation. */
struct perturbation {
    uint32_t sample_size; /* if not 0, only about this many feasible nodes are scored */
    uint64_t tie_seed;    /* if not 0, seeds the samples, the tie-breaks and `order` */
    /* Random values depend on a task's arrival number minus this, so that a rerun can be
     * repeated. */
    uint64_t first_arrival;

    enum task_order order;     /* applies to tasks as they are added */
    bool puts_new_last;        /* new tasks go after existing tasks, which have a creation time */
    bool keeps_existing_order; /* existing tasks are not reordered */
    /* If not 0, this seeds a shuffle of the pending queue, and the frontend's own random
     * choices. */
    uint64_t shuffle_seed;
    bool ignores_priority; /* the shuffle ignores priority, as when tasks arrive one by one */
};

/* Returns a number that identifies the task, to mix into a seed. */
uint64_t perturbation_task_key(const struct cluster *cluster, task_id task);
/* Returns a task's sort key under the perturbation's `order`, from 1 up. `name` may be NULL, and
 * `number` identifies the task. */
int64_t perturbation_rank(const struct cluster *cluster, const struct perturbation *perturbation,
                          const char *name, const struct spec *spec, uint64_t number);
/* Returns the precedence for a task that is added while the cluster's perturbation has an order. */
int64_t perturbation_precedence(const struct cluster *cluster, const struct task_def *def);

#endif
