/* Explains in words why a pod gets no devices. Every string returned is an atom. */
#ifndef KUBE_TRANSLATE_DEVICE_MESSAGES_H
#define KUBE_TRANSLATE_DEVICE_MESSAGES_H

#include "kube/objects/kube.h"
#include "sched/plugins/device_claims.h"

/* Returns the filter with this reason if it has rejected a node, or else NULL. `refusals` is from
 * diagnose_nodes(). */
const struct filter *device_filter_that_refused(const struct task_class *class,
                                                const uint32_t *refusals, enum reason reason);
/* Returns the failure on the first node that the filter with this reason is the first to reject.
 * Its cause is DEVICE_CAUSE_NONE if there is no such node. */
struct device_failure device_first_failure(struct kube *kube, const struct task_class *class,
                                           const struct pod *pod, const uint32_t *refusals,
                                           enum reason reason);

/* Returns kube-scheduler's message for a failure of REASON_DEVICE_ERROR. */
const char *device_error_message(struct kube *kube, const struct pod *pod,
                                 const struct device_failure *failure);
/* Returns the reason for "cannot tell", for a failure of REASON_DEVICES_UNDECIDED. */
const char *device_undecided_reason(struct kube *kube, const struct pod *pod,
                                    const struct device_failure *failure);

/* Returns the key of an allocated claim of a pending pod that rules out some node, and that is
 * reserved for nobody else, or NULL. kube-scheduler deallocates it if the pod fits nowhere. */
const char *device_claim_to_deallocate(struct kube *kube, const struct pod *pod);

#endif
