/* The records that a frontend gives the engine: nodes, tasks, and the profiles that schedule them.
 *
 * A record with an ATOM_LAYOUT is an atom: it is immutable and stored once, so equal records have
 * equal addresses (see base/core/atom.h). Atoms use int64_t for flags, to avoid padding. */
#ifndef SCHED_ENGINE_MODEL_H
#define SCHED_ENGINE_MODEL_H

#include "sched/engine/device_model.h"

typedef uint32_t node_id;
typedef uint32_t task_id;
#define NO_NODE UINT32_MAX
#define NO_TASK UINT32_MAX

/* A quantity of one resource. A list of amounts is one atom that holds an array of these, with each
 * resource at most once. */
struct amount {
    int64_t resource; /* from cluster_resource() */
    int64_t value;    /* never negative */
};

#define EACH_AMOUNT(i, amounts)                                                                    \
    for (size_t i = 0, i##_end = amounts_count(amounts); (i) < i##_end; (i)++)

static inline size_t amounts_count(const struct amount *amounts)
{
    return amounts ? atom_size(amounts) / sizeof *amounts : 0;
}

static inline const struct amount *amounts_make(struct atoms *atoms, const struct amount *array,
                                                size_t count)
{
    return atom_bytes(atoms, array, count * sizeof *array);
}

/* Returns the amount of `resource` in the list, or 0 if the list does not have it. */
static inline int64_t amounts_value(const struct amount *amounts, int64_t resource)
{
    for (size_t i = 0; amounts && i < amounts_count(amounts); i++)
        if (amounts[i].resource == resource)
            return amounts[i].value;
    return 0;
}

/* A container image that a node has on disk. */
struct image {
    const char *name;
    int64_t bytes;
};
ATOM_LAYOUT(struct image, LINKS(name), NUMBERS(bytes));

/* The definition of a node. */
struct node_def {
    const char *name;
    label_list labels;
    const struct amount *capacity;
    LIST(struct image) images;
    LIST(struct device_pool) device_pools;
    /* Optional: promises that no key repeats in `labels`, which speeds up indexing. */
    int64_t has_unique_keys;
};
ATOM_LAYOUT(struct node_def, LINKS(name, labels, capacity, images, device_pools),
            NUMBERS(has_unique_keys));

/* An inter-pod affinity or anti-affinity term. It still applies after its task is bound: it then
 * affects each new task that `selector` matches, on all nodes that have the same value of the label
 * `topology` as the task's node. */
struct affinity_term {
    selector selector;
    const char *topology;
    int64_t kind; /* enum term_kind, in sched/plugins/clauses.h */
    int64_t weight;
};
ATOM_LAYOUT(struct affinity_term, LINKS(selector, topology), NUMBERS(kind, weight));

/* One plugin in a profile, with its configuration. */
struct plugin_config {
    const char *name;
    const void *settings; /* an atom, of a type that the plugin defines */
    const struct plugin *plugin;
    int64_t clause; /* the index of the spec's clause that the plugin is given */
    int64_t reason; /* the reason code for rejections, if the plugin has none of its own */
    int64_t weight;
};
ATOM_LAYOUT(struct plugin_config, LINKS(name, settings), POINTERS(plugin),
            NUMBERS(clause, reason, weight));

/* A scheduling profile, as in kube-scheduler: the plugins to run, and how to preempt. */
struct profile {
    LIST(struct plugin_config) plugins;     /* filters run and report in this order */
    const struct eviction_policy *eviction; /* NULL turns preemption off */
    /* If this is 0, a node's total is the sum of its scores. Otherwise the total is a mean, as in
     * Nomad: of every local score, and of each relative score that is not 0 on that node. */
    int64_t averages_scores;
};
ATOM_LAYOUT(struct profile, LINKS(plugins), POINTERS(eviction), NUMBERS(averages_scores));

/* Everything that plugins read of a task, apart from its labels. Replicas share one spec. */
struct spec {
    const struct profile *profile;
    const struct amount *requests; /* must fit on the node, and count as used there */
    /* Amounts that count as used on the node, but need not fit. No resource is in both this and
     * `requests`. */
    const struct amount *charges;
    label_list extra_labels; /* added to the task's labels; for example, its host ports */
    LIST(struct affinity_term) terms;
    /* The only selectors that plugins may match against the task's own labels. They decide which
     * tasks share a task class. */
    const selector *self_selectors;
    /* The plugins' inputs, such as the tolerations, indexed by the `clause` of a plugin_config. An
     * entry is NULL if the task has no such input. */
    const void *const *clauses;
    int64_t priority;
    int64_t may_preempt;
};
ATOM_LAYOUT(struct spec,
            LINKS(profile, requests, charges, extra_labels, terms, self_selectors, clauses),
            NUMBERS(priority, may_preempt));

/* Something that a task is given along with its node, such as a volume, a port or a device. Tasks
 * that have the same `claim` share one grant. A grant with no claim is a part of the node itself,
 * such as a port. It is not indexed, and can be found only through the node's tasks. */
struct grant {
    /* What the grant satisfies, such as the name of a PersistentVolumeClaim. */
    const char *claim;
    /* What is granted, such as a PersistentVolume. An item serves one claim at a time. It is NULL
     * if the item is provisioned on demand. */
    const void *item;
    matcher usable_on;            /* the nodes where the grant can be used */
    const struct amount *charges; /* used on the node, in addition to the spec's amounts */
    const struct device_allocation *devices; /* see device_model.h */
};
ATOM_LAYOUT(struct grant, LINKS(claim, item, usable_on, charges, devices));

/* The head of a list of tasks, to embed in an object that keeps account of them, such as a job's
 * role. The engine maintains the list, and reports changes through `on_owned_task` in cluster.h. */
struct task_owner {
    task_id first_task;
};

/* Flags for a task's `traits`. */
enum trait {
    TRAIT_PINNED = 1,       /* stays as long as its node does, like a DaemonSet's pod */
    TRAIT_LONG_RUNNING = 2, /* is not expected to finish, like a Deployment's pod */
    TRAIT_EVICT_LAST = 4,   /* is preempted only as a last resort */
    TRAIT_PROTECTED = 8,    /* is never preempted */
    TRAIT_PLACEHOLDER = 16, /* only reserves capacity for a task that does not exist yet */
};

#define NEVER INT64_MAX

/* The longest that a task says it will run, and who submitted the task. */
struct time_limit {
    const char *submitter;
    int64_t seconds; /* positive, and under 2^40 */
};
ATOM_LAYOUT(struct time_limit, LINKS(submitter), NUMBERS(seconds));

/* The definition of a task, for task_add(). */
struct task_def {
    const char *name;
    const struct spec *spec;
    label_list labels;
    LIST(char) budgets; /* names of disruption budgets; an eviction spends one of each */
    int64_t started;    /* on any clock; INT64_MAX if the task has not started */
    bool terminating;   /* the task is being stopped, but still uses its resources */
    bool replaceable;   /* the task comes back as pending when it is evicted */

    /* The remaining members are optional, and mainly for sched/queue. */
    uint8_t traits;
    struct task_owner *owner;
    int64_t created;    /* on the cluster's clock; 0 if not known */
    int64_t precedence; /* among a job's tasks of equal priority, the lowest goes first */
    const struct time_limit *time_limit; /* if set, `started` must be on the cluster's clock */
};

#endif
