/* The calls from this layer up into kube/batch, which puts pods in jobs and queues and adds
 * measured load to nodes. That layer is above this one and optional, so it registers these
 * functions in `kube->batch_hooks`, and its state in `kube->batch`. */
#ifndef KUBE_TRANSLATE_BATCH_HOOKS_H
#define KUBE_TRANSLATE_BATCH_HOOKS_H

#include "kube/translate/translate.h"

struct batch_hooks {
    /* Called when the store has the whole dump, and nothing is in the engine yet. */
    void (*begin)(struct batch_state *batch);
    /* Called before each translation of a pod. It also sets `pod->batch`. */
    struct translation_overrides (*assign_job)(struct batch_state *batch, struct pod *pod);
    /* Called when a finished pod enters (`sign` is 1) or leaves (-1) the store. */
    void (*count_finished)(struct batch_state *batch, struct pod *pod, int sign);
    /* Called when an object other than a pod has been added, changed or removed. */
    void (*object_changed)(struct batch_state *batch, enum kind kind, const char *key);
    /* Appends private resources to the capacity of a node that is entering the engine. */
    void (*add_capacity)(struct batch_state *batch, const struct kube_node *node,
                         struct amount_list *capacity);
    /* Drops unused jobs and queues, and marks the atoms of the rest, before a collection. */
    void (*collect)(struct batch_state *batch);
    /* Frees `batch`. */
    void (*release)(struct batch_state *batch);
};

static inline void batch_hooks_object_changed(struct kube *kube, enum kind kind, const char *key)
{
    if (kube->batch)
        kube->batch_hooks->object_changed(kube->batch, kind, key);
}

/* Does nothing if `pod` is NULL or has not finished. */
static inline void batch_hooks_count_finished(struct kube *kube, struct pod *pod, int sign)
{
    if (kube->batch && pod && pod->finished)
        kube->batch_hooks->count_finished(kube->batch, pod, sign);
}

#endif
