/* Proofs, by counting, that no order of tasks and no choice of nodes would change an outcome. A
 * proof makes the reruns unnecessary. Call each function while the outcome is in effect. A result
 * of false means only that there is no proof. */
#ifndef WHATIF_QUESTIONS_ORDER_PROOFS_H
#define WHATIF_QUESTIONS_ORDER_PROOFS_H

#include "whatif/questions/trial.h"

/* Returns true if every order would also have placed the tasks that this outcome placed. */
bool outcome_always_succeeds(struct simulation *sim, const struct outcome *outcome);
/* Returns true if the run that began with `trial` was one of identical tasks, of which every order
 * would have placed as many. */
bool run_places_as_many_in_any_order(struct simulation *sim, struct trial trial,
                                     const struct outcome *outcome);
/* Returns whether an unplaced task of the trial did get a node, but cannot start there. It might
 * start on another node, so outcome_always_fails() does not apply. */
bool outcome_has_start_failure(const struct simulation *sim, struct trial trial,
                               const struct outcome *outcome);
/* Returns true if every order would have left a required task unplaced. Set `stalls` if a rollout
 * stalled, since in another order it might have continued and freed room. */
bool outcome_always_fails(struct simulation *sim, const struct outcome *outcome, bool stalls);
/* Returns true if a required task would be unplaced even if all the enabled nodes were empty. */
bool outcome_fails_on_empty_nodes(struct simulation *sim, const struct outcome *outcome);

#endif
