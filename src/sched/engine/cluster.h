/* The state of a cluster, and the calls that change it.
 *
 * Other modules read these structures and never write them. A call that fails changes nothing.
 * Inside a transaction (transaction.h) every call here can be undone. */
#ifndef SCHED_ENGINE_CLUSTER_H
#define SCHED_ENGINE_CLUSTER_H

#include "sched/engine/cache.h"
#include "sched/engine/journal.h"
#include "sched/engine/kernels.h"
#include "sched/engine/perturbation.h"
#include "sched/engine/replica_group.h"

enum {
    BLOCK_NODES = 64, /* columns are padded to whole blocks; one word of a set covers a block */
    MAX_RESOURCES = 1024,
    MAX_NODES = 1 << 24,
};

/* Wide enough for a sum over a whole cluster. */
__extension__ typedef __int128 wide;

struct resource {
    const char *name;
    int64_t number;
    int64_t *capacity, *used; /* by node; `used` may exceed `capacity` */
    int64_t largest;          /* no entry of either column has ever been greater */
    wide total_capacity, total_used;
    void *memory;
};

struct node {
    const struct node_def *def; /* NULL in a vacant slot */
    task_id first_task, first_holder;
    uint32_t task_count, hold_count;
};

struct task_links {
    task_id previous, next;
};

/* There may be ten million, so what few have is kept apart. */
struct task {
    const char *name;
    struct replica_group *group; /* NULL in a vacant slot */
    LIST(struct grant) grants;
    struct task_owner *owner;
    int64_t started, created, precedence;
    uint64_t arrival : 56; /* grows with each task added, and breaks ties between tasks */
    uint8_t traits : 5;
    bool leaving : 1, replaceable : 1;
    bool removed : 1; /* by a transaction that is still open */
    node_id node, held_node;
    struct task_links on_node, in_group; /* while it is bound */
    struct task_links of_owner;
};

enum task_state {
    TASK_EXISTS,
    TASK_IS_BOUND,
    TASK_HOLDS,
};

/* So many tasks of one spec. An atom. */
struct forecast_entry {
    const struct spec *spec;
    int64_t count;
};
ATOM_LAYOUT(struct forecast_entry, LINKS(spec), NUMBERS(count));

struct cluster {
    struct atoms atoms;
    const struct kernels *kernels;
    int64_t now;                      /* on the clock of the holds; the caller's to set */
    struct perturbation perturbation; /* the same */
    /* A hold of an owned task that never expires binds as if it had at least this priority. */
    int64_t nominee_priority;
    /* An owned task enters (+1) or leaves (-1) a state, also in a rollback. It cannot fail. */
    void (*on_owned_task)(const struct task *task, enum task_state state, int sign);

    struct node *nodes;
    uint64_t *present, *disabled;
    int64_t disabled_reason; /* 0 while no node may be shut */
    uint32_t node_count, block_count, block_capacity;
    uint32_t first_open_block; /* no vacant slot lies before it */
    struct map node_by_name;
    VEC(struct resource *) resources;
    struct map resource_by_name;
    struct map topologies; /* key -> struct topology */
    struct image_index *images;

    VEC(struct task) tasks;
    task_id first_vacant_task;
    uint64_t arrivals;
    int64_t lowest_priority; /* no bound task's is lower */
    struct replica_groups groups;
    LIST(struct forecast_entry) forecast; /* see forecast.h */
    VEC(task_id) holders;
    struct map hold_expiries, next_holders, held_grants; /* by a holder's id plus one */
    struct map grants;                                   /* purpose or item -> struct grant_use */
    struct map budgets;                                  /* name -> evictions still allowed */
    uint64_t budget_changes, grant_changes, node_changes;

    VEC(struct undo) undo;
    uint32_t transaction_depth;
    struct journal journal;
    struct cache cache;
};

#define EACH_TASK_ON(id, cluster, node)                                                            \
    for (task_id id = (cluster)->nodes[node].first_task; (id) != NO_TASK;                          \
         (id) = (cluster)->tasks.at[id].on_node.next)

/* With those that an open transaction has removed. */
#define EACH_TASK_OF(id, cluster, owner)                                                           \
    for (task_id id = (owner)->first_task; (id) != NO_TASK;                                        \
         (id) = (cluster)->tasks.at[id].of_owner.next)

/* Lent until the next task_add(). */
static inline const struct task *task_at(const struct cluster *cluster, task_id id)
{
    return &cluster->tasks.at[id];
}

static inline const struct spec *task_spec(const struct cluster *cluster, task_id id)
{
    return cluster->tasks.at[id].group->spec;
}

/* 0 if it holds no node. */
static inline int64_t task_hold_expiry(const struct cluster *cluster, const struct task *task)
{
    return task->held_node == NO_NODE
               ? 0
               : map_find(&cluster->hold_expiries, (uint64_t)(task - cluster->tasks.at) + 1)
                     ->number;
}

/* The parts of the node that it holds, if the hold names any. */
static inline LIST(struct grant) task_held_grants(const struct cluster *cluster, task_id id)
{
    const struct map_slot *slot = map_find(&cluster->held_grants, (uint64_t)id + 1);
    return slot ? slot->constant : NULL;
}

/* Of the node that it holds. */
static inline task_id task_next_holder(const struct cluster *cluster, task_id id)
{
    return (task_id)map_find(&cluster->next_holders, (uint64_t)id + 1)->number;
}

/* By its allowance; NEVER without one. One that has not started is taken to start now. */
static inline int64_t task_ends_at(const struct cluster *cluster, const struct task *task)
{
    const struct time_limit *time_limit = task->group->time_limit;
    return time_limit
               ? (task->started < cluster->now ? task->started : cluster->now) + time_limit->seconds
               : NEVER;
}

/* What the task is charged of a resource, with its grants. */
int64_t task_amount(const struct cluster *cluster, task_id id, int64_t resource);

/* Node ids are below this. */
static inline uint32_t cluster_slot_count(const struct cluster *cluster)
{
    return cluster->block_count * BLOCK_NODES;
}

/* NULL when memory runs out. */
struct cluster *cluster_create(const struct kernels *kernels);
void cluster_free(struct cluster *cluster);

/* Frees every atom that the cluster does not use and the caller has not just marked, along with
 * all caches. No transaction may be open. */
void cluster_collect(struct cluster *cluster);

/* The number of the resource with this name, which is added if new. */
stow_status cluster_resource(struct cluster *cluster, const char *name, int64_t *out);

/* Takes back the resources added since there were `count`. Nothing may have used them. */
void cluster_forget_resources(struct cluster *cluster, size_t count);

/* Adds a node in the lowest vacant slot, or replaces the one of the same name. `out` may be NULL.
 */
stow_status node_put(struct cluster *cluster, const struct node_def *def, node_id *out);
/* STOW_EBUSY while tasks or holds are on it. */
stow_status node_remove(struct cluster *cluster, node_id node);
node_id node_find(const struct cluster *cluster, const char *name);
/* Lets nodes be shut. One that is refuses every task, for this reason. */
void cluster_allow_disabling_nodes(struct cluster *cluster, int64_t reason);
/* Unlike a change to its definition, this keeps the cache. */
stow_status node_set_disabled(struct cluster *cluster, node_id node, bool is_shut);
/* Outdates what is cached about a node, after a change that the engine cannot see. */
static inline void node_touch(struct cluster *cluster, node_id node)
{
    journal_add(&cluster->journal, node);
}

/* Counts what is in use on a node outside any task, such as an offer; a negative amount takes it
 * back. No transaction undoes it and the journal misses it, so choose_node() must not follow. */
static inline void node_add_usage(struct cluster *cluster, node_id node, struct amount amount)
{
    struct resource *resource = cluster->resources.at[amount.resource];
    resource->used[node] += amount.value;
    resource->total_used += amount.value;
    if (resource->largest < resource->used[node])
        resource->largest = resource->used[node];
}

/* A new task is pending. */
stow_status task_add(struct cluster *cluster, const struct task_def *def, task_id *out);
/* Unbinds it and drops its hold as needed. */
stow_status task_remove(struct cluster *cluster, task_id id);
/* Records that a pending task is on `node`, fit or not. STOW_ERANGE if an amount overflows. */
stow_status task_bind(struct cluster *cluster, task_id id, node_id node, LIST(struct grant) grants);
stow_status task_unbind(struct cluster *cluster, task_id id);
/* Sets its `started`. No transaction undoes this. */
void task_set_started(struct cluster *cluster, task_id id, int64_t time);
/* Keeps room on `node` for a pending task, until `expires`, from all that do not outrank it.
 * NO_NODE drops the hold. */
stow_status task_hold(struct cluster *cluster, task_id id, node_id node, int64_t expires);
/* The same, and if `grants` are parts of the node, such as a share of one device, for those. */
stow_status task_hold_with_grants(struct cluster *cluster, task_id id, node_id node,
                                  int64_t expires, LIST(struct grant) grants);

stow_status budget_set(struct cluster *cluster, const char *name, int64_t allowed);
int64_t budget_left(const struct cluster *cluster, const char *name);

/* The grant that bound tasks hold for this purpose or of this item, or NULL. */
const struct grant *grant_find(const struct cluster *cluster, const void *purpose_or_item);

#endif
