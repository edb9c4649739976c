/* Proofs, by counting, that no order of tasks and no choice of nodes would change an outcome. They
 * spare the reruns. Call each while the outcome stands. False does not mean that some order would.
 */
#ifndef WHATIF_QUESTIONS_ORDER_PROOFS_H
#define WHATIF_QUESTIONS_ORDER_PROOFS_H

#include "whatif/questions/trial.h"

/* Every order would have placed as much. */
bool outcome_always_succeeds(struct simulation *sim, const struct outcome *outcome);
/* Whether a task that was missed in the trial has a node, and cannot start there. Another node
 * might do, so the next does not apply. */
bool outcome_has_start_failure(const struct simulation *sim, struct trial trial,
                               const struct outcome *outcome);
/* Every order would have left out a task that is asked about. A rollout that `stalls` might have
 * gone on in another, and freed room. */
bool outcome_always_fails(struct simulation *sim, const struct outcome *outcome, bool stalls);
/* The same, even if the open nodes were empty. */
bool outcome_fails_on_empty_nodes(struct simulation *sim, const struct outcome *outcome);

#endif
