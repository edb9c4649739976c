/* The indexes in which translation looks things up: Services and budgets by their selectors,
 * volumes by their claims, and attachments by their nodes and volumes. They are reached as
 * `kube->index`. */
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

/* Rebuilds the indexes from the whole store, and forgets the memos. */
void index_rebuild(struct kube *kube);
/* Call these for an object that has entered the store, and for one that is about to leave it. */
void index_add(struct kube *kube, struct object *object);
void index_remove(struct kube *kube, const struct object *object);
/* Forgets the memoized translations and volume searches, after a change to something that they
 * read. */
void index_forget_memos(struct kube *kube);
void index_free(struct kube_index *index);

#endif
