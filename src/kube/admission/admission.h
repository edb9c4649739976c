/* Models what the API server's default admission plugins do to a new pod.
 *
 * This folder decides whether the API server would accept an object, and how it would change a pod.
 * Its files are:
 *
 *   admission.h            new pods
 *   object_admission.h     other objects
 *   immutable.h            fields that an update may not change
 *   limit_range.h          the LimitRanger plugin
 *   quota.h                the ResourceQuota plugin
 *   pod_security.h         the PodSecurity plugin
 *   webhooks.h             mutating webhooks
 *   mutation.h             what webhooks did to a pod
 *   webhook_backends.h     webhooks that are down
 *   vertical_autoscaler.h  requests that a VerticalPodAutoscaler rewrites
 *   admission_state.h      this layer's memos
 *
 * The functions in this header do not charge quotas. Callers do that for each pod, with
 * quota.h. */
#ifndef KUBE_ADMISSION_ADMISSION_H
#define KUBE_ADMISSION_ADMISSION_H

#include "kube/admission/admission_state.h"

struct admission_result {
    const struct pod_spec *spec;
    const char *refusal; /* why the pod would not be created, or NULL */
};
ATOM_LAYOUT(struct admission_result, LINKS(spec, refusal));

/* Admits a new pod. `source` is the pod, or the workload whose template has this spec and these
 * labels. */
struct admission_result admission_admit_pod(struct kube *kube, const struct pod_spec *spec,
                                            label_list labels, const struct object *source);
/* Admits a replacement for `pod`. That pod was admitted once, but perhaps under other rules. */
struct admission_result admission_readmit_pod(struct kube *kube, const struct pod_spec *spec,
                                              const struct pod *pod);
/* Notes the assumption that no LimitRange or ResourceQuota applies, if the input lacks those
 * kinds. */
void admission_note_absent_kinds(struct kube *kube);
/* Returns the workload's FailedCreate message. Returns NULL if it has none, or if the admission
 * modelled here would find the same cause. */
const char *admission_unexplained_failure(const struct kube *kube, const struct workload *workload);
/* Returns the doubt about an object whose namespace is not in the input's list, or NULL. */
const char *admission_missing_namespace(struct kube *kube, const char *name);
/* Sets only the priority, for a dumped pod that names a PriorityClass but has no priority. */
const struct pod_spec *admission_set_priority(struct kube *kube, const struct pod_spec *spec);

/* Returns `spec` with a toleration for every value of `key`, unless a toleration already covers
 * that key and effect. */
const struct pod_spec *admission_add_toleration(struct kube *kube, const struct pod_spec *spec,
                                                const char *key, const char *effect);

/* Returns the key under which the server's answer about a pod or a workload is kept. */
const void *admission_dry_run_key(struct kube *kube, const struct object *source);

#endif
