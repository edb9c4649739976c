/* The queue tree: the queues and jobs that share a cluster, and what each of them uses.
 *
 *   root queue -> queues -> jobs -> roles -> the engine's tasks
 *
 * The engine reports every change to a task that belongs to a role, so the usage of jobs and queues
 * follows each bind, hold and rollback. A task that belongs to no role waits in the default job,
 * under the root, and counts in no queue's usage.
 *
 * Three drivers schedule tasks on the engine:
 *
 *   sched/queue/plan.h           The plan runs scheduling cycles until nothing changes. What-if
 *                                questions on Kubernetes, replays and the library use it.
 *   kube/scheduler/scheduler.h   The live scheduler runs one scheduling cycle at a time, and asks
 *                                the engine directly about pods that need no queue.
 *   nomad/scheduler/evaluate.h   Nomad's evaluation places one job's allocations. It uses the
 *                                engine and sched/preempt, but not this tree.
 *
 * The files that keep the tree's state:
 *
 *   tree              creating, moving and freeing queues and jobs
 *   usage             the sums of what each queue and job uses
 *   deserved          each queue's limit and fair amount
 *   share_history     what each queue has used lately, for fair share over time
 *   order             the order of each queue's children
 *   pending           each job's queue of pending tasks
 *   sjf               the shortest-job-first order of pending tasks
 *   limits            checks of tasks and jobs against the queues' limits
 *   job_topology      the domains of the network that a job must keep to
 *   emulation         settings that predict another scheduler, such as Volcano
 *
 * The files that schedule, from the outside in:
 *
 *   plan              rounds, until nothing changes
 *   round             which job is next
 *   scheduling_cycle  one job's admission, attempt, and success or failure
 *   attempt, move     placing one task or one gang
 *   domain_search     choosing domains for a job, with parts and domain_room
 *   mixed_gang        the exact search for unlike members, with kind_packing and backtrack
 *   domain_score      Volcano's score for the domains around a node
 *   completion        leaving room for other gangs that are partly running
 *   member            placing one member of an attempt
 *   preemptor         which tasks may be evicted
 *   victim_bound      lower bounds on the victims, from the index in residents
 *   tiers             which of those tasks Volcano's plugins would evict
 *   reprieve          sparing the victims that were not needed
 *   placeholder       holding room for gang members that do not exist yet
 *   vacancy           holding room for the replacements of a gang's lost members
 *   reservation       holding nodes for tasks that have waited too long
 *   entitlement       whether such a task waits for no more than its queue's share
 *   backfill          letting short tasks pass a blocked one without delaying it
 *   rebuild           inferring, from a dump, the holds that a live scheduler would have
 *
 * Other modules may read these structures, but write only the members marked as the caller's. */
#ifndef SCHED_QUEUE_TREE_H
#define SCHED_QUEUE_TREE_H

#include "base/core/heap.h"
#include "sched/engine/cluster.h"
#include "sched/queue/job_topology.h"

/* The value of a limit or a deserved amount that is not set. */
#define UNSET (-1)

enum {
    MAX_QUEUE_DEPTH = 32,
    MAX_QUEUE_WEIGHT = 65535,
    MAX_CRITERIA = 4, /* for ordering one queue's children */
    MAX_RESERVATIONS = 8,
    FAILED_SEARCH_SLOTS = 256,
    CACHED_DOMAIN_TREES = 4,
};

/* The sums that a queue or a job keeps for each resource. */
enum usage_kind {
    USAGE_ALLOCATED,     /* the requests of bound tasks */
    USAGE_TERMINATING,   /* the requests of bound tasks that are terminating */
    USAGE_REQUESTED,     /* the requests of all tasks, bound or not, that are not terminating */
    USAGE_HELD_ON_NODES, /* the requests of pending tasks that hold a node */
    /* The part of an admitted job's minimum that is neither allocated nor held on a node. */
    USAGE_HELD_FOR_MINIMUM,
    /* The greater of a job's requests and its minimum. A job that is rejected or can never run
     * demands only what it already uses. */
    USAGE_DEMAND,
    /* Only jobs with an emulation count in the rest: */
    USAGE_INQUEUE,         /* the part of an admitted job's minimum that does not run yet */
    USAGE_MINIMUM_RUNNING, /* the part of a job's minimum that runs */
    USAGE_EMULATED_DEMAND, /* a job's requests, even if it can never run */
    USAGE_KIND_COUNT
};

/* What one queue or job uses of one resource. Its parent always has a record for that resource. */
struct resource_usage {
    int64_t resource;
    int64_t guarantee; /* for a queue: the amount that no other queue can take from it */
    int64_t recent;    /* for a queue: the recent use that its deserved amount takes into account */
    wide sum[USAGE_KIND_COUNT];
    /* For a queue; each may be UNSET. `ceiling` is the most that its own and its ancestors'
     * configuration allows, and `deserved` is its fair amount. `limit` is what is enforced: the
     * ceiling or, under `deserved_is_limit`, the lower of the two. */
    wide ceiling, limit, deserved;
    int64_t from_children[2], to_parent[2]; /* partial sums for hierarchical shares; see order.c */
};

/* The criteria by which a queue orders its children. */
enum order_by {
    BY_AGE,              /* the oldest first; this is always the last criterion */
    BY_PRIORITY,         /* the highest first */
    BY_SHARE,            /* the lowest first */
    BY_BELOW_MINIMUM,    /* first the jobs that have fewer members than their minimum */
    BY_DEADLINE,         /* the earliest first */
    BY_DEMAND,           /* the largest unmet demand first */
    BY_ALLOCATION_COUNT, /* the fewest allocations first, as in Mesos */
    BY_PRECEDENCE,       /* by the precedence of each child's next task, the lowest first */
};

/* A scheduling entity: the part that queues and jobs have in common, and the first member of both.
 * It lets a queue sum and order its children without caring which of the two they are. */
struct sched_entity {
    const char *name;
    struct queue *parent;
    VEC(struct resource_usage) usages;
    struct sched_entity *previous_sibling, *next_sibling, *next_stale;
    bool is_job;
    bool is_stale;            /* it has changed since the last queue_tree_refresh() */
    int64_t allocation_count; /* the caller's, for BY_ALLOCATION_COUNT */

    /* The rest is as of the last queue_tree_refresh(). */
    /* Its entries in its parent's two heaps. It is in them only while it has work to try. */
    struct heap_entry in_ready_by_share, in_ready;
    int64_t key[MAX_CRITERIA + 2]; /* the sort key: urgency, then each criterion, then age */
    uint64_t serial;               /* breaks ties between equal keys */
    double share;
    int64_t priority, age, precedence; /* a queue derives these from its first child */
    bool is_urgent; /* its next job is a partly bound gang, which goes before all others */
};

/* What a queue's usage is divided by to give its share. A job's share is always of the cluster. */
enum share_basis {
    SHARE_OF_CLUSTER,
    SHARE_OF_DESERVED,  /* a queue that deserves nothing has a share just above 1 */
    SHARE_OF_GUARANTEE, /* a queue with no guarantee uses the nearest limit at or above it */
    SHARE_HIERARCHICAL, /* hierarchical dominant resource fairness; see order.c */
};

/* A queue's configuration. */
struct queue_def {
    struct queue *parent;                              /* NULL for the root, and for a cap */
    const struct amount *limit, *deserved, *guarantee; /* each lists only the resources it sets */
    /* At most MAX_QUEUE_WEIGHT. It must be a whole number under `derives_deserved`. */
    double weight;
    int64_t priority;      /* an offset that is added to the priority of its first child */
    int64_t preempt_delay; /* how many seconds a task must wait before it may evict */
    uint32_t max_running;  /* the most jobs that may run in it; 0 for no limit */
    enum order_by order[MAX_CRITERIA]; /* how it orders its children */
    bool fences_priority;   /* outside it, only its own priority counts, not its children's */
    bool fences_preemption; /* its tasks reclaim nothing from outside it */
    bool is_unreclaimable;  /* tasks outside it reclaim nothing from it */
};

/* Compares every member of the struct above. Equal lists of amounts are the same atom. */
static inline bool queue_def_equal(const struct queue_def *a, const struct queue_def *b)
{
    for (size_t i = 0; i < MAX_CRITERIA; i++)
        if (a->order[i] != b->order[i])
            return false;
    return a->parent == b->parent && a->limit == b->limit && a->deserved == b->deserved &&
           a->guarantee == b->guarantee && a->weight == b->weight && a->priority == b->priority &&
           a->preempt_delay == b->preempt_delay && a->max_running == b->max_running &&
           a->fences_priority == b->fences_priority &&
           a->fences_preemption == b->fences_preemption &&
           a->is_unreclaimable == b->is_unreclaimable;
}

/* A queue in the tree, or a cap. A cap is a limit across queues, such as YuniKorn's limit for one
 * user. It is a queue outside the tree, which jobs are charged to in addition to their own. */
struct queue {
    struct sched_entity entity;
    struct queue_def def;
    struct sched_entity *first_child;
    /* The children that have something to try: in scheduling order, and by share. */
    struct heap ready, ready_by_share;
    size_t child_count, queue_count; /* all its children, and those that are queues */
    size_t charged_job_count;        /* for a cap: how many jobs are charged to it */
    uint32_t depth;                  /* 0 for the root */
    uint32_t running;        /* the jobs below it with a task that is bound or holds a node */
    int64_t lowest_priority; /* a lower bound on the priorities of its own jobs' bound tasks */
    uint64_t checked_in_round, entitlement_checks; /* see entitlement.h */
    void *context;                                 /* the caller's */
};

/* The tasks of a job that do the same work, such as its workers. Volcano calls this a task, and
 * YuniKorn a task group. */
struct role {
    struct task_owner owner;
    struct job *job;
    const char *name; /* NULL for the tasks that name no role */
    uint32_t staying; /* how many of its tasks are bound and not terminating */

    /* The rest is the caller's. Call job_wake() after a change. */
    uint32_t min_members;
    uint32_t finished; /* how many of its tasks have finished; they count towards the minimum */
    const struct spec *placeholder; /* optional: the spec of a placeholder for a missing member */
    label_list placeholder_labels;
};

struct attempt;
struct emulation;

/* A job's configuration. Times are in seconds, on the cluster's clock. */
struct job_def {
    struct queue *queue;
    struct queue *const *caps; /* the caps it is charged to: an atom of plain pointers, or NULL */
    /* The resources that must be free for the job to be admitted, and are then held for it. */
    const struct amount *minimum;
    const struct emulation *emulation; /* optional: the scheduler to predict for this job */
    uint32_t min_members;              /* how many of its tasks must be placed together */
    int64_t priority, created;
    int64_t deadline;     /* from this time on, it has waited too long; 0 for never */
    int64_t hold_timeout; /* how long room is held for it with no progress; 0 for ever */
    bool is_rejected;     /* none of its tasks may be placed, even if there is room */
    /* It is rejected because its queue is closed. An emulation still counts its requests. */
    bool is_queue_closed;
    /* kube-scheduler schedules it, so it ignores queue limits and preempts as kube-scheduler does,
     * whatever the tree's policy says. */
    bool uses_kube_scheduler;
    /* It is a gang in YuniKorn's style: it stays one only until it is placed or times out. */
    bool has_placeholders;
    bool is_evicted_whole; /* even its members beyond the minimum go only with all the others */
    bool fails_on_timeout; /* once it has timed out, it is rejected */
    const struct job_topology *topology;  /* optional */
    const struct domain_scoring *scoring; /* optional */
};

/* A task in a pending queue, with the keys that order it. */
struct pending_task {
    int64_t priority, precedence;
    uint64_t arrival;
    task_id task;
};

struct pending_list {
    struct pending_task *at;
    size_t count, capacity;
};

/* A priority queue of pending tasks. Tasks usually arrive in sorted order, and while they do, this
 * is a plain FIFO queue. Otherwise it turns into a heap. */
struct pending_queue {
    struct pending_task *at;
    size_t count, capacity;
    size_t head; /* the index of the first entry; under half of `count`, and 0 in a heap */
    bool is_heap;
};

/* What has happened to a job so far. A new job starts with all zeros. */
struct job_progress {
    bool is_admitted;
    /* Set once the job reaches its minimum, times out or is evicted. Its minimum is then no longer
     * held for it. */
    bool has_had_minimum;
    bool last_try_failed; /* its minimum is not held until an attempt succeeds */
    bool was_reclaimed;   /* it has lost tasks to a reclaim, and has not found free room since */
    bool can_never_run;   /* only a change to the nodes or the limits could let it run */
    /* For a job with placeholders: its gang has been placed, or has waited too long. */
    bool is_formed, has_timed_out;
    int64_t last_progress_at; /* when it was admitted, or last placed a task */
    int64_t partly_fit_at;    /* when part of its gang first found room; 0 if never */
};

/* What is remembered of a gang's lost member; see vacancy.h. */
struct vacancy {
    const char *name, *node;
    label_list labels;
    const struct spec *spec;
    struct role *role;
    int64_t until;
};

/* A group of tasks that is queued and admitted as one: a Volcano PodGroup, a YuniKorn application,
 * or a Mesos framework in one role. */
struct job {
    struct sched_entity entity;
    struct queue_tree *tree;
    struct job_def def;
    struct job_progress progress; /* the caller may change it, and must then call job_wake() */
    VEC(struct role *) roles;
    uint32_t staying;           /* how many of its tasks are bound and not terminating */
    uint32_t placed_or_holding; /* how many are bound or hold a node */
    uint32_t members;           /* how many it has in all, not counting placeholders */
    int64_t emptied_at;         /* when `members` last fell to 0 */
    uint32_t finished;          /* the caller's: the sum of its roles' `finished` */
    int64_t lowest_priority;    /* a lower bound on the priorities of its bound tasks */
    void *context;              /* the caller's */

    struct pending_queue pending;
    struct pending_list parked; /* its pending tasks that have failed in this round */
    VEC(struct vacancy) vacancies;
    struct heap_entry in_parked, in_holding, in_vacant; /* its entries in the tree's heaps */
    bool is_parked;                                     /* the whole job has failed in this round */
    bool is_evicted_whole; /* a scratch flag for preemptor_find_veto() */
    /* The caller's; call job_wake() after a change. It keeps the job in its queue's order even when
     * the job has no pending task. */
    bool always_has_work;
};

/* What happens when the nodes have no room for the job that is next. */
enum blocking_policy {
    SKIPS_BLOCKED,            /* later jobs go ahead */
    STOPS_AT_BLOCKED,         /* the round ends */
    BACKFILLS_AROUND_BLOCKED, /* later jobs go ahead if they cannot delay it; see backfill.h */
};

struct queue_tree_policy {
    /* Where a task may evict tasks of lower priority. */
    enum {
        PREEMPT_ANYWHERE,
        PREEMPT_IN_QUEUE,
        PREEMPT_NOWHERE,
    } preemption;
    enum share_basis share_basis;
    /* A job may evict from a job in its queue that has a larger share and no higher priority. */
    bool preempts_by_share;
    /* A queue that is within what it deserves may evict from a queue that is beyond. */
    bool reclaims;
    bool reclaim_respects_priority; /* a reclaim never evicts a task of higher priority */
    bool budgets_are_hard;          /* no eviction may violate a disruption budget */
    bool derives_deserved;          /* deserved amounts are computed from weights and demand */
    bool deserved_is_limit;         /* no queue may use more than it deserves */
    bool keeps_guarantees_free;     /* no queue may use what is guaranteed to its siblings */
    bool admits_all;                /* jobs are admitted even if their minimums do not fit */
    /* The tree only orders its entities, for the Mesos allocator. Queues have no limits, and a
     * resource that no node has counts in no share. */
    bool only_orders;
    double overcommit; /* the multiple of the cluster that admission may promise; 0 for no limit */
    int64_t reserve_after; /* how many seconds a task waits before it reserves nodes, or NEVER */
    bool renews_lazily;    /* no round is started just to renew a reservation */
    enum blocking_policy blocking;
    bool shortest_job_first;              /* see sjf.h */
    const struct emulation *emulation;    /* optional: the scheduler that owns these queues */
    bool default_job_uses_kube_scheduler; /* see `uses_kube_scheduler` in struct job_def */
};

/* The nodes that one task or gang has reserved; see reservation.h. */
struct reservation {
    int64_t priority, created; /* these and `serial` give its seniority */
    int64_t made_at;
    uint64_t serial;
    size_t holds; /* how many tasks held a node when it was made; 0 in an unused slot */
    /* The queue whose limit it waits for, or NULL. The pointer is only compared. */
    const void *blocked_by;
    bool is_entitled; /* see entitlement.h */
};

struct queue_tree {
    struct cluster *cluster;
    struct queue_tree_policy policy;
    struct queue root;
    struct job default_job;       /* where the tasks that belong to no job wait */
    size_t job_count, gang_count; /* not counting the default job */
    uint64_t serial;              /* the last number given to an entity or an attempt */

    /* The caller's optional callbacks, and their context. None may change the tree or its tasks. */
    /* Called when a job's tasks or progress have changed. */
    void (*on_job_change)(void *context, struct job *job);
    /* Called when a job's share and its place in the order have been brought up to date. */
    void (*on_reorder)(void *context, const struct job *job);
    /* Called when a scheduling cycle has run its attempt. After a success, the members are bound
     * and the victims unbound. It may try changes, but must undo them. */
    void (*on_attempt)(void *context, const struct attempt *attempt);
    void *context;

    struct sched_entity *first_stale;
    bool are_amounts_stale; /* the queues' limits and deserved amounts must be recomputed */
    bool are_queues_stale;  /* every queue's share must be recomputed */
    bool tracks_hierarchical_sums;
    bool ignores_emulation;
    uint64_t node_changes;                  /* the cluster's count, as of the last refresh */
    uint64_t exhausted[MAX_RESOURCES / 64]; /* under SHARE_HIERARCHICAL: the resources used up */

    VEC(uint64_t) pending_arrivals; /* by task id; see pending.c */
    struct heap parked;  /* the jobs that are parked, or have parked tasks, in this round */
    struct heap holding; /* the jobs that room is held for, by when that ends */
    struct heap vacant;  /* the jobs that have vacancies */
    int64_t wake_at;     /* before this time, waiting alone changes nothing */
    struct reservation reservations[MAX_RESERVATIONS];
    bool is_stopped;            /* STOPS_AT_BLOCKED has ended this round */
    uint32_t bookings_left;     /* how many more times backfill may try to book in this round */
    int64_t longest_time_limit; /* among the tasks that have been pending; see sjf.h */
    struct map run_time_ratios; /* submitter -> the bits of a double; see sjf.c */

    /* See share_history.h. */
    struct {
        int64_t half_life;   /* the caller's; in seconds, or 0 for no history */
        struct map by_queue; /* name -> struct recent_uses */
    } history;

    /* A cache of the jobs' domain trees, and the number of the atoms' collections when it was
     * filled. */
    struct domain_tree domain_trees[CACHED_DOMAIN_TREES];
    uint64_t domain_tree_misses, domain_trees_collection;
    size_t last_domain_tree;
    struct residents *residents; /* see residents.h; NULL until it is needed */

    uint64_t rounds;  /* how many have begun */
    uint64_t version; /* grows with each round, and with each cycle that changes something */
    /* A cache of searches that found no victims, so that the next such task skips the search. */
    struct failed_search {
        const void *class, *entity;
        uint64_t cache_generation, version;
    } failed_searches[FAILED_SEARCH_SLOTS];
};

/* Initializes an empty tree with kube-scheduler's policy. The tree must not move afterwards. */
stow_status queue_tree_init(struct queue_tree *tree, struct cluster *cluster);
/* Frees every queue and job in the tree, but not the caps. The jobs' tasks must not change
 * afterwards. */
void queue_tree_free(struct queue_tree *tree);
void queue_tree_set_policy(struct queue_tree *tree, struct queue_tree_policy policy);
/* Marks the atoms of a queue and of everything below it, for cluster_collect(). */
void queue_mark_atoms(const struct queue *queue);

/* Returns the cluster's domain tree for a layout, or NULL when memory runs out. It stays valid
 * while at most one other layout is asked for. */
const struct domain_tree *queue_tree_domains(struct queue_tree *tree,
                                             const struct domain_layout *layout);

/* Returns a new queue, or NULL when memory runs out. The queue is a cap until it gets a parent. */
struct queue *queue_create(struct queue_tree *tree, const char *name);
/* Sets a queue's configuration, and moves the queue if its parent changes. Returns STOW_ERANGE if
 * the tree would have a loop or be too deep. */
stow_status queue_define(struct queue_tree *tree, struct queue *queue, struct queue_def def);
/* Frees a queue that has no children, or a cap that no job is charged to. */
void queue_free(struct queue_tree *tree, struct queue *queue);

/* Returns a new job, or NULL when memory runs out. */
struct job *job_create(struct queue_tree *tree, const char *name, struct job_def def);
/* Sets a job's configuration, and moves the job if its queue changes. */
stow_status job_define(struct job *job, struct job_def def);
/* Returns the job's role of this name, adding it if it is new, or NULL when memory runs out. */
struct role *job_role(struct job *job, const char *name);
/* Makes usage records for these resources. Call it before a task with these requests joins the
 * job. */
stow_status job_track_resources(struct job *job, const struct amount *requests);
/* Adds to the job's usage an amount that belongs to no task, such as an offer. A negative amount
 * subtracts. The job must already track the resource. */
void job_charge(struct job *job, struct amount amount);
/* Unparks the job, so that it gets another try in this round. */
void job_wake(struct job *job);
/* Returns whether the job has no tasks, not even placeholders. */
bool job_is_empty(const struct job *job);
/* Frees a job, which must be empty. */
void job_free(struct job *job);

#define EACH_CHILD(child, queue)                                                                   \
    for (struct sched_entity *child = (queue)->first_child; child; (child) = (child)->next_sibling)

/* Loops over the ids of a job's tasks, skipping the tasks that an open transaction has removed. */
#define EACH_MEMBER(id, job)                                                                       \
    EACH_IN (id##_role, &(job)->roles)                                                             \
        EACH_TASK_OF (id, (job)->tree->cluster, &(job)->roles.at[id##_role]->owner)                \
            if (!task_at((job)->tree->cluster, id)->removed)

/* Returns the task's role, or NULL if the task belongs to no job. */
static inline struct role *task_role(const struct task *task)
{
    return (struct role *)task->owner;
}

static inline struct job *queue_tree_job_of(struct queue_tree *tree, task_id task)
{
    const struct role *role = task_role(task_at(tree->cluster, task));
    return role ? role->job : &tree->default_job;
}

/* Returns the entity's usage record for the resource, or NULL if it has none. */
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

/* Returns the amount that will still be allocated once the terminating tasks have gone. */
static inline wide usage_staying(const struct resource_usage *usage)
{
    return usage->sum[USAGE_ALLOCATED] - usage->sum[USAGE_TERMINATING];
}

/* Returns whether the job is configured as a gang. Unlike job_is_gang(), this ignores timeouts. */
static inline bool job_def_is_gang(const struct job_def *def)
{
    return def->min_members > 1 || def->has_placeholders || def->is_evicted_whole || def->topology;
}

/* Returns whether some of the job's members may not run without others. */
static inline bool job_is_gang(const struct job *job)
{
    return job_def_is_gang(&job->def) && !job->progress.has_timed_out;
}

static inline bool role_is_below_minimum(const struct role *role)
{
    return role->staying + role->finished < role->min_members;
}

bool job_has_role_below_minimum(const struct job *job);
/* Returns whether the job, or one of its roles, has fewer members than its minimum. */
bool job_is_below_minimum(const struct job *job);

/* Returns whether the job is a gang that has yet to reach its minimum, so that its next members
 * must be placed together. */
static inline bool job_is_forming(const struct job *job)
{
    return job_is_gang(job) && !job->progress.is_formed && job_is_below_minimum(job);
}

/* Returns whether the job is a gang that is below its minimum, but has members that run. It wastes
 * what it has until it gets the rest. */
static inline bool job_is_partly_running(const struct job *job)
{
    return job->staying && job_is_forming(job);
}

/* Returns how much of a resource the queues can share: the cluster's capacity, less what the tasks
 * outside all queues use. */
wide queue_tree_capacity(const struct queue_tree *tree, int64_t resource);
/* Returns the largest fraction that the entity uses of any resource of the cluster. */
double entity_dominant_share(const struct queue_tree *tree, const struct sched_entity *entity);
/* Brings limits, deserved amounts, holds and the order up to date. */
void queue_tree_refresh(struct queue_tree *tree);

#endif
