/* The next pod that a controller would make, as far as one of its pods shows it. */
#ifndef ASK_SUCCESSOR_H
#define ASK_SUCCESSOR_H

#include "ask/scene.h"

/* A copy, as kube_scene_copy() makes it, that has been through admission and the quotas. Sets
 * `*refusal` to why it would not be created, or NULL. */
struct pod *successor_admit(struct kube_scene *ks, const struct pod *pod, const char **refusal);

/* A victim of preemption moves as the task that it is. Returns why the pod that would really take
 * its place might not run on `node`, or NULL. `memo` is the caller's, and begins empty. */
const char *successor_doubt(struct kube *kube, struct map *memo, const struct pod *victim,
                            const char *node);

/* The key of a claim of the pod that only one node can attach at a time, from the volume `*cursor`
 * on; or NULL. */
const char *successor_next_lone_claim(struct kube *kube, const struct pod *pod, size_t *cursor);

#endif
