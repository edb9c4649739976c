/* A scan filters and scores nodes one block at a time, and puts those that could win into the
 * workspace.
 *
 * Relative filters and scores treat the nodes of one bucket alike (see plugin.h). The scan sorts
 * each block into buckets with bit masks, and keeps a node only if no earlier node of its bucket
 * has a better local score. So relative plugins see a few dozen nodes, however many are scanned.
 *
 * If a class is scanned twice in a row, its local filters and scores run again only on the blocks
 * that have changed. */
#ifndef SCHED_ENGINE_SCAN_H
#define SCHED_ENGINE_SCAN_H

#include "sched/engine/task_class.h"

enum {
    MAX_SCAN_BUCKETS = 16,
    MAX_SCAN_INPUTS = 8,
};

/* Which of the feasible nodes a scan must keep. It may keep more. */
enum scan_keeps {
    KEEP_BEST, /* the first node that has its bucket's best score */
    KEEP_TIES, /* all nodes that have their bucket's best score, up to rounding */
    KEEP_ALL,
};

struct scan {
    size_t feasible_count;

    /* The remaining members are private. */
    struct cluster *cluster;
    const struct task_class *class;
    enum scan_keeps keeps;
    uint64_t tie_seed;
    bool stores_scores;
    /* The inputs that tell buckets apart. */
    size_t part_count;
    struct scan_part {
        const uint64_t *set;
        const uint32_t *column; /* used if `set` is NULL */
        bool only_zero_matters;
    } parts[MAX_SCAN_INPUTS];
    /* The nodes that have a count of their own. They are in no bucket. */
    size_t counted_count;
    const struct sparse_nodeset *counted[MAX_SCAN_INPUTS];
    size_t bucket_count, max_buckets;
    struct scan_bucket {
        uint32_t inputs[MAX_SCAN_INPUTS];
        bool passes;      /* the verdict of the relative filters */
        double top;       /* the best score so far */
        size_t candidate; /* the entry of the workspace that stands for the nodes not kept */
    } buckets[MAX_SCAN_BUCKETS];
};

/* Starts a scan, and empties the workspace. Unless `tie_seed` is 0, a tiny random amount is added
 * to each node's score to break ties, which does not suit KEEP_BEST. */
void scan_begin(struct scan *scan, struct cluster *cluster, const struct task_class *class,
                enum scan_keeps keeps, uint64_t tie_seed);
/* Scans one block, apart from the workspace's `blocked` nodes. */
void scan_block(struct scan *scan, node_id block_index);

/* Scans every block, so that workspace_best_node() gives the best node of the cluster. */
void scan_all_nodes(struct cluster *cluster, const struct task_class *class);

#endif
