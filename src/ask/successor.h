/* The next pod that a controller would make, as far as one of its pods shows it. */
#ifndef ASK_SUCCESSOR_H
#define ASK_SUCCESSOR_H

#include "ask/scene.h"

/* A copy, as kube_scene_copy() makes it, that has been through admission and the quotas. Sets
 * `*refusal` to why it would not be created, or NULL. */
struct pod *successor_admit(struct kube_scene *ks, const struct pod *pod, const char **refusal);

/* The pod's direct controller, if the input has it; or NULL. */
const struct workload *successor_maker(const struct kube *kube, const struct pod *pod);

/* The key of a claim of the pod that only one node can attach at a time, from the volume `*cursor`
 * on; or NULL. */
const char *successor_next_lone_claim(struct kube *kube, const struct pod *pod, size_t *cursor);

#endif
