/* What the rules read: a task's clauses, and the labels that nodes carry for them.
 * Every record here is an atom. Dialects build them; rules and their naive twins read them. */
#ifndef SCHED_PLUGINS_CLAUSES_H
#define SCHED_PLUGINS_CLAUSES_H

#include "sched/engine/cluster.h"

enum clause {
    CLAUSE_NONE,
    CLAUSE_PRECONDITIONS,   /* LIST(struct node_constraint), checked before all else */
    CLAUSE_TOLERATIONS,     /* LIST(struct toleration) */
    CLAUSE_NODE_NAME,       /* LIST(struct node_constraint) */
    CLAUSE_NODE_MATCH,      /* LIST(struct node_constraint) */
    CLAUSE_PORTS,           /* LIST(struct task_conflict) */
    CLAUSE_DISKS,           /* LIST(struct task_conflict) */
    CLAUSE_ATTACHMENTS,     /* LIST(struct attachment) */
    CLAUSE_VOLUME_AFFINITY, /* LIST(struct node_constraint) */
    CLAUSE_UNBOUND_CLAIMS,  /* LIST(struct unbound_claim) */
    CLAUSE_VOLUME_ZONE,     /* LIST(struct node_constraint) */
    CLAUSE_HARD_SPREAD,     /* LIST(struct spread_constraint) */
    CLAUSE_SOFT_SPREAD,     /* struct soft_spread */
    CLAUSE_PREFERENCES,     /* LIST(struct preference) */
    CLAUSE_SCORED_REQUESTS, /* amounts, for a score that sizes tasks other than by their requests */
    CLAUSE_IMAGES,          /* LIST(char), an entry for each use */
    CLAUSE_COUNT
};

enum reason {
    REASON_NONE,
    REASON_FRONTEND_MESSAGE, /* subject: the dialect's own text, which is about the task and no node
                              */
    REASON_NOT_NAMED,        /* the task lists nodes by name, and this is not one */
    REASON_CORDONED,
    REASON_NODE_NAME,
    REASON_TAINT, /* subject: the tolerations */
    REASON_NODE_MATCH,
    REASON_PROFILE_MATCH,
    REASON_PORT,
    REASON_RESOURCE, /* subject: the struct resource; amount: the request */
    REASON_DISK,
    REASON_READ_WRITE_ONCE_POD,
    REASON_ATTACH_LIMIT,
    REASON_VOLUME_AFFINITY,
    REASON_NO_VOLUME,
    REASON_NO_STORAGE,
    REASON_VOLUME_ZONE,
    REASON_SPREAD_KEY, /* subject: the topology key */
    REASON_SPREAD,     /* subject: the topology key; amount: the skew allowed */
    REASON_AFFINITY,
    REASON_ANTI_AFFINITY,          /* subject: the topology key */
    REASON_EXISTING_ANTI_AFFINITY, /* by another task's anti-affinity; subject: the topology key */
    REASON_CPU_LOAD,
    REASON_MEMORY_LOAD,
    REASON_COUNT
};

/* Keys of node labels, for atom_private(). */
#define KEY_NAME "name"           /* the node's name */
#define KEY_TAINTS "taints"       /* LIST(struct taint) */
#define KEY_CORDON "cordon"       /* LIST(struct taint) */
#define KEY_ATTACH_LIMITS "pools" /* LIST(struct attach_limit) */

/* The kinds of struct affinity_term. */
enum term_kind {
    TERM_REQUIRED_ANTI_AFFINITY, /* no matching task may be in the domain */
    TERM_REQUIRED_AFFINITY,      /* a task that matches all such terms must be */
    TERM_PREFERRED,              /* each matching task there adds `weight`, which may be negative */
};

/* The node must match. */
struct node_constraint {
    matcher nodes;
    const void *subject;
    int64_t reason;
};
ATOM_LAYOUT(struct node_constraint, LINKS(nodes, subject), NUMBERS(reason));

struct taint {
    const char *key, *value, *effect;
    int64_t soft; /* it lowers the score and refuses nothing */
};
ATOM_LAYOUT(struct taint, LINKS(key, value, effect), NUMBERS(soft));

/* A NULL field matches anything. */
struct toleration {
    const char *key, *value, *effect;
};
ATOM_LAYOUT(struct toleration, LINKS(key, value, effect));

/* No task that `conflicting` matches may be in the node's domain; NULL is the whole cluster. */
struct task_conflict {
    selector conflicting;
    const char *topology;
    int64_t reason;
};
ATOM_LAYOUT(struct task_conflict, LINKS(conflicting, topology), NUMBERS(reason));

/* A node can have only so many distinct units of a pool attached. */
struct attach_limit {
    const char *driver;
    LIST(char) already_attached; /* attached whether or not a task uses them */
    int64_t limit;
};
ATOM_LAYOUT(struct attach_limit, LINKS(driver, already_attached), NUMBERS(limit));

struct attachment {
    const char *driver;
    LIST(char) volumes;
    int64_t resource; /* the spec charges one of this for each unit */
};
ATOM_LAYOUT(struct attachment, LINKS(driver, volumes), NUMBERS(resource));

struct free_volume {
    const char *name;
    int64_t size;
};
ATOM_LAYOUT(struct free_volume, LINKS(name), NUMBERS(size));

/* Items that can be used from the same nodes, smallest first. */
struct stock {
    matcher usable_on;
    LIST(struct free_volume) volumes;
};
ATOM_LAYOUT(struct stock, LINKS(usable_on, volumes));

/* Met by the smallest free item in reach, or else by one made for the node. */
struct unbound_claim {
    const char *name;
    LIST(struct stock) free_volumes;
    matcher can_provision, has_capacity;
    matcher selected_node; /* the node, if one is chosen already */
    int64_t is_shared; /* one that is made will reach all of `can_provision`, not just its node */
};
ATOM_LAYOUT(struct unbound_claim,
            LINKS(name, free_volumes, can_provision, has_capacity, selected_node),
            NUMBERS(is_shared));

struct spread_constraint {
    selector counted;
    selector self_selector; /* the task adds to its domain if this matches it */
    const char *topology;
    const matcher *scope; /* the nodes that take part */
    int64_t max_skew, min_domains;
    int64_t by_node; /* soft only: count on the node itself, whatever its value of the key */
};
ATOM_LAYOUT(struct spread_constraint, LINKS(counted, self_selector, topology, scope),
            NUMBERS(max_skew, min_domains, by_node));

struct soft_spread {
    LIST(struct spread_constraint) spreads;
    matcher scored; /* other nodes score 0 */
};
ATOM_LAYOUT(struct soft_spread, LINKS(spreads, scored));

struct preference {
    selector nodes;
    int64_t weight;
};
ATOM_LAYOUT(struct preference, LINKS(nodes), NUMBERS(weight));

/* A domain may hold at most so many matching tasks. Nodes that lack the key pass. */
struct domain_limit {
    selector counted;
    const char *topology;
    int64_t max_tasks, reason;
};
ATOM_LAYOUT(struct domain_limit, LINKS(counted, topology), NUMBERS(max_tasks, reason));

/* What a task would take of the first packed resource on one node, beyond its request. */
struct extra_request {
    int64_t (*on_node)(const struct cluster *cluster, node_id node, int64_t argument);
    int64_t argument;
};
ATOM_LAYOUT(struct extra_request, POINTERS(on_node), NUMBERS(argument));

/* One of `desired_count` tasks that would rather not share a domain. */
struct job_anti_affinity {
    selector counted;
    const char *topology;
    int64_t desired_count;
};
ATOM_LAYOUT(struct job_anti_affinity, LINKS(counted, topology), NUMBERS(desired_count));

struct domain_target {
    const void *value; /* of the topology's key */
    double tasks;
};
ATOM_LAYOUT(struct domain_target, LINKS(value), NUMBERS(tasks));

/* How matching tasks should be divided among domains: by quotas, or with none, evenly. */
struct target_spread {
    selector counted;
    const char *topology;
    LIST(struct domain_target) targets;
    double implicit_target; /* the quota that all other domains share; negative if they have none */
    double weight;          /* only with quotas */
};
ATOM_LAYOUT(struct target_spread, LINKS(counted, topology, targets),
            NUMBERS(implicit_target, weight));

/* A spec before it is made an atom. */
struct spec_draft {
    const struct profile *profile;
    const struct amount *requests, *charges;
    label_list extra_labels;
    LIST(struct affinity_term) terms;
    const void *clauses[CLAUSE_COUNT];
    int64_t priority;
    bool may_preempt;
};

const struct spec *spec_make(struct atoms *atoms, const struct spec_draft *draft);

static inline const void *spec_clause(const struct spec *spec, int64_t clause)
{
    return (size_t)clause < list_count(spec->clauses) ? spec->clauses[clause] : NULL;
}

/* Adds the requirement that a node has `key` to a selector. */
selector selector_with_key(struct atoms *atoms, selector base, const char *key);

/* The first hard taint that none of the tolerations matches, or NULL. */
const struct taint *taint_first_untolerated(LIST(struct taint) taints,
                                            LIST(struct toleration) tolerations);
bool taint_is_tolerated(const struct taint *taint, LIST(struct toleration) tolerations);
/* The nodes whose hard taints under `key` are all tolerated. */
matcher taint_matcher(struct atoms *atoms, const char *key, LIST(struct toleration) tolerations);

#endif
