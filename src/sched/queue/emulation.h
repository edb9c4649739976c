/* An emulation holds the rules of another scheduler, such as Volcano or YuniKorn, for a plan that
 * predicts what that scheduler will do. The live scheduler and replays use no emulation.
 *
 * A job with an emulation does without stowplan's improvements: no room is held for its minimum, it
 * is admitted only into room that is free, and by default single members of its gang may be
 * evicted. The behaviour that differs between schedulers is set here. */
#ifndef SCHED_QUEUE_EMULATION_H
#define SCHED_QUEUE_EMULATION_H

#include "sched/queue/preemptor.h"

/* The Volcano plugins that vote on whether a task may be a victim, and when each of them agrees. */
enum voter {
    VOTER_PRIORITY = 1,     /* the victim has a lower priority */
    VOTER_GANG = 2,         /* the victim's job keeps its minimum */
    VOTER_JOB_SHARE = 4,    /* the victim's job keeps the larger share */
    VOTER_QUEUE_SHARE = 8,  /* the victim's queue has more than it deserves */
    VOTER_QUEUE_ORDER = 16, /* the victim's queue comes later; predicted as for QUEUE_SHARE */
    VOTER_PROTECTION = 32,  /* the victim is not protected, which holds for every candidate */
};

enum {
    MAX_TIERS = 8
};

/* Volcano's tiers of plugins. On each node, the first tier whose voters all agree on some task
 * decides which tasks may be evicted there. */
struct tiers {
    uint8_t voters[MAX_TIERS]; /* each is a set of enum voter; the list ends with 0 */
    bool are_enabled;          /* if false, any enum evict_reason is enough */
};

/* A scheduler's own rules on who may be evicted, in place of the tree's. They compare jobs, so a
 * job's priority also stands for that of its tasks. `more` is what the task that needs room
 * requests, and victims that have been chosen count as terminating. */
struct eviction_rules {
    /* Returns false if a search for victims is sure to find nothing. */
    bool (*may_evict)(void *context, const struct job *job, const struct amount *more);
    /* Returns false for a job that is never a victim. */
    bool (*is_evictable)(const struct job *victim);
    /* Of another job that is evictable, it reads only the queue and the priority. `is_chosen` is
     * false for a task that only goes along with its gang. */
    enum evict_reason (*reason_for)(void *context, const struct job *job, const struct amount *more,
                                    const struct job *victim, bool is_chosen);
    /* Checks a reclaim once all the members are bound, and all the victims unbound. */
    bool (*may_have_reclaimed)(void *context, const struct job *job, task_id victim);
};

/* A queue's place among its siblings. The lowest goes first. */
struct queue_key {
    int64_t words[MAX_CRITERIA + 1];
};

struct emulation {
    struct tiers preempt, reclaim;
    enum {
        EVICTS_FOR_ANY_TASK,
        EVICTS_FOR_MINIMUM, /* only until the job has its minimum */
        EVICTS_FOR_NONE,
    } evicts_for;
    /* A gang that would fall below its minimum is evicted whole. */
    bool evicts_whole_gangs;
    bool allocates_first;         /* every job is offered the idle room before any evicts */
    bool tries_members_once;      /* a gang's members are tried once in order, ignoring roles */
    bool counts_inqueue_minimums; /* admitted jobs' minimums count against later admissions */
    /* The queues divide the whole cluster, including what other schedulers' tasks use. */
    bool divides_total;
    /* Even in a queue with no limit, the jobs' minimums may not exceed the cluster's capacity. */
    bool admits_up_to_total;
    /* A part that has not started takes only a domain whose free amounts add up to the requests of
     * all its pending members, and for a whole job also to its `minimum`. */
    bool checks_domain_totals;
    bool topology_stops_preemption; /* a job with a topology evicts only to reclaim */

    /* The rest is optional. */
    const struct eviction_rules *eviction_rules;
    /* Sets every queue's limits, guarantees and deserved amounts, in place of deserved.c. */
    void (*divide)(void *context, struct queue_tree *tree);
    /* Orders a queue that has work, in place of its parent's criteria, or returns false. */
    bool (*write_queue_key)(void *context, const struct queue *queue, struct queue_key *out);
    /* Called before a plan for each pending task or gang, to make the holds that the emulated
     * scheduler would have. It must leave the members pending. */
    stow_status (*rebuild_holds)(void *context, struct attempt *attempt);
    /* Called inside the transaction of each try, for every job. Only the emulation in the tree's
     * policy gets this call. */
    stow_status (*prepare)(void *context, const struct attempt *attempt);
    void *context;
};

/* Returns the emulation that applies to the job, or NULL if stowplan's own rules do. */
static inline const struct emulation *job_emulation(const struct job *job)
{
    return job->def.emulation && !job->tree->ignores_emulation ? job->def.emulation : NULL;
}

/* Returns NULL if the tree's rules decide whom the job may evict. */
static inline const struct eviction_rules *job_eviction_rules(const struct job *job)
{
    return job_emulation(job) ? job_emulation(job)->eviction_rules : NULL;
}

/* Returns the emulation that divides the cluster among the queues, or NULL. */
static inline const struct emulation *queue_tree_emulation(const struct queue_tree *tree)
{
    return tree->ignores_emulation ? NULL : tree->policy.emulation;
}

/* Turns all emulations off or on again, to ask what stowplan's own rules would do in the same
 * state. */
static inline void queue_tree_ignore_emulation(struct queue_tree *tree, bool ignores)
{
    tree->ignores_emulation = ignores;
    tree->are_amounts_stale |= tree->policy.emulation != NULL;
}

#endif
