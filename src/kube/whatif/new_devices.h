/* The devices of a node that is made up: a copy of the ResourceSlices of the node that its type is
 * like, or those that the type states. */
#ifndef KUBE_WHATIF_NEW_DEVICES_H
#define KUBE_WHATIF_NEW_DEVICES_H

#include "kube/objects/device_objects.h"
#include "kube/objects/kube.h"
#include "sched/engine/device_model.h"

/* What has been worked out so far. A zeroed struct is empty. */
struct new_devices {
    struct map pools;             /* a node's name, or a list of stated devices -> their pools */
    struct map unique_attributes; /* an attribute's name -> whether it identifies a device */
};

/* Returns the pools of a new node like the node of this name. */
LIST(struct device_pool) new_devices_like(struct new_devices *known, struct kube *kube,
                                          const char *node);
/* Returns the pools of a new node whose type states its devices. */
LIST(struct device_pool) new_devices_stated(struct new_devices *known, struct kube *kube,
                                            LIST(struct stated_devices) stated);
void new_devices_free(struct new_devices *known);

#endif
