/* From a pod to the engine's spec. Pods that translate alike share the work and the result. */
#ifndef KUBE_TRANSLATE_TRANSLATE_H
#define KUBE_TRANSLATE_TRANSLATE_H

#include "kube/objects/scheduler_config.h"

/* How far an answer about a pod can be trusted. Later ones weigh more. */
enum doubt {
    NO_DOUBT,
    SCHEDULER_MAY_DIFFER, /* the answer stands, but kube-scheduler has a defect here */
    YES_IS_UNSURE,        /* there are hard rules beyond those that were checked */
    ALL_IS_UNSURE,
};

/* An atom. */
struct translation {
    const struct spec *spec;
    const char *doubt_reason;
    LIST(char) assumed;
    /* The keys of the objects that it looked for, and kube_any_key() of the kinds that it searched.
     */
    const void *const *dependencies;
    const struct kube_profile *profile;
    int64_t doubt;      /* enum doubt */
    int64_t assumption; /* that would accept the doubt */
    int64_t is_gated;
};
ATOM_LAYOUT(struct translation, LINKS(spec, doubt_reason, assumed, dependencies), POINTERS(profile),
            NUMBERS(doubt, assumption, is_gated));

/* What the extension changes in a pod's translation. All zeros is nothing. */
struct translation_overrides {
    const char *doubt_reason, *assumed;
    const struct amount *charges;
    int64_t doubt, priority, has_priority;
};

/* Fails if the pod's amounts overflow. */
stow_status translate_pod(struct kube *kube, const struct pod *pod,
                          struct translation_overrides overrides, const struct translation **out,
                          stow_error *err);

/* Resource lists in the engine's units, without the names that the scheduler does not track. */
struct amount_list {
    struct amount *at;
    size_t count, capacity;
};
stow_status translate_amount(struct kube *kube, const char *name, millis value,
                             struct amount_list *list);
bool resource_is_tracked(const char *name);
/* For a limit or a minimum. What is too large is capped. */
const struct amount *translate_bounds(struct kube *kube, quantities bounds);

/* The rest is shared by the files that translate a part of a pod. */

struct translator {
    struct kube *kube;
    struct atoms *atoms;
    const struct pod_spec *pod;
    const char *namespace;
    struct spec_draft draft;
    struct amount_list charges;
    struct translation result;
    const char *precondition; /* the first pod-wide failure */
    stow_status status;
};

void translator_doubt(struct translator *t, enum doubt doubt, const char *reason);
/* A yes is unsure, unless the user has accepted it. */
void translator_doubt_unless(struct translator *t, enum assumption assumption, const char *reason);
void translator_assume(struct translator *t, const char *text);
/* `key` may be NULL. */
void translator_depend_on(struct translator *t, const char *key);
/* Appends to a clause that is a list. */
void translator_add(struct translator *t, enum clause clause, const void *item);
void translator_require(struct translator *t, enum clause clause, matcher nodes,
                        enum reason reason);
void translator_mark(struct translator *t, const char *key, const void *value);

void translate_terms(struct translator *t);
/* `siblings` selects the pods that default spreading counts; NULL turns that off. */
void translate_spreads(struct translator *t, selector siblings);
void translate_volumes(struct translator *t, const char *pod_name);

#endif
