/* A shape seen for the first time, or seldom, gets a pass over the columns. One that comes back
 * before much has changed gets a ranking. On a large cluster a search of the atlas stands in for
 * both, for as long as it is cheaper. All three give the same node. */
#include "sched/engine/choose.h"

#include "base/core/error.h"
#include "sched/engine/hold.h"
#include "sched/engine/ranking.h"
#include "sched/engine/sample.h"
#include "sched/engine/search.h"
#include "sched/engine/transaction.h"
#include "sched/engine/workspace.h"

#include <math.h>

struct barred {
    node_id *at;
    size_t count, capacity;
};

static void pass(struct cluster *cluster, const struct task_class *class)
{
    struct workspace *work = cluster->cache.workspace;
    work->count = 0;
    for (node_id block = 0; block < cluster->block_count; block++) {
        struct node_block batch = {cluster, NULL, block * BLOCK_NODES, BLOCK_NODES};
        uint64_t open = cluster->present[block] & ~work->blocked[block];
        uint64_t feasible = task_class_filter(class, ALL_FILTERS, &batch, open);
        if (!feasible)
            continue;
        _Alignas(64) double scores[BLOCK_NODES];
        task_class_score(class, &batch, scores);
        if (!class->has_relative_score) {
            double to_beat = work->count ? work->totals[work->count - 1] : -INFINITY;
            unsigned lane = cluster->kernels->best(scores, feasible, to_beat);
            feasible = lane == NO_LANE ? 0 : BIT(lane);
        }
        EACH_BIT (lane, feasible)
            workspace_add(work, batch.first + (node_id)lane, 1, scores[lane]);
    }
}

static stow_status find_barred(struct cluster *cluster, const struct task_class *class,
                               task_id task, struct barred *barred)
{
    uint64_t *set = cluster->cache.workspace->blocked;
    EACH_IN (i, &cluster->holders) {
        node_id node = task_at(cluster, cluster->holders.at[i])->held_node;
        bool admitted;
        if (bits_has(set, node) || !hold_blocks(cluster, cluster->holders.at[i], task))
            continue;
        TRY(fits_with_holds(cluster, class, task, node, &admitted));
        if (admitted)
            continue;
        if (!vec_push(barred, node))
            return STOW_ENOMEM;
        bits_add(set, node);
    }
    return STOW_OK;
}

static node_id best_node(struct cluster *cluster, struct task_class *class,
                         const struct barred *barred)
{
    bool comes_often = class->was_used && cluster->journal.head - class->last_used_at <=
                                              ranking_max_lag(cluster, class);
    class->was_used = true;
    class->last_used_at = cluster->journal.head;
    class->search_debt = comes_often ? class->search_debt : 0;
    node_id found;
    if (!(comes_often && class->ranking) && search_best(cluster, class, &found))
        return found;
    if (!comes_often || class->reads_everything || class->too_many_buckets ||
        !ranking_find_candidates(cluster, class, barred->at, barred->count))
        pass(cluster, class);
    return workspace_best_node(cluster, class, 0);
}

stow_status choose_node(struct cluster *cluster, task_id task, node_id *out)
{
    *out = NO_NODE;
    if (!cluster->node_count)
        return STOW_OK;
    struct task_class *class;
    TRY(task_class_of(cluster, task, &class));
    node_id held = task_at(cluster, task)->held_node;
    if (held != NO_NODE) {
        bool admitted;
        TRY(fits_with_holds(cluster, class, task, held, &admitted));
        if (admitted) {
            *out = held;
            return cache_status(cluster);
        }
    }
    struct barred barred = {0};
    stow_status status = find_barred(cluster, class, task, &barred);
    if (status == STOW_OK)
        *out = cluster->perturbation.sample_size
                   ? sample_best(cluster, class, perturbation_task_key(cluster, task))
                   : best_node(cluster, class, &barred);
    EACH_IN (i, &barred)
        bits_remove(cluster->cache.workspace->blocked, barred.at[i]);
    vec_free(&barred);
    return status == STOW_OK ? cache_status(cluster) : status;
}

stow_status choose_expect_many(struct cluster *cluster, task_id task)
{
    struct task_class *class;
    TRY(task_class_of(cluster, task, &class));
    class->was_used = true;
    class->last_used_at = cluster->journal.head;
    return STOW_OK;
}

stow_status task_assign(struct cluster *cluster, task_id task, node_id node)
{
    struct task_class *class;
    LIST(struct grant) grants;
    TRY(task_class_of(cluster, task, &class));
    TRY(grants_with_holds(cluster, class, task, node, &grants));
    if (task_at(cluster, task)->held_node == NO_NODE)
        return task_bind(cluster, task, node, grants);
    struct transaction both = transaction_begin(cluster);
    stow_status status = task_hold(cluster, task, NO_NODE, 0);
    if (status == STOW_OK)
        status = task_bind(cluster, task, node, grants);
    return transaction_end(cluster, both, status);
}
