/* Finds where KAI might do otherwise than the queue tree has done. Each function returns the
 * reason, or NULL.
 *
 *   success_doubts.c  KAI might not place what the tree has placed
 *   failure_doubts.c  it might place what the tree has not, by moving or evicting other pods */
#ifndef KUBE_KAI_DOUBTS_H
#define KUBE_KAI_DOUBTS_H

#include "kube/kai/state.h"
#include "sched/queue/attempt.h"

const char *kai_doubt_success(struct kai_state *kai, const struct attempt *a);
/* The task is pending at the end of a plan. */
const char *kai_doubt_failure(struct kai_state *kai, task_id task);
/* Returns whether KAI charges a queue for GPUs of the pod that are no request for nvidia.com/gpu.
 */
bool kai_has_uncounted_gpus(const struct pod_spec *spec);

#endif
