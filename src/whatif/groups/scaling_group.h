/* A scaling group is a set of nodes that an autoscaler grows and shrinks: a pool, or a node group.
 * A frontend reads the groups from its input, and this model says what each may add.
 *
 * A new node is one of the group's types in one of its locations. A location is the labels that are
 * chosen apart from the type, such as a zone and a capacity type. To add such a node, pass
 * `&type->node` and the location to the frontend's add_node(), which starts its DaemonSet pods.
 *
 *   scale_up.h   adds the nodes that waiting tasks would make the autoscalers add
 *   no_growth.h  says why they add none for a task, or that the input cannot tell
 *   offered_types.h  gives the groups the types of a catalogue
 *   offer.h      is private to those three */
#ifndef WHATIF_GROUPS_SCALING_GROUP_H
#define WHATIF_GROUPS_SCALING_GROUP_H

#include "whatif/questions/simulation.h"

enum {
    MAX_GROUP_LIMITS = 16
};
#define NO_MAXIMUM INT64_MAX

/* Why an autoscaler adds no node, or may not. A zeroed struct is no objection. */
struct objection {
    const char *text; /* follows the group's title: "is not Ready" */
    bool is_doubt;
    enum assumption assumption; /* the one that accepts the doubt */
};

/* Returns whether an objection keeps the nodes from being counted on. A doubt that the user has
 * accepted does not. */
static inline bool objection_holds(const struct simulation *sim, struct objection objection)
{
    return objection.text && !(objection.is_doubt && objection.assumption &&
                               notes_is_accepted(sim->notes, objection.assumption));
}

/* Returns the graver of two objections, or the first if they are equal. */
struct objection objection_graver(const struct simulation *sim, struct objection first,
                                  struct objection second);

/* A type of node that a group may add. */
struct group_type {
    struct node_type node;
    const struct amount *allocatable; /* for all tasks, those of DaemonSets included */
    const struct amount *capacity;    /* what the group's limits are charged */
    bool has_accelerators;            /* it is chosen only if no other type will do */

    /* scaling_group_add_type() sets these. */
    label_list labels; /* those of a new node, apart from its name and its location */
    double size;       /* orders the types from small to large */
};

/* A node of the input that is in a group. */
struct group_member {
    const char *name;
    const struct amount *capacity;
    bool is_unready;
    bool is_starting; /* it has been asked for, and takes no tasks yet; it may have no node */
};

struct scaling_group {
    const char *name;  /* as the labels of its nodes have it */
    const char *title; /* for sentences: "the pool general" */
    const void *frontend_data;
    struct objection objection; /* against adding any node */

    /* The autoscaler picks each node's type and location to suit the tasks, as Karpenter does.
     * Otherwise it asks for one more node, and the cloud picks. */
    bool picks_nodes;
    int64_t weight; /* the heaviest group that can serve a task does */
    /* The autoscaler stops if more than this many nodes are unready, and more than this share of
     * them, in the group or in the whole cluster. A share of 0 never stops it. */
    int64_t tolerated_unready;
    double tolerated_unready_share;

    int64_t min_nodes, max_nodes;
    const struct amount *limits; /* on the sum of the nodes' capacities */
    VEC(struct group_member) members;

    label_list labels;     /* that every new node has */
    LIST(char) taints;     /* of every new node, as in struct node_type */
    selector requirements; /* that the labels of a new node meet */
    /* The keys in which a new node may differ from the known types. An entry is a prefix if it ends
     * in "*". */
    LIST(char) open_keys;

    VEC(struct group_type *) types; /* the cheapest first, or without prices the smallest */
    bool has_all_types;             /* it can add no other type */
    bool may_get_larger_type;       /* the cloud may pass over the cheapest type, as for spot */
    bool was_offered_types;
    const char *unlisted_key; /* that its requirements name and the catalogue lacks, or NULL */
    /* Each is a label_list, and the preferred come first. A group with no zones has one, which is
     * NULL. */
    VEC(label_list) locations;
    VEC(label_list) possible_locations; /* that the input neither shows nor rules out */
};

/* What only the frontend knows of its autoscalers. */
struct scaling_ops {
    /* Returns why the group would add no node for a pending task, whatever the node. */
    struct objection (*object_to_task)(struct simulation *sim, const struct scaling_group *group,
                                       task_id task);
    /* Returns why the autoscaler would not have added a node for the task, though the scheduler
     * accepts it, or NULL. */
    const char *(*object_to_node)(struct simulation *sim, const struct scaling_group *group,
                                  task_id task, node_id node);
    /* Returns whether a type could have the resources for the task, though none is known to. */
    bool (*may_have_type)(struct simulation *sim, const struct scaling_group *group, task_id task);
    /* Applies the group's settings to a type from a catalogue, and returns false if the group
     * cannot launch it. */
    bool (*configure_type)(struct simulation *sim, const struct scaling_group *group,
                           struct node_type *type);
    /* Returns whether a node of the type may have a label that the catalogue does not give it. */
    bool (*may_have_label)(const struct instance_type *instance, const char *key);
};

struct scaling_groups {
    const struct scaling_ops *ops;
    /* These two are the frontend's. */
    void *context;
    const void *frontend_data;
    VEC(struct scaling_group *) all; /* in the order in which the autoscalers try them */
    struct map by_node;              /* a member's name -> its group */
    const char *unknown_value;       /* in a possible location, stands for any other value */
    struct arena arena;
};

/* Returns the cluster's groups, which may be none, and live as long as the simulation. The first
 * call reads them, and must come before any run or removal. */
struct scaling_groups *scaling_groups_of(struct simulation *sim);
void scaling_groups_free(struct scaling_groups *groups);
/* Returns NULL if no autoscaler manages the node. */
struct scaling_group *scaling_group_of_node(struct simulation *sim, node_id node);

/* These three are for frontends and catalogues. The first returns an empty group with no limits. */
struct scaling_group *scaling_group_create(struct scaling_groups *groups, const char *name,
                                           const char *title);
void scaling_group_add_member(struct scaling_groups *groups, struct scaling_group *group,
                              struct group_member member);
/* Adds a copy of a type, with the group's labels and taints, and returns whether the group's
 * requirements allow it. It replaces a type of the same name. Call it once the group has its
 * locations. */
bool scaling_group_add_type(struct simulation *sim, struct scaling_group *group,
                            struct group_type type);

/* Returns whether the type can be had in a location. */
bool group_type_is_in(const struct simulation *sim, const struct group_type *type,
                      label_list location);

/* Returns whether the type has these amounts, before any DaemonSet takes its part. */
bool group_type_covers(const struct group_type *type, const struct amount *amounts);

/* Returns whether all the requirements on one key accept a value, which is NULL for none. */
bool selector_accepts(selector requirements, const char *key, const void *value);
/* Returns the first requirement that lists the values of a key, or NULL. */
const struct requirement *selector_find_values(selector requirements, const char *key);
/* Returns whether a key matches an entry of `open_keys`. */
bool key_matches(const char *key, const char *pattern);

/* What a group's limits have been charged. */
struct group_usage {
    int64_t nodes;
    wide used[MAX_GROUP_LIMITS]; /* for each of the group's `limits` */
};

/* Counts the members that have not been deleted, and the nodes that have been added. */
struct group_usage scaling_group_usage(struct simulation *sim, const struct scaling_group *group);
/* Adds one node to the usage, or with a `count` of -1 takes one away. */
void group_usage_add(struct group_usage *usage, const struct scaling_group *group,
                     const struct amount *capacity, int64_t count);
/* Returns whether one more node of this capacity is within the limits. */
bool group_usage_allows(const struct group_usage *usage, const struct scaling_group *group,
                        const struct amount *capacity);
/* Returns NULL if it is, or else a text such as "is at its maximum of 3 nodes". */
const char *group_usage_describe_limit(struct simulation *sim, const struct group_usage *usage,
                                       const struct scaling_group *group,
                                       const struct amount *capacity);

#endif
