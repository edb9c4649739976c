/* What the controllers of Volcano's Job and of the LeaderWorkerSet make: pods, and their PodGroups.
 */
#ifndef KUBE_CONTROLLERS_MULTI_TEMPLATE_JOB_H
#define KUBE_CONTROLLERS_MULTI_TEMPLATE_JOB_H

#include "kube/controllers/reconcile.h"

#define LWS_LABEL(name) "leaderworkerset.sigs.k8s.io/" name

/* In pods; it does not overflow. */
int64_t multi_template_job_size(const struct multi_template_job *multi_template);
/* Puts the PodGroups in the store. */
void multi_template_job_reconcile(struct kube *kube,
                                  const struct multi_template_job *multi_template,
                                  struct workload_change *change);

#endif
