/* What webhooks have done to a pod, as far as scheduling and admission can see it: the difference
 * between the pod and its template, in a form that can be applied to another template. */
#ifndef KUBE_ADMISSION_MUTATION_H
#define KUBE_ADMISSION_MUTATION_H

#include "kube/objects/kube.h"

/* An atom. */
struct mutation {
    const struct pod_spec *added;   /* containers, constraints, and names that were set */
    quantities requests, limits;    /* given to a container that stated none */
    LIST(struct container) resized; /* pairs: a container's stated amounts, and what they became */
    const char *unsupported_change; /* a change that cannot be carried over, or NULL */
    int64_t pod_facts_added, pod_facts_removed, container_facts_added,
        container_facts_removed; /* facts of pod_security.h */
};
ATOM_LAYOUT(struct mutation, LINKS(added, requests, limits, resized, unsupported_change),
            NUMBERS(pod_facts_added, pod_facts_removed, container_facts_added,
                    container_facts_removed));

/* NULL if there is no difference. `spares_amounts` if something else may have changed the amounts
 * of the template's own containers. */
const struct mutation *mutation_learn(struct kube *kube, const struct pod_spec *template,
                                      const struct pod *pod, bool spares_amounts);
/* Returns what could not be carried over, or NULL. `labels` are the new pod's. */
const char *mutation_apply(struct atoms *atoms, const struct mutation *mutation,
                           struct pod_spec *spec, label_list labels);

#endif
