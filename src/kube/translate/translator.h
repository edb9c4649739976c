/* The state of one translation in progress, for the files that each translate a part of a pod. */
#ifndef KUBE_TRANSLATE_TRANSLATOR_H
#define KUBE_TRANSLATE_TRANSLATOR_H

#include "kube/translate/pod_claims.h"
#include "kube/translate/translate.h"

/* An item that is to join one of the lists in a struct translator. */
struct addition {
    void *list; /* the address of that member */
    const void *item;
};

struct translator {
    struct kube *kube;
    struct atoms *atoms;
    const struct pod_spec *pod;
    const char *namespace;
    struct spec_draft draft;
    /* The amounts that count as used on the node, but need not fit. */
    struct amount_list charges;
    struct translation result;
    /* A list is an atom, which cannot grow, so its items wait here until all are known. */
    VEC(struct addition) additions;
    const char *precondition; /* the first failure that rules out every node, or NULL */
    stow_status status;
};

/* Keeps the most serious doubt. Does nothing if `reason` is NULL. */
void translator_doubt(struct translator *t, enum doubt doubt, const char *reason);
/* Adds a doubt of the level YES_IS_UNSURE, unless the user has accepted `assumption`. */
void translator_doubt_unless(struct translator *t, enum assumption assumption, const char *reason);
/* Returns whether the dump lists the kind. If it does not, it adds a doubt of that level. */
bool translator_need_kind(struct translator *t, enum doubt doubt, enum kind kind, const char *what);
void translator_assume(struct translator *t, const char *text);
/* Records that the translation depends on the object with this key, which may be NULL. */
void translator_depend_on(struct translator *t, const char *key);
/* Appends an item to a clause that is a list, unless the list has it. */
void translator_add(struct translator *t, enum clause clause, const void *item);
/* Restricts the pod to `nodes`, and gives `reason` for other nodes. Does nothing if `nodes` is
 * NULL. */
void translator_require(struct translator *t, enum clause clause, matcher nodes,
                        enum reason reason);
/* Gives the pod's task a private label, such as a port in use, for other pods' filters to find. */
void translator_add_label(struct translator *t, const char *key, const void *value);
/* Makes the lists that the calls above have added to, which are empty until then. */
void translator_end_lists(struct translator *t);

/* These are in translate_affinity.c and translate_volumes.c. */
void translate_terms(struct translator *t);
/* `default_selector` selects the pods that default spreading counts; NULL turns that off. */
void translate_spreads(struct translator *t, selector default_selector);
void translate_volumes(struct translator *t, const char *pod_name);

/* These are in translate_devices.c. The first returns the class that serves the pod's requests for
 * a resource on the nodes that do not list it, or NULL. `served` has those requests. */
const struct device_class *translate_serving_class(struct translator *t, const char *resource);
void translate_devices(struct translator *t, LIST(struct claim_source) sources,
                       const struct amount *served);

/* These are in translate_cards.c, and read `result.cards`. The first returns whether only cards
 * count a resource, and no node's total does. Call the second after translate_devices(). */
bool translate_is_counted_on_cards(const struct translator *t, const char *resource);
void translate_cards(struct translator *t);

#endif
