/* What a dialect tells the engine: nodes, tasks and the profile that judges them.
 * All of these are atoms, apart from struct task_def. */
#ifndef SCHED_ENGINE_MODEL_H
#define SCHED_ENGINE_MODEL_H

#include "sched/engine/label.h"

typedef uint32_t node_id;
typedef uint32_t task_id;
#define NO_NODE UINT32_MAX
#define NO_TASK UINT32_MAX

/* Amounts travel as one atom holding an array of these, each resource at most once. */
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

static inline int64_t amounts_value(const struct amount *amounts, int64_t resource)
{
    for (size_t i = 0; amounts && i < amounts_count(amounts); i++)
        if (amounts[i].resource == resource)
            return amounts[i].value;
    return 0;
}

/* Something that a node has on disk, such as an image. */
struct image {
    const char *name;
    int64_t bytes;
};
ATOM_LAYOUT(struct image, LINKS(name), NUMBERS(bytes));

struct node_def {
    const char *name;
    label_list labels;
    const struct amount *capacity;
    LIST(struct image) images;
    int64_t has_unique_keys; /* optional: a promise about its labels, which speeds up indexing */
};
ATOM_LAYOUT(struct node_def, LINKS(name, labels, capacity, images), NUMBERS(has_unique_keys));

/* A task's stance on other tasks, which it keeps once it runs: it bears on any newcomer that
 * `selector` matches, across the domain of `topology` where its owner is. */
struct affinity_term {
    selector selector;
    const char *topology;
    int64_t kind; /* the rules' to define */
    int64_t weight;
};
ATOM_LAYOUT(struct affinity_term, LINKS(selector, topology), NUMBERS(kind, weight));

/* One line of a profile. */
struct plugin_config {
    const char *name;
    const void *settings; /* the rule's to define */
    const struct plugin *plugin;
    int64_t clause; /* which of a spec's clauses the rule is given */
    int64_t reason; /* the code for its refusals, where the rule has none of its own */
    int64_t weight;
};
ATOM_LAYOUT(struct plugin_config, LINKS(name, settings), POINTERS(plugin),
            NUMBERS(clause, reason, weight));

struct profile {
    LIST(struct plugin_config) plugins;     /* filters report in this order; scores are summed */
    const struct eviction_policy *eviction; /* NULL: no preemption */
    /* A node's total is the mean of its terms: every local score, and the relative ones that are
     * not 0 there. */
    int64_t averages_scores;
};
ATOM_LAYOUT(struct profile, LINKS(plugins), POINTERS(eviction), NUMBERS(averages_scores));

/* Everything the rules read of a task, apart from its labels. */
struct spec {
    const struct profile *profile;
    const struct amount *requests; /* must fit, and are charged to the node */
    const struct amount *charges;  /* only charged; of other resources than `requests` */
    label_list extra_labels;       /* labels that come with the spec, such as ports in use */
    LIST(struct affinity_term) terms;
    const selector *self_selectors; /* the selectors that rules may try on the task's own labels */
    const void *const *clauses;     /* each rule's input, NULL where the task has none */
    int64_t priority;
    int64_t may_preempt;
};
ATOM_LAYOUT(struct spec,
            LINKS(profile, requests, charges, extra_labels, terms, self_selectors, clauses),
            NUMBERS(priority, may_preempt));

/* Something handed to a task along with its node, such as a volume. With the node, a task's
 * grants are its assignment. Tasks that share a `claim` share the grant. One with no purpose is
 * a part of the node itself, such as a port, and is found only through the tasks there. */
struct grant {
    const char *claim;
    const void *item;             /* serves one purpose at a time; NULL if it is made on demand */
    matcher usable_on;            /* the nodes where it can be used */
    const struct amount *charges; /* to the node, on top of the spec's */
};
ATOM_LAYOUT(struct grant, LINKS(claim, item, usable_on, charges));

/* Embedded in whatever keeps account of some tasks. The engine lists them here, and reports what
 * happens to them (`on_owned` in cluster.h). */
struct task_owner {
    task_id first_task;
};

enum trait {
    TRAIT_PINNED = 1,       /* it stays as long as its node does */
    TRAIT_LONG_RUNNING = 2, /* it is not expected to finish */
    TRAIT_EVICT_LAST = 4,   /* the last choice of victim */
    TRAIT_PROTECTED = 8,    /* never a victim */
    TRAIT_PLACEHOLDER = 16, /* it only holds room, for a task that does not exist yet */
};

#define NEVER INT64_MAX

/* The longest that a task says it will run, and who says so. */
struct time_limit {
    const char *submitter;
    int64_t seconds; /* positive, and under 2^40 */
};
ATOM_LAYOUT(struct time_limit, LINKS(submitter), NUMBERS(seconds));

struct task_def {
    const char *name;
    const struct spec *spec;
    label_list labels;
    LIST(char) budgets; /* evicting it spends one of each */
    int64_t started;    /* any clock; INT64_MAX if it has not */
    bool leaving;       /* already told to stop */
    bool replaceable;   /* it comes back as pending when evicted */

    /* Optional, and read only by sched/queue: */
    uint8_t traits;
    struct task_owner *owner;
    int64_t created;    /* on the cluster's clock; 0 if not known */
    int64_t precedence; /* among its job's tasks of one priority, the lowest goes first */
    const struct time_limit *time_limit; /* with one, `started` is on the cluster's clock */
};

#endif
