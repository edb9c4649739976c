/* Finds the object that a fix must patch, and which parts of a pod come from its template. A part
 * that admission added, such as a sidecar, is in no manifest, so no patch could change it. */
#ifndef KUBE_WHATIF_TEMPLATE_H
#define KUBE_WHATIF_TEMPLATE_H

#include "kube/objects/kube.h"

/* Returns the workload whose template made the pod, or else the pod itself. */
struct object template_owner(struct kube *kube, const struct pod *pod);
/* Returns the pod's template, or NULL if the pod has no workload or the input lacks the template.
 * Given NULL, the functions below take every part of the pod to be in the template. */
const struct pod_spec *template_of(struct kube *kube, const struct pod *pod);

/* Returns the template's container of the same name, or NULL. */
const struct container *template_container(const struct pod_spec *template,
                                           const struct container *container);
bool template_has_selector(const struct pod_spec *template, const struct requirement *wanted);
bool template_has_requirement(const struct pod_spec *template, size_t term,
                              const struct requirement *wanted);
bool template_has_spread(const struct pod_spec *template, const struct pod_spread *spread);
bool template_has_term(const struct pod_spec *template, const struct pod_term *term);

#endif
