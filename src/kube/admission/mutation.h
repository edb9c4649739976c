/* A mutation is what webhooks have done to a pod, as far as scheduling and admission can see. It is
 * the difference between the pod and its template, in a form that can be applied to another
 * template. */
#ifndef KUBE_ADMISSION_MUTATION_H
#define KUBE_ADMISSION_MUTATION_H

#include "kube/objects/kube.h"

/* The changes that webhooks made to one pod. An atom. */
struct mutation {
    const struct pod_spec *added;   /* the containers, constraints and names that were added */
    quantities requests, limits;    /* the amounts given to a container that stated none */
    LIST(struct container) resized; /* pairs: a container's stated amounts, and what they became */
    /* A description of a change that cannot be applied to another template, or NULL. */
    const char *unsupported_change;
    /* Each of these is a set of enum security_fact. */
    int64_t pod_facts_added, pod_facts_removed, container_facts_added, container_facts_removed;
};
ATOM_LAYOUT(struct mutation, LINKS(added, requests, limits, resized, unsupported_change),
            NUMBERS(pod_facts_added, pod_facts_removed, container_facts_added,
                    container_facts_removed));

/* Returns the difference between a pod and its template, or NULL if there is none. Pass
 * `ignores_amounts` if something other than a webhook may have resized the template's
 * containers. */
const struct mutation *mutation_learn(struct kube *kube, const struct pod_spec *template,
                                      const struct pod *pod, bool ignores_amounts);
/* Applies a mutation to the spec of a new pod with these labels. Returns a description of what
 * could not be applied, or NULL. */
const char *mutation_apply(struct atoms *atoms, const struct mutation *mutation,
                           struct pod_spec *spec, label_list labels);

#endif
