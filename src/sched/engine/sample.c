#include "sched/engine/sample.h"

#include "base/core/mix.h"
#include "sched/engine/workspace.h"

enum {
    /* A score that compares nodes means nothing among a handful, so peers widen their samples. */
    LEAST_FIELD = 100
};

/* Far below any difference that a score makes, and far above the rounding of a total. */
#define TIE_BREAK 0x1p-24

static void keep_some(struct workspace *work, size_t wanted, uint64_t draw)
{
    for (size_t i = 0; i < wanted; i++) {
        size_t other = i + mix(draw, i) % (work->count - i);
        node_id node = work->nodes[other];
        double total = work->totals[other];
        work->nodes[other] = work->nodes[i];
        work->totals[other] = work->totals[i];
        work->nodes[i] = node;
        work->totals[i] = total;
    }
    work->count = wanted;
}

node_id sample_best(struct cluster *cluster, const struct task_class *class, uint64_t asker)
{
    struct workspace *work = cluster->cache.workspace;
    const struct perturbation *perturbation = &cluster->perturbation;
    uint64_t draw = mix(perturbation->tie_seed, asker);
    size_t wanted = class->has_relative_score && perturbation->sample_size < LEAST_FIELD
                        ? LEAST_FIELD
                        : perturbation->sample_size;
    node_id block = (node_id)(draw % cluster->block_count);
    work->count = 0;
    for (uint32_t left = cluster->block_count; left && work->count < wanted; left--) {
        block = block + 1 < cluster->block_count ? block + 1 : 0;
        struct node_block batch = {cluster, NULL, block * BLOCK_NODES, BLOCK_NODES};
        uint64_t open = cluster->present[block] & ~work->blocked[block];
        uint64_t feasible = task_class_filter(class, ALL_FILTERS, &batch, open);
        _Alignas(64) double scores[BLOCK_NODES];
        if (feasible)
            task_class_score(class, &batch, scores);
        EACH_BIT (lane, feasible)
            workspace_add(work, batch.first + (node_id)lane, 1, scores[lane]);
    }
    if (wanted < BLOCK_NODES && work->count > wanted)
        keep_some(work, wanted, draw);
    for (size_t i = 0; perturbation->tie_seed && i < work->count; i++)
        work->totals[i] += TIE_BREAK * mix_as_fraction(mix(~draw, work->nodes[i]));
    return workspace_best_node(cluster, class, 0);
}
