/* Works out the latest time at which a pod's room is free, from its own deadline and its job's. A
 * pod that its controller would replace keeps its room for as long as the replacements may run. */
#ifndef KUBE_OBJECTS_POD_LIFETIME_H
#define KUBE_OBJECTS_POD_LIFETIME_H

#include "kube/objects/kube.h"

/* Each limit includes the pod's grace period, and is NEVER if there is none. The first to pass ends
 * the pod. */
struct pod_lifetime {
    int64_t ends_at;
    int64_t job_seconds; /* from the start of a job that is suspended or proposed */
    int64_t run_seconds; /* from when the pod, or a replacement for it, gets a node */
};

/* `also` is a further deadline of the pod's job, such as Kueue's. */
struct pod_lifetime pod_lifetime(struct kube *kube, const struct pod *pod,
                                 struct job_deadline also);

#endif
