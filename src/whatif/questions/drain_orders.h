/* Makes the same drains in several orders side by side, so that a search can check each wave in all
 * of them before it chooses the next.
 *
 * What a wave must move depends on where the earlier waves put their tasks, which differs in each
 * order. So for waves each rerun keeps its own copy of the simulation, in a worker process, and the
 * default order has the caller's. No order ever has to repeat a wave that has been kept.
 *
 * A consolidation keeps no drain, so an order is only a run, which is quick to make again. One
 * process for each core then takes the orders in turn. */
#ifndef WHATIF_QUESTIONS_DRAIN_ORDERS_H
#define WHATIF_QUESTIONS_DRAIN_ORDERS_H

#include "whatif/questions/drain_blame.h"

struct drain_orders_def {
    bool plans_waves;
    size_t reruns;           /* how many orders there are besides the default; at most MIN_RERUNS */
    size_t answer_run_order; /* the order in which the answer will place the pending tasks */
    bool run_varies;         /* each rerun of the drains follows the same rerun of the run */
    /* If this is not NULL, the default order is the answer itself. The caller then makes its run,
     * after drain_orders_begin(), and the result of each drain that is kept is added here. */
    struct removal_result_list *answer;
};

struct drain_orders;

/* Makes the run in each order. Call it before the run. Returns NULL, and changes nothing, if the
 * system has too few processes or too little memory for waves. */
struct drain_orders *drain_orders_begin(struct simulation *sim, struct drain_orders_def def);
/* Undoes everything since drain_orders_begin(), unless that is the answer. */
void drain_orders_end(struct drain_orders *orders);

/* Calls drain_or_blame() in each order, and returns whether the drain works in all. The drain is
 * undone unless drain_orders_keep() is the next call. `out` is overwritten. */
bool drain_orders_try(struct drain_orders *orders, const struct node_list *nodes, double room,
                      struct blame *out);
/* Does the same in only the orders that are most likely to fail. The drain cannot be kept. */
bool drain_orders_try_hardest(struct drain_orders *orders, const struct node_list *nodes,
                              double room, struct blame *out);
/* Does the same in the other orders that a plain `drain` tries, and ignores `room`. No drain may
 * have been kept yet, and this one cannot be. */
bool drain_orders_try_plain(struct drain_orders *orders, const struct node_list *nodes, double room,
                            struct blame *out);
/* Returns how many tasks the nodes have in the default order. */
size_t drain_orders_count_tasks(struct drain_orders *orders, const struct node_list *nodes);
/* Keeps the wave that has just worked, and brings its nodes back empty. */
void drain_orders_keep(struct drain_orders *orders);
/* Calls blame_undrainable() in those orders. `out` is overwritten. */
void drain_orders_try_each(struct drain_orders *orders, const struct node_list *nodes,
                           struct blame *out);

/* Does what nodes_within_budgets() does, for all the orders at once. A node that is within the
 * budgets is chosen only if `takes` returns true. */
struct node_list drain_orders_within_budgets(struct drain_orders *orders,
                                             const struct node_list *nodes,
                                             bool (*takes)(void *context, node_id node),
                                             void *context);

#endif
