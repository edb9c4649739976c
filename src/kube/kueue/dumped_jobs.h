/* Makes a job of each Workload in the dump. The pods of a suspended job do not exist yet, so they
 * are made from its Workload, and added to the dump's pending pods. */
#ifndef KUBE_KUEUE_DUMPED_JOBS_H
#define KUBE_KUEUE_DUMPED_JOBS_H

#include "kube/kueue/state.h"

void dumped_jobs_add(struct kueue *kueue);
/* Sets the `uses` and `node_uses` of a job that the dump shows as admitted. */
void dumped_jobs_restore_usage(struct kueue *kueue, struct kueue_job *job);

/* Returns `spec` with a doubt, which `--assume add-ons` accepts, or with none for NULL. A copy of
 * the pod that replaces it gets the doubt `of_replacement`. */
const struct pod_spec *dumped_jobs_doubt_spec(struct kube *kube, const struct pod_spec *spec,
                                              const char *doubt, const char *of_replacement);

#define DOUBT_OF_LOST_DOMAIN                                                                       \
    "has its topology domain from Kueue, and stowplan does not model how Kueue replaces a node"
#define DOUBT_OF_NEW_WORKLOAD                                                                      \
    "would be replaced by a pod that waits in Kueue's queue again, which stowplan does not model"

#endif
