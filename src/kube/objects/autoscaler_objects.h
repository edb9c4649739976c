/* The objects that describe node groups: those of Karpenter and of Cluster API. kube/autoscalers
 * turns them into the groups that questions count on. */
#ifndef KUBE_OBJECTS_AUTOSCALER_OBJECTS_H
#define KUBE_OBJECTS_AUTOSCALER_OBJECTS_H

#include "kube/objects/field.h"

#define KARPENTER_POOL "karpenter.sh/nodepool"

#define CLUSTER_API_PAUSED "cluster.x-k8s.io/paused"
#define CLUSTER_API_SIZE(bound) "cluster.x-k8s.io/cluster-api-autoscaler-node-group-" bound "-size"
#define OPENSHIFT_SIZE(bound)                                                                      \
    "machine.openshift.io/cluster-api-autoscaler-node-group-" bound "-size"
#define FROM_ZERO(name) "capacity.cluster-autoscaler.kubernetes.io/" name

#define EACH_MACHINE_GROUP_ANNOTATION(item)                                                        \
    item(CLUSTER_API_PAUSED), item(CLUSTER_API_SIZE("min")), item(CLUSTER_API_SIZE("max")),        \
        item(OPENSHIFT_SIZE("min")), item(OPENSHIFT_SIZE("max")), item(FROM_ZERO("cpu")),          \
        item(FROM_ZERO("memory")), item(FROM_ZERO("ephemeral-disk")), item(FROM_ZERO("maxPods")),  \
        item(FROM_ZERO("gpu-type")), item(FROM_ZERO("gpu-count")), item(FROM_ZERO("labels")),      \
        item(FROM_ZERO("taints"))

/* On cluster-autoscaler's Deployment: those of its flags that limit it, separated by spaces. A
 * snapshot keeps no arguments, and saves these instead. */
#define SAVED_AUTOSCALER_FLAGS "stowplan.io/autoscaler-flags"
/* Appends those flags, if the workload is cluster-autoscaler's. */
void autoscaler_flags_digest(const struct doc *workload, struct text *out);

/* A requirement's `minValues`. An atom. */
struct min_values {
    const char *key;
    int64_t count;
};
ATOM_LAYOUT(struct min_values, LINKS(key), NUMBERS(count));

/* Karpenter's NodePool. */
struct node_pool {
    struct object object;
    label_list labels;
    selector requirements;
    LIST(struct min_values) min_values;
    LIST(struct taint) taints;
    quantities limits;
    const char *class_kind, *class_name;
    /* Each is NULL, or the reason of a condition that is not True. */
    const char *why_not_ready, *why_nodes_fail;
    int64_t weight;
    bool is_static; /* it has `replicas` */
};
ATOM_HOLDER(struct node_pool,
            LINKS(labels, requirements, min_values, taints, limits, class_kind, class_name,
                  why_not_ready, why_nodes_fail),
            VALUES(object, weight, is_static));

/* Karpenter's NodeClaim. */
struct node_claim {
    struct object object;
    const char *pool, *node;
    const char *why_not_launched;
    quantities capacity;
};
ATOM_HOLDER(struct node_claim, LINKS(pool, node, why_not_launched, capacity), VALUES(object));

/* An EC2NodeClass. */
struct node_class {
    struct object object;
    label_list zones; /* those of its subnets, each with the zone's ID or "" as its value */
    const char *why_not_ready;
    const char *family; /* of its images, in lower case, or NULL */
    matcher images;     /* the labels of the types that it has an image for */
    /* What its `kubelet` keeps from pods. A hard eviction threshold is in one of the last two. */
    quantities kube_reserved, system_reserved, eviction, eviction_percent;
    int64_t max_pods, pods_per_core, disk_bytes; /* each is 0 if it is not set */
    bool uses_instance_store;
    bool has_alias; /* its images are the provider's own, for every architecture */
};
ATOM_HOLDER(struct node_class,
            LINKS(zones, why_not_ready, family, images, kube_reserved, system_reserved, eviction,
                  eviction_percent),
            VALUES(object, max_pods, pods_per_core, disk_bytes, uses_instance_store, has_alias));

/* A MachineDeployment, MachineSet or MachinePool. */
struct machine_group {
    struct object object;
    const char *cluster, *zone;
    /* What its annotations say of a node, for a group that has none. */
    quantities capacity;
    label_list labels;
    LIST(char) taints;
    int64_t replicas, min_size, max_size; /* the last is -1 if it is not autoscaled */
    bool is_paused;
};
ATOM_HOLDER(struct machine_group, LINKS(cluster, zone, capacity, labels, taints),
            VALUES(object, replicas, min_size, max_size, is_paused));

#endif
