/* The object that a fix patches, and which parts of a pod come from it. What admission has added to
 * the pod, such as a sidecar, is in no manifest, so no patch could change it. */
#ifndef KUBE_WHATIF_TEMPLATE_H
#define KUBE_WHATIF_TEMPLATE_H

#include "kube/objects/kube.h"

/* The workload whose template it is, or else the pod itself. */
struct object template_owner(struct kube *kube, const struct pod *pod);
/* NULL for a pod with no workload, or if the input lacks the template. The functions below then
 * take all of the pod to be in it. */
const struct pod_spec *template_of(struct kube *kube, const struct pod *pod);

/* The container of that name, or NULL. */
const struct container *template_container(const struct pod_spec *template,
                                           const struct container *container);
bool template_has_selector(const struct pod_spec *template, const struct requirement *wanted);
bool template_has_requirement(const struct pod_spec *template, size_t term,
                              const struct requirement *wanted);
bool template_has_spread(const struct pod_spec *template, const struct pod_spread *spread);
bool template_has_term(const struct pod_spec *template, const struct pod_term *term);

#endif
