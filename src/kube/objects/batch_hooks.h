/* How a layer above this one gives pods their jobs and nodes their load. */
#ifndef KUBE_OBJECTS_BATCH_HOOKS_H
#define KUBE_OBJECTS_BATCH_HOOKS_H

#include "kube/objects/kube.h"

struct translation_overrides;
struct amount_list;

struct batch_hooks {
    /* The store has a whole dump, and nothing is in the engine yet. */
    void (*begin)(struct batch_hooks *self);
    /* Before each translation of a pod. It also sets the pod's `enrolment`. */
    struct translation_overrides (*assign_job)(struct batch_hooks *self, struct pod *pod);
    /* A pod that has finished enters (+1) or leaves (-1) the store. */
    void (*count_finished)(struct batch_hooks *self, struct pod *pod, int sign);
    /* An object other than a pod has come, changed or gone. */
    void (*object_changed)(struct batch_hooks *self, enum kind kind, const char *key);
    void (*add_capacity)(struct batch_hooks *self, const struct kube_node *node,
                         struct amount_list *capacity);
    /* Drops what it no longer needs, and marks its atoms. */
    void (*collect)(struct batch_hooks *self);
    void (*release)(struct batch_hooks *self);
};

static inline void batch_hooks_object_changed(struct kube *kube, enum kind kind, const char *key)
{
    if (kube->extension)
        kube->extension->object_changed(kube->extension, kind, key);
}

/* `pod` may be NULL, or may not have finished. */
static inline void batch_hooks_count_finished(struct kube *kube, struct pod *pod, int sign)
{
    if (kube->extension && pod && pod->finished)
        kube->extension->count_finished(kube->extension, pod, sign);
}

#endif
