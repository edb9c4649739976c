/* Finds the nodes to take out of a drain that fails, from the tasks that it leaves unplaced. One
 * failure then corrects every node pool at once. The result only guides a search, which must try
 * the remaining nodes again. */
#ifndef WHATIF_QUESTIONS_DRAIN_BLAME_H
#define WHATIF_QUESTIONS_DRAIN_BLAME_H

#include "whatif/questions/drainer.h"

enum {
    PLAIN_STEPS = MIN_RERUNS + 2
};

/* A pool is the nodes that some unplaced task may run on, unless those are most of the
 * cluster. */
struct blame {
    uint64_t *nodes; /* a bit set of the nodes to take out */
    /* For each node, a number that identifies its largest pool, or 0. A larger pool has a greater
     * number. */
    uint64_t *pools;
};

struct blame blame_create(const struct cluster *cluster);
void blame_clear(const struct cluster *cluster, struct blame *blame);
void blame_merge(const struct cluster *cluster, struct blame *to, const struct blame *from);
void blame_merge_pools(const struct cluster *cluster, struct blame *to, const struct blame *from);
void blame_free(struct blame *blame);

/* Drains the nodes, and returns whether that works. If so, the drain is left in effect. If not, it
 * is undone, and at least one of the nodes is added to `out`.
 *
 * An unplaced task blames the node that it came from, unless there is room for it on a node that is
 * blamed already. `room` is the fraction of such a node's capacity that counts as free. */
bool drain_or_blame(struct drainer *d, const struct node_list *nodes, double room,
                    struct blame *out);
/* Makes one of the PLAIN_STEPS attempts that a plain `drain` of a large cluster makes after the run
 * that is in effect, and blames as drain_or_blame() does. It changes nothing. The steps are the
 * default order, its reruns, and a quick drain in the default order. */
bool plain_drain_or_blame(struct simulation *sim, const struct node_list *nodes, size_t step,
                          struct blame *out);
/* Adds the nodes that cannot be drained even alone to `out`, and returns whether there are any. It
 * changes nothing. */
bool blame_undrainable(struct drainer *d, const struct node_list *nodes, struct blame *out);

#endif
