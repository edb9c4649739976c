/* The inputs of the plugins, and the reasons that they give for rejecting a node.
 *
 * A clause is one plugin's input from a task, such as the task's tolerations. A frontend builds the
 * clauses and puts them in the task's spec, and a profile says which clause each plugin gets. Some
 * plugins also read private labels that the frontend puts on nodes. Every record here with an
 * ATOM_LAYOUT is an atom. */
#ifndef SCHED_PLUGINS_CLAUSES_H
#define SCHED_PLUGINS_CLAUSES_H

#include "sched/engine/cluster.h"

/* The clauses of a Kubernetes pod, each with its type. Other frontends number their own. */
enum clause {
    CLAUSE_NONE,
    CLAUSE_PRECONDITIONS,   /* LIST(struct node_constraint), checked before all others */
    CLAUSE_TOLERATIONS,     /* LIST(struct toleration) */
    CLAUSE_NODE_NAME,       /* LIST(struct node_constraint) */
    CLAUSE_NODE_MATCH,      /* LIST(struct node_constraint) */
    CLAUSE_PORTS,           /* LIST(struct task_conflict) */
    CLAUSE_DISKS,           /* LIST(struct task_conflict) */
    CLAUSE_ATTACHMENTS,     /* LIST(struct attachment) */
    CLAUSE_VOLUME_AFFINITY, /* LIST(struct node_constraint) */
    CLAUSE_UNBOUND_CLAIMS,  /* LIST(struct unbound_claim) */
    CLAUSE_VOLUME_ZONE,     /* LIST(struct node_constraint) */
    CLAUSE_CSI_DRIVERS,     /* LIST(struct node_constraint) */
    CLAUSE_NODE_FEATURES,   /* LIST(struct node_constraint) */
    CLAUSE_SCORED_CLAIMS,   /* LIST(struct unbound_claim) */
    CLAUSE_BALANCE_CHANGE,  /* any atom: the change in a node's balance is scored, as from 1.36 */
    CLAUSE_HARD_SPREAD,     /* LIST(struct spread_constraint) */
    CLAUSE_SOFT_SPREAD,     /* struct soft_spread */
    CLAUSE_PREFERENCES,     /* LIST(struct preference) */
    CLAUSE_SCORED_REQUESTS, /* amounts that a score uses in place of the requests */
    CLAUSE_IMAGES,          /* LIST(char): an image name for each container */
    CLAUSE_DEVICES,         /* struct device_needs, in device_claims.h */
    CLAUSE_DEVICE_FULLNESS, /* struct fullness_preference */
    CLAUSE_COUNT
};

/* Why a filter rejects a node. The comments say what the filter's `subject` and `amount` are. */
enum reason {
    REASON_NONE,
    REASON_FRONTEND_MESSAGE, /* subject: a message about the task, not about any node */
    REASON_NOT_NAMED,        /* the task lists nodes by name, and not this node */
    REASON_CORDONED,
    REASON_NODE_NAME,
    REASON_TAINT, /* subject: the tolerations */
    REASON_NODE_MATCH,
    REASON_PROFILE_MATCH,
    REASON_PORT,
    REASON_RESOURCE, /* subject: the struct resource; amount: the request */
    REASON_DISK,
    REASON_READ_WRITE_ONCE_POD,
    REASON_NO_DRIVER, /* subject: the CSI driver's name */
    REASON_NODE_FEATURES,
    REASON_ATTACH_LIMIT,
    REASON_VOLUME_AFFINITY,
    REASON_NO_VOLUME,
    REASON_NO_STORAGE,
    REASON_VOLUME_ZONE,
    REASON_SPREAD_KEY, /* subject: the topology key */
    REASON_SPREAD,     /* subject: the topology key; amount: the skew allowed */
    REASON_AFFINITY,
    REASON_ANTI_AFFINITY,          /* subject: the topology key */
    REASON_EXISTING_ANTI_AFFINITY, /* a bound task's term; subject: the topology key */
    REASON_CPU_LOAD,
    REASON_MEMORY_LOAD,
    /* device_failure_on() of device_claims.h explains these four. */
    REASON_CLAIM_ELSEWHERE,
    REASON_DEVICES,
    REASON_DEVICE_ERROR,
    REASON_DEVICES_UNDECIDED, /* the node may fit, but the engine cannot tell */
    REASON_COUNT
};

/* The private keys of node labels that plugins read, for atom_private(), each with its value. */
#define KEY_NAME "name"                   /* the node's name */
#define KEY_TAINTS "taints"               /* LIST(struct taint) */
#define KEY_CORDON "cordon"               /* LIST(struct taint) */
#define KEY_ATTACH_LIMITS "attach limits" /* LIST(struct attach_limit) */

/* The kinds of struct affinity_term. */
enum term_kind {
    TERM_REQUIRED_ANTI_AFFINITY, /* no matching task may be in the domain */
    TERM_REQUIRED_AFFINITY,      /* the domain needs a task that matches all such terms */
    TERM_PREFERRED,              /* each matching task in the domain adds `weight` (may be < 0) */
    /* The domain needs a matching task, whatever the other terms say, and no task can be the first.
     */
    TERM_FOLLOWS,
};

/* The node's labels must match `nodes`. `subject` and `reason` are reported if they do not. */
struct node_constraint {
    matcher nodes;
    const void *subject;
    int64_t reason;
};
ATOM_LAYOUT(struct node_constraint, LINKS(nodes, subject), NUMBERS(reason));

struct taint {
    const char *key, *value, *effect;
    int64_t soft; /* PreferNoSchedule: lowers the node's score, but rejects nothing */
};
ATOM_LAYOUT(struct taint, LINKS(key, value, effect), NUMBERS(soft));

/* In a toleration, a NULL member matches anything. */
struct toleration {
    const char *key, *value, *effect;
    /* If this is 1 or -1, the taint's value must be an integer that is greater or less than
     * `value`. */
    int64_t comparison;
};
ATOM_LAYOUT(struct toleration, LINKS(key, value, effect), NUMBERS(comparison));

/* Prefers the nodes whose shareable devices are fullest, or with a negative weight emptiest. */
struct fullness_preference {
    int64_t weight;
};
ATOM_LAYOUT(struct fullness_preference, NUMBERS(weight));

/* No task that `conflicting` matches may be in the node's domain of `topology`. A NULL `topology`
 * means the whole cluster. */
struct task_conflict {
    selector conflicting;
    const char *topology;
    int64_t reason;
};
ATOM_LAYOUT(struct task_conflict, LINKS(conflicting, topology), NUMBERS(reason));

/* The most distinct volumes of one CSI driver that a node can have attached. */
struct attach_limit {
    const char *driver;
    LIST(char) already_attached; /* volumes that are attached even if no task uses them */
    int64_t limit;
};
ATOM_LAYOUT(struct attach_limit, LINKS(driver, already_attached), NUMBERS(limit));

/* The volumes of one CSI driver that a task needs attached. */
struct attachment {
    const char *driver;
    LIST(char) volumes;
    int64_t resource; /* the spec charges one unit of this resource for each volume */
};
ATOM_LAYOUT(struct attachment, LINKS(driver, volumes), NUMBERS(resource));

/* A PersistentVolume that is not bound to a claim. */
struct free_volume {
    const char *name;
    int64_t size;
};
ATOM_LAYOUT(struct free_volume, LINKS(name), NUMBERS(size));

/* Free volumes that can all be used from the same nodes, smallest first. */
struct free_volume_set {
    matcher usable_on;
    LIST(struct free_volume) volumes;
};
ATOM_LAYOUT(struct free_volume_set, LINKS(usable_on, volumes));

/* The room for new volumes of one storage class that some nodes have. */
struct storage_room {
    matcher nodes;
    int64_t bytes;
};
ATOM_LAYOUT(struct storage_room, LINKS(nodes), NUMBERS(bytes));

/* A claim that is bound when its task gets a node (WaitForFirstConsumer). It takes the smallest
 * free volume that the node can use. If there is none, a volume is provisioned. */
struct unbound_claim {
    const char *name;
    LIST(struct free_volume_set) free_volumes;
    /* The nodes for which a volume can be provisioned, and the nodes that have the storage
     * capacity. */
    matcher can_provision, has_capacity;
    matcher selected_node; /* the node that was already chosen for the claim, if any */
    /* These three are only for the score. A node has the first of `rooms` that matches it. */
    const char *class_name;
    LIST(struct storage_room) rooms;
    int64_t bytes;
    /* Whether a provisioned volume is usable on all nodes of `can_provision`, and not only on the
     * node that it was made for. */
    int64_t is_shared;
};
ATOM_LAYOUT(struct unbound_claim,
            LINKS(name, free_volumes, can_provision, has_capacity, selected_node, class_name,
                  rooms),
            NUMBERS(is_shared, bytes));

/* A topology spread constraint. `counted` selects the tasks to spread. */
struct spread_constraint {
    selector counted;
    selector self_selector; /* if this matches the task, the task itself adds to the count */
    const char *topology;
    const matcher *scope; /* the nodes that take part */
    int64_t max_skew, min_domains;
    /* Only for soft spreading: count the tasks on the node itself, whatever its value of
     * `topology`. */
    int64_t by_node;
};
ATOM_LAYOUT(struct spread_constraint, LINKS(counted, self_selector, topology, scope),
            NUMBERS(max_skew, min_domains, by_node));

/* A task's ScheduleAnyway constraints. */
struct soft_spread {
    LIST(struct spread_constraint) spreads;
    matcher scored; /* other nodes score 0 */
};
ATOM_LAYOUT(struct soft_spread, LINKS(spreads, scored));

/* A preferred node affinity term: nodes that match gain `weight`. */
struct preference {
    selector nodes;
    int64_t weight;
};
ATOM_LAYOUT(struct preference, LINKS(nodes), NUMBERS(weight));

/* Each domain of `topology` may have at most `max_tasks` tasks that `counted` matches. Nodes that
 * lack the topology's key pass. */
struct domain_limit {
    selector counted;
    const char *topology;
    int64_t max_tasks, reason;
};
ATOM_LAYOUT(struct domain_limit, LINKS(counted, topology), NUMBERS(max_tasks, reason));

/* How much more than its request a task would take on a given node, of the first resource in struct
 * binpack_settings. `argument` is passed to `on_node`. */
struct extra_request {
    int64_t (*on_node)(const struct cluster *cluster, node_id node, int64_t argument);
    int64_t argument;
};
ATOM_LAYOUT(struct extra_request, POINTERS(on_node), NUMBERS(argument));

/* Says that the task is one of `desired_count` tasks, selected by `counted`, that prefer not to
 * share a domain. */
struct job_anti_affinity {
    selector counted;
    const char *topology;
    int64_t desired_count;
};
ATOM_LAYOUT(struct job_anti_affinity, LINKS(counted, topology), NUMBERS(desired_count));

/* The number of tasks that one domain should have. */
struct domain_target {
    const void *value; /* the domain's value of the topology's key */
    double tasks;
};
ATOM_LAYOUT(struct domain_target, LINKS(value), NUMBERS(tasks));

/* Nomad's spread block: how the tasks that `counted` matches should be divided among domains.
 * Without `targets`, they should be divided evenly. */
struct target_spread {
    selector counted;
    const char *topology;
    LIST(struct domain_target) targets;
    double implicit_target; /* the target that all unlisted domains share; negative if none */
    double weight;          /* used only with `targets` */
};
ATOM_LAYOUT(struct target_spread, LINKS(counted, topology, targets),
            NUMBERS(implicit_target, weight));

/* The input of spec_make(). See struct spec for the members. */
struct spec_draft {
    const struct profile *profile;
    const struct amount *requests, *charges;
    label_list extra_labels;
    LIST(struct affinity_term) terms;
    const void *clauses[CLAUSE_COUNT];
    int64_t priority;
    bool may_preempt;
};

/* Makes a spec. Merges repeated affinity terms, and derives the spec's `self_selectors`. */
const struct spec *spec_make(struct atoms *atoms, const struct spec_draft *draft);

/* Returns one clause of a spec, or NULL if the spec does not have it. */
static inline const void *spec_clause(const struct spec *spec, int64_t clause)
{
    return (size_t)clause < list_count(spec->clauses) ? spec->clauses[clause] : NULL;
}

/* Returns `base` with the added requirement that the label `key` exists. */
selector selector_with_key(struct atoms *atoms, selector base, const char *key);

/* Returns the first hard taint that none of the tolerations matches, or NULL. */
const struct taint *taint_first_untolerated(LIST(struct taint) taints,
                                            LIST(struct toleration) tolerations);
bool taint_is_tolerated(const struct taint *taint, LIST(struct toleration) tolerations);
/* Returns a matcher for the nodes whose hard taints, in the label `key`, are all tolerated. */
matcher taint_matcher(struct atoms *atoms, const char *key, LIST(struct toleration) tolerations);

#endif
