/* Decides whether a pod that a controller waits for will be ready, and has the messages about such
 * waits. A new pod is taken to be ready as soon as it can start. */
#ifndef KUBE_CONTROLLERS_READINESS_H
#define KUBE_CONTROLLERS_READINESS_H

#include "kube/objects/kube.h"

#define READINESS_HINT "is not ready; if it will be, pass --assume ready"

/* Returns whether a pod in the dump is not ready although it has started, or is failing to start.
 * It is then taken to stay unready, unless the user has passed `--assume ready`. */
static inline bool readiness_is_overdue(const struct kube *kube, const struct pod *pod)
{
    return pod->unready && (!pod->is_phase_pending || pod->is_failing) &&
           !notes_is_accepted(&kube->notes, ASSUME_READY);
}

/* Notes a doubt if the pod is unready and is taken to become ready. */
static inline void readiness_note_doubt(struct kube *kube, const struct pod *pod)
{
    if (pod->unready && !readiness_is_overdue(kube, pod))
        kube_doubt(kube, ASSUME_READY, kube_describe(kube, &pod->object),
                   atom_text(kube->atoms, "is not ready yet, and its controller waits for it"));
}

/* Returns the message that a pod is not created until `awaited` is ready. `state` completes the
 * clause "which ...". */
static inline const char *controller_waits_for(struct kube *kube, const struct pod *awaited,
                                               const char *state)
{
    return atom_format(kube->atoms, "its controller waits for %s, which %s", awaited->object.key,
                       state);
}

/* Returns the message that a pod is not created until `old` is gone. `why` says why `old` is
 * stuck. */
static inline const char *controller_waits_for_end(struct kube *kube, const struct pod *old,
                                                   const char *why)
{
    return atom_format(kube->atoms, "its controller waits for the old %s to end, and %s",
                       old->object.key, why);
}

/* Returns the ordinal at the end of the name of a StatefulSet's pod. */
static inline int64_t pod_ordinal(const struct pod *pod)
{
    const char *dash = strrchr(pod->object.key, '-');
    return dash ? strtoll(dash + 1, NULL, 10) : INT32_MAX;
}

#endif
