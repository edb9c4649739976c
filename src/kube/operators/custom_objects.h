/* Keeps the input's custom objects that have rows, and evaluates a row for one of them. */
#ifndef KUBE_OPERATORS_CUSTOM_OBJECTS_H
#define KUBE_OPERATORS_CUSTOM_OBJECTS_H

#include "kube/objects/kube.h"
#include "kube/operators/rows.h"
#include "kube/operators/schemas.h"

struct custom_object {
    const struct row *row;
    const char *type; /* from kind_type() */
    const char *namespace, *key, *file;
    const struct doc *doc; /* NULL for an owner that the input lacks */
    bool is_proposed;
};

struct custom_list {
    struct custom_object **at;
    size_t count, capacity;
};

/* A zeroed struct with `kube` and `rows.atoms` set is empty. */
struct custom_objects {
    struct kube *kube;
    struct row_table rows;
    struct schemas schemas;
    struct custom_list proposed;
    /* For dumped objects and for proposed ones: a row's type and a key -> the object. */
    struct map by_key[2];
    struct map by_namespace; /* a row's type and a namespace -> a struct custom_list */
    /* For a live cluster: loads all its objects of a type. It is called once for each type whose
     * objects are looked for. */
    void (*load_live)(void *context, const char *type);
    void *context;
    struct map loaded_types;
};

/* Keeps a document if its kind has a row, and returns its key, or else NULL. Of two with the same
 * name, the later counts. `namespace` is for an object that names none. */
const char *custom_objects_add(struct custom_objects *all, struct reader *r, const struct doc *doc,
                               const char *type, const char *namespace, bool is_proposed);
/* Returns the proposed or the dumped object that has the kind and key of `like`, or NULL. */
const struct custom_object *custom_objects_find(struct custom_objects *all,
                                                const struct custom_object *like, bool is_proposed);
void custom_objects_free(struct custom_objects *all);

/* The evaluation of rows for one object, and for the custom objects that it creates. */
struct row_evaluation {
    struct evaluation e;
    struct custom_objects *all;
    const struct custom_object *root;
};

/* The values that it makes last as long as the struct kube. */
struct row_evaluation row_evaluation_begin(struct custom_objects *all,
                                           const struct custom_object *root, stow_error *err);
/* Returns the map of `creates`, `unknown` and the like for the object. */
const struct doc *row_evaluate(struct row_evaluation *run, const struct custom_object *object);
/* Sets `on_loss` and `owner_lacks_scale` in `marked`, which is a pod with these labels that the
 * object owns, or a stand-in for such pods. Returns the replicas of the object's scale subresource,
 * or -1 if they are not known. */
int64_t row_mark_pods(struct row_evaluation *run, const struct custom_object *object,
                      label_list labels, struct object *marked);

#endif
