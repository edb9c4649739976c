/* The one queue tree: who shares a cluster, and what each has.
 *
 *   root queue -> queues -> jobs -> roles -> the engine's tasks
 *
 * Queues and jobs are accounts. The engine reports each change to an owned task, so their sums
 * follow every bind, hold and rollback. A task with no owner waits in the loose job, under the
 * root, and is in no account.
 *
 *   tree.c    the structure            line.h     who is next
 *   ledger.c  the sums                 limits.h   what a queue allows
 *   deserve.c limits and fair amounts  turn.h     placing a task or a gang
 *   peer.h    another scheduler's rules
 *
 * Other modules read these structures. They write only what is marked as theirs. */
#ifndef SCHED_QUEUE_TREE_H
#define SCHED_QUEUE_TREE_H

#include "base/core/heap.h"
#include "sched/engine/cluster.h"

#define UNSET (-1)

enum {
    MAX_QUEUE_DEPTH = 32,
    MAX_QUEUE_WEIGHT = 65535,
    MAX_CRITERIA = 4,
    MAX_RESERVATIONS = 8,
    FUTILE_SLOTS = 256,
};

/* What an account sums up. */
enum figure {
    USED,    /* by bound tasks */
    LEAVING, /* of that, by those that have been told to stop */
    ASKED,   /* by all tasks but those */
    CLAIMED, /* by pending tasks that hold a node */
    HELD,    /* of a job's minimum, for tasks that neither run nor hold a node */
    DEMAND,  /* the greater of what is asked and the minimum, unless it could never run */
    /* Of jobs with a peer: */
    QUEUED,      /* of an admitted job's minimum, what does not run yet */
    FULFILLED,   /* and what does */
    PEER_DEMAND, /* what is asked, even if it could never run */
    FIGURE_COUNT
};

/* An account's line for one resource. Its parent has a line for it too. */
struct stake {
    int64_t resource;
    int64_t guarantee; /* of a queue */
    wide of[FIGURE_COUNT];
    /* Of a queue; each may be UNSET. The limit is its ceiling or, if the policy says so, what it
     * deserves. */
    wide ceiling, limit, deserved;
    int64_t children[2], given[2]; /* see order.c */
};

enum order_by {
    BY_AGE, /* always the last */
    BY_PRIORITY,
    BY_SHARE,
    BY_FORMING, /* a job that lacks its minimum first */
    BY_DEADLINE,
    BY_DEMAND,     /* more first */
    BY_GRANTS,     /* fewer first */
    BY_PRECEDENCE, /* that of the task that is next */
};

struct account {
    const char *name;
    struct queue *parent;
    VEC(struct stake) stakes;
    struct account *previous_sibling, *next_sibling, *next_stale;
    bool is_job, is_stale;
    int64_t grants; /* how often it has been lent something */

    /* As of the last order_refresh(): */
    struct heap_entry by_share, turn; /* in its parent's heaps, while it has something to try */
    int64_t key[MAX_CRITERIA + 2];
    uint64_t serial; /* breaks the last tie */
    double share;
    int64_t priority, age, precedence;
    bool is_urgent;
};

/* What a queue's share is a share of. A job's is always of the cluster. */
enum measure {
    OF_CLUSTER,
    OF_DESERVED,  /* 1 if it deserves nothing */
    OF_GUARANTEE, /* or else of the nearest limit */
    HIERARCHICAL, /* dominant resource fairness that starves no descendant */
};

/* Amounts list only what is set. */
struct queue_def {
    struct queue *parent; /* NULL for the root, and for a cap */
    const struct amount *limit, *deserved, *guarantee;
    double weight;    /* up to MAX_QUEUE_WEIGHT, and whole where deserved amounts are derived */
    int64_t priority; /* is added to that of the job that is next, unless it hides that */
    int64_t preempt_delay;             /* how long a task waits before it may evict */
    uint32_t max_running;              /* jobs; 0 for any number */
    enum order_by order[MAX_CRITERIA]; /* of its children */
    bool hides_priority;
    bool is_fence;    /* its tasks evict none outside it */
    bool is_shielded; /* its tasks are not reclaimed from outside it */
};

/* A cap is a queue outside the tree that some jobs are also charged to, such as a user's. */
struct queue {
    struct account account;
    struct queue_def def;
    struct account *first_child;
    struct heap ready, ready_by_share;
    size_t child_count, queue_count; /* the second leaves out jobs */
    size_t user_count;               /* of a cap */
    uint32_t depth, running;
    int64_t lowest_priority; /* no task bound right under it has had a lower one */
    void *context;           /* the caller's */
};

struct role {
    struct owner owner;
    struct job *job;
    const char *name; /* NULL for the tasks that name none */
    uint32_t staying; /* bound, and not leaving */

    /* The caller's, who then calls job_wake(): */
    uint32_t min_members, finished;
    const struct spec *stand_in; /* optional: of a task to hold room for each missing member */
    label_list stand_in_labels;
};

struct attempt;
struct peer;

struct job_def {
    struct queue *queue;
    struct queue *const *caps;    /* an atom of plain pointers, or NULL */
    const struct amount *minimum; /* must be free for it to be admitted, and is then held */
    const struct peer *peer;      /* optional: whose rules hold for it, in place of ours */
    uint32_t min_members;
    int64_t priority, created;
    int64_t deadline;     /* when it has waited too long; 0 for never */
    int64_t patience;     /* how long its room is held with no sign of life; 0 for ever */
    bool is_barred;       /* none of its tasks may be placed */
    bool is_closed_out;   /* barred by its queue, where a peer counts its requests all the same */
    bool is_outsider;     /* kube-scheduler's: it preempts as that does, whatever the policy */
    bool has_stand_ins;   /* then it is a gang only until it is placed, or out of patience */
    bool fails_when_late; /* out of patience, it is barred */
};

struct waiter {
    int64_t priority, precedence;
    uint64_t arrival;
    task_id task;
};

struct waiter_list {
    struct waiter *at;
    size_t count, room;
};

/* Most come in their order, and then this is a plain queue. Otherwise it is a heap. */
struct waiter_line {
    struct waiter *at;
    size_t count, room;
    size_t gone; /* from the front of a queue; under half of `count` */
    bool is_heap;
};

/* What a job has been through. All zeros is a new one. */
struct job_progress {
    bool is_admitted;
    bool has_had_minimum;    /* or has held it too long, or been evicted; it is held no more */
    bool is_stuck;           /* its last try failed, so it holds nothing */
    bool was_reclaimed;      /* since it last found room with no eviction */
    bool is_hopeless;        /* no change but to nodes or limits could let it in */
    bool is_formed, is_late; /* with stand-ins */
    int64_t alive_at;        /* its last sign of life */
    int64_t partly_fit_at;   /* when there first was room for a part of the gang; 0 if never */
};

struct job {
    struct account account;
    struct share *share;
    struct job_def def;
    struct job_progress progress; /* the caller may change it, and then calls job_wake() */
    VEC(struct role *) roles;
    uint32_t staying, present; /* the latter are bound or hold a node */
    uint32_t members;          /* its tasks, less stand-ins */
    int64_t deserted_at;       /* when the last of those went */
    uint32_t finished;         /* the caller's: the sum over its roles */
    int64_t lowest_priority;
    void *context; /* the caller's */

    struct waiter_line waiting;
    struct waiter_list parked;
    struct heap_entry parking, holding;
    bool is_parked, is_doomed;
    bool bids; /* the caller's, who then calls job_wake(): it is in the order, tasks or none */
};

/* What happens when there is no room on the nodes for the job that is next. */
enum blocking {
    SKIPS_BLOCKED,
    STOPS_AT_BLOCKED,
    BOOKS_FIRST_BLOCKED, /* see backfill.h */
};

struct share_policy {
    enum {
        PREEMPT_ANYWHERE,
        PREEMPT_IN_QUEUE,
        PREEMPT_NOWHERE,
    } preemption; /* by priority */
    enum measure measure;
    bool evens_jobs; /* among equals in a queue, a job may evict from one with a larger share */
    bool reclaims;   /* a queue within what it deserves may evict from one beyond that */
    bool reclaim_spares_higher; /* priorities */
    bool budgets_are_hard;
    bool derives_deserved; /* from weights and demand */
    bool deserved_is_limit;
    bool keeps_guarantees_free;
    bool admits_all;
    bool only_orders;  /* no queue has bounds, and a resource that no node has counts for nothing */
    double overcommit; /* the multiple of the cluster that admission may promise; 0 for any */
    int64_t reserve_after; /* NEVER for no reservations */
    bool renews_lazily;    /* reservations, only in a round that has another cause */
    enum blocking blocking;
    bool favours_short;      /* see brevity.h */
    const struct peer *peer; /* optional: the scheduler whose queues these are */
    bool loose_is_outsider;  /* see `is_outsider` */
};

struct reservation {
    int64_t priority, created, made_at;
    uint64_t serial;
    size_t holds;          /* 0 in a free slot */
    const void *barred_by; /* the queue whose limit it waits for, if any; only to compare */
};

struct share {
    struct cluster *cluster;
    struct share_policy policy;
    struct queue root;
    struct job loose;
    size_t job_count, gang_count;
    uint64_t serial;
    /* Optional: the job's tasks or progress have changed. It may only take note. */
    void (*on_job_change)(void *context, struct job *job);
    /* Optional: the job's share and place in the order are now up to date. The same holds. */
    void (*on_reorder)(void *context, const struct job *job);
    /* Optional: a turn has ended in this attempt. After a success the members are bound, and the
     * victims gone. It must leave the tasks as it finds them. */
    void (*on_attempt)(void *context, const struct attempt *attempt);
    void *context;

    struct account *first_stale;
    bool are_amounts_stale, are_queues_stale, gives_parts;
    bool ignores_peers;
    uint64_t node_changes; /* the cluster's, as of the last refresh */
    uint64_t exhausted[MAX_RESOURCES / 64];

    VEC(uint64_t) listed; /* by task; see line.c */
    struct heap parked;   /* jobs that have had their try in this round */
    struct heap holding;  /* jobs that hold room, by when that ends */
    int64_t wake_at;      /* time alone changes nothing before this */
    struct reservation reservations[MAX_RESERVATIONS];
    bool is_stopped;        /* nobody else has a turn in this round */
    uint32_t bookings_left; /* tries, in this round */
    int64_t longest_allowance;
    struct map habits; /* submitter -> the bits of a double; see brevity.c */

    uint64_t version; /* grows with each round, and each turn that changes something */
    struct futile {
        const void *shape, *account;
        uint64_t era, version;
    } futile[FUTILE_SLOTS]; /* searches for victims that found none */
};

/* `share` must not move. Its policy is kube-scheduler's. */
stow_status share_open(struct share *share, struct cluster *cluster);
/* Frees every queue and job in the tree, but no cap. Their tasks may not change afterwards. */
void share_close(struct share *share);
void share_set_policy(struct share *share, struct share_policy policy);
/* Marks the atoms of a queue and of all below it. */
void queue_mark(const struct queue *queue);

/* NULL when memory runs out. It is a cap until it is given a parent. */
struct queue *queue_create(struct share *share, const char *name);
/* STOW_ERANGE if the tree would have a loop, or be too deep. */
stow_status queue_define(struct share *share, struct queue *queue, struct queue_def def);
/* It has no children and no users. */
void queue_free(struct share *share, struct queue *queue);

/* NULL when memory runs out. */
struct job *job_create(struct share *share, const char *name, struct job_def def);
stow_status job_define(struct job *job, struct job_def def);
/* Adds the role if it is new. NULL when memory runs out. */
struct role *job_role(struct job *job, const char *name);
/* Call before a task with these requests joins the job. */
stow_status job_expect(struct job *job, const struct amount *requests);
/* Counts what the job holds outside any task, such as an offer; a negative amount takes it back.
 * The job must expect the resource. */
void job_lend(struct job *job, struct amount amount);
/* Gives it another try in this round. */
void job_wake(struct job *job);
bool job_is_empty(const struct job *job);
/* It is empty. */
void job_free(struct job *job);

#define EACH_CHILD(child, queue)                                                                   \
    for (struct account *child = (queue)->first_child; child; (child) = (child)->next_sibling)

/* Those that an open transaction has removed are left out. */
#define EACH_MEMBER(id, job)                                                                       \
    EACH_IN (id##_role, &(job)->roles)                                                             \
        EACH_TASK_OF (id, (job)->share->cluster, &(job)->roles.at[id##_role]->owner)               \
            if (!task_at((job)->share->cluster, id)->removed)

static inline struct role *task_role(const struct task *task)
{
    return (struct role *)task->owner;
}

static inline struct job *share_job_of(struct share *share, task_id task)
{
    const struct role *role = task_role(task_at(share->cluster, task));
    return role ? role->job : &share->loose;
}

/* NULL if it has no line for the resource. */
static inline struct stake *stake_of(const struct account *account, int64_t resource)
{
    EACH_IN (i, &account->stakes)
        if (account->stakes.at[i].resource == resource)
            return &account->stakes.at[i];
    return NULL;
}

static inline wide account_sum(const struct account *account, int64_t resource, enum figure figure)
{
    const struct stake *stake = stake_of(account, resource);
    return stake ? stake->of[figure] : 0;
}

static inline wide stake_staying(const struct stake *stake)
{
    return stake->of[USED] - stake->of[LEAVING];
}

static inline double wide_as_real(wide value)
{
    return value == (int64_t)value ? (double)(int64_t)value : (double)value; /* which is a call */
}

static inline wide wide_min(wide a, wide b)
{
    return a < b ? a : b;
}

static inline wide wide_max(wide a, wide b)
{
    return a > b ? a : b;
}

static inline bool job_def_is_gang(const struct job_def *def)
{
    return def->min_members > 1 || def->has_stand_ins;
}

/* Whether some of its members may not run without others. */
static inline bool job_is_gang(const struct job *job)
{
    return job_def_is_gang(&job->def) && !job->progress.is_late;
}

static inline bool role_is_short(const struct role *role)
{
    return role->staying + role->finished < role->min_members;
}

/* Whether it has fewer members than its minimum, or a role has. */
bool job_is_short(const struct job *job);

/* Whether its next members must be placed together. */
static inline bool job_is_forming(const struct job *job)
{
    return job_is_gang(job) && !job->progress.is_formed && job_is_short(job);
}

/* What the cluster has, less what tasks in no queue use. */
wide share_pool(const struct share *share, int64_t resource);
/* Its largest share of any resource of the cluster. */
double account_dominant_share(const struct share *share, const struct account *account);
/* Brings limits, deserved amounts, holds and the order up to date. */
void share_refresh(struct share *share);

#endif
