/* Finds the PodGroup that a pod has, or that KAI's pod grouper would give it. */
#ifndef KUBE_KAI_POD_GROUPER_H
#define KUBE_KAI_POD_GROUPER_H

#include "kube/kai/state.h"

struct kai_membership {
    /* The PodGroup in the input, or else the object that the pod grouper names the group after. */
    enum kind kind;
    const char *key;
    const struct kai_group *group; /* NULL if the pod names a PodGroup that nothing would create */
    const char *subgroup;          /* may be NULL */
    bool is_update;                /* `group` replaces the spec that the PodGroup has now */
};

struct kai_membership kai_membership_of(struct kai_state *kai, const struct pod *pod);

#endif
