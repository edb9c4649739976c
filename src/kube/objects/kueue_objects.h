/* The structs for Kueue's objects. Each serves the API versions v1beta1 and v1beta2. */
#ifndef KUBE_OBJECTS_KUEUE_OBJECTS_H
#define KUBE_OBJECTS_KUEUE_OBJECTS_H

#include "kube/objects/objects.h"

enum {
    KUEUE_MAX_GROUPS = 16, /* resource groups in one queue, as in Kueue's API */
    KUEUE_MAX_LEVELS = 16,
};

/* A ResourceFlavor. */
struct kueue_flavor {
    struct object object;
    selector nodes; /* `nodeLabels`, with one value for each key */
    LIST(struct taint) taints;
    LIST(struct toleration) tolerations;
    const char *topology;
};
ATOM_HOLDER(struct kueue_flavor, LINKS(nodes, taints, tolerations, topology), VALUES(object));

/* A Topology. */
struct kueue_topology {
    struct object object;
    LIST(char) levels; /* node labels, from the widest domain to the narrowest */
};
ATOM_HOLDER(struct kueue_topology, LINKS(levels), VALUES(object));

/* The quotas of one flavor in a resource group. An atom. A limit that is left out is no limit. */
struct kueue_flavor_quota {
    const char *flavor;
    quantities nominal, borrowing_limits, lending_limits;
};
ATOM_LAYOUT(struct kueue_flavor_quota, LINKS(flavor, nominal, borrowing_limits, lending_limits));

/* An atom. */
struct kueue_resource_group {
    LIST(char) resources;
    LIST(struct kueue_flavor_quota) flavors;
};
ATOM_LAYOUT(struct kueue_resource_group, LINKS(resources, flavors));

/* Whom a waiting workload may preempt. */
enum kueue_policy {
    KUEUE_NEVER,
    KUEUE_LOWER_PRIORITY,
    KUEUE_LOWER_OR_NEWER_EQUAL_PRIORITY,
    KUEUE_ANY,
};

/* A ClusterQueue, or a Cohort, which has only a parent and quotas. */
struct kueue_queue {
    struct object object;
    const char *cohort;
    LIST(struct kueue_resource_group) groups;
    selector namespaces;
    const char *stop_policy;     /* NULL if the queue admits workloads */
    const char *admission_check; /* the first of them, or NULL */
    LIST(char) checked_flavors;  /* those that the checks apply to; NULL for all */
    const char *unmodelled;
    const char *inactive_reason; /* from its status, if the objects that we read do not show it */
    enum kueue_policy within_queue, within_cohort;
    int64_t borrowing_threshold; /* the highest priority that it may preempt while borrowing */
    bool may_preempt_to_borrow, is_strict_fifo;
    /* `flavorFungibility` */
    bool passes_borrowing, passes_preemption, prefers_preemption;
    bool has_fair_sharing; /* among the queues of its cohort */
    bool orders_by_usage;  /* admission fair sharing, among its LocalQueues */
    bool has_workloads;    /* its status counts some */
};
ATOM_HOLDER(struct kueue_queue,
            LINKS(cohort, groups, namespaces, stop_policy, admission_check, checked_flavors,
                  unmodelled, inactive_reason),
            VALUES(object, within_queue, within_cohort, borrowing_threshold, may_preempt_to_borrow,
                   is_strict_fifo, passes_borrowing, passes_preemption, prefers_preemption,
                   has_fair_sharing, orders_by_usage, has_workloads));

struct kueue_local_queue {
    struct object object;
    const char *cluster_queue, *stop_policy;
};
ATOM_HOLDER(struct kueue_local_queue, LINKS(cluster_queue, stop_policy), VALUES(object));

/* One entry of a Workload's `podSets`, with what its status says of that entry. An atom. */
struct kueue_pod_set {
    const char *name;
    const struct pod_spec *spec; /* NULL if the template cannot be read */
    label_list labels, annotations;
    const struct kueue_topology_request *topology;
    label_list flavors; /* once it has quota: resource -> flavor */
    quantities usage;   /* of `admitted_count` pods */
    int64_t count, min_count, admitted_count;
    int64_t reclaimable; /* how many pods have ended for good, and need no quota any more */
    int64_t fingerprint, has_domains;
};
ATOM_LAYOUT(struct kueue_pod_set, LINKS(name, spec, labels, annotations, topology, flavors, usage),
            NUMBERS(count, min_count, admitted_count, reclaimable, fingerprint, has_domains));

struct kueue_workload {
    struct object object;
    const char *queue;
    const char *cluster_queue; /* set once it has quota */
    LIST(struct kueue_pod_set) pod_sets;
    LIST(char) pods; /* the keys of the pods that own it */
    const char *unmodelled;
    int64_t priority, reserved_at;
    int64_t queued_at;            /* the time that orders it in its queue */
    struct job_deadline deadline; /* what is left of its maximum execution time, from admission */
    bool is_active, is_finished, is_evicted, awaits_checks;
    bool was_refused; /* Kueue has tried it, and found no quota or room */
};
ATOM_HOLDER(struct kueue_workload, LINKS(queue, cluster_queue, pod_sets, pods, unmodelled),
            VALUES(object, priority, reserved_at, queued_at, deadline, is_active, is_finished,
                   is_evicted, awaits_checks, was_refused));

#endif
