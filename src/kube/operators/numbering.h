/* Numbers the pods of pools that share one series of numbers, as Strimzi's node pools do. A pod's
 * number is in the names of its claims, so it decides which volumes the pod gets. */
#ifndef KUBE_OPERATORS_NUMBERING_H
#define KUBE_OPERATORS_NUMBERING_H

#include "kube/objects/field.h"
#include "kube/objects/pod_set.h"

struct numbering;

/* Reads the `numbering` of an entry. Returns NULL if `doc` is NULL. The result lives as long as the
 * struct kube. */
const struct numbering *numbering_read(struct reader *r, const struct doc *doc);
/* Sets the ordinals of the workload's pod set. Returns why they are in doubt, or NULL. */
const char *numbering_assign(struct kube *kube, const struct numbering *numbering,
                             const struct workload *workload, struct pod_set *set);

#endif
