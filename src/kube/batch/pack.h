/* The profile `pack`: our own score and order, on top of any of the three configurations. */
#ifndef KUBE_BATCH_PACK_H
#define KUBE_BATCH_PACK_H

#include "kube/batch/config.h"
#include "sched/plugins/devices.h"

#define GPU_RESOURCE "nvidia.com/gpu"

const struct device_settings *pack_devices(struct kube *kube);
void pack_install(struct kube *kube, struct batch_config *config);

/* For a cluster that changes: surveys its tasks again if enough have come. `*due_at` starts at 0.
 */
void pack_update_forecast(struct cluster *cluster, uint64_t *due_at);

#endif
