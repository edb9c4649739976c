/* Whom a task may evict, where there are queues and gangs: the judge for its search of victims.
 *
 * A victim goes on one ground, and together the victims may break no guarantee and no hard budget.
 * If a gang would be left short, all of it goes, and each of its members must have a ground. */
#ifndef SCHED_QUEUE_CLAIMANT_H
#define SCHED_QUEUE_CLAIMANT_H

#include "sched/preempt/victims.h"
#include "sched/queue/tree.h"

enum ground {
    NO_GROUND,
    GROUND_LEAVING,  /* it is going anyway */
    GROUND_RECLAIM,  /* its queue has more than it deserves, and ours would not */
    GROUND_PRIORITY, /* it ranks lower */
    GROUND_SHARE,    /* its job would still have the larger share */
    GROUND_WAITING,  /* nobody is evicted; we are only asking whom we would have to wait for */
};

/* Starts as all zeros and can be reused; release it with claimant_free(). */
struct claimant {
    struct victim_judge judge;
    struct job *job;
    const struct spec *spec;
    uint64_t entitled; /* as limits_entitlement() */
    int64_t dominant;  /* the resource of which it asks for the largest part of the cluster */
    bool only_waits, by_priority, by_share;
    unsigned voters; /* those that a peer asked about the last victims; see peer.h */
    VEC(task_id) pretended;
};

/* Sets `*has_hope` unless a search would surely find nothing. Prices that were found under the same
 * `serial` are used again. */
stow_status claimant_begin(struct claimant *claim, struct share *share, task_id task,
                           bool only_waits, uint64_t serial, bool *has_hope);
void claimant_free(struct claimant *claim);

enum ground claimant_ground(const struct claimant *claim, task_id victim);
/* Whether another task than the asker, or its gang if that is forming, is nominated to the node. */
bool claimant_meets_nominee(const struct job *job, task_id asker, node_id node);
/* The dominant share of the claimant's job, with its task placed. */
double claimant_share_when_placed(const struct claimant *c);
/* Whether a bound task cannot go unless its whole gang does. */
bool victim_breaks_gang(const struct task *victim);
/* Once all is placed: whether the ground on which this victim went still stands. */
bool ground_is_upheld(struct job *job, const struct spec *placed, task_id victim,
                      enum ground ground);

#endif
