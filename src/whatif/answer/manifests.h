/* Where each proposed object is written, so that an answer can point to the cause of a fault. All
 * texts are atoms. */
#ifndef WHATIF_ANSWER_MANIFESTS_H
#define WHATIF_ANSWER_MANIFESTS_H

#include "base/util/text.h"

struct manifest {
    const char *object; /* its name in doubts and refusals, such as "Deployment shop/web" */
    const char *file;
    uint32_t line;        /* 0 if it is not known */
    const char *template; /* the Helm template that it was rendered from, or NULL */
    bool runs_tasks;
};

/* A zeroed struct is empty. */
struct manifests {
    VEC(struct manifest) list; /* in the order of the input */
    struct map by_name;        /* an object, task or workload -> an index in `list`, plus one */
};

/* Adds a manifest. It replaces an earlier one of the same object. */
void manifests_add(struct manifests *manifests, struct manifest manifest);
/* Records that a proposed object runs the task or the workload `name`, which may be NULL if it has
 * no tasks now. It does nothing if the object is not proposed. */
void manifests_add_task(struct manifests *manifests, const char *object, const char *name);
/* Returns the manifest of an object, a task or a workload, or NULL. `name` may be NULL. */
const struct manifest *manifests_find(const struct manifests *manifests, const char *name);
/* Returns the place in words, such as "chart.yaml:28, from shop/templates/web.yaml". */
const char *manifest_place(struct atoms *atoms, const struct manifest *manifest);
void manifests_free(struct manifests *manifests);

#endif
