/* A pod set is a workload that an operator would create for a proposed custom object. It is an
 * ordinary struct workload whose owner is that object. This header has what its row says beyond the
 * workload's own fields. kube/operators writes it, and it lives as long as the struct kube. */
#ifndef KUBE_OBJECTS_POD_SET_H
#define KUBE_OBJECTS_POD_SET_H

#include "kube/objects/kube.h"

#define NEVER_ENDS INT32_MAX

/* One step of an update. The new pods grow to their count, and once they are ready the old pods
 * shrink to theirs. */
struct update_step {
    struct count_or_percent new_pods, old_pods; /* the second is -1 if no old pod stops */
};

struct pod_set {
    const struct doc *source; /* the user's object */
    /* The pod template's spec, which shares with `source` whatever it took from there. It is NULL
     * if the template comes from another object. */
    const struct doc *pod_spec;
    const char *patch_path;  /* the JSON pointer to the place of pod fields in `source`, or NULL */
    const char *memory_note; /* how the memory request comes from the object's fields, or NULL */
    /* The operator makes the pods itself, and the workload only says how they behave. */
    bool is_stand_in;
    bool is_scalable;      /* an autoscaler of the custom object sets its replicas */
    bool is_autoscaled;    /* its operator adds pods by load, so `replicas` is only the least */
    bool keeps_extra_pods; /* the pods that run beyond `replicas` stay */
    /* The operator passes the template on as it is, so fingerprints can be compared. */
    bool is_verbatim;
    bool keeps_old_pods;    /* a new template reaches only new pods */
    bool only_grows;        /* the operator refuses fewer replicas than run, except for 0 */
    bool is_refused_update; /* the custom object exists, and may not change in this way */
    int32_t max_replicas;   /* the most that the operator adds by load, or -1 */
    /* The most Services, Secrets and the like that the proposal makes the operator add, by
     * resource. Only the first set of a custom object has them. */
    quantities uncounted_objects;
    /* The most that an update adds beyond those, if it turns on objects that are optional. */
    quantities optional_objects;
    /* If set, the number of each replica, in ascending order. */
    const int64_t *ordinals;
    size_t ordinal_count;
    /* The containers whose resources come from the operator's settings, and not from the object. */
    LIST(char) configured_containers;
    /* If set, the running pods belong to an object with one of these names plus a random suffix. */
    LIST(char) owner_prefixes;
    uint64_t revision; /* a hash of the template, and of all else whose change replaces the pods */
    const struct update_step *steps;
    size_t step_count;
    /* The pods start at `first_stage` of their owner, and end after `last_stage` or NEVER_ENDS. */
    int32_t first_stage, last_stage;

    /* The dump's live pods of this set, if their direct owner is not the set's own workload. */
    struct pod **pods;
    size_t pod_count;
    bool is_unchanged; /* those pods were made from this template */
};

/* Returns the object's pod set, or NULL if no operator creates it. */
static inline const struct pod_set *pod_set_of(const struct object *object)
{
    return object->is_pod_set ? ((const struct workload *)object)->set : NULL;
}

/* Returns whether two objects belong to the same custom object. */
static inline bool have_same_operator_owner(const struct object *a, const struct object *b)
{
    return a->owner_type && a->owner_type == b->owner_type && a->owner == b->owner;
}

#endif
