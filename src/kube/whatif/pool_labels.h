/* The labels in which Kubernetes's providers and installers record a node's pool and instance type.
 * Each function returns their keys, the most specific first. */
#ifndef KUBE_WHATIF_POOL_LABELS_H
#define KUBE_WHATIF_POOL_LABELS_H

#include "base/core/atom.h"

LIST(char) kube_pool_keys(struct atoms *atoms);
LIST(char) kube_instance_type_keys(struct atoms *atoms);

#endif
