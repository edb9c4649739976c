/* Drains and losses come after the play, and where that puts its tasks may decide them. These try
 * them after each rerun of the play. */
#ifndef WHATIF_QUESTIONS_REMOVAL_ORDER_H
#define WHATIF_QUESTIONS_REMOVAL_ORDER_H

#include "whatif/questions/removal.h"

struct removal_order_check {
    size_t rerun;                /* the rerun of it that the answer is to follow */
    uint64_t *failed;            /* a set of the regions whose future fails after some play */
    bool fails_in_default_order; /* after that of our own order, for some region */
};

/* Before the play. It changes nothing. */
struct removal_order_check removal_check_orders(struct simulation *sim,
                                                const struct node_group_list *groups,
                                                enum removal_mode how);
/* The same, for whether there are none that fail. It stops at the first. */
bool removal_passes_in_all_orders(struct simulation *sim, const struct node_group_list *groups,
                                  enum removal_mode how);
/* Puts in doubt each of the regions' futures that has failed after another play. */
void removal_mark_order_dependent(struct simulation *sim, const struct removal_order_check *check,
                                  struct removal_result *results, size_t count);

/* The set of the regions that are tried after a play: none if it has placed nothing, and of many,
 * only those where it has put something. The caller frees it. */
uint64_t *removal_groups_to_check(const struct cluster *cluster, const struct outcome *run,
                                  const struct node_group_list *groups);

#endif
