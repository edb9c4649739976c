/* The parts of a PodSpec that scheduling and admission read. Every struct here is an atom, so
 * replicas share one copy. */
#ifndef KUBE_OBJECTS_POD_SPEC_H
#define KUBE_OBJECTS_POD_SPEC_H

#include "kube/objects/kueue_request.h"
#include "kube/objects/quantity.h"
#include "sched/plugins/clauses.h"

#define TAINT_UNREACHABLE "node.kubernetes.io/unreachable"
#define TAINT_UNSCHEDULABLE "node.kubernetes.io/unschedulable"

enum container_role {
    APP_CONTAINER,
    INIT_CONTAINER,
    SIDECAR,
};

struct container {
    const char *name, *image;
    quantities requests, limits;
    int64_t role;
    int64_t security; /* see security_facts.h */
};
ATOM_LAYOUT(struct container, LINKS(name, image, requests, limits), NUMBERS(role, security));

struct host_port {
    const char *protocol;
    const char *address; /* NULL for all addresses */
    int64_t port;
};
ATOM_LAYOUT(struct host_port, LINKS(protocol, address), NUMBERS(port));

/* `matchLabelKeys` and `mismatchLabelKeys`, until pod_spec_merge_label_keys() merges them into the
 * selector. */
struct label_keys {
    LIST(char) match;
    LIST(char) mismatch;
};
ATOM_LAYOUT(struct label_keys, LINKS(match, mismatch));

/* A term of pod affinity or anti-affinity. */
struct pod_term {
    selector pods;
    LIST(char) namespaces;
    selector namespace_selector;
    const char *topology;
    const struct label_keys *label_keys;
    int64_t has_namespace_selector;
    int64_t kind; /* enum term_kind */
    int64_t weight;
};
ATOM_LAYOUT(struct pod_term, LINKS(pods, namespaces, namespace_selector, topology, label_keys),
            NUMBERS(has_namespace_selector, kind, weight));

/* A topology spread constraint. */
struct pod_spread {
    selector pods;
    const char *topology;
    const struct label_keys *label_keys;
    int64_t max_skew, min_domains;
    int64_t is_hard, honors_affinity, honors_taints;
};
ATOM_LAYOUT(struct pod_spread, LINKS(pods, topology, label_keys),
            NUMBERS(max_skew, min_domains, is_hard, honors_affinity, honors_taints));

/* What a claim requests, or what a volume offers. */
struct claim_spec {
    const char *class_name; /* NULL if unset, which differs from "" */
    const char *attributes_class;
    selector volumes;
    int64_t bytes, access_modes, is_block;
};
ATOM_LAYOUT(struct claim_spec, LINKS(class_name, attributes_class, volumes),
            NUMBERS(bytes, access_modes, is_block));

/* One of a StatefulSet's `volumeClaimTemplates`. */
struct claim_template {
    const char *name;
    const struct claim_spec *spec;
    label_list labels;
};
ATOM_LAYOUT(struct claim_template, LINKS(name, spec, labels));

/* A volume that affects scheduling: a named claim, an ephemeral claim, or an inline disk. */
struct pod_volume {
    const char *name;
    const char *claim;
    const struct claim_spec *ephemeral;
    LIST(char) disks;            /* the disk's identifiers; two uses conflict if they share one */
    const char *driver, *handle; /* for an inline disk that a CSI driver attaches */
    int64_t shareable;           /* mounted read-only, of a type that allows sharing that way */
};
ATOM_LAYOUT(struct pod_volume, LINKS(name, claim, ephemeral, disks, driver, handle),
            NUMBERS(shareable));

/* An entry of `resourceClaims`. It names either a ResourceClaim or a ResourceClaimTemplate. */
struct pod_claim {
    const char *name, *claim, *template;
};
ATOM_LAYOUT(struct pod_claim, LINKS(name, claim, template));

enum {
    DEFAULT_GRACE_SECONDS = 30
};

struct pod_spec {
    LIST(struct container) containers; /* init containers first, in their order */
    quantities requests, limits, overhead;
    LIST(struct host_port) ports;
    LIST(struct pod_volume) volumes;
    LIST(struct pod_claim) device_claims;
    selector node_selector;
    matcher required_nodes;
    LIST(struct preference) preferences;
    LIST(struct toleration) tolerations;
    LIST(struct pod_term) terms;
    LIST(struct pod_spread) spreads;
    LIST(char) gates;
    LIST(char) node_features; /* what its node must have in `status.declaredFeatures` */
    LIST(char) volume_images;
    const char *pod_group; /* `schedulingGroup.podGroupName` */
    /* What the containers hold during a resize by the rule of 1.37, if their total differs. */
    quantities resized_total;
    const char *scheduler, *priority_class, *runtime_class, *service_account;
    /* Why an add-on, such as KAI, may keep the pod from running as it is, or NULL. A pod that names
     * a queue of Kueue has this until kube/kueue has decided about it. */
    const char *unmodelled_add_on;
    const struct kueue_request *kueue; /* may be NULL */
    /* The opt-in annotations of a pod that is yet to be created; see opt_in.h. */
    label_list opt_ins;
    label_list card_annotations; /* those that ask for shared GPUs; see annotations.h */
    const char *node_name;       /* `nodeName`, unless the pod is already bound */
    const char *unmodelled;      /* why stowplan cannot tell where the pod may go, or NULL */
    int64_t priority, has_priority, never_preempts, host_network;
    int64_t has_preemption_policy;
    int64_t security;            /* see security_facts.h */
    int64_t assumption;          /* the enum assumption that accepts `unmodelled` */
    int64_t deadline_seconds;    /* `activeDeadlineSeconds`, or 0 */
    int64_t extra_grace_seconds; /* its grace period, less DEFAULT_GRACE_SECONDS */
    int64_t has_local_data;      /* it has an emptyDir volume */
    int64_t has_host_path;
    int64_t feature_gates;         /* a bit for each enum gate that its fields need */
    int64_t tolerates_unreachable; /* with no time limit, so it is never evicted from such a node */
    int64_t may_fit_anyway;        /* what is not modelled could also turn a no into a yes */
    int64_t fills_node;            /* its size is not known, so it leaves no room for another pod */
};
ATOM_LAYOUT(struct pod_spec,
            LINKS(card_annotations, kueue, node_features, volume_images, pod_group,
                  resized_total), /* a heading takes 24 */
            LINKS(containers, requests, limits, overhead, ports, volumes, device_claims,
                  node_selector, required_nodes, preferences, tolerations, terms, spreads, gates,
                  scheduler, priority_class, runtime_class, service_account, unmodelled_add_on,
                  opt_ins, node_name, unmodelled),
            NUMBERS(feature_gates, priority, has_priority, never_preempts, host_network,
                    has_preemption_policy, security, assumption, deadline_seconds,
                    extra_grace_seconds, has_local_data, has_host_path, tolerates_unreachable,
                    may_fit_anyway, fills_node));

/* Each of these returns the atom that equals `draft`. */
const struct container *container_make(struct atoms *atoms, const struct container *draft);
const struct pod_volume *pod_volume_make(struct atoms *atoms, const struct pod_volume *draft);
const struct pod_spec *pod_spec_make(struct atoms *atoms, const struct pod_spec *draft);

/* Adds the pod's own label values to the selectors that have `matchLabelKeys` or
 * `mismatchLabelKeys`, as the API server does when it creates a pod. */
const struct pod_spec *pod_spec_merge_label_keys(struct atoms *atoms, const struct pod_spec *spec,
                                                 label_list labels);

/* Returns NULL if no container has that name, which must be an atom. */
const struct container *containers_find(LIST(struct container) containers, const char *name);

/* A node must match both. Either may be NULL. */
struct node_matchers {
    matcher first, second;
};

/* Returns `nodeSelector` and the required node affinity, joined in `first` unless both are long. */
struct node_matchers pod_spec_nodes(struct atoms *atoms, const struct pod_spec *spec);

/* Returns the most that the containers request at any one time, or with `of_limits` the same for
 * their limits. `defaults` fills in the resources that a container leaves out. */
quantities containers_total(struct atoms *atoms, LIST(struct container) containers, bool of_limits,
                            quantities defaults);
/* Returns that total for the whole pod, with pod-level resources and overhead. */
quantities pod_spec_total(struct atoms *atoms, const struct pod_spec *spec, bool of_limits,
                          quantities defaults);

#endif
