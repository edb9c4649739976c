/* An index of the tasks on each node, for bounds on victims (victim_bound.h). Reading a task's job
 * and spec misses the processor's cache several times, so this keeps what the bounds need in one
 * array for each node. The journal shows which nodes have changed. */
#ifndef SCHED_QUEUE_RESIDENTS_H
#define SCHED_QUEUE_RESIDENTS_H

#include "sched/queue/tree.h"

enum {
    MAX_BOUNDED_REQUESTS = 8 /* leaving out the others only loosens a bound */
};

/* What a preemptor may do with a task. */
struct resident_verdict {
    bool may_evict, is_reclaim;
    int64_t protection, priority;          /* as in struct victim */
    int64_t amounts[MAX_BOUNDED_REQUESTS]; /* that it uses of the preemptor's resources */
};

/* The tasks that agree on everything that decides whether they may be evicted. */
struct resident_kind {
    struct resident_key {
        const struct queue *queue;
        const struct amount *requests, *charges;
        int64_t priority, job_priority;
        int64_t traits; /* with a further bit for a job that its scheduler never evicts */
    } key;
    uint64_t search; /* the one that the verdict is for */
    struct resident_verdict verdict;
};

struct resident {
    const struct job *job;
    int64_t started;
    task_id task;
    uint32_t kind : 29;
    bool is_terminating : 1, has_grants : 1, may_be_in_gang : 1;
};

struct node_residents {
    struct resident *at;
    size_t count, capacity;
    bool is_current;
};

/* Some places on one node, each of which costs at least so many victims. */
struct place_offer {
    double victims_each;
    int64_t places;
};

struct residents {
    VEC(struct node_residents) nodes;
    VEC(struct resident_kind) kinds;
    struct map kind_of_hash;
    uint64_t position, generation; /* of the journal, and of the cluster's cache */

    /* For victim_bound.c: the number of the present search, and scratch space. */
    uint64_t search;
    VEC(struct place_offer) offers;
    VEC(int64_t) starts;
};

/* Returns the tree's index, with the nodes that have changed marked, or NULL when memory runs out.
 * It is valid until the cluster changes. */
struct residents *residents_open(struct queue_tree *tree);
/* Lists a node's tasks anew. Call it before reading a node that is not current. */
stow_status residents_update(struct queue_tree *tree, node_id node);
/* Marks the nodes of a job whose definition changes. */
void residents_forget_job(const struct job *job);
void residents_free(struct queue_tree *tree);

#endif
