/* Implements drain_estimate.h. */
#include "whatif/questions/drain_estimate.h"

#include "base/core/bits.h"
#include "whatif/questions/feasibility.h"

enum {
    /* The estimate gives up on a pool once this many of its nodes in a row have failed. */
    MAX_FAILURES_IN_A_ROW = 32
};

/* The nodes that some unplaced task may run on. */
struct pool {
    uint64_t *nodes;
    size_t failures; /* since the last of its nodes that could be drained */
};

struct pool_list {
    struct pool *at;
    size_t count, capacity;
};

/* Counts a failure against the nodes that the task may run on. */
static void count_failure(struct simulation *sim, task_id task, struct pool_list *pools)
{
    struct cluster *cluster = sim->cluster;
    const struct task_class *class = simulation_task_class(sim, task);
    uint64_t *nodes = must_array(cluster->block_count, uint64_t);
    for (node_id block = 0; block < cluster->block_count; block++)
        nodes[block] = statically_allowed_nodes(cluster, class, block);
    EACH_OF (struct pool, pool, pools->at, pools->count) {
        if (memcmp(pool->nodes, nodes, cluster->block_count * sizeof *nodes) == 0) {
            pool->failures++;
            free(nodes);
            return;
        }
    }
    must_push(pools, (struct pool){nodes, 1});
}

static bool is_in_full_pool(const struct pool_list *pools, node_id node)
{
    EACH_IN (i, pools)
        if (pools->at[i].failures >= MAX_FAILURES_IN_A_ROW && bits_has(pools->at[i].nodes, node))
            return true;
    return false;
}

struct node_list drain_estimate(struct drainer *d, const struct node_list *candidates)
{
    struct simulation *sim = d->sim;
    struct node_list drained = {0};
    struct pool_list pools = {0};
    struct trial all = trial_begin(sim);
    EACH_OF (node_id, node, candidates->at, candidates->count) {
        if (is_in_full_pool(&pools, *node))
            continue;
        struct trial trial = trial_begin(sim);
        if (!drainer_attempt(d, &(struct node_list){node, 1})) {
            if (d->outcome.unplaced.count && d->outcome.unplaced.at->id != NO_TASK)
                count_failure(sim, d->outcome.unplaced.at->id, &pools);
            trial_undo(sim, trial);
            continue;
        }
        trial_keep(sim);
        must_push(&drained, *node);
        EACH_OF (struct pool, pool, pools.at, pools.count)
            pool->failures = bits_has(pool->nodes, *node) ? 0 : pool->failures;
    }
    trial_undo(sim, all);
    EACH_IN (i, &pools)
        free(pools.at[i].nodes);
    vec_free(&pools);
    return drained;
}
