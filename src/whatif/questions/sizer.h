/* The state of the search in size.h, which is shared by its four files:
 *
 *   size.c           chooses the numbers of nodes to try
 *   size_types.c     chooses the types to try, if there are many
 *   size_nodes.c     turns those numbers into nodes
 *   size_failures.c  counts what still fails with those nodes
 *   size_batch.c     with `pack`, finds cheaper nodes by packing the tasks as one batch
 *
 * A location is a zone, or another failure domain, in which new nodes can be added. */
#ifndef WHATIF_QUESTIONS_SIZER_H
#define WHATIF_QUESTIONS_SIZER_H

#include "whatif/questions/size.h"

enum {
    MAX_LOCATIONS = 64
};

/* How many new nodes there are of each type. */
struct node_mix {
    size_t of[MAX_NODE_TYPES];
};

struct sizer {
    struct simulation *sim;
    struct size_goal *goal;
    size_t type_count;
    /* For each type, the label list of each of its locations, from the location with the fewest
     * nodes. It is NULL if the cluster has no zones. */
    LIST(void) locations[MAX_NODE_TYPES];
    double costs[MAX_NODE_TYPES];
    /* The candidate that is being tried: the number of new nodes for each type and location. */
    size_t counts[MAX_NODE_TYPES][MAX_LOCATIONS];
    size_t min_failures;       /* the fewest failures that any number of nodes achieves */
    struct stuck_specs *stuck; /* collects the specs of the unplaced tasks, or is NULL */
    struct new_node_list nodes;
    struct outcome outcome;
    struct map known_failures; /* the count of each candidate that has been simulated */

    bool checks_reruns;
    size_t last_failed_rerun; /* it is tried first next time */
    size_t max_tasks;         /* the most tasks in any one run or removal */
    bool loses_tasks;         /* some removal loses tasks that nothing would replace */
};

static inline size_t sizer_location_count(const struct sizer *s, size_t type)
{
    size_t count = list_count(s->locations[type]);
    return !count ? 1 : count < MAX_LOCATIONS ? count : MAX_LOCATIONS;
}

/* For each type, the label lists of its locations. */
struct type_locations {
    LIST(void) *at;
    size_t count, capacity;
};

/* Returns the locations of the goal's first `count` types. */
struct type_locations sizer_locate_types(struct sizer *s, size_t count);
/* Returns a type's cost, which is never 0. Without prices every node costs 1. */
double sizer_type_cost(const struct cluster *cluster, const struct node_type *type);
/* Sets the goal's `types_to_try`. */
void sizer_choose_types(struct sizer *s);
/* Works out the locations and the cost of each of the goal's types. Call it when they change. */
void sizer_prepare_types(struct sizer *s);
/* Fills `counts` by spreading each type's nodes evenly over its locations. Each type starts at the
 * location after the one where the type before it stopped. */
void sizer_distribute(struct sizer *s, const struct node_mix *mix);
/* Fills `nodes` from `counts`, and names the nodes. */
void sizer_list_nodes(struct sizer *s);

/* Returns how many failures are left once the nodes of `counts` are added. It may stop counting
 * when it has passed `enough`. If `checks_reruns` is set and a rerun does worse than the default
 * order, it returns `enough` + 1. */
size_t sizer_count_failures(struct sizer *s, size_t enough);

/* Replaces `counts`, which were found with the simulation's `skips_batches` set, by cheaper ones if
 * it finds any. It clears `skips_batches`. */
void sizer_improve_by_batch(struct sizer *s);

#endif
