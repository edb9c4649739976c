/* Checks a batch as a plain `drain` of its nodes would. A user can ask that about the first batch
 * of a plan, and must not get a worse answer. A search's own orders are not enough: `drain` also
 * varies the drain alone, really cordons the nodes, compares all nodes in its default order, and
 * may make more reruns of one batch than a search makes of a whole plan. */
#ifndef WHATIF_QUESTIONS_DRAIN_PLAIN_H
#define WHATIF_QUESTIONS_DRAIN_PLAIN_H

#include "whatif/questions/removal.h"

/* Makes the attempt that `drain` makes in one order after its run, leaves it in effect, and returns
 * whether it works. */
bool plain_drain_attempt(struct simulation *sim, const struct node_list *nodes, size_t order,
                         struct outcome *out);
/* Returns whether an attempt depends on how many tasks have arrived in those before it, as a
 * shuffle of pending tasks and the forecast of `pack` do. Call it after the run. */
bool plain_drain_attempts_are_linked(struct simulation *sim);
/* Returns whether the drain works in every order that `drain` tries. Call it before the run, which
 * it makes in `run_order`. It changes nothing. */
bool plain_drain_passes(struct simulation *sim, const struct node_list *nodes, size_t run_order);

#endif
