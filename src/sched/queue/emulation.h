/* The rules of another scheduler, for a plan that predicts it.
 *
 * A job with a peer does without our improvements. The peer holds no room for its minimum, admits
 * it only into room that is free, and evicts single members of its gang. The rest differs from
 * peer to peer, and is set here. A live scheduler and a replay have no peers. */
#ifndef SCHED_QUEUE_EMULATION_H
#define SCHED_QUEUE_EMULATION_H

#include "sched/queue/tree.h"

/* Who has a say in whether a task may be a victim. Each is one of Volcano's plugins. */
enum voter {
    VOTER_PRIORITY = 1,     /* its job ranks lower */
    VOTER_GANG = 2,         /* its job keeps its minimum */
    VOTER_JOB_SHARE = 4,    /* its job keeps the larger share */
    VOTER_QUEUE_SHARE = 8,  /* its queue has more than it deserves */
    VOTER_QUEUE_ORDER = 16, /* its queue comes later; we only know what the queues deserve */
    VOTER_PROTECTION = 32,  /* nothing protects it, as is true of every candidate of ours */
};

enum {
    MAX_TIERS = 8
};

/* On each node, the first tier whose voters agree on some task decides who may go there. */
struct tiers {
    uint8_t voters[MAX_TIERS]; /* sets of enum voter, ending with 0 */
    bool are_enabled;          /* otherwise our own grounds are enough */
};

struct emulation {
    struct tiers preempt, reclaim;
    enum {
        EVICTS_FOR_ANY_TASK,
        EVICTS_FOR_MINIMUM, /* and not for the members beyond it */
        EVICTS_FOR_NONE,
    } evicts_for;
    bool evicts_whole_gangs;
    bool tries_members_once;      /* in their order, whatever their roles */
    bool counts_inqueue_minimums; /* those of admitted jobs count against the next admission */
    bool divides_total;           /* among its queues, with what other schedulers' tasks use */
    bool admits_up_to_total; /* in a queue with no limit, the minimums may not pass the cluster */

    /* Each is optional. */
    /* Before a plan, for each task or gang that waits. It must leave the members pending. */
    stow_status (*rebuild_holds)(void *context, struct attempt *attempt);
    /* Inside the transaction of each try, whoever's it is. Only the tree's peer is called. */
    stow_status (*prepare)(void *context, const struct attempt *attempt);
    void *context;
};

/* NULL where our own rules hold. */
static inline const struct emulation *job_emulation(const struct job *job)
{
    return job->def.emulation && !job->tree->ignores_emulation ? job->def.emulation : NULL;
}

/* The one that divides the cluster among the queues, or NULL. */
static inline const struct emulation *queue_tree_emulation(const struct queue_tree *tree)
{
    return tree->ignores_emulation ? NULL : tree->policy.emulation;
}

/* For asking what our own rules would do in the same state. */
static inline void queue_tree_ignore_emulation(struct queue_tree *tree, bool ignores)
{
    tree->ignores_emulation = ignores;
    tree->are_amounts_stale |= tree->policy.emulation != NULL;
}

#endif
