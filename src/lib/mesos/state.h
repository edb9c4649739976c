/* What stands behind stow_allocator, and the calls between its files.
 *
 * Agents are the engine's nodes. Roles are queues of the one tree, and each framework is a job
 * under each of its roles, which we call a client. The tree keeps their shares and their order. */
#ifndef LIB_MESOS_STATE_H
#define LIB_MESOS_STATE_H

#include "base/core/bits.h"
#include "base/core/error.h"
#include "lib/mesos/resources.h"
#include "sched/queue/tree.h"

/* A set of clients, by their slots. It lacks those past its words. */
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
    struct offer_role *parent, *top; /* `top` may be itself */
    struct queue *queue;
    struct queue *
        client_queue; /* of its clients: `queue`, or once it has had child roles, a child of that */
    uint64_t serial;
    int64_t client_allocation_count;
    size_t children, reservations;
    VEC(struct offer_client *) clients;
    size_t active_clients,
        active_clients_below; /* clients that want offers; the second includes the first */

    /* Of a top-level role: */
    const struct amount *guarantee, *limit;
    VEC(int64_t) consumed; /* by resource */
    bool is_at_limit;      /* its limit leaves less than the allocator's minimum */
    struct heap_entry in_below_guarantee;

    /* For the random sorter: */
    double chance, child_weights, draw;
    uint64_t drawn_at;
};

struct offer_framework {
    const char *id;
    VEC(struct offer_client *) clients;
    uint64_t capabilities;
    bool is_active;
    size_t offer_count, offer_end; /* in the present cycle */
};

struct offer_client {
    struct job *job;
    struct offer_framework *framework;
    struct offer_role *role;
    uint32_t slot;
    bool is_subscribed, is_suppressed, has_own_minimum;
    bool is_active; /* it is subscribed, active and not suppressed */
    offer_minimum minimum;
    matcher constraints;
    uint64_t serial, visited_at, listed_at;
    size_t allocation_count, index_in_role;
    VEC(node_id) agents; /* every agent where it holds or filters something, and some more */
};

struct offer_allocation {
    struct offer_client *client;
    resource_set offered, used;
    uint64_t offered_in; /* the cycle */
    size_t offer;        /* its place among that cycle's */
};

/* The filters on one agent that refuse the same resources. */
struct filter_group {
    resource_set refused;
    struct client_set clients;
    bool covers_all_free; /* all that was free when the agent was last visited */
    node_id agent;
    size_t client_count;
    VEC(struct offer_filter) filters; /* also some that were ended early */
    struct heap_entry expiry;
    struct filter_group *next; /* scratch */
};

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
    bool is_overcommitted; /* more is held than it has */
    bool is_awake;         /* or a visit has shown that nobody takes what is free */
    bool is_triggered;
    resource_set total;
    label_list attributes;
    uint64_t seen_at;
};

enum client_class {
    CLIENTS_ACTIVE,
    CLIENTS_ELIGIBLE, /* of those, the ones that plain resources could still satisfy */
    CLIENTS_FOR_GPUS,
    CLIENTS_FOR_REVOCABLE,
    CLIENTS_WITH_MINIMUM,
    CLIENT_CLASS_COUNT
};

struct client_slot {
    struct offer_client *client; /* NULL if it is vacant */
    uint64_t cleared_at;         /* filters from before this moment are ended */
    size_t filters;              /* that are not */
};

/* What it takes to sort clients, kept close together. */
struct standing {
    wide key; /* in its role */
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
    stow_allocator_options options; /* its texts are not kept */
    offer_minimum minimum;
    uint64_t unshared[MAX_RESOURCES / 64];

    VEC(struct offer_agent) agents; /* by node */
    struct map roles, frameworks;   /* by name */
    struct map guaranteed;          /* the roles with a guarantee, by name */
    VEC(struct client_slot) slots;
    VEC(struct standing) ranks; /* by slot */
    VEC(uint32_t) vacant_slots;
    struct client_set classes[CLIENT_CLASS_COUNT];
    size_t class_sizes[CLIENT_CLASS_COUNT];
    size_t quotas; /* roles that have one */

    /* By resource, of scalars: */
    int64_t unallocated[MAX_RESOURCES];       /* of any kind */
    int64_t available[MAX_RESOURCES];         /* unheld and plain */
    int64_t required_headroom[MAX_RESOURCES]; /* by guarantees that are not met */
    int64_t guaranteed_sums[MAX_RESOURCES];

    struct heap expiries;
    struct node_list awake, triggered; /* each has room for every agent; some entries are stale */
    bool wakes_all, triggers_all, is_paused, is_delivering;
    bool has_dropped; /* a holding, since delivery began */
    bool are_names_stale, is_exhaustion_stale;
    uint64_t event_clock;   /* counts events, for births and for marks */
    uint64_t filter_clock;  /* counts those that bear on filters */
    uint64_t last_cycle_at; /* the one of those at which the last periodic cycle ended */
    uint64_t cycles, visits;
    size_t atoms_after_collection, resources_at_entry;
    struct offer_cycle *scratch;
};

/* Siblings go by a key that is not negative, which is a share or a draw, and then by these. */
static inline uint64_t tie_break(const struct sched_entity *entity)
{
    return (uint64_t)entity->allocation_count << 26 | entity->serial;
}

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
/* Frees unused atoms if they have doubled, and returns `a`. */
stow_allocator *allocator_enter(stow_allocator *a);
/* Returns the call's final status. After a failure, it forgets the resource names that the call
 * added, and writes the message if memory ran out. */
stow_status allocator_leave(stow_allocator *a, stow_status status, stow_error *err);
stow_status agent_find(stow_allocator *a, const char *id, node_id *out, stow_error *err);
stow_status framework_find(stow_allocator *a, const char *id, struct offer_framework **out,
                           stow_error *err);

/* agents.c */
/* Frees the memory of the agent's filters and allocations. */
void agent_release(stow_allocator *a, struct offer_agent *agent);

/* roles.c */
/* Returns the role, creating it and its ancestors as needed, or NULL when memory runs out. */
struct offer_role *role_ensure(stow_allocator *a, const char *name);
/* Frees the role and then each of its ancestors, for as long as nothing refers to them. */
void role_free_if_unused(stow_allocator *a, struct offer_role *role);
/* Frees the role's memory, without taking it out of the tree. */
void role_release(struct offer_role *role);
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
void allocation_count(stow_allocator *a, struct offer_client *client);
/* Takes back the whole allocation. The caller must update the agent's free resources. */
void allocation_drop(stow_allocator *a, node_id node, struct offer_allocation *allocation);

/* filters.c */
/* Keeps `refused` on the agent from being offered to the client until `expires`. */
stow_status filters_add(stow_allocator *a, node_id node, const struct offer_client *client,
                        resource_set refused, int64_t expires);
/* These remove all the filters of one client, all those on one agent, and all that have expired. */
void filters_end_of_client(stow_allocator *a, struct offer_client *client);
void filters_end_on_agent(stow_allocator *a, struct offer_agent *agent);
void filters_expire(stow_allocator *a, int64_t now);

/* cycle.c */
void cycle_free(struct offer_cycle *cycle);

#endif
