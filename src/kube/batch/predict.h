/* Predicting Volcano, YuniKorn and scheduler-plugins' coscheduling, without our improvements.
 *
 * Where the input settles what the peer does, its rules (sched/queue/emulation.h) take the place of
 * ours, and a refusal says where ours would do better. Where it does not, the pod is placed by our
 * rules, and its answer is in doubt.
 *
 *   predict.c  the rules, and the words        predict_doubts.c  the doubts */
#ifndef KUBE_BATCH_PREDICT_H
#define KUBE_BATCH_PREDICT_H

#include "kube/batch/batch_state.h"
#include "sched/queue/attempt.h"

/* A verb follows it. */
#define STOWPLAN_DOES_BETTER "stowplan run (--assume stowplan) would do better, as it "

/* Completes the peers and the policy of a configuration that has just been read. */
void predict_install(struct batch_state *b);
/* NULL where our own rules hold. */
const struct emulation *predict_peer_of(const struct batch_state *b, const struct batch_job *job);
/* For a pod in line that the peer does not place: how our rules would, or NULL if they would not.
 */
const char *predict_improvement(struct batch_state *b, const struct pod *pod);

/* The tree's `on_attempt`, in any offline question. The context is the batcher. */
void predict_add_doubts(void *context, const struct attempt *a);

#endif
