/* Translates a pod into the engine's spec. Pods with the same inputs share one memoized
 * translation. */
#ifndef KUBE_TRANSLATE_TRANSLATE_H
#define KUBE_TRANSLATE_TRANSLATE_H

#include "kube/admission/admission_state.h"
#include "kube/config/scheduler_config.h"
#include "kube/objects/cards.h"
#include "kube/translate/amounts.h"
#include "kube/translate/device_state.h"
#include "kube/translate/index.h"

/* How far an answer about a pod can be trusted. Later values are more serious. */
enum doubt {
    NO_DOUBT,
    SCHEDULER_MAY_DIFFER, /* the answer stands, but kube-scheduler has a defect here */
    YES_IS_UNSURE,        /* some hard constraints could not be checked */
    /* Neither a yes nor a no can be trusted. */
    ALL_IS_UNSURE,
};

/* The result of translating a pod. An atom. */
struct translation {
    const struct spec *spec;
    const char *doubt_reason;
    /* The assumptions to print with an answer about the pod. */
    LIST(char) assumed;
    /* The keys of the objects that were looked up, and kube_any_key() of the kinds that were
     * searched. */
    const void *const *dependencies;
    const struct card_needs *cards; /* what it asks of shared GPUs, or NULL */
    const struct kube_profile *profile;
    int64_t doubt;      /* enum doubt */
    int64_t assumption; /* the enum assumption that accepts the doubt */
    int64_t is_gated;
};
ATOM_LAYOUT(struct translation, LINKS(spec, doubt_reason, assumed, dependencies, cards),
            POINTERS(profile), NUMBERS(doubt, assumption, is_gated));

/* What kube/batch changes in a pod's translation. All zeros changes nothing. */
struct translation_overrides {
    const char *doubt_reason, *assumed;
    const struct amount *charges;
    const struct node_constraint *nodes;
    int64_t doubt, priority, has_priority;
};

/* Sets `*out` to the pod's translation. Fails if the pod's amounts overflow. */
stow_status translate_pod(struct kube *kube, const struct pod *pod,
                          struct translation_overrides overrides, const struct translation **out,
                          stow_error *err);

/* Returns the claim for shared GPUs, which is the spec's last, or NULL. */
const struct device_claim *spec_card_claim(const struct spec *spec);
/* Returns whether the spec has any other claim for devices. */
bool spec_has_resource_claims(const struct spec *spec);

/* What translation remembers about a cluster. It is reached as `kube->translate`. */
struct translate_state {
    quantities score_defaults; /* what scores count for a container that requests nothing */
    /* The pods that some anti-affinity term may repel, depending on the labels of a namespace that
     * is not in the dump. */
    VEC(selector) unsure_terms;
    struct map translations;  /* memo: all that a translation depends on -> the translation */
    struct map storage_memos; /* memos of storage.c and variants.c, whose keys never coincide */
    struct variant_choice zone_variant;
    struct device_state devices;
    /* Answers are about the real Volcano and YuniKorn, and not about stowplan in their place. */
    bool predicts_batch_schedulers;
};

#endif
