/* What the API server's default admission plugins do to a new pod, quotas apart (quota.h). */
#ifndef KUBE_ADMISSION_ADMISSION_H
#define KUBE_ADMISSION_ADMISSION_H

#include "kube/admission/admission_state.h"

struct admission_result {
    const struct pod_spec *spec;
    const char *refusal; /* why the pod would never exist, or NULL */
};
ATOM_LAYOUT(struct admission_result, LINKS(spec, refusal));

/* `source` is the pod, or the workload whose template has this spec and these labels. */
struct admission_result admission_admit_pod(struct kube *kube, const struct pod_spec *spec,
                                            label_list labels, const struct object *source);
/* For a new pod like `pod`, which was admitted, perhaps under other rules. */
struct admission_result admission_readmit_pod(struct kube *kube, const struct pod_spec *spec,
                                              const struct pod *pod);
/* Notes the kinds that would bear on it, and that the input shows no sign of. */
void admission_note_absent_kinds(struct kube *kube);
/* What its controller says of a pod that it could not create, unless our own admission would find
 * that too; or NULL. It tells of such things as a policy engine. */
const char *admission_unexplained_failure(const struct kube *kube, const struct workload *workload);
/* The doubt about an object in a namespace that the input lists no trace of, or NULL. */
const char *admission_missing_namespace(struct kube *kube, const char *name);
/* Just the priority, for a dumped pod that names a class and has none. */
const struct pod_spec *admission_set_priority(struct kube *kube, const struct pod_spec *spec);

/* `spec` with a toleration for every value of `key`, unless it has one. */
const struct pod_spec *admission_add_toleration(struct kube *kube, const struct pod_spec *spec,
                                                const char *key, const char *effect);

#endif
