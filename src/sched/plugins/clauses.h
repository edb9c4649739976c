/* What the rules read: a task's clauses, and the labels that nodes carry for them.
 * Every record here is an atom. Dialects build them; rules and their naive twins read them. */
#ifndef SCHED_PLUGINS_CLAUSES_H
#define SCHED_PLUGINS_CLAUSES_H

#include "sched/engine/cluster.h"

enum clause {
    CLAUSE_NONE,
    CLAUSE_PRECONDITIONS, /* LIST(struct condition), checked before all else */
    CLAUSE_TOLERATIONS,   /* LIST(struct toleration) */
    CLAUSE_NODE_NAME,     /* LIST(struct condition) */
    CLAUSE_NODE_MATCH,    /* LIST(struct condition) */
    CLAUSE_PORTS,         /* LIST(struct exclusion) */
    CLAUSE_DISKS,         /* LIST(struct exclusion) */
    CLAUSE_ATTACHMENTS,   /* LIST(struct attachment) */
    CLAUSE_VOLUME_REACH,  /* LIST(struct condition) */
    CLAUSE_NEEDS,         /* LIST(struct need) */
    CLAUSE_VOLUME_ZONE,   /* LIST(struct condition) */
    CLAUSE_HARD_SPREAD,   /* LIST(struct spread) */
    CLAUSE_SOFT_SPREAD,   /* struct soft_spread */
    CLAUSE_PREFERENCES,   /* LIST(struct preference) */
    CLAUSE_SIZE,          /* amounts, for a score that sizes tasks other than by their requests */
    CLAUSE_FILES,         /* LIST(char), an entry for each use */
    CLAUSE_COUNT
};

enum reason {
    REASON_NONE,
    REASON_STATED,    /* subject: the dialect's own text, which is about the task and no node */
    REASON_NOT_NAMED, /* the task lists nodes by name, and this is not one */
    REASON_CORDONED,
    REASON_NODE_NAME,
    REASON_TAINT, /* subject: the tolerations */
    REASON_NODE_MATCH,
    REASON_PROFILE_MATCH,
    REASON_PORT,
    REASON_RESOURCE, /* subject: the struct resource; amount: the request */
    REASON_DISK,
    REASON_SOLE_USE,
    REASON_ATTACH_LIMIT,
    REASON_VOLUME_REACH,
    REASON_NO_VOLUME,
    REASON_NO_STORAGE,
    REASON_VOLUME_ZONE,
    REASON_SPREAD_KEY, /* subject: the topology key */
    REASON_SPREAD,     /* subject: the topology key; amount: the skew allowed */
    REASON_AFFINITY,
    REASON_ANTI_AFFINITY, /* subject: the topology key */
    REASON_REPELLED,      /* by another task's anti-affinity; subject: the topology key */
    REASON_CPU_LOAD,
    REASON_MEMORY_LOAD,
    REASON_COUNT
};

/* Keys of node labels, for atom_private(). */
#define KEY_NAME "name"     /* the node's name */
#define KEY_TAINTS "taints" /* LIST(struct taint) */
#define KEY_CORDON "cordon" /* LIST(struct taint) */
#define KEY_POOLS "pools"   /* LIST(struct pool) */

/* The kinds of struct term. */
enum term_kind {
    TERM_AVOID,  /* no matching task may be in the domain */
    TERM_JOIN,   /* a task that matches all such terms must be */
    TERM_PREFER, /* each matching task there adds `weight`, which may be negative */
};

/* The node must match. */
struct condition {
    matcher nodes;
    const void *subject;
    int64_t reason;
};
ATOM_LAYOUT(struct condition, LINKS(nodes, subject), NUMBERS(reason));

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

/* No task that `rivals` matches may be in the node's domain; NULL is the whole cluster. */
struct exclusion {
    selector rivals;
    const char *topology;
    int64_t reason;
};
ATOM_LAYOUT(struct exclusion, LINKS(rivals, topology), NUMBERS(reason));

/* A node can have only so many distinct units of a pool attached. */
struct pool {
    const char *name;
    LIST(char) standing; /* attached whether or not a task uses them */
    int64_t limit;
};
ATOM_LAYOUT(struct pool, LINKS(name, standing), NUMBERS(limit));

struct attachment {
    const char *pool;
    LIST(char) units;
    int64_t resource; /* the spec charges one of this for each unit */
};
ATOM_LAYOUT(struct attachment, LINKS(pool, units), NUMBERS(resource));

struct item {
    const char *name;
    int64_t size;
};
ATOM_LAYOUT(struct item, LINKS(name), NUMBERS(size));

/* Items that can be used from the same nodes, smallest first. */
struct stock {
    matcher reach;
    LIST(struct item) items;
};
ATOM_LAYOUT(struct stock, LINKS(reach, items));

/* Met by the smallest free item in reach, or else by one made for the node. */
struct need {
    const char *purpose;
    LIST(struct stock) stocks;
    matcher can_make, has_room;
    matcher promised;  /* the node, if one is chosen already */
    int64_t is_shared; /* one that is made will reach all of `can_make`, not just its node */
};
ATOM_LAYOUT(struct need, LINKS(purpose, stocks, can_make, has_room, promised), NUMBERS(is_shared));

struct spread {
    selector counted;
    selector counts_self; /* the task adds to its domain if this matches it */
    const char *topology;
    const matcher *scope; /* the nodes that take part */
    int64_t max_skew, min_domains;
    int64_t by_node; /* soft only: count on the node itself, whatever its value of the key */
};
ATOM_LAYOUT(struct spread, LINKS(counted, counts_self, topology, scope),
            NUMBERS(max_skew, min_domains, by_node));

struct soft_spread {
    LIST(struct spread) spreads;
    matcher scored; /* other nodes score 0 */
};
ATOM_LAYOUT(struct soft_spread, LINKS(spreads, scored));

struct preference {
    selector nodes;
    int64_t weight;
};
ATOM_LAYOUT(struct preference, LINKS(nodes), NUMBERS(weight));

/* A domain may hold at most so many matching tasks. Nodes that lack the key pass. */
struct cap {
    selector counted;
    const char *topology;
    int64_t most, reason;
};
ATOM_LAYOUT(struct cap, LINKS(counted, topology), NUMBERS(most, reason));

/* What a task would take of the first packed resource on one node, beyond its request. */
struct surcharge {
    int64_t (*at)(const struct cluster *cluster, node_id node, int64_t argument);
    int64_t argument;
};
ATOM_LAYOUT(struct surcharge, POINTERS(at), NUMBERS(argument));

/* One of `wanted` tasks that would rather not share a domain. */
struct crowding {
    selector counted;
    const char *topology;
    int64_t wanted;
};
ATOM_LAYOUT(struct crowding, LINKS(counted, topology), NUMBERS(wanted));

struct quota {
    const void *value; /* of the topology's key */
    double tasks;
};
ATOM_LAYOUT(struct quota, LINKS(value), NUMBERS(tasks));

/* How matching tasks should be divided among domains: by quotas, or with none, evenly. */
struct dispersal {
    selector counted;
    const char *topology;
    LIST(struct quota) quotas;
    double rest;   /* the quota that all other domains share; negative if they have none */
    double weight; /* only with quotas */
};
ATOM_LAYOUT(struct dispersal, LINKS(counted, topology, quotas), NUMBERS(rest, weight));

/* A spec before it is made an atom. */
struct spec_draft {
    const struct profile *profile;
    const struct amount *requests, *charges;
    label_list marks;
    LIST(struct term) terms;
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
const struct taint *taint_first_barring(LIST(struct taint) taints,
                                        LIST(struct toleration) tolerations);
bool taint_is_tolerated(const struct taint *taint, LIST(struct toleration) tolerations);
/* The nodes whose hard taints under `key` are all tolerated. */
matcher taint_matcher(struct atoms *atoms, const char *key, LIST(struct toleration) tolerations);

#endif
