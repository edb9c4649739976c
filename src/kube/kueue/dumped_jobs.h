/* Makes a job of each Workload in the dump, and finds its pods. */
#ifndef KUBE_KUEUE_DUMPED_JOBS_H
#define KUBE_KUEUE_DUMPED_JOBS_H

#include "kube/kueue/state.h"

static inline bool dumped_jobs_is_live(const struct kueue_workload *workload)
{
    return !workload->is_finished && workload->is_active && !workload->object.proposed;
}

void dumped_jobs_add(struct kueue *kueue);
/* Sets the `uses` and `node_uses` of a job that the dump shows as admitted. */
void dumped_jobs_restore_usage(struct kueue *kueue, struct kueue_job *job);

/* Returns `spec` with a doubt, which `--assume add-ons` accepts, or with none for NULL. A copy of
 * the pod that replaces it gets the doubt `of_replacement`. */
const struct pod_spec *dumped_jobs_doubt_spec(struct kube *kube, const struct pod_spec *spec,
                                              const char *doubt, const char *of_replacement);

/* Returns the scheduling gates that are not Kueue's. */
LIST(char) dumped_jobs_other_gates(struct atoms *atoms, LIST(char) gates);

#define DOUBT_OF_LOST_DOMAIN                                                                       \
    "has its topology domain from Kueue, and stowplan cannot tell where Kueue would put its "      \
    "replacement"
#define DOUBT_OF_NEW_WORKLOAD                                                                      \
    "would be replaced by a pod that waits in Kueue's queue again, and may not get the same quota"

#endif
