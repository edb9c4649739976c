/* The state of the offer allocator (stowplan/offers.h), and the functions that its files share.
 *
 * Agents are the engine's nodes, and roles are queues in the queue tree. A client is one framework
 * in one role, as in Mesos's sorters, and is a job in that role's queue. The tree keeps the shares
 * and the order of both.
 *
 *   allocator    creating and freeing an allocator
 *   call         the steps that all public calls share
 *   agents       the public calls on agents
 *   frameworks   the public calls on frameworks
 *   roles        the tree of roles, and their weights
 *   quota        the guarantees and limits of roles
 *   clients      clients, and the sets that classify them
 *   allocations  what clients hold on agents, and the public calls that return it
 *   filters      the resources that clients have declined
 *   cycle        an allocation cycle, with the help of sorters, visit and offer (see cycle.h)
 *   resources    arithmetic on sets of resources
 *   text         parsing and printing resources and role names */
#ifndef LIB_MESOS_STATE_H
#define LIB_MESOS_STATE_H

#include "base/core/bits.h"
#include "base/core/error.h"
#include "lib/mesos/resources.h"
#include "sched/queue/tree.h"

/* A bit set of clients, indexed by slot. Slots past its last word are not in the set. */
struct client_set {
    uint64_t *at;
    size_t count, capacity;
};

static inline bool client_set_has(const struct client_set *set, uint32_t slot)
{
    return slot / 64 < set->count && bits_has(set->at, slot);
}

/* Grows the set so that it can hold the slot. Returns false when memory runs out. */
static inline bool client_set_reserve(struct client_set *set, uint32_t slot)
{
    if (!vec_reserve(set, (size_t)slot / 64 + 1))
        return false;
    while (set->count <= slot / 64)
        vec_put(set, 0);
    return true;
}

struct offer_role {
    const char *name;
    struct offer_role *parent, *top; /* `top` is its top-level ancestor, or the role itself */
    struct queue *queue;
    /* The queue that holds its clients. This is `queue` until the role gets a child role, and
     * from then on a child of `queue`. */
    struct queue *client_queue;
    uint64_t serial;
    int64_t client_allocation_count;
    /* The numbers of its child roles, and of the agents' resources that are reserved for it. */
    size_t children, reservations;
    VEC(struct offer_client *) clients;
    /* The numbers of active clients in the role itself, and in the role and its descendants. */
    size_t active_clients, active_clients_below;

    /* Only for a top-level role: */
    const struct amount *guarantee, *limit;
    VEC(int64_t) consumed; /* what counts against its quota, by resource */
    bool is_at_limit;      /* its limit leaves less than the allocator's minimum offer */
    struct heap_entry in_below_guarantee;

    /* For the random sorter: the role's probability of going first, the total weight of its
     * children, and its sort key in the visit `random_key_visit`. */
    double probability, child_weights, random_key;
    uint64_t random_key_visit;
};

struct offer_framework {
    const char *id;
    VEC(struct offer_client *) clients;
    uint64_t capabilities;
    bool is_active;
    size_t offer_count, offer_end; /* for sorting the current cycle's offers by framework */
};

struct offer_client {
    struct job *job;
    struct offer_framework *framework;
    struct offer_role *role;
    /* Its index in the allocator's `slots` and `ranks`, and in client sets. */
    uint32_t slot;
    bool is_subscribed, is_suppressed, has_own_minimum;
    bool is_active; /* it is subscribed and not suppressed, and its framework is active */
    offer_minimum minimum;
    matcher constraints;
    /* The event that created it, the last visit that tried it, and the last event that subscribed
     * it. */
    uint64_t serial, visited_at, listed_at;
    size_t allocation_count, index_in_role;
    /* Every agent where it holds or filters something. The list may also have stale entries. */
    VEC(node_id) agents;
};

/* What one client holds on one agent. */
struct offer_allocation {
    struct offer_client *client;
    resource_set offered, used;
    uint64_t offered_in; /* the last cycle that added to `offered` */
    size_t offer;        /* its index among that cycle's offers */
};

/* The filters on one agent that refuse the same resources. */
struct filter_group {
    resource_set refused;
    struct client_set clients;
    bool covers_all_free; /* `refused` includes all that was free at the agent's last visit */
    node_id agent;
    size_t client_count;
    VEC(struct offer_filter) filters; /* includes filters that were removed early; see filters.c */
    struct heap_entry expiry;
    struct filter_group *next; /* scratch space for filters_expire() */
};

/* One client's filter. `added_at` is on the allocator's `filter_clock`. */
struct offer_filter {
    int64_t expires;
    uint64_t added_at : 40, slot : 24;
};

struct offer_agent {
    resource_set free;
    const char *id; /* NULL in a vacant slot */
    VEC(struct offer_allocation) allocations;
    VEC(struct filter_group *) filter_groups;
    uint64_t serial;
    bool is_active, has_gpus;
    bool is_overcommitted; /* frameworks hold more than its total */
    /* The next periodic cycle must visit it. It sleeps once no client takes what is free. */
    bool is_awake;
    /* The next flush must visit it. */
    bool is_triggered;
    resource_set total;
    label_list attributes;
    /* The last event that looked at it, to skip duplicates in a list of agents. */
    uint64_t seen_at;
};

/* The sets of clients that a visit uses to rule out many clients at once. All are subsets of
 * CLIENTS_ACTIVE. */
enum client_class {
    CLIENTS_ACTIVE,
    CLIENTS_ELIGIBLE, /* those that could still be given plain resources */
    CLIENTS_FOR_GPUS,
    CLIENTS_FOR_REVOCABLE,
    CLIENTS_WITH_MINIMUM,
    CLIENT_CLASS_COUNT
};

struct client_slot {
    struct offer_client *client; /* NULL if the slot is vacant */
    uint64_t cleared_at;         /* filters added before this `filter_clock` time are removed */
    size_t filters;              /* how many of its filters are in force */
};

/* What it takes to sort a client, kept in one array for speed. */
struct client_rank {
    wide key; /* its sort key within its role */
    struct offer_role *role;
    struct offer_client *client;
};

struct node_list {
    node_id *at;
    size_t count, capacity;
};

struct stow_allocator {
    struct cluster *cluster;
    struct atoms *atoms;
    struct queue_tree tree;
    stow_allocator_options options; /* its strings are not copied, so they must not be used later */
    offer_minimum minimum;
    /* The set of resources that count in no share. */
    uint64_t unshared[MAX_RESOURCES / 64];

    VEC(struct offer_agent) agents; /* by node */
    struct map roles, frameworks;   /* by name */
    struct map guaranteed;          /* the roles with a guarantee, by name */
    VEC(struct client_slot) slots;
    VEC(struct client_rank) ranks; /* by slot */
    VEC(uint32_t) vacant_slots;
    struct client_set classes[CLIENT_CLASS_COUNT];
    size_t class_sizes[CLIENT_CLASS_COUNT];
    size_t quotas; /* how many roles have a quota */

    /* Sums of scalars over all agents or roles, by resource: */
    int64_t unallocated[MAX_RESOURCES];       /* everything that is free */
    int64_t available[MAX_RESOURCES];         /* the free resources that are plain */
    int64_t required_headroom[MAX_RESOURCES]; /* what the unmet guarantees still need */
    int64_t guaranteed_sums[MAX_RESOURCES];

    /* The filter groups, by their next expiry. */
    struct heap expiries;
    /* The agents that are awake, and those that are triggered. Each list has room for every agent,
     * and may have stale entries. */
    struct node_list awake, triggered;
    bool wakes_all, triggers_all, is_paused, is_delivering;
    bool has_dropped; /* an allocation has been dropped since delivery began */
    /* Whether the order by name must be rebuilt, and whether a resource has run out or come
     * back. */
    bool are_names_stale, is_exhaustion_stale;
    uint64_t event_clock;   /* counts events, to give serials and to mark objects as seen */
    uint64_t filter_clock;  /* counts the events that affect filters */
    uint64_t last_cycle_at; /* the `filter_clock` time at which the last periodic cycle ended */
    uint64_t cycles, visits;
    size_t atoms_after_collection, resources_at_entry;
    struct offer_cycle *scratch;
};

/* Returns the key that orders siblings whose shares or random keys are equal: the fewest
 * allocations first, and then by name, which sorters.c stores in the serial. */
static inline uint64_t tie_break(const struct sched_entity *entity)
{
    return (uint64_t)entity->allocation_count << 26 | entity->serial;
}

/* Returns an integer that sorts as the key does. The key must not be negative. */
static inline int64_t rank_of(double key)
{
    int64_t bits;
    memcpy(&bits, &key, sizeof bits);
    return bits & INT64_MAX;
}

/* Makes the next flush cover all agents. */
static inline void allocator_trigger_all(stow_allocator *a)
{
    a->wakes_all = true;
    a->triggers_all |= !a->is_paused;
}

/* Makes the next periodic cycle visit the agent. */
static inline void agent_wake(stow_allocator *a, node_id node)
{
    if (!a->agents.at[node].is_awake)
        vec_put(&a->awake, node);
    a->agents.at[node].is_awake = true;
}

/* call.c. Most public calls are `return allocator_leave(a, work(allocator_enter(a)), err)`. */
/* Frees unused atoms if a collection is due, and returns `a`. */
stow_allocator *allocator_enter(stow_allocator *a);
/* Returns the call's final status. After a failure, it forgets the resource names that the call
 * added, and writes the message if memory ran out. */
stow_status allocator_leave(stow_allocator *a, stow_status status, stow_error *err);
stow_status agent_find(stow_allocator *a, const char *id, node_id *out, stow_error *err);
stow_status framework_find(stow_allocator *a, const char *id, struct offer_framework **out,
                           stow_error *err);

/* agents.c */
/* Frees the memory of the agent's filters and allocations. */
void agent_free_memory(stow_allocator *a, struct offer_agent *agent);

/* roles.c */
/* Returns the role, creating it and its ancestors as needed, or NULL when memory runs out. */
struct offer_role *role_ensure(stow_allocator *a, const char *name);
/* Frees the role and then each of its ancestors, for as long as nothing refers to them. */
void role_free_if_unused(stow_allocator *a, struct offer_role *role);
/* Frees the role's memory, without taking it out of the tree. */
void role_free_memory(struct offer_role *role);
/* Returns whether `role` is the role called `name`, or is below it. */
bool role_is_within(const struct offer_role *role, const char *name);

/* quota.c */
/* Grows a top-level role's `consumed` to cover every resource that the cluster has now. Returns
 * false when memory runs out. */
bool role_track_resources(stow_allocator *a, struct offer_role *top);
/* Adds an amount, which may be negative, to what counts against a top-level role's quota. */
void role_consume(stow_allocator *a, struct offer_role *top, struct amount change);
/* Updates `is_at_limit`. Call it after the role's limit or consumption has changed. */
void role_update_at_limit(stow_allocator *a, struct offer_role *top);

static inline int64_t role_consumed(const struct offer_role *role, int64_t resource)
{
    return (size_t)resource < role->consumed.count ? role->consumed.at[resource] : 0;
}

/* Returns how much of a resource the role's limit still allows its own clients to be given. */
static inline int64_t role_headroom(const struct offer_role *role, int64_t resource)
{
    EACH_AMOUNT (i, role->limit)
        if (role->limit[i].resource == resource)
            return role->limit[i].value - role_consumed(role, resource);
    return INT64_MAX;
}

/* clients.c */
/* Returns the framework's client in the role, or NULL. */
struct offer_client *client_find(const struct offer_framework *framework, const char *role);
/* Returns the framework's client in the role called `name`, or NULL when memory runs out. A client
 * that has to be created starts unsubscribed. */
struct offer_client *client_ensure(stow_allocator *a, struct offer_framework *framework,
                                   const char *name);
/* Puts the client in the right client classes. Call it when anything they depend on has changed. */
void client_classify(stow_allocator *a, struct offer_client *client);
/* Copies a client's place in the order to its rank. This is the queue tree's `on_reorder`. */
void client_update_rank(void *allocator, const struct job *job);
/* Frees the client if it is not subscribed and holds nothing. */
void client_free_if_unused(stow_allocator *a, struct offer_client *client);

/* allocations.c */
/* Sets the agent's free resources, and updates the cluster's sums of them. */
void agent_set_free(stow_allocator *a, node_id node, resource_set free);
/* Returns what frameworks hold on the agent, leaving out `except`, which may be NULL. */
resource_set agent_allocated(stow_allocator *a, const struct offer_agent *agent,
                             const struct offer_framework *except);
/* Returns what would be free of `total` if `framework`, which may be NULL, held nothing there. */
resource_set agent_free_without(stow_allocator *a, const struct offer_agent *agent,
                                resource_set total, const struct offer_framework *framework);
/* Returns what the client holds on the agent, or NULL. */
struct offer_allocation *allocation_find(const struct offer_agent *agent,
                                         const struct offer_client *client);
/* Gives free resources to the client, either as offered or as used. Returns NULL when memory runs
 * out. The result is valid until the agent's allocations change. */
struct offer_allocation *allocation_extend(stow_allocator *a, node_id node,
                                           struct offer_client *client, resource_set given,
                                           bool as_offer);
/* Counts one more allocation for the client and its roles, which breaks ties between equal shares.
 * Call it after each allocation_extend(), at a point where the order is allowed to change. */
void client_count_allocation(stow_allocator *a, struct offer_client *client);
/* Takes back the whole allocation. The caller must update the agent's free resources. */
void allocation_drop(stow_allocator *a, node_id node, struct offer_allocation *allocation);

/* filters.c */
/* Keeps `refused` on the agent from being offered to the client until `expires`. */
stow_status filters_add(stow_allocator *a, node_id node, const struct offer_client *client,
                        resource_set refused, int64_t expires);
/* These remove all the filters of one client, all those on one agent, and all that have expired. */
void filters_remove_of_client(stow_allocator *a, struct offer_client *client);
void filters_remove_on_agent(stow_allocator *a, struct offer_agent *agent);
void filters_expire(stow_allocator *a, int64_t now);

/* cycle.c */
void cycle_free(struct offer_cycle *cycle);

#endif
