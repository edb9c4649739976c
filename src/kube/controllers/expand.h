/* Expands a workload's template into the pods that its controller would create. The pods live as
 * long as the struct kube. */
#ifndef KUBE_CONTROLLERS_EXPAND_H
#define KUBE_CONTROLLERS_EXPAND_H

#include "kube/admission/admission.h"

/* A template after admission, with the labels that its controller adds to every pod. */
struct pod_template {
    const struct workload *workload;
    struct admission_result admitted;
    /* The template's labels, and those that the controller adds. */
    label_list labels;
    /* Selects the other pods of the same controller, for default spreading. */
    selector siblings;
    /* The number to try in the next pod's name. */
    size_t next_number;
    /* For a JobSet's Job: its exclusive topology or NULL, and whether some pod has chosen its
     * domain. */
    const char *exclusive_topology;
    bool has_leader;
};

/* Prepares a workload's template. `sibling` is a running pod of the same template, whose revision
 * the new pods share, or NULL. */
struct pod_template pod_template_make(struct kube *kube, const struct workload *workload,
                                      struct admission_result admitted, const struct pod *sibling);

/* Returns a new pod named "workload-N", with the next N that no pod in the dump has. */
struct pod *expand_replica(struct kube *kube, struct pod_template *template);
/* Returns a StatefulSet's new pod, with a volume for each claim template. */
struct pod *expand_ordinal(struct kube *kube, const struct pod_template *template, int64_t ordinal);
/* Returns a DaemonSet's new pod, which is pinned to the node and named after it. */
struct pod *expand_daemon(struct kube *kube, const struct pod_template *template, const char *node);

/* Returns a new pod with exactly this key, spec and labels. `source` is the object that creates
 * it. */
struct pod *expand_named(struct kube *kube, const struct object *source, const char *key,
                         const struct pod_spec *spec, label_list labels);
/* Returns the labels with this one first, and without any other that has its key. */
label_list labels_with_value(struct kube *kube, label_list labels, const char *key,
                             const char *value);

/* Runs admission on a workload's template, after adding the tolerations that its controller
 * adds. */
struct admission_result expand_admit(struct kube *kube, const struct workload *workload);

/* Creates the claims that come with a new pod, from its ephemeral volumes and its StatefulSet's
 * claim templates, unless they exist. */
void expand_claims(struct kube *kube, const struct pod *pod);
/* Creates one claim in the pod's namespace, unless it exists. */
void expand_claim(struct kube *kube, const struct pod *pod, const char *name,
                  const struct claim_spec *spec);

#endif
