/* The profile "pack", which adds stowplan's own packing scores and shortest-job-first order to any
 * of the three configurations. */
#ifndef KUBE_BATCH_PACK_H
#define KUBE_BATCH_PACK_H

#include "kube/batch/config.h"
#include "sched/plugins/devices.h"

#define GPU_RESOURCE "nvidia.com/gpu"

/* Returns the settings that tell the packing plugins which resources are accelerators. */
const struct device_settings *pack_devices(struct kube *kube);
void pack_install(struct kube *kube, struct batch_config *config);

/* Recomputes the forecast of a changing cluster if enough new tasks have arrived. `*due_at` starts
 * at 0. */
void pack_update_forecast(struct cluster *cluster, uint64_t *due_at);

#endif
