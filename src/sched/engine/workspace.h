/* The workspace holds the candidate nodes of one choice. A scan, a ranking or a sample fills it,
 * and workspace_best_node() then adds the relative scores and picks the winner. Its arrays are
 * sized for the whole cluster, so that choosing allocates nothing. */
#ifndef SCHED_ENGINE_WORKSPACE_H
#define SCHED_ENGINE_WORKSPACE_H

#include "sched/engine/task_class.h"

struct workspace {
    /* The candidates: each has a node, the number of nodes that it stands for, and a total
     * score. */
    size_t count;
    node_id *nodes;
    uint32_t *bucket_sizes;
    double *totals, *scratch;
    double *means, *score_counts; /* used only if the profile averages scores */
    /* The set of nodes where holds keep out the task being placed. It is empty between choices. */
    uint64_t *blocked;
    uint8_t *seen; /* indexed by domain; all zero between uses */

    /* The local results of the class that was scanned last, since replicas often come in a row. */
    const struct task_class *scanned_class;
    struct scanned_block {
        uint64_t passing; /* the lanes that pass the local filters */
        bool has_passing, has_scores;
    } * scanned_blocks;
    double *scanned_scores; /* indexed by node */
};

/* Creates the workspace in the cache, unless it exists. */
stow_status workspace_ensure(struct cluster *cluster);

static inline void workspace_add(struct workspace *workspace, node_id node, uint32_t size,
                                 double total)
{
    workspace->nodes[workspace->count] = node;
    workspace->bucket_sizes[workspace->count] = size;
    workspace->totals[workspace->count++] = total;
}

static inline struct feasible_nodes workspace_feasible_nodes(const struct cluster *cluster)
{
    const struct workspace *workspace = cluster->cache.workspace;
    return (struct feasible_nodes){workspace->count,   workspace->nodes, workspace->bucket_sizes,
                                   workspace->scratch, cluster,          workspace->score_counts};
}

/* Adds the relative scores, and returns the candidate with the highest total, with ties going to
 * the lowest id. Returns NO_NODE if there are no candidates.
 *
 * If the profile averages scores, `extra_scores` is the number of scores that the caller has added
 * to the totals, besides the class's local scores. Equal means are then ordered by those totals. */
node_id workspace_best_node(const struct cluster *cluster, const struct task_class *class,
                            size_t extra_scores);

#endif
