/* The parts of read_kueue_request() that the reader of Workloads uses too. */
#ifndef KUBE_OBJECTS_READ_KUEUE_REQUEST_H
#define KUBE_OBJECTS_READ_KUEUE_REQUEST_H

#include "kube/objects/read.h"

/* Returns the first label or annotation of Kueue that could change an admission, and that stowplan
 * does not model. */
const char *kueue_unmodelled_key(struct reader *r, const struct doc *metadata);
/* Returns NULL if nothing is asked. */
const struct kueue_topology_request *
kueue_topology_request_make(struct reader *r, const char *required, const char *preferred,
                            bool is_unconstrained, struct kueue_topology_request rest);

#endif
