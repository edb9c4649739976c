/* Checks whether a removal depends on the order of the run before it. Where the run puts its tasks
 * can decide whether a drain or a loss succeeds, so these functions repeat the removal after each
 * rerun of the run. */
#ifndef WHATIF_QUESTIONS_REMOVAL_ORDER_H
#define WHATIF_QUESTIONS_REMOVAL_ORDER_H

#include "whatif/questions/removal.h"

struct removal_order_check {
    size_t rerun;                /* the rerun of the run that the answer should use */
    uint64_t *failed;            /* a bit set of the groups whose removal fails after some run */
    bool fails_in_default_order; /* some group fails after the run in the default order */
};

/* Tries the removal of each group after each rerun. Call it before the run. It changes nothing, and
 * the caller frees `failed`. */
struct removal_order_check removal_check_orders(struct simulation *sim,
                                                const struct node_group_list *groups,
                                                enum removal_mode how);
/* Does the same, but only returns whether no removal fails. It stops at the first failure. */
bool removal_passes_in_all_orders(struct simulation *sim, const struct node_group_list *groups,
                                  enum removal_mode how);
/* Marks the result of each group that failed after some run as depending on order. */
void removal_mark_order_dependent(struct simulation *sim, const struct removal_order_check *check,
                                  struct removal_result *results, size_t count);

/* Returns a bit set of the groups whose removal is worth trying after a run, which the caller
 * frees. The set is empty if the run placed nothing. If there are many groups, it holds only those
 * in which the run placed a task. */
uint64_t *removal_groups_to_check(const struct cluster *cluster, const struct outcome *run,
                                  const struct node_group_list *groups);
/* Returns a priority from which on a running task keeps its node in every order of the run that is
 * in effect, or INT64_MAX if there is none. */
int64_t run_safe_priority(struct simulation *sim, const struct outcome *run);

#endif
