/* Predicts what Volcano, YuniKorn or the coscheduling plugin would do, without stowplan's
 * improvements.
 *
 * Where the input determines what that scheduler does, an emulation of its rules
 * (sched/queue/emulation.h) replaces ours, and a refusal says if our rules would do better. Where
 * the input does not, the pod is placed by our rules and its answer is in doubt.
 *
 *   predict.c         installs the emulation, and describes how our rules differ
 *   predict_doubts.c  finds the doubts */
#ifndef KUBE_BATCH_PREDICT_H
#define KUBE_BATCH_PREDICT_H

#include "kube/batch/batch_state.h"
#include "sched/queue/attempt.h"

/* The start of a hint. A verb follows it. */
#define STOWPLAN_DOES_BETTER "stowplan run (--assume stowplan) would do better, as it "

/* Completes the emulation and the policy of a configuration that has just been read. */
void predict_install(struct batch_state *b);
/* Returns the emulation that applies to the job, or NULL if our own rules do. */
const struct emulation *predict_emulation_of(const struct batch_state *b,
                                             const struct batch_job *job);
/* For a pending pod that the emulated scheduler does not place, returns a hint about how our rules
 * would. Returns NULL if they would not either. */
const char *predict_improvement(struct batch_state *b, const struct pod *pod);

/* Marks the pods of an attempt whose outcome is in doubt. It is the tree's `on_attempt` in every
 * offline question, with the batch state as its context. */
void predict_add_doubts(void *context, const struct attempt *a);

#endif
