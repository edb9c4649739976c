/* The liberties that other schedulers take: in their choice of nodes, and in the order of tasks. */
#ifndef SCHED_ENGINE_PERTURBATION_H
#define SCHED_ENGINE_PERTURBATION_H

#include "sched/engine/model.h"

struct cluster;

enum task_order {
    ORDER_AS_GIVEN,
    ORDER_SMALLEST_FIRST,
    ORDER_LARGEST_FIRST,
    ORDER_BY_WORKLOAD, /* workloads are shuffled, and the tasks of each stay together */
    ORDER_SHUFFLED,
};

/* All zeros is none. */
struct perturbation {
    uint32_t sample_size;   /* a choice is among about this many of the nodes that fit */
    uint64_t tie_seed;      /* if not 0, samples, ties and `order` are drawn from it */
    uint64_t first_arrival; /* draws count arrivals from here, so that they can be made again */

    enum task_order order;     /* of the tasks that are added, among those of one priority */
    bool puts_new_last;        /* after those that exist, which have a time of creation */
    bool keeps_existing_order; /* with that: they keep their own order */
    uint64_t
        shuffle_seed; /* if not 0, waiting tasks are shuffled, and a dialect makes its own draws */
    bool ignores_priority; /* in that shuffle, as when tasks arrive one by one */
};

/* Tells one task's draws from another's. */
uint64_t perturbation_task_key(const struct cluster *cluster, task_id task);
/* Where a task comes in the chance's order, from 1 up. `name` may be NULL. */
int64_t perturbation_rank(const struct cluster *cluster, const struct perturbation *perturbation,
                          const char *name, const struct spec *spec, uint64_t number);
/* For a task that is being added while the cluster's chance has an order. */
int64_t perturbation_precedence(const struct cluster *cluster, const struct task_def *def);

#endif
