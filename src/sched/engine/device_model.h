/* The records that describe devices, such as GPUs, and their allocations. All of them are atoms.
 *
 * A node lists the pools that only it can use, in its node_def. Pools that several nodes reach are
 * given to cluster_set_shared_pools(). A task asks for devices with the clause of
 * sched/plugins/device_claims.h, and gets one grant for each claim. The engine gives amounts no
 * unit. They are never negative. */
#ifndef SCHED_ENGINE_DEVICE_MODEL_H
#define SCHED_ENGINE_DEVICE_MODEL_H

#include "sched/engine/label.h"

/* An amount of one of a device's capacities, or of one of a pool's counters. */
struct device_amount {
    const char *name;
    int64_t value;
};
ATOM_LAYOUT(struct device_amount, LINKS(name), NUMBERS(value));

/* Says how much of a capacity one share consumes. A request that names no amount consumes
 * `default_value`. Any other amount is rounded up to the next of `valid_values` if there are some,
 * and otherwise to `min` plus a multiple of `step`. The device does not suit a request that is then
 * above `max`, or above all valid values. */
struct capacity_policy {
    const int64_t *valid_values; /* ascending, from atom_bytes(); may be NULL */
    int64_t default_value;       /* negative for the whole capacity */
    int64_t min, max, step;      /* a `max` of INT64_MAX and a `step` of 0 have no effect */
};
ATOM_LAYOUT(struct capacity_policy, LINKS(valid_values), NUMBERS(default_value, min, max, step));

struct device_capacity {
    const char *name;
    /* Without a policy, a share consumes what it asks for, and all if it names no amount. */
    const struct capacity_policy *policy;
    int64_t value;
};
ATOM_LAYOUT(struct device_capacity, LINKS(name, policy), NUMBERS(value));

struct device {
    /* Any atom. It must be unique among the devices of a node and of the shared pools, and only the
     * first of equal ids counts. The pools of two nodes may use the same ids for different devices.
     */
    const void *id;
    /* Any atom: all that selectors read. Devices with the same description are judged once. */
    const void *description;
    label_list attributes; /* what constraints compare; values are equal if they are one atom */
    LIST(struct device_capacity) capacities;
    /* What the device draws from its pool's counters while it is in use, with each name once. */
    LIST(struct device_amount) counters;
    LIST(struct taint) taints; /* see sched/plugins/clauses.h; soft taints are ignored */
    matcher reach;             /* only in a shared pool: the nodes that can use the device */
    int64_t is_shareable;      /* it serves any number of requests, within its capacities */
    int64_t is_tried_last;
    int64_t binds_to_node; /* only in a shared pool: an allocation is usable on one node only */
};
ATOM_LAYOUT(struct device, LINKS(id, description, attributes, capacities, counters, taints, reach),
            NUMBERS(is_shareable, is_tried_last, binds_to_node));

enum pool_state {
    POOL_COMPLETE,
    /* A request for all devices is an error on the pool's nodes. The devices that the pool lists
     * can still be allocated, so list none to have it skipped. */
    POOL_INCOMPLETE,
    /* As above, and a search that gets as far as one of the pool's devices is an error too. */
    POOL_INVALID,
};

/* Devices, and the counters that they draw on. The partitions of one GPU are an example. */
struct device_pool {
    const void *name; /* any atom; only reported back */
    LIST(struct device) devices;
    LIST(struct device_amount) counters;
    matcher reach; /* only in a shared pool: the nodes that `state` affects */
    int64_t state; /* enum pool_state */
};
ATOM_LAYOUT(struct device_pool, LINKS(name, devices, counters, reach), NUMBERS(state));

enum selector_verdict {
    SELECTOR_FALSE,
    SELECTOR_TRUE,
    SELECTOR_ERROR,   /* ends the task's attempt on all nodes, if the search gets to the device */
    SELECTOR_UNKNOWN, /* the frontend cannot judge */
};

/* A test of a device's description. The verdict may depend only on `operand` and the description,
 * because it is cached. `judge` may make atoms, but must not change the cluster. */
struct device_selector {
    const void *operand;
    enum selector_verdict (*judge)(const struct device_selector *selector, const void *description);
    void *context;
};
ATOM_LAYOUT(struct device_selector, LINKS(operand), POINTERS(judge, context));

enum device_access {
    ACCESS_WHOLE, /* no other request can have the device */
    ACCESS_SHARE, /* uses `consumed` of a shareable device */
    ACCESS_ADMIN, /* takes nothing from other tasks */
};

/* One device of an allocation. If no device has the id, it takes effect once one does. */
struct allocated_device {
    const void *id;
    LIST(struct device_amount) consumed; /* only for a shareable device */
    int64_t access;                      /* enum device_access */
    /* The indexes of the claim's request and of that request's option. The engine only writes
     * these. */
    int64_t request, option;
};
ATOM_LAYOUT(struct allocated_device, LINKS(id, consumed), NUMBERS(access, request, option));

/* The devices of one claim. It is the `devices` of a grant, whose `item` is NULL.
 *
 * If the grant has no `claim`, the claim is the task's own. Its devices are on the task's node or
 * in shared pools, and are free again when the task is unbound. Otherwise any number of tasks share
 * the grant, and its devices are in use while one of them is bound or device_claim_pin() has set
 * it. Device claims have their own name space, apart from the claims of volumes. */
struct device_allocation {
    LIST(struct allocated_device) devices;
    const char *node; /* only for a named claim: the node that lists some of the devices */
    /* The engine only writes the remaining members. The first is the claim's index in the task's
     * clause, and is 0 for a named claim. */
    int64_t claim_index;
    /* The devices can be used only on the node where they were allocated. For a task's own claim,
     * the grant's `usable_on` is then left NULL. */
    int64_t is_tied_to_node;
    int64_t uses_shared_pools;
};
ATOM_LAYOUT(struct device_allocation, LINKS(devices, node),
            NUMBERS(claim_index, is_tied_to_node, uses_shared_pools));

#endif
