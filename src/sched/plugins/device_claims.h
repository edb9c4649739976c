/* What a task asks of the device inventory (sched/engine/device_model.h), and why a node cannot
 * give it. Every record here with an ATOM_LAYOUT is an atom.
 *
 * The clause CLAUSE_DEVICES is a struct device_needs. All claims of a task are solved together, for
 * one node, and the task gets a grant for each of them, in their order. The solution is the first
 * in the order of claims, requests, options and devices.
 *
 * The allocator's files are:
 *   device_claims.c      the filters
 *   device_problem.h     remembers each node's result, for all tasks that ask alike
 *   device_search.h      the search on one node
 *   device_candidates.c  lists the devices that each option could take
 *   device_bounds.c      proves by counting that a search cannot succeed
 *   device_symmetry.c    finds the devices that are interchangeable
 *   device_packing.c     keeps devices, and groups of them, whole
 *   device_grant.c       turns a solution into grants
 *   device_failure.c     explains a failure */
#ifndef SCHED_PLUGINS_DEVICE_CLAIMS_H
#define SCHED_PLUGINS_DEVICE_CLAIMS_H

#include "sched/engine/task_class.h"
#include "sched/plugins/clauses.h"

/* An amount that a request needs of each device. A device that lacks the capacity does not suit. */
struct capacity_request {
    const char *name;
    int64_t value;
    /* If this is not 0, the amount is `value` parts in this many of the device's capacity, rounded
     * down. It is 100 for a percentage. */
    int64_t out_of;
    int64_t needs_some_free; /* even an amount of 0 cannot join a device that has none left */
};
ATOM_LAYOUT(struct capacity_request, LINKS(name), NUMBERS(value, out_of, needs_some_free));

enum {
    /* As a count: every device that the selectors accept, and at least one. If one of them is taken
     * or has a taint that is not tolerated, the option fails. */
    ALL_DEVICES = -1
};

/* One way to meet a request. */
struct device_option {
    /* They run in order, and the first verdict other than SELECTOR_TRUE decides. */
    LIST(struct device_selector) selectors;
    LIST(struct toleration) tolerations;
    LIST(struct capacity_request) capacities;
    int64_t count;    /* above 0, or ALL_DEVICES */
    int64_t is_admin; /* may use devices that are taken, and takes none from other tasks */
    /* One shareable device may count several times. Otherwise the devices all differ. */
    int64_t may_repeat;
    int64_t needs_unused; /* does not join a shareable device that is in use */
    /* Bit i is set if the claim's constraint i applies to this option. */
    uint64_t constraints;
};
ATOM_LAYOUT(struct device_option, LINKS(selectors, tolerations, capacities),
            NUMBERS(count, is_admin, may_repeat, needs_unused, constraints));

struct claim_request {
    LIST(struct device_option) options; /* at least one, in order of preference */
    /* Optional: the name of a resource. The request is skipped on a node that has some capacity of
     * it. See `node_resources` below. */
    const char *unless_node_has;
    /* The request adds this, less the index of the option that is used, to the node's score. With
     * 0, it adds nothing. */
    int64_t top_score;
};
ATOM_LAYOUT(struct claim_request, LINKS(options, unless_node_has), NUMBERS(top_score));

/* All devices that the constraint applies to must have the attribute, with equal values or with
 * values that all differ. */
struct device_constraint {
    const char *attribute;
    int64_t is_distinct;
};
ATOM_LAYOUT(struct device_constraint, LINKS(attribute), NUMBERS(is_distinct));

enum {
    MAX_CLAIM_CONSTRAINTS = 64
};

struct device_claim {
    /* NULL if each task has a claim of its own, which lets replicas share a spec. A named claim
     * that is allocated is not solved again: the node must match its grant's `usable_on`. A clause
     * may have a name only once. */
    const char *name;
    LIST(struct claim_request) requests;
    LIST(struct device_constraint) constraints;
    /* The most devices that the claim may get. It is an error if it cannot do with so few. */
    int64_t max_devices; /* 0 for no limit */
    int64_t max_tasks;   /* the most tasks that may share a named claim; 0 for no limit */
};
ATOM_LAYOUT(struct device_claim, LINKS(name, requests, constraints),
            NUMBERS(max_devices, max_tasks));

/* Which of a node's devices a task gets. It never decides whether the task fits. */
enum device_order {
    DEVICES_AS_LISTED,
    DEVICES_FULLEST_FIRST, /* keeps devices, and groups of devices, whole */
    DEVICES_EMPTIEST_FIRST,
};

struct device_needs {
    LIST(struct device_claim) claims;
    /* Amounts that must be free on a node that has some capacity of the resource, and that requests
     * with `unless_node_has` stand in for elsewhere. Put them in the spec's `charges`, and not in
     * its `requests`. */
    const struct amount *node_resources;
    int64_t order;       /* enum device_order */
    int64_t may_preempt; /* tasks may be evicted to free devices */
};
ATOM_LAYOUT(struct device_needs, LINKS(claims, node_resources), NUMBERS(order, may_preempt));

/* The optional settings of device_claims_plugin, which a profile may have only once, or of
 * device_packing_score_plugin. They apply to every task of the profile. */
struct device_claims_settings {
    int64_t order; /* for tasks whose own order is DEVICES_AS_LISTED */
    int64_t may_preempt;
};
ATOM_LAYOUT(struct device_claims_settings, NUMBERS(order, may_preempt));

enum {
    /* A search on one node gives up after at most twice this many steps, each about one look at
     * one device. */
    MAX_DEVICE_SEARCH_STEPS = 1 << 20,
    /* It also gives up if the task has more requests, or has to pick more devices, than this. */
    MAX_TASK_DEVICES = 1024,
};

/* The comments name the members of struct device_failure that are set, and the filter's reason. */
enum device_cause {
    DEVICE_CAUSE_NONE,
    /* REASON_CLAIM_ELSEWHERE */
    DEVICE_CLAIM_ELSEWHERE, /* claim: it is allocated, and not usable on the node */
    DEVICE_CLAIM_FULL,      /* claim: `max_tasks` tasks have it */
    /* REASON_DEVICES */
    DEVICE_TOO_FEW,    /* claim, request, the counts: no option of the request can be met alone */
    DEVICE_CONSTRAINT, /* claim, constraint: the claim could be met without this constraint */
    DEVICE_CONFLICT,   /* claim, request: it cannot be met together with the earlier requests */
    /* REASON_DEVICE_ERROR */
    DEVICE_SELECTOR_ERROR,        /* claim, request, option, selector, device */
    DEVICE_OVER_CLAIM_LIMIT,      /* claim, wanted */
    DEVICE_POOL_NOT_READY,        /* claim, request, option, pool */
    DEVICE_ALL_BREAKS_CONSTRAINT, /* claim, request, option, constraint, device */
    /* REASON_DEVICES_UNDECIDED */
    DEVICE_SELECTOR_UNKNOWN, /* claim, request, option, selector, device */
    DEVICE_SEARCH_LIMIT,
};

struct device_failure {
    enum device_cause cause;
    node_id node; /* an error on one node is the cause on all nodes */
    /* Indexes, each in the list that has it. */
    size_t claim, request, option, selector, constraint;
    const struct device *device;
    const struct device_pool *pool;
    /* For the request's first option: how many devices it wants, how many its selectors accept, how
     * many of those have no taint that it does not tolerate, and how many of those it could take.
     */
    int64_t wanted, selected, tolerated, available;
};

/* Explains why a node fails the filter of device_claims_plugin that has one of the four reasons
 * above. Any of a class's filters with those reasons gives the same result. The cause is
 * DEVICE_CAUSE_NONE if the devices fit. */
struct device_failure device_failure_on(struct cluster *cluster, const struct filter *filter,
                                        node_id node);

#endif
