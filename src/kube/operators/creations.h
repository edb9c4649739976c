/* Works out the built-in objects that an operator would create for one custom object. */
#ifndef KUBE_OPERATORS_CREATIONS_H
#define KUBE_OPERATORS_CREATIONS_H

#include "kube/objects/pod_set.h"
#include "kube/operators/custom_objects.h"
#include "kube/operators/numbering.h"

struct creation {
    struct object *object; /* it is freed with the list, unless this is set to NULL */
    struct pod_set *set;   /* NULL unless the object is a workload */
    const struct doc *doc;
    int64_t running;    /* its replicas in the dump, or -1; running_sets_compare() sets it */
    const char *lender; /* the key of the Deployment whose template it takes, or NULL */
    const struct numbering *numbering; /* or NULL */
    uint64_t immutable;                /* 0, or a hash of the entry's `immutable` */
    /* The part of a job that it belongs to, and the parts that must end or be ready before it. */
    const char *part;
    LIST(char) after;
    LIST(char) after_ready;
};

struct creations {
    struct creation *at;
    size_t count, capacity;
    VEC(const char *) unknown, refused, assumed; /* the row's notes, as atoms */
    quantities others, others_per_pod;           /* `alsoCreates` and `alsoCreatesPerPod` */
};

/* Fills in a zeroed list, which must be freed even after an error. */
stow_status creations_list(struct custom_objects *all, const struct custom_object *object,
                           struct creations *out, stow_error *err);
void creations_free(struct creations *creations);

#endif
