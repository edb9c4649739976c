/* What stands behind stow_allocator, and the calls between its files.
 *
 * Agents are the engine's nodes. Roles are queues of the one tree, and each framework is a job
 * under each of its roles, which we call a client. The tree keeps their shares and their order. */
#ifndef LIB_MESOS_STATE_H
#define LIB_MESOS_STATE_H

#include "base/core/bits.h"
#include "base/core/error.h"
#include "lib/mesos/bundle.h"
#include "sched/queue/tree.h"

/* Alternatives, each of amounts. NULL lets anything be offered. */
typedef LIST(struct amount) minimum;

/* A set of clients, by their slots. It lacks those past its words. */
struct client_set {
    uint64_t *at;
    size_t count, room;
};

static inline bool client_set_has(const struct client_set *set, uint32_t slot)
{
    return slot / 64 < set->count && bits_has(set->at, slot);
}

bool client_set_cover(struct client_set *set, uint32_t slot);

struct offer_role {
    const char *name;
    struct offer_role *parent, *top; /* `top` may be itself */
    struct queue *queue;
    struct queue
        *own; /* of its clients: `queue`, or once it has had child roles, a child of that */
    uint64_t birth;
    int64_t own_grants;
    size_t children, reservations;
    VEC(struct offer_client *) clients;
    size_t wanting, wanting_below; /* clients that want offers; the second includes the first */

    /* Of a top-level role: */
    const struct amount *guarantee, *limit;
    VEC(int64_t) consumed; /* by resource */
    bool is_capped;        /* its limit leaves less than the allocator's minimum */
    struct heap_entry lacking;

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
    bool wants; /* it is subscribed, active and not suppressed */
    minimum minimum;
    matcher constraints;
    uint64_t birth, visited_at, listed_at;
    size_t holdings, place_in_role;
    VEC(node_id) haunts; /* every agent where it holds or filters something, and some more */
};

struct offer_holding {
    struct offer_client *client;
    bundle offered, used;
    uint64_t offered_in; /* the cycle */
    size_t offer;        /* its place among that cycle's */
};

/* The filters on one agent that refuse the same resources. */
struct offer_refusal {
    bundle refused;
    struct client_set clients;
    bool covers; /* all that was free when the agent was last visited */
    node_id agent;
    size_t client_count;
    VEC(struct offer_filter) filters; /* also some that were ended early */
    struct heap_entry expiry;
    struct offer_refusal *next; /* scratch */
};

struct offer_filter {
    int64_t expires;
    uint64_t moment : 40, slot : 24;
};

struct offer_agent {
    bundle free;
    const char *id; /* NULL in a vacant slot */
    VEC(struct offer_holding) holdings;
    VEC(struct offer_refusal *) refusals;
    uint64_t birth;
    bool is_active, has_gpus;
    bool is_overdrawn; /* more is held than it has */
    bool is_awake;     /* or a visit has shown that nobody takes what is free */
    bool is_triggered;
    bundle total;
    label_list attributes;
    uint64_t seen_at;
};

enum client_class {
    CLIENTS_WANTING,
    CLIENTS_BIDDING, /* of those, the ones that plain resources could still satisfy */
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
    wide place; /* in its role */
    struct offer_role *role;
    struct offer_client *client;
};

struct node_list {
    node_id *at;
    size_t count, room;
};

struct stow_allocator {
    struct cluster *cluster;
    struct atoms *atoms;
    struct share share;
    stow_allocator_options options; /* its texts are not kept */
    minimum minimum;
    uint64_t unshared[MAX_RESOURCES / 64];

    VEC(struct offer_agent) agents; /* by node */
    struct map roles, frameworks;   /* by name */
    struct map guaranteed;          /* the roles with a guarantee, by name */
    VEC(struct client_slot) slots;
    VEC(struct standing) standings; /* by slot */
    VEC(uint32_t) vacant_slots;
    struct client_set classes[CLIENT_CLASS_COUNT];
    size_t class_sizes[CLIENT_CLASS_COUNT];
    size_t quotas; /* roles that have one */

    /* By resource, of scalars: */
    int64_t unheld[MAX_RESOURCES];    /* of any kind */
    int64_t available[MAX_RESOURCES]; /* unheld and plain */
    int64_t required[MAX_RESOURCES];  /* by guarantees that are not met */
    int64_t guaranteed_sums[MAX_RESOURCES];

    struct heap expiries;
    struct node_list awake, triggered; /* each has room for every agent; some entries are stale */
    bool wakes_all, triggers_all, is_paused, is_delivering;
    bool has_dropped; /* a holding, since delivery began */
    bool are_names_stale, is_exhaustion_stale;
    uint64_t moment;        /* counts events, for births and for marks */
    uint64_t filter_moment; /* counts those that bear on filters */
    uint64_t last_cycle_at; /* the one of those at which the last periodic cycle ended */
    uint64_t cycles, visits;
    size_t atoms_after_collection, resources_at_entry;
    struct offer_cycle *scratch;
};

/* Siblings go by a key that is not negative, which is a share or a draw, and then by these. */
static inline uint64_t tie_break(const struct account *account)
{
    return (uint64_t)account->grants << 26 | account->serial;
}

static inline int64_t rank_of(double key)
{
    int64_t bits;
    memcpy(&bits, &key, sizeof bits);
    return bits & INT64_MAX;
}

/* allocator.c. Every public call is `return allocator_leave(a, work(allocator_enter(a)), ...)`. */
stow_allocator *allocator_enter(stow_allocator *a);
stow_status allocator_leave(stow_allocator *a, stow_status status, stow_error *err);
/* NULL is the default. */
stow_status minimum_parse(stow_allocator *a, const char *text, minimum *out, stow_error *err);

static inline void allocator_trigger_all(stow_allocator *a)
{
    a->wakes_all = true;
    a->triggers_all |= !a->is_paused;
}

/* agents.c */
stow_status agent_find(stow_allocator *a, const char *id, node_id *out, stow_error *err);
void agent_wake(stow_allocator *a, node_id node);
void agent_set_free(stow_allocator *a, node_id node, bundle free);
/* What would be free of `total`, if `framework`, which may be NULL, held nothing there. */
bundle agent_free_without(stow_allocator *a, const struct offer_agent *agent, bundle total,
                          const struct offer_framework *framework);
void agent_release(stow_allocator *a, struct offer_agent *agent);

/* roles.c */
/* Makes it and its ancestors as needed. NULL when memory runs out. */
struct offer_role *role_ensure(stow_allocator *a, const char *name);
/* Frees it and its ancestors, as far as nothing needs them. */
void role_tidy(stow_allocator *a, struct offer_role *role);
void role_release(struct offer_role *role);
/* Lets a top-level role count every resource that there is now. */
bool role_cover(stow_allocator *a, struct offer_role *top);
void role_consume(stow_allocator *a, struct offer_role *top, struct amount change);
/* Call after its limit or what it consumes has changed. */
void role_judge_cap(stow_allocator *a, struct offer_role *top);
/* Whether `role` is the one named, or below it. */
bool role_is_within(const struct offer_role *role, const char *name);

static inline int64_t role_consumed(const struct offer_role *role, int64_t resource)
{
    return (size_t)resource < role->consumed.count ? role->consumed.at[resource] : 0;
}

/* What its own clients may still be given. */
static inline int64_t role_room(const struct offer_role *role, int64_t resource)
{
    EACH_VALUE (i, role->limit)
        if (role->limit[i].resource == resource)
            return role->limit[i].value - role_consumed(role, resource);
    return INT64_MAX;
}

/* clients.c */
struct offer_client *client_find(const struct offer_framework *framework, const char *role);
/* In the role of that name. A new one is not subscribed. NULL when memory runs out. */
struct offer_client *client_ensure(stow_allocator *a, struct offer_framework *framework,
                                   const char *name);
/* Call after anything that its classes depend on has changed. */
void client_classify(stow_allocator *a, struct offer_client *client);
/* For the tree's on_reorder. */
void client_note_standing(void *allocator, const struct job *job);
/* Frees it if it is not subscribed and holds nothing. */
void client_tidy(stow_allocator *a, struct offer_client *client);

/* frameworks.c */
stow_status framework_find(stow_allocator *a, const char *id, struct offer_framework **out,
                           stow_error *err);

/* holdings.c */
struct offer_holding *holding_find(const struct offer_agent *agent,
                                   const struct offer_client *client);
/* Moves free resources to the client, as offered or as used. NULL when memory runs out. The holding
 * is lent until the agent's holdings change. */
struct offer_holding *holding_extend(stow_allocator *a, node_id node, struct offer_client *client,
                                     bundle given, bool as_offer);
/* Call after each grant, once the order may change. */
void holding_count_grant(stow_allocator *a, struct offer_client *client);
/* Takes back all of it, and leaves the agent's free resources to the caller. */
void holding_drop(stow_allocator *a, node_id node, struct offer_holding *holding);

/* filters.c */
stow_status filters_add(stow_allocator *a, node_id node, const struct offer_client *client,
                        bundle refused, int64_t expires);
void filters_end_of_client(stow_allocator *a, struct offer_client *client);
void filters_end_on_agent(stow_allocator *a, struct offer_agent *agent);
void filters_expire(stow_allocator *a, int64_t now);

/* cycle.c */
void cycle_free(struct offer_cycle *cycle);

#endif
