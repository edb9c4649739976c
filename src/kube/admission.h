/* What the API server's default admission plugins do to a new pod, quotas apart (quota.h). */
#ifndef KUBE_ADMISSION_H
#define KUBE_ADMISSION_H

#include "kube/kube.h"

struct admitted {
    const struct pod_spec *spec;
    const char *refusal; /* why the pod would never exist, or NULL */
};

struct admitted admission_admit(struct kube *kube, const struct pod_spec *spec,
                                const char *namespace);

/* For a new pod like one that was admitted, perhaps under other rules. */
struct admitted admission_readmit(struct kube *kube, const struct pod_spec *spec,
                                  const char *namespace);
/* Why a LimitRange refuses a spec that has its defaults, or NULL. */
const char *admission_check_limits(struct kube *kube, const struct pod_spec *spec,
                                   const char *namespace);
/* Why a LimitRange refuses a new claim, or NULL. */
const char *admission_check_claim(struct kube *kube, const struct claim *claim);

/* Just the priority, for a dumped pod that names a class and has none. */
const struct pod_spec *admission_set_priority(struct kube *kube, const struct pod_spec *spec);

/* `spec` with a toleration for every value of `key`, unless it has one. */
const struct pod_spec *admission_tolerate(struct kube *kube, const struct pod_spec *spec,
                                          const char *key, const char *effect);

#endif
