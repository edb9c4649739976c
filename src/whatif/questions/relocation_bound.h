/* A lower bound on the moves that make room for some alike probes among some nodes.
 *
 * Each node has a cost for each number of probes: how many of its largest movable tasks must go to
 * cover what it lacks. Dividing the probes among the nodes at the least total cost is a knapsack
 * problem, which a table solves exactly. The bound ignores that tasks share disruption budgets, and
 * that their replacements compete for room. */
#ifndef WHATIF_QUESTIONS_RELOCATION_BOUND_H
#define WHATIF_QUESTIONS_RELOCATION_BOUND_H

#include "whatif/questions/trial.h"

enum {
    IMPOSSIBLE_MOVES = 1 << 29
};

/* Which tasks may move, as far as each can be judged alone. Set `sim` and zero the rest. */
struct movable_tasks {
    struct simulation *sim;
    VEC(uint8_t) by_task;    /* a cache; tasks past its end were added later, and may not move */
    struct map destinations; /* a cache: a replica group -> see count_destinations() */
};

/* Judges the tasks that exist now, each when it is first asked about. */
struct movable_tasks movable_tasks_make(struct simulation *sim);
bool task_is_movable(struct movable_tasks *movable, task_id task);
void movable_tasks_free(struct movable_tasks *movable);

/* A node that could take at least one probe. */
struct bound_node {
    node_id node;
    uint32_t slice_domain;
    uint32_t most;     /* how many probes it could take */
    size_t first_cost; /* where its costs for 0 to `most` probes begin */
    double keys[2];    /* the node with the lowest is tried first */
};

/* Set the first three members and zero the rest. */
struct move_bound {
    task_id probe;
    size_t probes;
    size_t slice_size; /* each slice domain takes a multiple of this many probes; at least 1 */
    VEC(struct bound_node) nodes;
    VEC(uint32_t) costs;
    uint32_t *table;
    bool is_partial; /* the table would be too large, so it has only the cheapest nodes */
};

void move_bound_add_node(struct move_bound *bound, struct movable_tasks *movable, node_id node,
                         uint32_t slice_domain);
/* Sorts the nodes, and fills in the table. */
void move_bound_finish(struct move_bound *bound);
void move_bound_free(struct move_bound *bound);

/* Returns the bound for `probes` probes on the nodes from position `first` on. It is
 * IMPOSSIBLE_MOVES if they cannot take that many. */
static inline uint32_t move_bound_from(const struct move_bound *bound, size_t first, size_t probes)
{
    return bound->table[first * (bound->probes + 1) + probes];
}

/* Returns how much of a requested resource a node lacks for `copies` requests. */
static inline wide node_lack(const struct cluster *cluster, node_id node, struct amount request,
                             size_t copies)
{
    const struct resource *resource = cluster->resources.at[request.resource];
    wide asked = (wide)request.value * (wide)copies;
    return asked ? wide_max(0, asked - resource->capacity[node] + resource->used[node]) : 0;
}

#endif
