/* The pods that a controller makes from its template. They live as long as the struct kube. */
#ifndef KUBE_CONTROLLERS_EXPAND_H
#define KUBE_CONTROLLERS_EXPAND_H

#include "kube/translate/admission.h"

/* A template after admission, with the labels that its controller adds to every pod. */
struct pod_template {
    const struct workload *workload;
    struct admission_result admitted;
    label_list labels;
    selector siblings;
    size_t next_number;
};

/* `sibling` is a running pod of the same template, whose revision new pods share, or NULL. */
struct pod_template pod_template_make(struct kube *kube, const struct workload *workload,
                                      struct admission_result admitted, const struct pod *sibling);

/* Named "workload-N", with the next N that no dumped pod has. */
struct pod *expand_replica(struct kube *kube, struct pod_template *template);
/* A StatefulSet's pod, with a volume for each claim template. */
struct pod *expand_ordinal(struct kube *kube, const struct pod_template *template, int64_t ordinal);
/* A DaemonSet's pod, pinned to its node and named after it. */
struct pod *expand_daemon(struct kube *kube, const struct pod_template *template, const char *node);

/* A pod of any `source`, as it is described. */
struct pod *expand_named(struct kube *kube, const struct object *source, const char *key,
                         const struct pod_spec *spec, label_list labels);
/* Puts the label first, and drops any other with its key. */
label_list expand_label(struct kube *kube, label_list labels, const char *key, const char *value);

/* Admission for a workload's template, with what its controller adds first. */
struct admission_result expand_admit(struct kube *kube, const struct workload *workload);

/* Creates the claims that a new pod brings with it, unless they exist. */
void expand_claims(struct kube *kube, const struct pod *pod);
void expand_claim(struct kube *kube, const struct pod *pod, const char *name,
                  const struct claim_spec *spec);

#endif
