/* The candidates for one choice, and the last step of every choice: add the relative scores and
 * take the best. The arrays are sized for the whole cluster, so choosing allocates nothing. */
#ifndef SCHED_ENGINE_WORKSPACE_H
#define SCHED_ENGINE_WORKSPACE_H

#include "sched/engine/task_class.h"

struct workspace {
    size_t count;
    node_id *nodes;
    uint32_t *bucket_sizes;
    double *totals, *scratch;
    double *means, *score_counts; /* for a profile that averages */
    uint64_t *blocked; /* nodes that holds close to the task being placed; otherwise empty */
    uint8_t *seen;     /* by domain; all zero between uses */
};

stow_status workspace_ensure(struct cluster *cluster);

static inline void workspace_add(struct workspace *work, node_id node, uint32_t size, double total)
{
    work->nodes[work->count] = node;
    work->bucket_sizes[work->count] = size;
    work->totals[work->count++] = total;
}

static inline struct field workspace_feasible_nodes(const struct cluster *cluster)
{
    const struct workspace *work = cluster->cache.workspace;
    return (struct field){work->count,   work->nodes, work->bucket_sizes,
                          work->scratch, cluster,     work->score_counts};
}

/* The candidate with the highest total, and of those the lowest id. NO_NODE if there are none.
 * Under a profile that averages, the candidates' totals hold `more_terms` beside the shape's local
 * scores, and they break a tie between means. */
node_id workspace_best_node(const struct cluster *cluster, const struct task_class *class,
                            size_t more_terms);

#endif
