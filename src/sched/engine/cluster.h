/* The scheduling engine: the state of a cluster, and the calls that change it.
 *
 * The engine knows nothing of Kubernetes or Nomad. A frontend describes nodes and tasks (pods or
 * allocations) to it, and asks for the best node for a task. Other modules may read the structures
 * here, but must change them only through these calls. A call that fails changes nothing, and a
 * transaction can undo any call unless its comment says otherwise.
 *
 * What a frontend passes in:
 *   model.h           nodes, tasks, specs and profiles
 *   label.h           labels and selectors
 *   eviction.h        how a profile ranks the victims of preemption
 *   forecast.h        the expected mix of tasks
 *   perturbation.h    imitates the randomness of other schedulers
 *   device_model.h    devices, such as GPUs, and their allocations
 * The state:
 *   cluster.h         this file; implemented by cluster.c, node.c, task.c and budget.c
 *   transaction.h     tries changes and rolls them back, with undo.h
 *   journal.h         lists the nodes that changed recently
 *   hold.h            capacity that is reserved for pending tasks
 *   replica_group.h   identical tasks, indexed by label
 *   selector_index.h  finds the selectors that match some labels
 *   topology.h        nodes grouped by the value of one label
 *   image_index.h     the nodes that have each container image
 *   device_grants.h   shared pools of devices, and named claims
 * Data that is derived from the state:
 *   cache.h           owns this data, and limits its memory
 *   cache_update.h    keeps it right when a node changes
 *   nodeset.h         the nodes that match a selector; see also sparse_nodeset.h
 *   node_values.h     a number for each node, such as the weight of the preferences that it meets
 *   counter.h         the number of matching tasks in each topology domain
 *   domain_tree.h     the nodes in nested domains, such as racks and blocks
 *   device_inventory.h  what is free of each device
 *   task_class.h      the filters and scores of tasks that schedule alike; built by prepare.h
 * Choosing a node:
 *   plugin.h          how to write a filter or a score
 *   choose.h          the entry point
 *   scan.h            filters and scores whole blocks of nodes
 *   ranking.h         keeps the best nodes of a task class between choices, with bucket_key.h
 *   search.h          finds the best node of a large cluster, with search_buckets.h and frontier.h
 *   node_index.h      the trees that are searched, with cells.h, index_query.h and index_kernels.h
 *   sample.h          looks at only some nodes, as other schedulers do
 *   workspace.h       the candidate nodes of one choice
 *   diagnosis.h       explains why nodes were rejected, and how they scored
 *   kernels.h         SIMD arithmetic, written with simd.h */
#ifndef SCHED_ENGINE_CLUSTER_H
#define SCHED_ENGINE_CLUSTER_H

#include "sched/engine/cache.h"
#include "sched/engine/journal.h"
#include "sched/engine/kernels.h"
#include "sched/engine/perturbation.h"
#include "sched/engine/replica_group.h"

enum {
    /* A column is an array with one entry for each node. Columns are padded to whole blocks of this
     * many nodes, so one 64-bit word of a node set covers one block. */
    BLOCK_NODES = 64,
    MAX_RESOURCES = 1024,
    MAX_NODES = 1 << 24,
    ARRIVAL_BITS = 55,
};

/* An integer that is wide enough for a sum over a whole cluster. */
__extension__ typedef __int128 wide;

static inline wide wide_min(wide a, wide b)
{
    return a < b ? a : b;
}

static inline wide wide_max(wide a, wide b)
{
    return a > b ? a : b;
}

/* Converts through int64_t where the value fits, because a plain cast is a slow library call. */
static inline double wide_to_double(wide value)
{
    return value == (int64_t)value ? (double)(int64_t)value : (double)value;
}

/* One kind of resource, such as CPU, with its capacity and usage on every node. */
struct resource {
    const char *name;
    /* The index in the cluster's `resources`. */
    int64_t number;
    int64_t *capacity, *used; /* columns, indexed by node; `used` may exceed `capacity` */
    int64_t largest;          /* no entry of either column has ever been greater */
    wide total_capacity, total_used;
    /* The allocation that holds both columns. */
    void *memory;
};

/* A node's slot. It heads two linked lists: the tasks bound to the node, and the tasks that have a
 * hold on it. */
struct node {
    const struct node_def *def; /* NULL in a vacant slot */
    task_id first_task, first_holder;
    uint32_t task_count, hold_count;
};

/* A task's neighbours in a doubly linked list. */
struct task_links {
    task_id previous, next;
};

/* A task's slot. A cluster may have ten million tasks, so shared data is in the task's group, and
 * rare data, such as the details of a hold, is elsewhere in the cluster. See struct task_def for
 * the members that are copied from it. */
struct task {
    const char *name;
    struct replica_group *group; /* NULL in a vacant slot */
    struct task_owner *owner;
    int64_t started;
    uint64_t arrival : ARRIVAL_BITS; /* grows with each task added, and breaks ties between tasks */
    bool has_grants : 1;             /* see task_grants() */
    uint8_t traits : 5;
    bool terminating : 1, replaceable : 1;
    bool removed : 1; /* removed by a transaction that is still open */
    /* The node that the task is bound to, and the node that it has a hold on. Each may be
     * NO_NODE. */
    node_id node, held_node;
    struct task_links on_node, in_group; /* valid while the task is bound */
};
_Static_assert(sizeof(struct task) <= 64, "A task is no larger than a cache line.");

/* What only queues read about a task. It is apart from struct task, so that it takes no memory if
 * no task has an owner or a creation time. See task_queueing(). */
struct task_queueing {
    int64_t created, precedence;
    struct task_links of_owner;
};

/* The states that `on_owned_task` reports. A task can be in several at once. */
enum task_state {
    TASK_EXISTS,
    TASK_IS_BOUND,
    TASK_HAS_HOLD,
};

/* The number of expected tasks that have one spec (see forecast.h). It is an atom. */
struct forecast_entry {
    const struct spec *spec;
    int64_t count;
};
ATOM_LAYOUT(struct forecast_entry, LINKS(spec), NUMBERS(count));

struct cluster {
    struct atoms atoms;
    const struct kernels *kernels;
    int64_t now;                      /* the time that holds expire by; the caller sets it */
    struct perturbation perturbation; /* the caller sets it */
    /* The nomination (see hold.h) of a task that has an owner blocks other tasks as if that task
     * had at least this priority. This lets a task of low priority keep the room that it has
     * reclaimed. */
    int64_t min_nomination_priority;
    /* Called when a task that has an owner enters (+1) or leaves (-1) a state, also during a
     * rollback. It must not fail. */
    void (*on_owned_task)(const struct task *task, enum task_state state, int sign);

    struct node *nodes;
    /* Node sets, with one bit for each slot: the slots that hold a node, and the disabled nodes. */
    uint64_t *present, *disabled;
    int64_t disabled_reason; /* 0 until cluster_allow_disabling_nodes() is called */
    uint32_t node_count, block_count, block_capacity;
    uint32_t first_open_block; /* no earlier block has a vacant slot */
    struct map node_by_name;
    VEC(struct resource *) resources;
    struct map resource_by_name;
    struct map topologies; /* key -> struct topology */
    uint32_t *no_domains;  /* NO_DOMAIN for each slot; see struct topology */
    struct image_index *images;

    VEC(struct task) tasks;
    VEC(struct task_queueing) queueing; /* indexed by task; all zero past its end */
    /* Indexed by task. An entry is valid only if the task `has_grants`, and the count is not used.
     */
    VEC(LIST(struct grant)) grants_of;
    task_id first_vacant_task;
    /* The number of tasks that have ever been added. */
    uint64_t arrivals;
    int64_t lowest_priority; /* no bound task has a lower priority */
    struct replica_groups groups;
    LIST(struct forecast_entry) forecast; /* see forecast.h */
    /* The tasks that have a hold, by rising id, so that a rollback restores their order too. */
    VEC(task_id) holders;
    struct map hold_expiries, next_holders, held_grants; /* keyed by the holder's id plus one */
    struct map grants;                                   /* claim or item -> struct grant_use */
    struct map budgets;                                  /* name -> evictions still allowed */
    struct map named_claims;                             /* name -> struct named_claim */
    LIST(struct device_pool) shared_pools;
    /* These grow with each change, so that a cache can tell that it is out of date. A change to
     * only a node's images does not count. */
    uint64_t budget_changes, grant_changes, node_changes;
    uint64_t collections; /* the number of calls to cluster_collect() */

    VEC(struct undo) undo;
    uint32_t transaction_depth;
    struct journal journal;
    struct cache cache;
};

/* Loops over the tasks that are bound to a node. */
#define EACH_TASK_ON(id, cluster, node)                                                            \
    for (task_id id = (cluster)->nodes[node].first_task; (id) != NO_TASK;                          \
         (id) = (cluster)->tasks.at[id].on_node.next)

/* Loops over an owner's tasks, including the tasks that an open transaction has removed. */
#define EACH_TASK_OF(id, cluster, owner)                                                           \
    for (task_id id = (owner)->first_task; (id) != NO_TASK;                                        \
         (id) = (cluster)->queueing.at[id].of_owner.next)

/* Returns a task. The pointer is valid until the next task_add(). */
static inline const struct task *task_at(const struct cluster *cluster, task_id id)
{
    return &cluster->tasks.at[id];
}

/* Returns what a bound task got with its node, or NULL if it got nothing. */
static inline LIST(struct grant) task_grants(const struct cluster *cluster, task_id id)
{
    return cluster->tasks.at[id].has_grants ? cluster->grants_of.at[id] : NULL;
}

static inline struct task_queueing task_queueing(const struct cluster *cluster, task_id id)
{
    return id < cluster->queueing.count ? cluster->queueing.at[id] : (struct task_queueing){0};
}

static inline int64_t task_created(const struct cluster *cluster, const struct task *task)
{
    return task_queueing(cluster, (task_id)(task - cluster->tasks.at)).created;
}

static inline const struct spec *task_spec(const struct cluster *cluster, task_id id)
{
    return cluster->tasks.at[id].group->spec;
}

/* Returns when the task's hold expires, or 0 if the task has no hold. */
static inline int64_t task_hold_expiry(const struct cluster *cluster, const struct task *task)
{
    return task->held_node == NO_NODE
               ? 0
               : map_find(&cluster->hold_expiries, (uint64_t)(task - cluster->tasks.at) + 1)
                     ->number;
}

/* Returns the grants that the task's hold reserves, or NULL if there are none. */
static inline LIST(struct grant) task_held_grants(const struct cluster *cluster, task_id id)
{
    const struct map_slot *slot = map_find(&cluster->held_grants, (uint64_t)id + 1);
    return slot ? slot->constant : NULL;
}

/* Returns the next task that has a hold on the same node as this task, or NO_TASK. */
static inline task_id task_next_holder(const struct cluster *cluster, task_id id)
{
    return (task_id)map_find(&cluster->next_holders, (uint64_t)id + 1)->number;
}

/* Returns when the task reaches its time limit, or NEVER if it has none. A task that has not
 * started is assumed to start now. */
static inline int64_t task_ends_at(const struct cluster *cluster, const struct task *task)
{
    const struct time_limit *time_limit = task->group->time_limit;
    return time_limit
               ? (task->started < cluster->now ? task->started : cluster->now) + time_limit->seconds
               : NEVER;
}

/* Returns how much of a resource the task uses, including its grants. */
int64_t task_amount(const struct cluster *cluster, task_id id, int64_t resource);

/* Returns the number of node slots, including vacant slots. Every node id is below it. */
static inline uint32_t cluster_slot_count(const struct cluster *cluster)
{
    return cluster->block_count * BLOCK_NODES;
}

/* Creates an empty cluster. Returns NULL when memory runs out. */
struct cluster *cluster_create(const struct kernels *kernels);
void cluster_free(struct cluster *cluster);

/* Collects garbage: clears the cache, and frees every atom that the cluster does not use and that
 * the caller has not just marked. No transaction may be open. */
void cluster_collect(struct cluster *cluster);

/* Looks up the number of the resource with this name, and adds the resource if it is new. No
 * transaction undoes that; use cluster_forget_resources(). */
stow_status cluster_resource(struct cluster *cluster, const char *name, int64_t *out);

/* Removes all but the first `count` resources. Nothing may have used the removed resources. */
void cluster_forget_resources(struct cluster *cluster, size_t count);

/* Adds a node in the lowest vacant slot, or replaces the node that has the same name. `out` may be
 * NULL. */
stow_status node_put(struct cluster *cluster, const struct node_def *def, node_id *out);
/* Removes a node. Returns STOW_EBUSY while the node has tasks or holds. */
stow_status node_remove(struct cluster *cluster, node_id node);
/* Returns NO_NODE if no node has this name. */
node_id node_find(const struct cluster *cluster, const char *name);
/* Enables node_set_disabled(). A disabled node rejects every task, with this reason code. */
void cluster_allow_disabling_nodes(struct cluster *cluster, int64_t reason);
/* Takes a node out of service, or puts it back. This is cheaper than adding a taint. */
stow_status node_set_disabled(struct cluster *cluster, node_id node, bool is_disabled);
/* Marks what is cached about a node as out of date, after a change that the engine cannot see. */
static inline void node_touch(struct cluster *cluster, node_id node)
{
    journal_add(&cluster->journal, node);
}

/* Adds usage that belongs to no task, such as a Mesos offer, to a node. A negative amount removes
 * the usage again. No transaction undoes this and the journal does not record it, so do not call
 * choose_node() afterwards. */
static inline void node_add_usage(struct cluster *cluster, node_id node, struct amount amount)
{
    struct resource *resource = cluster->resources.at[amount.resource];
    resource->used[node] += amount.value;
    resource->total_used += amount.value;
    if (resource->largest < resource->used[node])
        resource->largest = resource->used[node];
}

/* Adds a pending task. */
stow_status task_add(struct cluster *cluster, const struct task_def *def, task_id *out);
/* Removes a task, after unbinding it and dropping its hold. */
stow_status task_remove(struct cluster *cluster, task_id id);
/* Binds a pending task to `node`, without checking that it fits. Returns STOW_ERANGE if an amount
 * overflows. */
stow_status task_bind(struct cluster *cluster, task_id id, node_id node, LIST(struct grant) grants);
/* Makes a bound task pending again. */
stow_status task_unbind(struct cluster *cluster, task_id id);
/* Sets the task's start time. No transaction undoes this. */
void task_set_started(struct cluster *cluster, task_id id, int64_t time);
/* Reserves capacity on `node` for a pending task until `expires`. The hold blocks tasks of the same
 * or a lower priority (see hold.h). Pass NO_NODE to drop the hold. */
stow_status task_hold(struct cluster *cluster, task_id id, node_id node, int64_t expires);
/* Works like task_hold(). If all `grants` are parts of the node, such as a fraction of one device,
 * the hold reserves those exact parts. */
stow_status task_hold_with_grants(struct cluster *cluster, task_id id, node_id node,
                                  int64_t expires, LIST(struct grant) grants);

/* Sets how many more evictions a disruption budget allows. */
stow_status budget_set(struct cluster *cluster, const char *name, int64_t allowed);
/* Returns how many more evictions a disruption budget allows. An unknown budget allows none. */
int64_t budget_left(const struct cluster *cluster, const char *name);

/* Returns the grant that some bound task has for this claim or of this item, or NULL. */
const struct grant *grant_find(const struct cluster *cluster, const void *claim_or_item);

#endif
