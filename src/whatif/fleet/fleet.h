/* Finds a cheaper fleet of nodes for the tasks that run now, and the steps that lead to it.
 *
 * A plan first cordons the nodes that go, and the nodes that are to take their tasks. Each step
 * then opens one node, by adding it or by uncordoning it, and evicts tasks that all fit on that
 * node together. The scheduler may put a task on any other open node instead, and that only leaves
 * more room for the rest. So a plan can pack nodes tightly without steering the scheduler. Rules
 * between tasks are outside that argument, and every plan is therefore also carried out in reruns.
 *
 *   optimizer.h  the state of the search, and its files
 *   play.h       carries a plan out */
#ifndef WHATIF_FLEET_FLEET_H
#define WHATIF_FLEET_FLEET_H

#include "whatif/questions/node_types.h"
#include "whatif/questions/survival.h"

struct fleet_goal {
    struct node_type_list types; /* may be empty; without prices, each node costs 1 */
    size_t max_moves;
    struct survival *survival; /* NULL, or the losses that the new fleet must survive */
};

struct planned_move {
    const char *task;
    node_id from;
};

struct fleet_step {
    /* The step opens one of these. A first step may use the nodes that are open instead. */
    struct new_node added; /* its type is NULL if there is none; the type has the node's price */
    node_id uncordoned;
    VEC(struct planned_move) moves; /* those from one node are together */
    struct node_list emptied;       /* the nodes that lose their last task, and are then deleted */
};

struct fleet_steps {
    struct fleet_step *at;
    size_t count, capacity;
};

/* A node of the input. */
struct fleet_node {
    node_id id;
    double price;          /* 0 if it is not known */
    const char *why_stays; /* a sentence that begins in lower case; NULL if the node is removed */
};

struct fleet_plan {
    struct fleet_steps steps;
    VEC(struct fleet_node) known;
    bool has_prices;
    double price_before, price;
    /* No fleet costs less, if it keeps the nodes that may not be drained and adds only the types
     * that were on offer. */
    double lower_bound;
    const struct finding *doubt; /* the first that has kept a node, or NULL */
    struct arena arena;          /* holds the types of the added nodes */
};

enum capacity_type {
    CAPACITY_ON_DEMAND,
    CAPACITY_SPOT,
    CAPACITY_RESERVED, /* it is paid for even if no node uses it */
};

/* What a task may rely on in its node without saying so. A text is NULL if it is not known. */
struct platform {
    const char *system, *architecture, *gpu_model;
    const char *picking_pool; /* its pool, if that chooses among capacity types by itself */
    int64_t capacity_type;    /* an enum capacity_type */
};
ATOM_LAYOUT(struct platform, LINKS(system, architecture, gpu_model, picking_pool),
            NUMBERS(capacity_type));

/* How the cluster was chosen, so that a plan's commands go to the same one. Each may be NULL. */
struct cluster_choice {
    const char *config_file, *context;
};

/* What only the frontend knows. A frontend that has these must allow add_node() after a run. */
struct fleet_ops {
    struct platform (*platform_of)(struct simulation *sim, node_id node);
    /* For each node whose removal would destroy data or work, sets a sentence that says so. */
    void (*find_losses)(struct simulation *sim, const char **by_node);
    /* Returns the shell commands that begin a plan. */
    LIST(char) (*first_commands)(struct simulation *sim, struct cluster_choice choice,
                                 const struct node_list *cordoned);
    /* Returns those of a step, which come after its new node is ready. */
    LIST(char) (*step_commands)(struct simulation *sim, struct cluster_choice choice,
                                const struct fleet_step *step);
};

/* Searches for a plan, which has no steps if nothing cheaper is found. Call it before the run. It
 * changes nothing. */
struct fleet_plan fleet_optimize(struct simulation *sim, const struct fleet_goal *goal);
void fleet_plan_free(struct fleet_plan *plan);

#endif
