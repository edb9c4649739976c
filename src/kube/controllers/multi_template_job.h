/* Models the controllers of workloads with several pod templates, Volcano's Job and the
 * LeaderWorkerSet, which create both pods and PodGroups. */
#ifndef KUBE_CONTROLLERS_MULTI_TEMPLATE_JOB_H
#define KUBE_CONTROLLERS_MULTI_TEMPLATE_JOB_H

#include "kube/controllers/reconcile.h"
#include "kube/objects/annotations.h"

/* Returns how many pods the workload has. The count cannot overflow. */
int64_t multi_template_job_size(const struct multi_template_job *multi_template);
/* Fills in the change that the workload makes, and adds its PodGroups to the store. */
void multi_template_job_reconcile(struct kube *kube,
                                  const struct multi_template_job *multi_template,
                                  struct workload_change *change);

#endif
