/* Writes a grant as the `status.allocation` of a ResourceClaim, as kube-scheduler's allocator
 * would. */
#ifndef KUBE_SCHEDULER_ALLOCATION_RESULT_H
#define KUBE_SCHEDULER_ALLOCATION_RESULT_H

#include "base/output/json.h"
#include "kube/informer/live_device_fields.h"
#include "kube/objects/kube.h"
#include "sched/engine/device_model.h"

/* Returns whether the store still has each of the devices, and the class of its request. */
bool allocation_result_is_writable(struct kube *kube, const struct resource_claim *claim,
                                   const struct device_allocation *devices);
/* Writes the field "allocation", for a pod on `node`. The allocation must be writable. */
void allocation_result_write(json_writer *json, struct kube *kube,
                             const struct resource_claim *claim,
                             const struct device_allocation *devices, const char *node);

#endif
