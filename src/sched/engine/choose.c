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
    size_t count, room;
};

static void pass(struct cluster *cluster, const struct shape *shape)
{
    struct workspace *work = cluster->cache.workspace;
    work->count = 0;
    for (node_id block = 0; block < cluster->block_count; block++) {
        struct batch batch = {cluster, NULL, block * BLOCK_NODES, BLOCK_NODES};
        uint64_t open = cluster->present[block] & ~work->barred[block];
        uint64_t feasible = shape_filter(shape, ALL_STEPS, &batch, open);
        if (!feasible)
            continue;
        _Alignas(64) double scores[BLOCK_NODES];
        shape_score(shape, &batch, scores);
        if (!shape->has_relative_score) {
            double to_beat = work->count ? work->totals[work->count - 1] : -INFINITY;
            unsigned lane = cluster->kernels->best(scores, feasible, to_beat);
            feasible = lane == NO_LANE ? 0 : BIT(lane);
        }
        EACH_BIT (lane, feasible)
            workspace_add(work, batch.first + (node_id)lane, 1, scores[lane]);
    }
}

static stow_status find_barred(struct cluster *cluster, const struct shape *shape, task_id task,
                               struct barred *barred)
{
    uint64_t *set = cluster->cache.workspace->barred;
    EACH_IN (i, &cluster->holders) {
        node_id node = task_at(cluster, cluster->holders.at[i])->held_node;
        bool admitted;
        if (bits_has(set, node) || !hold_binds(cluster, cluster->holders.at[i], task))
            continue;
        TRY(holds_admit(cluster, shape, task, node, &admitted));
        if (admitted)
            continue;
        if (!vec_push(barred, node))
            return STOW_ENOMEM;
        bits_add(set, node);
    }
    return STOW_OK;
}

static node_id best_node(struct cluster *cluster, struct shape *shape, const struct barred *barred)
{
    bool comes_often = shape->was_asked &&
                       cluster->journal.head - shape->asked_at <= ranking_patience(cluster, shape);
    shape->was_asked = true;
    shape->asked_at = cluster->journal.head;
    shape->search_debt = comes_often ? shape->search_debt : 0;
    node_id found;
    if (!(comes_often && shape->ranking) && search_best(cluster, shape, &found))
        return found;
    if (!comes_often || shape->reads_everything || shape->too_many_buckets ||
        !ranking_nominate(cluster, shape, barred->at, barred->count))
        pass(cluster, shape);
    return workspace_winner(cluster, shape, 0);
}

stow_status choose_node(struct cluster *cluster, task_id task, node_id *out)
{
    *out = NO_NODE;
    if (!cluster->node_count)
        return STOW_OK;
    struct shape *shape;
    TRY(shape_of(cluster, task, &shape));
    node_id held = task_at(cluster, task)->held_node;
    if (held != NO_NODE) {
        bool admitted;
        TRY(holds_admit(cluster, shape, task, held, &admitted));
        if (admitted) {
            *out = held;
            return shape_check(cluster);
        }
    }
    struct barred barred = {0};
    stow_status status = find_barred(cluster, shape, task, &barred);
    if (status == STOW_OK)
        *out = cluster->chance.sample ? sample_best(cluster, shape, chance_number(cluster, task))
                                      : best_node(cluster, shape, &barred);
    EACH_IN (i, &barred)
        bits_remove(cluster->cache.workspace->barred, barred.at[i]);
    vec_free(&barred);
    return status == STOW_OK ? shape_check(cluster) : status;
}

stow_status choose_foresee(struct cluster *cluster, task_id task)
{
    struct shape *shape;
    TRY(shape_of(cluster, task, &shape));
    shape->was_asked = true;
    shape->asked_at = cluster->journal.head;
    return STOW_OK;
}

stow_status choose_accept(struct cluster *cluster, task_id task, node_id node)
{
    struct shape *shape;
    LIST(struct grant) grants;
    TRY(shape_of(cluster, task, &shape));
    TRY(holds_grant(cluster, shape, task, node, &grants));
    if (task_at(cluster, task)->held_node == NO_NODE)
        return task_bind(cluster, task, node, grants);
    struct transaction both = transaction_begin(cluster);
    stow_status status = task_hold(cluster, task, NO_NODE, 0);
    if (status == STOW_OK)
        status = task_bind(cluster, task, node, grants);
    return transaction_end(cluster, both, status);
}
