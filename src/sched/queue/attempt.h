/* An attempt places one task, or all the members that a gang needs to reach its minimum, in one
 * transaction. Where there is no room, it may evict other tasks. */
#ifndef SCHED_QUEUE_ATTEMPT_H
#define SCHED_QUEUE_ATTEMPT_H

#include "sched/preempt/preempt.h"
#include "sched/queue/limits.h"
#include "sched/queue/move.h"

enum attempt_mode {
    ATTEMPT_WITHOUT_EVICTING,
    ATTEMPT_BY_EVICTING,
    /* Finds where the members would fit after some running tasks have finished, for a reservation.
     * Those tasks are reported as the victims. */
    ATTEMPT_BY_WAITING,
};

/* Set `tree` and zero the rest. An attempt can be reused. Release it with attempt_free(). */
struct attempt {
    struct queue_tree *tree;
    struct job *job;
    struct pending_list members; /* the tasks to place */
    struct move_list placed, evicted;
    VEC(task_id) displaced;   /* pending tasks of lower priority that lost the nodes they held */
    struct obstacle obstacle; /* why the attempt failed; NO_OBSTACLE after a success */
    size_t fitted;            /* after a failure, the most members that had found room */
    bool is_undecided;        /* after a failure: the search gave up, so the members might fit */
    bool is_gang;             /* the members must bring the job to its minimum, or none is placed */
    /* After a success, for a job with an emulation: */
    bool was_reordered; /* the members did not fit in the emulated scheduler's order */
    bool was_gathered;  /* they did not fit in the domain that the first of them chose */
    unsigned voters;    /* the set of enum voter that decided on the victims */
    const struct map *planned_nodes; /* the caller may set it; see planned_node.h */

    /* Working state: */
    enum attempt_mode mode;
    bool is_single_pass;  /* each member is tried once, in order, whatever its role */
    bool is_repeat;       /* the exact search for mixed members has failed already */
    bool are_independent; /* see reprieve.c */
    const struct job_topology *topology; /* the job's, or one that its affinity implies */
    /* Set while a search for domains places the own members of one of its parts. */
    const struct parts *parts;
    uint32_t part;
    uint64_t serial; /* new for each try; see struct victim_strategy */
    struct preemptor preemptor;
    struct decision decision;
    VEC(struct victim) candidates; /* for eviction from a queue that is at its limit */
};

/* Sets the attempt's members: the given task or, if the job is a gang that is forming or has
 * domains to choose, all of its pending tasks and placeholders. It sets the obstacle if there is no
 * point in trying. */
stow_status attempt_prepare(struct attempt *a, struct job *job, task_id task);
/* Binds the members and unbinds their victims, or else changes nothing and sets the obstacle. */
stow_status attempt_run(struct attempt *a, enum attempt_mode mode);
/* Places the members in their order, without evicting. After a failure the members that did fit
 * stay bound, so call it inside a transaction. */
stow_status attempt_run_partial(struct attempt *a);
void attempt_free(struct attempt *a);

#endif
