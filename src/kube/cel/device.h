/* The value of the variable `device`. */
#ifndef KUBE_CEL_DEVICE_H
#define KUBE_CEL_DEVICE_H

#include "kube/cel/cel.h"
#include "kube/cel/value.h"

struct cel_value cel_device_value(struct cel_run *run, const struct cel_device *device);

#endif
