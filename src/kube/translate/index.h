/* The indexes of a `struct kube`, in which translations look things up: Services and budgets by
 * their selectors, volumes by their claims, attachments by their nodes and volumes. */
#ifndef KUBE_TRANSLATE_INDEX_H
#define KUBE_TRANSLATE_INDEX_H

#include "kube/objects/kube.h"

struct kube_index {
    struct selector_index services, budgets; /* Services and PDBs, by the pods that they select */
    VEC(const char *) namespaces;   /* the namespaces that have pods or would get some, sorted */
    struct map limited_drivers;     /* the set of CSI drivers for which some node has a limit */
    struct map reserved_volumes;    /* a claim's key -> the struct volume that is reserved for it */
    struct map attachments_by_node; /* a node's name -> a list of keys of VolumeAttachments */
    struct map attachments_by_volume; /* the same, by the name of the PersistentVolume */
};

/* From the whole store. Forgets every memo too. */
void index_rebuild(struct kube *kube);
/* For an object that enters the store, and one that is about to leave it. */
void index_add(struct kube *kube, struct object *object);
void index_remove(struct kube *kube, const struct object *object);
void index_forget_memos(struct kube *kube);
void index_free(struct kube_index *index);

#endif
