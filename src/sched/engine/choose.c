/* Picks one of three ways to find the best node. All three give the same node.
 *
 *  - A task class that is new or seldom used gets a full scan of all nodes (scan.h).
 *  - A class that is used several times, each before much has changed, gets a ranking (ranking.h).
 *  - On a large cluster, a search of the node index (search.h) replaces both, for as long as
 *    searching is cheaper.
 *
 * None of them runs for a class that is known to fit nowhere (no_fit.h). */
#include "sched/engine/choose.h"

#include "base/core/error.h"
#include "base/core/mix.h"
#include "sched/engine/hold.h"
#include "sched/engine/no_fit.h"
#include "sched/engine/ranking.h"
#include "sched/engine/sample.h"
#include "sched/engine/scan.h"
#include "sched/engine/search.h"
#include "sched/engine/transaction.h"
#include "sched/engine/workspace.h"

/* What a choice from a ranking costs, in units of the time that a full scan spends on one node. */
enum {
    RANKING_COST = 200,
    RANKING_COST_PER_CHANGE = 8,
};

enum {
    /* Building a ranking costs about this many scans, and most classes have fewer tasks. */
    SCANS_BEFORE_RANKING = 4,
    /* A task with this many replicas is likely to be followed by more. */
    MANY_REPLICAS = 128,
};

/* The nodes on which the task does not fit once other tasks' holds are counted. */
struct blocked_nodes {
    node_id *at;
    size_t count, capacity;
};

/* Lists the blocked nodes, and adds them to the workspace's `blocked` set. `among` may be NULL. */
static stow_status find_blocked_nodes(struct cluster *cluster, const struct task_class *class,
                                      task_id task, const uint64_t *among,
                                      struct blocked_nodes *blocked)
{
    uint64_t *set = cluster->cache.workspace->blocked;
    EACH_IN (i, &cluster->holders) {
        node_id node = task_at(cluster, cluster->holders.at[i])->held_node;
        bool fits;
        if (bits_has(set, node) || (among && !bits_has(among, node)) ||
            !hold_blocks(cluster, cluster->holders.at[i], task))
            continue;
        TRY(fits_with_holds(cluster, class, task, node, &fits));
        if (fits)
            continue;
        if (!vec_push(blocked, node))
            return STOW_ENOMEM;
        bits_add(set, node);
    }
    return STOW_OK;
}

/* Records a choice for the class. Returns whether the previous one was recent enough for a ranking
 * to catch up. */
static bool note_use(const struct cluster *cluster, struct task_class *class)
{
    uint64_t lag = cluster->journal.head - class->last_used_at;
    uint64_t ranking_cost = RANKING_COST + RANKING_COST_PER_CHANGE * lag;
    bool is_used_often = class->was_used && lag <= ranking_max_lag(cluster, class);
    class->was_used = true;
    class->last_used_at = cluster->journal.head;
    class->search_debt =
        is_used_often && class->search_debt > ranking_cost ? class->search_debt - ranking_cost : 0;
    class->close_scans = is_used_often ? class->close_scans : 0;
    return is_used_often;
}

static node_id best_node(struct cluster *cluster, struct task_class *class, task_id task,
                         const struct blocked_nodes *blocked)
{
    bool is_used_often = note_use(cluster, class);
    uint64_t max_debt =
        (uint64_t)cluster->cache.search_thresholds.max_cost_in_scans * cluster->node_count;
    bool prefers_ranking = is_used_often && (class->ranking || class->search_debt > max_debt);
    node_id found;
    if (!prefers_ranking && search_best(cluster, class, &found))
        return found;
    class->close_scans += is_used_often;
    prefers_ranking |=
        is_used_often && (class->close_scans >= SCANS_BEFORE_RANKING || class->has_slow_score ||
                          task_at(cluster, task)->group->task_count >= MANY_REPLICAS);
    if (!prefers_ranking || class->reads_everything || class->too_many_buckets ||
        !ranking_find_candidates(cluster, class, blocked->at, blocked->count))
        scan_all_nodes(cluster, class);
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
        bool fits;
        TRY(fits_with_holds(cluster, class, task, held, &fits));
        if (fits) {
            *out = held;
            return cache_status(cluster);
        }
    }
    if (no_fit_is_known(cluster, class))
        return cache_status(cluster);
    struct blocked_nodes blocked = {0};
    stow_status status = find_blocked_nodes(cluster, class, task, NULL, &blocked);
    if (status == STOW_OK)
        *out = cluster->perturbation.sample_size
                   ? sample_best(cluster, class, perturbation_task_key(cluster, task))
                   : best_node(cluster, class, task, &blocked);
    if (status == STOW_OK && *out == NO_NODE)
        no_fit_record(cluster, class, blocked.count);
    EACH_IN (i, &blocked)
        bits_remove(cluster->cache.workspace->blocked, blocked.at[i]);
    vec_free(&blocked);
    return status == STOW_OK ? cache_status(cluster) : status;
}

/* Scans the blocks that have nodes of the set. It clears the workspace's `blocked` there. */
static node_id best_node_among(struct cluster *cluster, const struct task_class *class,
                               task_id task, const uint64_t *among, const struct added_score *added)
{
    uint64_t *blocked = cluster->cache.workspace->blocked, seed = cluster->perturbation.tie_seed;
    struct scan scan;
    scan_begin(&scan, cluster, class,
               added  ? KEEP_ALL
               : seed ? KEEP_TIES
                      : KEEP_BEST,
               seed ? mix(seed, perturbation_task_key(cluster, task)) : 0);
    for (node_id index = 0; index < cluster->block_count; index++) {
        if (!among[index])
            continue;
        blocked[index] |= ~among[index];
        scan_block(&scan, index);
        blocked[index] = 0;
    }
    if (added) {
        struct feasible_nodes feasible = workspace_feasible_nodes(cluster);
        added->add(added->context, &feasible, cluster->cache.workspace->totals);
    }
    return workspace_best_node(cluster, class, added != NULL);
}

stow_status choose_node_among(struct cluster *cluster, task_id task, const uint64_t *among,
                              node_id *out)
{
    return choose_node_adding(cluster, task, among, NULL, out);
}

stow_status choose_node_adding(struct cluster *cluster, task_id task, const uint64_t *among,
                               const struct added_score *added, node_id *out)
{
    *out = NO_NODE;
    if (!cluster->node_count)
        return STOW_OK;
    struct task_class *class;
    TRY(task_class_of(cluster, task, &class));
    node_id held = task_at(cluster, task)->held_node;
    bool fits = false;
    if (held != NO_NODE && bits_has(among, held))
        TRY(fits_with_holds(cluster, class, task, held, &fits));
    struct blocked_nodes blocked = {0};
    stow_status status = fits ? STOW_OK : find_blocked_nodes(cluster, class, task, among, &blocked);
    if (status == STOW_OK)
        *out = fits ? held : best_node_among(cluster, class, task, among, added);
    EACH_IN (i, &blocked)
        bits_remove(cluster->cache.workspace->blocked, blocked.at[i]);
    vec_free(&blocked);
    return status == STOW_OK ? cache_status(cluster) : status;
}

stow_status choose_expect_many(struct cluster *cluster, task_id task)
{
    struct task_class *class;
    TRY(task_class_of(cluster, task, &class));
    class->was_used = true;
    class->last_used_at = cluster->journal.head;
    class->close_scans = SCANS_BEFORE_RANKING;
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
