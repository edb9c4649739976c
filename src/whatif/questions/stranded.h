/* Proves that a loss fails in every order, by finding one stranded task. That is a task whose
 * replacement may use only the lost nodes, as when its volume is in the lost zone. The proof moves
 * one task, where the loss of a zone moves tens of thousands. */
#ifndef WHATIF_QUESTIONS_STRANDED_H
#define WHATIF_QUESTIONS_STRANDED_H

#include "whatif/questions/simulation.h"

/* Call this after a run, and after the frontend's prepare(). It changes nothing. A result of false
 * means only that there is no proof. */
bool removal_strands_a_task(struct simulation *sim, const struct node_list *nodes,
                            enum removal_mode how);

#endif
