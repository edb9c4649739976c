/* The one queue tree: who shares a cluster, and what each has.
 *
 *   root queue -> queues -> jobs -> roles -> the engine's tasks
 *
 * Queues and jobs are accounts. The engine reports each change to an owned task, so their sums
 * follow every bind, hold and rollback. A task with no owner waits in the loose job, under the
 * root, and is in no account.
 *
 *   tree.c    the structure            pending.h     who is next
 *   usage.c  the sums                 limits.h   what a queue allows
 *   deserved.c limits and fair amounts  scheduling_cycle.h     placing a task or a gang
 *   emulation.h    another scheduler's rules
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
    FAILED_SEARCH_SLOTS = 256,
};

/* What an account sums up. */
enum usage_kind {
    USAGE_ALLOCATED,        /* by bound tasks */
    USAGE_RELEASING,        /* of that, by those that have been told to stop */
    USAGE_REQUESTED,        /* by all tasks but those */
    USAGE_HELD_ON_NODES,    /* by pending tasks that hold a node */
    USAGE_HELD_FOR_MINIMUM, /* of a job's minimum, for tasks that neither run nor hold a node */
    USAGE_DEMAND, /* the greater of what is asked and the minimum, unless it could never run */
    /* Of jobs with a peer: */
    USAGE_INQUEUE,         /* of an admitted job's minimum, what does not run yet */
    USAGE_MINIMUM_RUNNING, /* and what does */
    USAGE_EMULATED_DEMAND, /* what is asked, even if it could never run */
    USAGE_KIND_COUNT
};

/* An account's line for one resource. Its parent has a line for it too. */
struct resource_usage {
    int64_t resource;
    int64_t guarantee; /* of a queue */
    wide sum[USAGE_KIND_COUNT];
    /* Of a queue; each may be UNSET. The limit is its ceiling or, if the policy says so, what it
     * deserves. */
    wide ceiling, limit, deserved;
    int64_t from_children[2], to_parent[2]; /* see order.c */
};

enum order_by {
    BY_AGE, /* always the last */
    BY_PRIORITY,
    BY_SHARE,
    BY_BELOW_MINIMUM, /* a job that lacks its minimum first */
    BY_DEADLINE,
    BY_DEMAND,           /* more first */
    BY_ALLOCATION_COUNT, /* fewer first */
    BY_PRECEDENCE,       /* that of the task that is next */
};

struct sched_entity {
    const char *name;
    struct queue *parent;
    VEC(struct resource_usage) usages;
    struct sched_entity *previous_sibling, *next_sibling, *next_stale;
    bool is_job, is_stale;
    int64_t allocation_count; /* how often it has been lent something */

    /* As of the last order_refresh(): */
    struct heap_entry in_ready_by_share,
        in_ready; /* in its parent's heaps, while it has something to try */
    int64_t key[MAX_CRITERIA + 2];
    uint64_t serial; /* breaks the last tie */
    double share;
    int64_t priority, age, precedence;
    bool is_urgent;
};

/* What a queue's share is a share of. A job's is always of the cluster. */
enum share_basis {
    SHARE_OF_CLUSTER,
    SHARE_OF_DESERVED,  /* 1 if it deserves nothing */
    SHARE_OF_GUARANTEE, /* or else of the nearest limit */
    SHARE_HIERARCHICAL, /* dominant resource fairness that starves no descendant */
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
    bool fences_priority;
    bool fences_preemption; /* its tasks evict none outside it */
    bool is_unreclaimable;  /* its tasks are not reclaimed from outside it */
};

/* A cap is a queue outside the tree that some jobs are also charged to, such as a user's. */
struct queue {
    struct sched_entity entity;
    struct queue_def def;
    struct sched_entity *first_child;
    struct heap ready, ready_by_share;
    size_t child_count, queue_count; /* the second leaves out jobs */
    size_t user_count;               /* of a cap */
    uint32_t depth, running;
    int64_t lowest_priority; /* no task bound right under it has had a lower one */
    void *context;           /* the caller's */
};

struct role {
    struct task_owner owner;
    struct job *job;
    const char *name; /* NULL for the tasks that name none */
    uint32_t staying; /* bound, and not leaving */

    /* The caller's, who then calls job_wake(): */
    uint32_t min_members, finished;
    const struct spec *placeholder; /* optional: of a task to hold room for each missing member */
    label_list placeholder_labels;
};

struct attempt;
struct emulation;

struct job_def {
    struct queue *queue;
    struct queue *const *caps;         /* an atom of plain pointers, or NULL */
    const struct amount *minimum;      /* must be free for it to be admitted, and is then held */
    const struct emulation *emulation; /* optional: whose rules hold for it, in place of ours */
    uint32_t min_members;
    int64_t priority, created;
    int64_t deadline;     /* when it has waited too long; 0 for never */
    int64_t hold_timeout; /* how long its room is held with no sign of life; 0 for ever */
    bool is_blocked;      /* none of its tasks may be placed */
    bool is_queue_closed; /* barred by its queue, where a peer counts its requests all the same */
    bool uses_kube_scheduler; /* kube-scheduler's: it preempts as that does, whatever the policy */
    bool has_placeholders;    /* then it is a gang only until it is placed, or out of patience */
    bool fails_on_timeout;    /* out of patience, it is barred */
};

struct pending_task {
    int64_t priority, precedence;
    uint64_t arrival;
    task_id task;
};

struct pending_list {
    struct pending_task *at;
    size_t count, capacity;
};

/* Most come in their order, and then this is a plain queue. Otherwise it is a heap. */
struct pending_queue {
    struct pending_task *at;
    size_t count, capacity;
    size_t head; /* from the front of a queue; under half of `count` */
    bool is_heap;
};

/* What a job has been through. All zeros is a new one. */
struct job_progress {
    bool is_admitted;
    bool has_had_minimum; /* or has held it too long, or been evicted; it is held no more */
    bool last_try_failed; /* its last try failed, so it holds nothing */
    bool was_reclaimed;   /* since it last found room with no eviction */
    bool can_never_run;   /* no change but to nodes or limits could let it in */
    bool is_formed, has_timed_out; /* with stand-ins */
    int64_t last_progress_at;      /* its last sign of life */
    int64_t partly_fit_at; /* when there first was room for a part of the gang; 0 if never */
};

struct job {
    struct sched_entity entity;
    struct queue_tree *tree;
    struct job_def def;
    struct job_progress progress; /* the caller may change it, and then calls job_wake() */
    VEC(struct role *) roles;
    uint32_t staying, placed_or_holding; /* the latter are bound or hold a node */
    uint32_t members;                    /* its tasks, less stand-ins */
    int64_t emptied_at;                  /* when the last of those went */
    uint32_t finished;                   /* the caller's: the sum over its roles */
    int64_t lowest_priority;
    void *context; /* the caller's */

    struct pending_queue pending;
    struct pending_list parked;
    struct heap_entry in_parked, in_holding;
    bool is_parked, is_evicted_whole;
    bool always_has_work; /* the caller's, who then calls job_wake(): it is in the order, tasks or
                             none */
};

/* What happens when there is no room on the nodes for the job that is next. */
enum blocking_policy {
    SKIPS_BLOCKED,
    STOPS_AT_BLOCKED,
    BACKFILLS_AROUND_BLOCKED, /* see backfill.h */
};

struct queue_tree_policy {
    enum {
        PREEMPT_ANYWHERE,
        PREEMPT_IN_QUEUE,
        PREEMPT_NOWHERE,
    } preemption; /* by priority */
    enum share_basis share_basis;
    bool preempts_by_share; /* among equals in a queue, a job may evict from one with a larger share
                             */
    bool reclaims;          /* a queue within what it deserves may evict from one beyond that */
    bool reclaim_respects_priority; /* priorities */
    bool budgets_are_hard;
    bool derives_deserved; /* from weights and demand */
    bool deserved_is_limit;
    bool keeps_guarantees_free;
    bool admits_all;
    bool only_orders;  /* no queue has bounds, and a resource that no node has counts for nothing */
    double overcommit; /* the multiple of the cluster that admission may promise; 0 for any */
    int64_t reserve_after; /* NEVER for no reservations */
    bool renews_lazily;    /* reservations, only in a round that has another cause */
    enum blocking_policy blocking;
    bool shortest_job_first;              /* see sjf.h */
    const struct emulation *emulation;    /* optional: the scheduler whose queues these are */
    bool default_job_uses_kube_scheduler; /* see `uses_kube_scheduler` */
};

struct reservation {
    int64_t priority, created, made_at;
    uint64_t serial;
    size_t holds;           /* 0 in a free slot */
    const void *blocked_by; /* the queue whose limit it waits for, if any; only to compare */
};

struct queue_tree {
    struct cluster *cluster;
    struct queue_tree_policy policy;
    struct queue root;
    struct job default_job;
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

    struct sched_entity *first_stale;
    bool are_amounts_stale, are_queues_stale, tracks_hierarchical_sums;
    bool ignores_emulation;
    uint64_t node_changes; /* the cluster's, as of the last refresh */
    uint64_t exhausted[MAX_RESOURCES / 64];

    VEC(uint64_t) pending_arrivals; /* by task; see pending.c */
    struct heap parked;             /* jobs that have had their try in this round */
    struct heap holding;            /* jobs that hold room, by when that ends */
    int64_t wake_at;                /* time alone changes nothing before this */
    struct reservation reservations[MAX_RESERVATIONS];
    bool is_stopped;        /* nobody else has a turn in this round */
    uint32_t bookings_left; /* tries, in this round */
    int64_t longest_time_limit;
    struct map run_time_ratios; /* submitter -> the bits of a double; see sjf.c */

    uint64_t version; /* grows with each round, and each turn that changes something */
    struct failed_search {
        const void *class, *entity;
        uint64_t era, version;
    } failed_searches[FAILED_SEARCH_SLOTS]; /* searches for victims that found none */
};

/* `tree` must not move. Its policy is kube-scheduler's. */
stow_status queue_tree_init(struct queue_tree *tree, struct cluster *cluster);
/* Frees every queue and job in the tree, but no cap. Their tasks may not change afterwards. */
void queue_tree_free(struct queue_tree *tree);
void queue_tree_set_policy(struct queue_tree *tree, struct queue_tree_policy policy);
/* Marks the atoms of a queue and of all below it. */
void queue_mark_atoms(const struct queue *queue);

/* NULL when memory runs out. It is a cap until it is given a parent. */
struct queue *queue_create(struct queue_tree *tree, const char *name);
/* STOW_ERANGE if the tree would have a loop, or be too deep. */
stow_status queue_define(struct queue_tree *tree, struct queue *queue, struct queue_def def);
/* It has no children and no users. */
void queue_free(struct queue_tree *tree, struct queue *queue);

/* NULL when memory runs out. */
struct job *job_create(struct queue_tree *tree, const char *name, struct job_def def);
stow_status job_define(struct job *job, struct job_def def);
/* Adds the role if it is new. NULL when memory runs out. */
struct role *job_role(struct job *job, const char *name);
/* Call before a task with these requests joins the job. */
stow_status job_track_resources(struct job *job, const struct amount *requests);
/* Counts what the job holds outside any task, such as an offer; a negative amount takes it back.
 * The job must expect the resource. */
void job_charge(struct job *job, struct amount amount);
/* Gives it another try in this round. */
void job_wake(struct job *job);
bool job_is_empty(const struct job *job);
/* It is empty. */
void job_free(struct job *job);

#define EACH_CHILD(child, queue)                                                                   \
    for (struct sched_entity *child = (queue)->first_child; child; (child) = (child)->next_sibling)

/* Those that an open transaction has removed are left out. */
#define EACH_MEMBER(id, job)                                                                       \
    EACH_IN (id##_role, &(job)->roles)                                                             \
        EACH_TASK_OF (id, (job)->tree->cluster, &(job)->roles.at[id##_role]->owner)                \
            if (!task_at((job)->tree->cluster, id)->removed)

static inline struct role *task_role(const struct task *task)
{
    return (struct role *)task->owner;
}

static inline struct job *queue_tree_job_of(struct queue_tree *tree, task_id task)
{
    const struct role *role = task_role(task_at(tree->cluster, task));
    return role ? role->job : &tree->default_job;
}

/* NULL if it has no line for the resource. */
static inline struct resource_usage *entity_usage(const struct sched_entity *entity,
                                                  int64_t resource)
{
    EACH_IN (i, &entity->usages)
        if (entity->usages.at[i].resource == resource)
            return &entity->usages.at[i];
    return NULL;
}

static inline wide entity_sum(const struct sched_entity *entity, int64_t resource,
                              enum usage_kind kind)
{
    const struct resource_usage *usage = entity_usage(entity, resource);
    return usage ? usage->sum[kind] : 0;
}

static inline wide usage_staying(const struct resource_usage *usage)
{
    return usage->sum[USAGE_ALLOCATED] - usage->sum[USAGE_RELEASING];
}

static inline double wide_to_double(wide value)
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
    return def->min_members > 1 || def->has_placeholders;
}

/* Whether some of its members may not run without others. */
static inline bool job_is_gang(const struct job *job)
{
    return job_def_is_gang(&job->def) && !job->progress.has_timed_out;
}

static inline bool role_is_below_minimum(const struct role *role)
{
    return role->staying + role->finished < role->min_members;
}

/* Whether it has fewer members than its minimum, or a role has. */
bool job_is_below_minimum(const struct job *job);

/* Whether its next members must be placed together. */
static inline bool job_is_forming(const struct job *job)
{
    return job_is_gang(job) && !job->progress.is_formed && job_is_below_minimum(job);
}

/* What the cluster has, less what tasks in no queue use. */
wide queue_tree_capacity(const struct queue_tree *tree, int64_t resource);
/* Its largest share of any resource of the cluster. */
double entity_dominant_share(const struct queue_tree *tree, const struct sched_entity *entity);
/* Brings limits, deserved amounts, holds and the order up to date. */
void queue_tree_refresh(struct queue_tree *tree);

#endif
