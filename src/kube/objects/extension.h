/* How a layer above this one gives pods their jobs and nodes their load. */
#ifndef KUBE_OBJECTS_EXTENSION_H
#define KUBE_OBJECTS_EXTENSION_H

#include "kube/objects/kube.h"

struct amendment;
struct amount_list;

struct extension {
    /* The store has a whole dump, and nothing is in the engine yet. */
    void (*begin)(struct extension *self);
    /* Before each translation of a pod. It also sets the pod's `enrolment`. */
    struct amendment (*enrol)(struct extension *self, struct pod *pod);
    /* A pod that has finished enters (+1) or leaves (-1) the store. */
    void (*count_finished)(struct extension *self, struct pod *pod, int sign);
    /* An object other than a pod has come, changed or gone. */
    void (*object_changed)(struct extension *self, enum kind kind, const char *key);
    void (*add_capacity)(struct extension *self, const struct kube_node *node,
                         struct amount_list *capacity);
    /* Drops what it no longer needs, and marks its atoms. */
    void (*collect)(struct extension *self);
    void (*release)(struct extension *self);
};

static inline void extension_note_change(struct kube *kube, enum kind kind, const char *key)
{
    if (kube->extension)
        kube->extension->object_changed(kube->extension, kind, key);
}

/* `pod` may be NULL, or may not have finished. */
static inline void extension_count(struct kube *kube, struct pod *pod, int sign)
{
    if (kube->extension && pod && pod->finished)
        kube->extension->count_finished(kube->extension, pod, sign);
}

#endif
