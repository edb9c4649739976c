/* The state of the search in fleet.h, which is shared by its files:
 *
 *   nodes.c      prices the nodes, and finds those that may not be drained
 *   platforms.c  keeps each task on its architecture, its GPU and its capacity type
 *   offers.c     lists the nodes that could be added
 *   limits.c     keeps to the minimums and the limits of the autoscalers' groups
 *   repack.c     has the solver in sched/binpack repack one part of the cluster
 *   prune.c      drops the steps of a part that save nothing
 *   bound.c      finds the lower bound
 *   fleet.c      divides the cluster into parts, joins their steps, and checks them
 *
 * Unless its comment says otherwise, call a function here after a run and the frontend's prepare().
 */
#ifndef WHATIF_FLEET_OPTIMIZER_H
#define WHATIF_FLEET_OPTIMIZER_H

#include "sched/backlog/backlog.h"
#include "whatif/fleet/fleet.h"
#include "whatif/groups/scaling_group.h"

/* A node is replaced only if that saves more than this share of its price. */
#define LEAST_SAVING 0.01

struct known_node {
    double price; /* 0 if it is not known */
    double fill;  /* the largest share of one resource that is in use */
    size_t moves;
    const struct instance_type *instance; /* or NULL */
    const char *pool, *zone;              /* the zone may be NULL */
    const struct platform *platform;
    const char *obstacle;              /* why it may not be drained, or NULL */
    const struct scaling_group *group; /* or NULL */
    const struct amount *capacity;     /* what the limits of its group are charged */
    const char *minimum; /* why it is one of the nodes that its group must keep, or NULL */
    /* Why the current attempt keeps the node, and a guess at why the solver did. May be NULL. */
    const char *why_kept, *hint;
};

/* A node that could be added any number of times. */
struct fleet_offer {
    struct new_node node;    /* it has no name, and its type has its price */
    const char *pool, *zone; /* each is NULL if the offer suits any */
};

/* Nodes whose tasks are repacked together, and the result. */
struct fleet_part {
    struct node_list nodes;
    bool is_packed;
    struct node_list removed;
    struct fleet_steps steps; /* with no `emptied` */
};

struct optimizer {
    struct simulation *sim;
    const struct fleet_goal *goal;
    struct fleet_plan *plan;
    struct known_node *nodes; /* by id */
    size_t node_slots;
    VEC(struct fleet_offer) offers;
    struct outcome run; /* of the run that is in effect */
    double reserve;     /* the share of each node's CPU and memory that is left free */
    int64_t work;       /* the most for one call of the solver */
};

static inline bool optimizer_may_remove(const struct optimizer *o, node_id node)
{
    return !o->nodes[node].obstacle && !o->nodes[node].why_kept;
}

/* Fills in `nodes`. */
void optimizer_study_nodes(struct optimizer *o);
/* Returns the price of an instance type in the capacity type of a node. */
double optimizer_price_like(struct optimizer *o, const struct instance_type *instance,
                            node_id like);
/* Appends the tasks of a node that its drain would move. */
void optimizer_add_tasks(struct optimizer *o, node_id node, struct backlog_tasks *tasks);

/* Implements `tags_agree` of struct backlog, for tags that are platforms. */
bool platform_suits(const void *of_task, const void *of_node);
const struct platform *optimizer_platform_of_task(struct optimizer *o, task_id task, node_id node);
/* Describes to the solver a node that optimizer_add_sample() has added. */
struct node_offer optimizer_offer_of_sample(struct optimizer *o, size_t offer, node_id sample);

/* Gives the nodes their groups, and sets the `minimum` of the fullest. */
void optimizer_keep_minimums(struct optimizer *o);
/* Returns the group that a new node of this type joins, or NULL. A group that has a fixed type does
 * not take another, for which the user makes a new group. */
const struct scaling_group *optimizer_group_of(const struct optimizer *o,
                                               const struct node_type *type);
/* Returns whether each new node is within its group's limits when it is added. If not, it sets the
 * `why_kept` of the nodes whose tasks it would take. It needs no run. */
bool optimizer_check_limits(struct optimizer *o, const struct fleet_steps *steps);

/* Fills in `offers`. */
void optimizer_list_offers(struct optimizer *o);
/* Adds an empty node of an offer to the cluster, and returns it. Returns NO_NODE if its group
 * forbids it, or its DaemonSets alone overfill it. */
node_id optimizer_add_sample(struct optimizer *o, size_t offer);

/* Finds the cheapest steps that it can for a part. */
void part_repack(struct optimizer *o, struct fleet_part *part);
/* Drops the moves from the nodes that may no longer be removed, and the steps that then save
 * nothing. It needs no run. */
void part_prune(const struct optimizer *o, struct fleet_part *part);
void part_clear(struct fleet_part *part);

double optimizer_lower_bound(struct optimizer *o);

#endif
