/* Divides the new pods of a proposal into the jobs that Kueue's integrations would make. */
#ifndef KUBE_KUEUE_NEW_JOBS_H
#define KUBE_KUEUE_NEW_JOBS_H

#include "kube/kueue/state.h"

void new_jobs_add(struct kueue *kueue, const struct workload_change_list *changes);
/* Returns the LocalQueue that a new pod enters, which is `default` if it names none and that
 * exists. Returns NULL if there is none. */
const char *new_jobs_queue_of(struct kube *kube, const struct pod *pod);

#endif
