/* Reading Kubernetes objects from files, in any of the forms that kubectl and the API print. */
#ifndef KUBE_OBJECTS_LOAD_H
#define KUBE_OBJECTS_LOAD_H

#include "base/parse/field.h"
#include "base/parse/input.h"
#include "kube/objects/kube.h"

struct load_options {
    bool proposed;         /* into `proposals`, not the store */
    bool is_from_server;   /* whose managedFields nest without limit */
    const char *namespace; /* for objects that name none; NULL is "default" */
    const char *const *ignored_kinds;
    size_t ignored_kind_count;
    void (*progress)(const char *file, uint64_t done, uint64_t total);
    /* Optional, for a history: takes charge of every version of every pod, which `doc` has whole.
     * Then the store gets no pods, and keeps other objects that were deleted. */
    void (*on_pod)(void *context, struct reader *r, const struct doc *doc, struct pod *pod,
                   bool deleted);
    /* Optional: is lent each proposed object of a kind that we read. */
    void (*on_proposal)(void *context, const struct object *object, const struct doc *doc);
    void *context;
};

/* Of two objects with one key, that with the higher resourceVersion stays, or else the later.
 * After an error the store holds part of the input, and is good only for freeing. */
stow_status kube_load_input(struct kube *kube, struct doc_input *input,
                            const struct load_options *options, stow_error *err);
stow_status kube_load_path(struct kube *kube, const char *path, const struct load_options *options,
                           stow_error *err);
stow_status kube_load_text(struct kube *kube, const char *name, const char *text, size_t length,
                           const struct load_options *options, stow_error *err);

#endif
