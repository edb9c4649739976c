/* Keeps the input's custom objects that have rows. */
#ifndef KUBE_OPERATORS_CUSTOM_OBJECTS_H
#define KUBE_OPERATORS_CUSTOM_OBJECTS_H

#include "kube/objects/kube.h"
#include "kube/operators/rows.h"
#include "kube/operators/schemas.h"

#define ANY_NAMESPACE "*"

struct custom_object {
    const struct row *row;
    const char *type; /* from kind_type() */
    const char *namespace, *key, *file;
    const struct doc *doc; /* NULL for an owner that the input lacks */
    bool is_proposed;
    bool is_trimmed; /* it comes from a snapshot, and has only the fields that its row saves */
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
    bool keeps_only_peaks; /* a new job in stages makes only the pods of its largest stage */
    /* For dumped objects and for proposed ones: a row's type and a key -> the object. */
    struct map by_key[2];
    struct map trimmed;      /* likewise, for the trimmed ones, which are in neither */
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
/* Returns the dumped object, or else the trimmed one, or NULL. */
const struct custom_object *custom_objects_find_any_dumped(struct custom_objects *all,
                                                           const struct custom_object *like);
/* Returns every version of the objects of a type, by key. `scope` is an atom: a namespace, or
 * ANY_NAMESPACE. NULL gives those that have no namespace. */
const struct custom_list *custom_objects_list(struct custom_objects *all, const struct row *row,
                                              const char *type, const char *scope);
/* Returns the dumped objects that the proposal does not replace. The caller frees the list. */
struct custom_list custom_objects_unproposed(const struct custom_objects *all);
void custom_objects_free(struct custom_objects *all);

/* Sorts by key. */
void custom_list_sort(struct custom_list *list);

#endif
