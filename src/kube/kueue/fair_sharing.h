/* Finds out whether Kueue's fair sharing, which is not modelled, could have changed a decision.
 *
 * It changes only the order of the jobs that wait together, and whom a job may preempt in other
 * queues. The order matters only if one of those jobs is admitted and one lacks what others use. */
#ifndef KUBE_KUEUE_FAIR_SHARING_H
#define KUBE_KUEUE_FAIR_SHARING_H

#include "kube/kueue/state.h"

void fair_sharing_reset(const struct kueue *kueue, struct kueue_node *root);
/* Begins a new set of jobs that wait together. */
void fair_sharing_begin_cycles(struct kueue_node *root);
/* Notes the outcome of one attempt to admit the job. */
void fair_sharing_note_attempt(const struct kueue_job *job, bool has_victims);

#endif
