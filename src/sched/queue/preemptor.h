/* Whom a task may evict, where there are queues and gangs: the judge for its search of victims.
 *
 * A victim goes on one ground, and together the victims may break no guarantee and no hard budget.
 * If a gang would be left short, all of it goes, and each of its members must have a ground. */
#ifndef SCHED_QUEUE_PREEMPTOR_H
#define SCHED_QUEUE_PREEMPTOR_H

#include "sched/preempt/victims.h"
#include "sched/queue/tree.h"

enum evict_reason {
    EVICT_NOT_ALLOWED,
    EVICT_ALREADY_LEAVING, /* it is going anyway */
    EVICT_TO_RECLAIM,      /* its queue has more than it deserves, and ours would not */
    EVICT_BY_PRIORITY,     /* it ranks lower */
    EVICT_BY_SHARE,        /* its job would still have the larger share */
    EVICT_ONLY_WAITING, /* nobody is evicted; we are only asking whom we would have to wait for */
};

/* Starts as all zeros and can be reused; release it with preemptor_free(). */
struct preemptor {
    struct victim_strategy strategy;
    struct job *job;
    const struct spec *spec;
    uint64_t reclaim_depths; /* as limits_within_deserved() */
    int64_t dominant;        /* the resource of which it asks for the largest part of the cluster */
    bool only_waits, by_priority, by_share;
    unsigned voters; /* those that a peer asked about the last victims; see emulation.h */
    VEC(task_id) counted_as_leaving;
};

/* Sets `*has_hope` unless a search would surely find nothing. Prices that were found under the same
 * `serial` are used again. */
stow_status preemptor_begin(struct preemptor *claim, struct queue_tree *tree, task_id task,
                            bool only_waits, uint64_t serial, bool *has_hope);
void preemptor_free(struct preemptor *claim);

enum evict_reason preemptor_reason_for(const struct preemptor *claim, task_id victim);
/* Whether another task than the asker, or its gang if that is forming, is nominated to the node. */
bool node_has_other_nominee(const struct job *job, task_id asker, node_id node);
/* The dominant share of the claimant's job, with its task placed. */
double preemptor_share_when_placed(const struct preemptor *c);
/* Whether a bound task cannot go unless its whole gang does. */
bool victim_breaks_gang(const struct task *victim);
/* Once all is placed: whether the ground on which this victim went still stands. */
bool evict_reason_still_holds(struct job *job, const struct spec *placed, task_id victim,
                              enum evict_reason reason);

#endif
