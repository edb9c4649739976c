/* The versions that the objects which admission reads have in each phase of a deployment. The whole
 * proposal is applied to the store at once, and these are then put back for one phase at a time. */
#ifndef KUBE_TRANSLATE_OBJECT_VERSIONS_H
#define KUBE_TRANSLATE_OBJECT_VERSIONS_H

#include "kube/objects/kube.h"

enum version_origin {
    AS_IN_DUMP,
    AS_PROPOSED,
    AS_DELETED,
};

/* From `phase` on, the store has this version of an object. */
struct object_version {
    size_t phase;
    enum kind kind;
    const char *key;
    enum version_origin origin;
    const struct object *object; /* a copy, or NULL if the object does not exist */
};

struct object_versions {
    VEC(struct object_version) list; /* by phase */
    size_t shown_phase, shown_count;
};

/* Adds a version, unless admission does not read its kind. The phases must come in order, and the
 * proposal must not be applied yet. */
void object_versions_add(struct kube *kube, struct object_versions *versions,
                         struct object_version version);
/* Copies the proposed versions, once they are in the store. */
void object_versions_note_applied(struct kube *kube, struct object_versions *versions);
void object_versions_show(struct kube *kube, struct object_versions *versions, size_t phase);

#endif
