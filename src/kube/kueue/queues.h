/* Builds the tree of ClusterQueues and cohorts, and finds each job's queue. */
#ifndef KUBE_KUEUE_QUEUES_H
#define KUBE_KUEUE_QUEUES_H

#include "kube/kueue/state.h"

#define NO_COLUMN SIZE_MAX

void queues_build(struct kueue *kueue);
/* Returns NO_COLUMN if no queue has quota for this pair. */
size_t queues_column(const struct kueue *kueue, const char *flavor, const char *resource);
/* Sets the job's `queue`. If the job cannot enter it, also sets `fixed_refusal` or `fixed_doubt`.
 */
void queues_route(struct kueue *kueue, struct kueue_job *job);

/* Return the doubt about a job that depends on objects that the input lacks, or on a feature. */
const char *queues_needs_objects(struct kube *kube, const char *what);
const char *queues_not_modelled(struct kube *kube, const char *what);

#endif
