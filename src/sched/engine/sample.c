/* Collects a random sample of feasible nodes, one block at a time, and picks the best. */
#include "sched/engine/sample.h"

#include "base/core/mix.h"
#include "sched/engine/scan.h"
#include "sched/engine/workspace.h"

enum {
    /* A relative score means nothing among a handful of nodes, so real schedulers take at least
     * this many when there is one. */
    MIN_RELATIVE_SAMPLE = 100
};

/* Keeps a random `wanted` of the candidates. */
static void keep_random(struct workspace *workspace, size_t wanted, uint64_t draw)
{
    for (size_t i = 0; i < wanted; i++) {
        size_t other = i + mix(draw, i) % (workspace->count - i);
        node_id node = workspace->nodes[other];
        double total = workspace->totals[other];
        workspace->nodes[other] = workspace->nodes[i];
        workspace->totals[other] = workspace->totals[i];
        workspace->nodes[i] = node;
        workspace->totals[i] = total;
    }
    workspace->count = wanted;
}

node_id sample_best(struct cluster *cluster, const struct task_class *class, uint64_t task_key)
{
    struct workspace *workspace = cluster->cache.workspace;
    const struct perturbation *perturbation = &cluster->perturbation;
    uint64_t draw = mix(perturbation->tie_seed, task_key);
    size_t wanted = class->has_relative_score && perturbation->sample_size < MIN_RELATIVE_SAMPLE
                        ? MIN_RELATIVE_SAMPLE
                        : perturbation->sample_size;
    node_id block_index = (node_id)(draw % cluster->block_count);
    struct scan scan;
    scan_begin(&scan, cluster, class, wanted < BLOCK_NODES ? KEEP_ALL : KEEP_TIES,
               perturbation->tie_seed ? ~draw : 0);
    for (uint32_t left = cluster->block_count; left && scan.feasible_count < wanted; left--) {
        block_index = block_index + 1 < cluster->block_count ? block_index + 1 : 0;
        scan_block(&scan, block_index);
    }
    if (wanted < BLOCK_NODES && workspace->count > wanted)
        keep_random(workspace, wanted, draw);
    return workspace_best_node(cluster, class, 0);
}
