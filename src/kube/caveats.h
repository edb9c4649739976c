/* What can go wrong with a proposal beyond the scheduler's rules. Each call notes what it finds as
 * assumed, or as unknown where a yes would be likely to be false. */
#ifndef KUBE_CAVEATS_H
#define KUBE_CAVEATS_H

#include "kube/kube.h"

/* For a pod that is about to be admitted to the named namespace. It may set `spec->unmodelled`. */
void caveats_of_namespace(struct kube *kube, const char *name, struct pod_spec *spec);
/* Call before the node is put in the engine. */
void caveats_of_node(struct kube *kube, const struct kube_node *node);

#endif
