/* The first steps of a victim strategy: checking that evictions could help on a node, and listing
 * the tasks there that may be evicted. They are inline, so each strategy gets its own fast loop. */
#ifndef SCHED_PREEMPT_CANDIDATES_H
#define SCHED_PREEMPT_CANDIDATES_H

#include "sched/engine/diagnosis.h"
#include "sched/preempt/victims.h"

/* Returns whether the task may be evicted, considered alone. It may set the fields of `victim` that
 * the strategy's order reads. */
typedef bool candidate_test(const struct victim_search *search, struct victim *victim);
/* Returns whether `a` is more important than `b`, and so should be evicted later. */
typedef bool candidate_order(const struct victim *a, const struct victim *b);

/* Sets `*out` if the node rejects the task, and only for reasons that evictions could change. */
static inline stow_status evictions_could_help(const struct victim_search *search, node_id node,
                                               bool *out)
{
    return diagnose_node(search->cluster, search->class, search->task, node, NULL, out);
}

/* Sorts an array of `type` with a Shell sort, in which `comes_before` is inlined. The tasks of an
 * ordinary node get only the last pass, which is an insertion sort. */
#define SORT_CANDIDATES(type, items, count, comes_before)                                          \
    for (size_t gap = (count) <= 128 ? 1 : (count) / 3; gap;                                       \
         gap = gap > 4 ? (gap * 5 / 11) | 1 : gap > 1) {                                           \
        for (size_t next = gap; next < (count); next++) {                                          \
            type moving = (items)[next];                                                           \
            size_t at = next;                                                                      \
            for (; at >= gap && comes_before(&moving, &(items)[at - gap]); at -= gap)              \
                (items)[at] = (items)[at - gap];                                                   \
            (items)[at] = moving;                                                                  \
        }                                                                                          \
    }

__attribute__((always_inline)) static inline void
candidates_sort(struct victim *victims, size_t count, candidate_order *is_more_important)
{
    /* A node lists its newest task first, and old tasks tend to be the more important. Reversing
     * the list therefore leaves the sort little to do. */
    for (size_t i = 0, j = count; i + 1 < j; i++, j--) {
        struct victim swapped = victims[i];
        victims[i] = victims[j - 1];
        victims[j - 1] = swapped;
    }
    SORT_CANDIDATES(struct victim, victims, count, is_more_important);
}

/* Fills the search's `victims` with the node's tasks that pass `may_evict`, the most important
 * first. */
__attribute__((always_inline)) static inline stow_status
candidates_list(struct victim_search *search, node_id node, candidate_test *may_evict,
                candidate_order *is_more_important)
{
    const struct cluster *cluster = search->cluster;
    search->victims.count = 0;
    if (!vec_reserve(&search->victims, cluster->nodes[node].task_count))
        return STOW_ENOMEM;
    EACH_TASK_ON (id, cluster, node) {
        struct victim victim = victim_of_task(cluster, id);
        if ((search->only_terminating && !task_at(cluster, id)->terminating) ||
            !may_evict(search, &victim))
            continue;
        vec_put(&search->victims, victim);
        search->has_budgets |= task_at(cluster, id)->group->budgets != NULL;
    }
    candidates_sort(search->victims.at, search->victims.count, is_more_important);
    return STOW_OK;
}

#endif
