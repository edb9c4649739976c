/* The state of one translation in progress, for the files that each translate a part of a pod. */
#ifndef KUBE_TRANSLATE_TRANSLATOR_H
#define KUBE_TRANSLATE_TRANSLATOR_H

#include "kube/translate/translate.h"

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
