/* The doubts about a pod's devices that depend on whether it got a node. */
#ifndef KUBE_WHATIF_DEVICE_DOUBTS_H
#define KUBE_WHATIF_DEVICE_DOUBTS_H

#include "kube/objects/kube.h"

struct device_doubt {
    const char *reason; /* NULL if the result stands */
    enum assumption assumption;
};

/* Returns why the result for a translated pod, whether it `fits` or not, cannot be trusted. */
struct device_doubt device_doubt_of(struct kube *kube, const struct pod *pod, bool fits);
/* Records what a pod that fits assumes about devices. */
void device_doubts_note_assumptions(struct kube *kube, const struct pod *pod);
/* Records why the counts of the devices that are in use and free cannot be trusted, if so. */
void device_doubts_note_totals(struct kube *kube);
/* Records what the devices that a placed pod has been given assume. */
void device_doubts_note_grants(struct kube *kube, const struct pod *pod);

#endif
