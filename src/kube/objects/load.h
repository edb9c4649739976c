/* Reads Kubernetes objects from files, in any of the forms that kubectl and the API server
 * print. */
#ifndef KUBE_OBJECTS_LOAD_H
#define KUBE_OBJECTS_LOAD_H

#include "base/parse/field.h"
#include "base/parse/input.h"
#include "kube/objects/kube.h"
#include "whatif/answer/manifests.h"

struct load_options {
    bool proposed;         /* the objects go to `kube->proposal`, not to the store */
    bool is_from_server;   /* lifts the limit on nesting, which managedFields may exceed */
    const char *namespace; /* for objects that name none; NULL is "default" */
    const char *const *ignored_kinds;
    size_t ignored_kind_count;
    struct manifests *manifests; /* optional: gets the place of each proposed object */
    void (*progress)(const char *file, uint64_t done, uint64_t total);
    /* Optional, for reading a history of pods. It takes ownership of every version of every pod,
     * and gets the unfiltered document. If it is set, the store gets no pods, and keeps other
     * objects even after they are deleted. */
    void (*on_pod)(void *context, struct reader *r, const struct doc *doc, struct pod *pod,
                   bool deleted);
    /* Optional. It is called with each proposed object whose kind is in `kind_table`. */
    void (*on_proposal)(void *context, const struct object *object, const struct doc *doc);
    /* Optional. It is called with each whole object of another kind, unless that kind is ignored,
     * and returns the object's key if it knows which pods the object causes, or else NULL. `type`
     * is from kind_type(). */
    const char *(*on_custom)(void *context, struct reader *r, const struct doc *doc,
                             const char *type, bool proposed);
    void *context;
};

/* Loads a file or a directory. Of two objects with the same key, the one with the higher
 * resourceVersion is kept, or else the later one. After an error the store holds part of the input,
 * and can only be freed. */
stow_status kube_load_input(struct kube *kube, struct doc_input *input,
                            const struct load_options *options, stow_error *err);
stow_status kube_load_path(struct kube *kube, const char *path, const struct load_options *options,
                           stow_error *err);
stow_status kube_load_text(struct kube *kube, const char *name, const char *text, size_t length,
                           const struct load_options *options, stow_error *err);

#endif
