/* The value of the variable `device`. */
#ifndef KUBE_CEL_DEVICE_H
#define KUBE_CEL_DEVICE_H

#include "kube/cel/cel.h"
#include "kube/cel/value.h"

/* The maps of a device that an expression may look into. The others are left empty. */
struct cel_device_maps {
    bool attributes, capacity;
};

struct cel_value cel_device_value(struct cel_run *run, const struct cel_device *device,
                                  struct cel_device_maps needed);

#endif
