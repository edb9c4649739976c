/* The structs for the Kubernetes objects that scheduling reads. Each object is one flat allocation
 * that begins with a struct object, and its pointers are atoms. To add a kind, see kinds.h. */
#ifndef KUBE_OBJECTS_OBJECTS_H
#define KUBE_OBJECTS_OBJECTS_H

#include "kube/objects/pod_state.h"

enum kind {
    KIND_NONE,
    KIND_POD,
    KIND_NODE,
    KIND_NAMESPACE,
    KIND_SERVICE,
    KIND_DEPLOYMENT,
    KIND_REPLICA_SET,
    KIND_REPLICATION_CONTROLLER,
    KIND_STATEFUL_SET,
    KIND_DAEMON_SET,
    KIND_JOB,
    KIND_CRON_JOB,
    KIND_AUTOSCALER,
    KIND_PRIORITY_CLASS,
    KIND_RUNTIME_CLASS,
    KIND_DISRUPTION_BUDGET,
    KIND_LIMIT_RANGE,
    KIND_RESOURCE_QUOTA,
    KIND_CLAIM,
    KIND_VOLUME,
    KIND_STORAGE_CLASS,
    KIND_CSI_NODE,
    KIND_CSI_DRIVER,
    KIND_STORAGE_CAPACITY,
    KIND_VOLUME_ATTACHMENT,
    KIND_DEVICE_CLASS,
    KIND_RESOURCE_SLICE,
    KIND_RESOURCE_CLAIM,
    KIND_RESOURCE_CLAIM_TEMPLATE,
    KIND_DEVICE_TAINT_RULE,
    KIND_SERVICE_ACCOUNT,
    KIND_WEBHOOK_CONFIG,
    KIND_CONFIG_MAP,
    KIND_VOLCANO_GROUP,
    KIND_COSCHEDULING_GROUP,
    KIND_NATIVE_GROUP, /* the PodGroup of Kubernetes itself */
    KIND_QUEUE,
    KIND_HYPER_NODE,
    KIND_VERTICAL_AUTOSCALER,
    KIND_KUEUE_CLUSTER_QUEUE, /* the first of Kueue's kinds */
    KIND_KUEUE_COHORT,
    KIND_KUEUE_LOCAL_QUEUE,
    KIND_KUEUE_FLAVOR,
    KIND_KUEUE_TOPOLOGY,
    KIND_KUEUE_PRIORITY_CLASS,
    KIND_KUEUE_WORKLOAD,
    KIND_KAI_QUEUE,
    KIND_KAI_GROUP,
    KIND_KAI_TOPOLOGY,
    KIND_NODE_POOL,
    KIND_NODE_CLAIM,
    KIND_NODE_CLASS,
    KIND_MACHINE_DEPLOYMENT,
    KIND_MACHINE_SET,
    KIND_MACHINE_POOL,
    KIND_OPENSHIFT_MACHINE_SET,
    KIND_VOLCANO_JOB,
    KIND_LEADER_WORKER_SET,
    KIND_COUNT,
    KIND_OTHER = KIND_COUNT, /* any kind not in `kind_table`; no stored object has it */
};

/* What an operator does when one of its pods is lost. */
enum on_loss {
    LOSS_IS_UNSTATED, /* the pod's direct owner is built in, or has no row that says */
    LOSS_IS_REPLACED,
    LOSS_IS_REPLACED_WHEN_GONE, /* but not while the pod is terminating */
    LOSS_FAILS_JOB,
    LOSS_IS_UNKNOWN,
};

/* The metadata that every object begins with. */
struct object {
    const char *key; /* "namespace/name", or the name */
    const char *namespace;
    const char *owner;      /* the key of its controller, or NULL */
    const char *owner_type; /* from kind_type(), if `owner_kind` is KIND_OTHER */
    label_list annotations; /* only those listed in annotations.h */
    const char *file;
    /* Describes a value in a dumped object that we do not know; see kube/whatif/unknown_values.h.
     */
    const char *unknown_value;
    const char *uid; /* set only in a live cluster */
    uint64_t version;
    int64_t created; /* seconds since 1970; 0 if unknown */
    uint32_t line;
    uint8_t kind, owner_kind;
    uint8_t on_loss; /* the enum on_loss of a pod, of a Job, or of another workload's pods */
    bool proposed, terminating;
    bool owner_lacks_scale; /* its owner is a custom object that has no scale subresource */
    bool is_pod_set;        /* it is a workload that an operator would create; see pod_set.h */
    /* Set on a proposed object that Helm, Argo CD or Flux deletes before creating it again. */
    bool is_recreated_on_apply;
    bool is_unreadable; /* it could be read only in part; a dump has these only for devices and
                           other API versions */
    bool awaits_relist; /* a new list of its kind is being read, and has not included it yet */
};
ATOM_HOLDER(struct object,
            LINKS(key, namespace, owner, owner_type, annotations, file, unknown_value, uid),
            VALUES(version, created, line, kind, owner_kind, on_loss, proposed, terminating,
                   owner_lacks_scale, is_pod_set, is_recreated_on_apply, is_unreadable,
                   awaits_relist));

/* Returns the name without the namespace. For a namespaced object, the result is not an atom. */
static inline const char *object_name(const struct object *object)
{
    return object->namespace ? object->key + atom_size(object->namespace) : object->key;
}

/* The reason and message of a pod's PodScheduled condition. An atom. */
struct pod_condition {
    const char *reason, *message;
};
ATOM_LAYOUT(struct pod_condition, LINKS(reason, message));

/* The private key of the claim that the scheduler made for a pod's extended resources. */
#define KEY_EXTENDED_CLAIM "extended resources"

/* A Pod. Its own members are what the API object says. Each layer that keeps state about the pod
 * has one member at the end, whose type is in pod_state.h. */
struct pod {
    struct object object;
    const struct pod_spec *spec;
    label_list
        /* Its labels, with a private one for its namespace, and another if it is terminating. */
        labels;
    const char *node, *nominated_node;
    /* The names of the ResourceClaims that were made for it, by the name of a struct pod_claim or
     * under KEY_EXTENDED_CLAIM. "" means that no claim is needed. */
    label_list generated_claims;
    const char *finalizer; /* the first finalizer that Kubernetes does not remove by itself */
    const struct pod_condition *unscheduled_condition; /* NULL unless PodScheduled is False */
    int64_t started; /* `status.startTime`, or INT64_MAX if the pod has not started */
    int64_t generation;
    int64_t bound_at;   /* when the pod was scheduled; 0 if that is not known */
    int64_t deleted_at; /* when its grace period ends; 0 unless it is terminating */
    bool finished;      /* its phase is Succeeded or Failed */
    bool has_failed, is_running, is_phase_pending;
    bool unready;                  /* its Ready condition is False */
    bool is_mirror;                /* it is the API object of a kubelet's static pod */
    bool is_failing;               /* a container crashes, or cannot be pulled or created */
    bool has_limit_range_defaults; /* a LimitRange set some of its requests or limits */

    struct pod_engine_state engine;
    struct pod_batch_state batch;
    struct pod_live_state live;
    struct pod_origin origin;
    struct pod_whatif_state whatif;
};
ATOM_HOLDER(struct pod,
            LINKS(spec, labels, node, nominated_node, generated_claims, finalizer,
                  unscheduled_condition),
            VALUES(object, started, generation, bound_at, deleted_at, finished, has_failed,
                   is_running, is_phase_pending, unready, is_mirror, is_failing,
                   has_limit_range_defaults, engine, batch, live, origin, whatif));

/* Returns the name that the pod's ephemeral and templated claims are named after. */
static inline const char *pod_claim_stem(const struct pod *pod)
{
    return pod->origin.claim_stem ? pod->origin.claim_stem : object_name(&pod->object);
}

struct kube_node {
    struct object object;
    /* Its labels, with private ones for its name, taints and cordon. */
    label_list labels;
    quantities allocatable, cpu_and_memory; /* the second is from `capacity` */
    LIST(struct image) images;
    int32_t minor_version; /* the kubelet's minor version; 0 if it has not reported */
    bool is_unreachable;   /* its kubelet does not answer */
};
ATOM_HOLDER(struct kube_node, LINKS(labels, allocatable, cpu_and_memory, images),
            VALUES(object, minor_version, is_unreachable));

struct kube_namespace {
    struct object object;
    label_list labels;
    label_list opt_ins; /* its annotations that may be opt-ins; see opt_in.h */
    bool has_node_selector;
};
ATOM_HOLDER(struct kube_namespace, LINKS(labels, opt_ins), VALUES(object, has_node_selector));

struct service {
    struct object object;
    selector pods;
    LIST(char) node_port_numbers; /* the node ports that it asks for by number, as text */
    const char *cluster_ip;       /* NULL if the API server is to choose it */
    int32_t node_port_count;
    bool is_load_balancer;
};
ATOM_HOLDER(struct service, LINKS(pods, node_port_numbers, cluster_ip),
            VALUES(object, node_port_count, is_load_balancer));

/* An IntOrString, such as `maxSurge`. */
struct count_or_percent {
    int32_t value;
    bool is_percent;
};

/* Returns the count, or that percentage of `total`. */
static inline int64_t count_of_total(struct count_or_percent count, int64_t total, bool round_up)
{
    return count.is_percent ? (count.value * total + (round_up ? 99 : 0)) / 100 : count.value;
}

/* How a workload replaces its pods when its template changes. */
enum strategy {
    ROLLING_UPDATE,
    RECREATE,
    ON_DELETE,
};

/* The deadline of a whole job, at which its controller stops all its pods. */
struct job_deadline {
    int64_t seconds; /* 0 if it has none */
    int64_t from;    /* when they began to count; 0 if the input does not show that */
};
ATOM_LAYOUT(struct job_deadline, NUMBERS(seconds, from));

/* Any kind that creates pods from one template. */
struct workload {
    struct object object;
    /* The template's spec. In a dump it is NULL if the template is absent or unreadable, or belongs
     * to a Deployment's ReplicaSet that is scaled to zero. */
    const struct pod_spec *spec;
    /* The template's labels, with the private label for the namespace. */
    label_list labels;
    label_list pod_annotations;
    label_list kai_settings; /* see kai_objects.h */
    selector pods;
    LIST(struct claim_template) claim_templates;
    const char *pinned_node;                    /* the template's `nodeName` */
    const char *service_name, *update_revision; /* of a StatefulSet */
    const char *create_failure;                 /* its controller's FailedCreate message, or NULL */
    /* The template's annotation from `kubectl rollout restart`, or NULL. */
    const char *restarted_at;
    const struct pod_set *set;    /* see pod_set.h */
    uint64_t fingerprint;         /* the hash of the template; 0 if the dump lacks the template */
    struct job_deadline deadline; /* of a Job, or of the custom object that would create it */
    int32_t replicas;             /* -1 if unset; for a Job, how many pods run at once */
    int32_t first_ordinal, partition, completions, succeeded;
    struct count_or_percent max_surge, max_unavailable;
    enum strategy strategy;
    bool is_ordered, is_indexed, is_paused, is_finished, runs_one_job_at_once;
    bool has_started;           /* of a Job */
    bool replaces_only_failed;  /* a Job that does not replace a pod while it is terminating */
    int32_t simulated_failures; /* how many pods a Job has lost in a what-if question */
    int32_t tolerated_failures; /* how many more pods a Job can lose without failing */
};
ATOM_HOLDER(struct workload,
            LINKS(spec, labels, pod_annotations, kai_settings, pods, claim_templates, pinned_node,
                  service_name, update_revision, create_failure, restarted_at),
            POINTERS(set),
            VALUES(object, fingerprint, deadline, replicas, first_ordinal, partition, completions,
                   succeeded, max_surge, max_unavailable, strategy, is_ordered, is_indexed,
                   is_paused, is_finished, runs_one_job_at_once, has_started, replaces_only_failed,
                   simulated_failures, tolerated_failures));

/* A HorizontalPodAutoscaler. */
struct autoscaler {
    struct object object;
    const char *target; /* a key */
    enum kind target_kind;
    int32_t min_replicas, max_replicas, desired_replicas;
};
ATOM_HOLDER(struct autoscaler, LINKS(target),
            VALUES(object, target_kind, min_replicas, max_replicas, desired_replicas));

/* The limits within which a VerticalPodAutoscaler may resize a container. An atom. */
struct container_resource_policy {
    const char *container; /* a container's name, or "*" for all */
    quantities min, max;
    LIST(char) resources; /* NULL for CPU and memory */
    int64_t is_off, requests_only;
};
ATOM_LAYOUT(struct container_resource_policy, LINKS(container, min, max, resources),
            NUMBERS(is_off, requests_only));

struct vertical_autoscaler {
    struct object object;
    const char *target; /* a key */
    LIST(struct container_resource_policy) policies;
    LIST(struct container) recommended; /* only the names and requests are set */
    enum kind target_kind;
    bool is_off;
};
ATOM_HOLDER(struct vertical_autoscaler, LINKS(target, policies, recommended),
            VALUES(object, target_kind, is_off));

/* A mutating webhook that sees pods being created. An atom. */
struct webhook {
    const char *name, *config_key; /* the second is the key of its struct webhook_config */
    selector namespaces, pods;
    /* The key of its Service. It is NULL if there is no Service, or the failurePolicy is Ignore. */
    const char *required_service;
    LIST(char) conditions; /* its matchConditions, which are searched but not evaluated */
};
ATOM_LAYOUT(struct webhook,
            LINKS(name, config_key, namespaces, pods, required_service, conditions));

/* A MutatingWebhookConfiguration. */
struct webhook_config {
    struct object object;
    LIST(struct webhook) webhooks;
};
ATOM_HOLDER(struct webhook_config, LINKS(webhooks), VALUES(object));

struct config_map {
    struct object object;
    label_list data; /* only a scheduler's configuration, or an autoscaler's status */
};
ATOM_HOLDER(struct config_map, LINKS(data), VALUES(object));

/* A proposed object whose kind is not in `kind_table`, or whose API version has been removed. An
 * atom. */
struct other_object {
    const char *kind, *api_version, *namespace, *key;
    const char *doubt; /* why it might run pods, or NULL */
};
ATOM_LAYOUT(struct other_object, LINKS(kind, api_version, namespace, key, doubt));

struct priority_class {
    struct object object;
    int64_t value;
    bool is_default, never_preempts;
};
ATOM_HOLDER(struct priority_class, VALUES(object, value, is_default, never_preempts));

struct runtime_class {
    struct object object;
    const char *handler;
    quantities overhead;
    selector node_selector;
    LIST(struct toleration) tolerations;
};
ATOM_HOLDER(struct runtime_class, LINKS(handler, overhead, node_selector, tolerations),
            VALUES(object));

struct disruption_budget {
    struct object object;
    selector pods;
    /* The keys of the pods that it already counts as disrupted. */
    LIST(char) disrupted;
    int64_t allowed, healthy, desired;                      /* from its status */
    struct count_or_percent min_available, max_unavailable; /* -1 if unset */
    bool has_status, always_evicts_unready;
    bool is_stale; /* its status is older than its spec */
};
ATOM_HOLDER(struct disruption_budget, LINKS(pods, disrupted),
            VALUES(object, allowed, healthy, desired, min_available, max_unavailable, has_status,
                   always_evicts_unready, is_stale));

/* One item of a LimitRange. An atom. */
struct limit {
    const char *type;
    quantities min, max, default_limits, default_requests, max_ratio;
};
ATOM_LAYOUT(struct limit, LINKS(type, min, max, default_limits, default_requests, max_ratio));

struct limit_range {
    struct object object;
    LIST(struct limit) limits;
};
ATOM_HOLDER(struct limit_range, LINKS(limits), VALUES(object));

struct resource_quota {
    struct object object;
    quantities hard, used;
    selector scopes; /* matches the labels that quota.c makes from an object's scopes */
};
ATOM_HOLDER(struct resource_quota, LINKS(hard, used, scopes), VALUES(object));

enum access_mode {
    READ_WRITE_ONCE = 1,
    READ_ONLY_MANY = 2,
    READ_WRITE_MANY = 4,
    READ_WRITE_ONCE_POD = 8,
};

/* A PersistentVolumeClaim. */
struct claim {
    struct object object;
    const struct claim_spec *spec;
    const char *volume, *selected_node;
    const char *refusal; /* why admission refuses a proposed claim, or NULL */
    bool is_bound, is_lost;
};
ATOM_HOLDER(struct claim, LINKS(spec, volume, selected_node, refusal),
            VALUES(object, is_bound, is_lost));

/* A PersistentVolume. */
struct volume {
    struct object object;
    label_list labels;
    const struct claim_spec *spec; /* its class, size and modes */
    matcher node_affinity;
    const char *claim; /* the key of the claim that it is reserved for */
    const char *driver, *handle;
    bool is_available, is_released;
};
ATOM_HOLDER(struct volume, LINKS(labels, spec, node_affinity, claim, driver, handle),
            VALUES(object, is_available, is_released));

struct storage_class {
    struct object object;
    const char *provisioner;
    matcher allowed_nodes;
    uint64_t parameters; /* a hash of the parameters */
    bool waits_for_consumer, is_default, can_expand;
};
ATOM_HOLDER(struct storage_class, LINKS(provisioner, allowed_nodes),
            VALUES(object, parameters, waits_for_consumer, is_default, can_expand));

struct csi_node {
    struct object object;
    LIST(char) drivers;
    /* The most volumes that can be attached, for each driver that has a limit. */
    LIST(struct attach_limit) limits;
};
ATOM_HOLDER(struct csi_node, LINKS(drivers, limits), VALUES(object));

struct csi_driver {
    struct object object;
    bool tracks_capacity, skips_attach;
    bool must_be_installed; /* `preventPodSchedulingIfMissing` */
};
ATOM_HOLDER(struct csi_driver, VALUES(object, tracks_capacity, skips_attach, must_be_installed));

struct storage_capacity {
    struct object object;
    const char *class_name;
    selector nodes;
    int64_t largest_volume, free_bytes;
};
ATOM_HOLDER(struct storage_capacity, LINKS(class_name, nodes),
            VALUES(object, largest_volume, free_bytes));

struct volume_attachment {
    struct object object;
    const char *driver, *node, *volume;
};
ATOM_HOLDER(struct volume_attachment, LINKS(driver, node, volume), VALUES(object));

/* One entry of a PodGroup's `minTaskMember`. An atom. */
struct role_minimum {
    const char *role;
    int64_t members;
};
ATOM_LAYOUT(struct role_minimum, LINKS(role), NUMBERS(members));

/* A PodGroup of Volcano, of the Coscheduling plugin, or of Kubernetes itself. */
struct pod_group {
    struct object object;
    const char *queue, *priority_class, *phase;
    quantities min_resources;
    LIST(struct role_minimum) roles;
    const struct network_topology *topology; /* see network_topology.h */
    LIST(struct subgroup_policy) subgroups;
    /* What the group uses that stowplan does not model, or NULL. */
    const char *unmodelled;
    int64_t min_members, running, succeeded, failed;
    bool is_evicted_whole; /* even if it has more members than its minimum */
};
ATOM_HOLDER(struct pod_group,
            LINKS(queue, priority_class, phase, min_resources, roles, topology, subgroups,
                  unmodelled),
            VALUES(object, min_members, running, succeeded, failed, is_evicted_whole));

/* A Volcano Queue. */
struct kube_queue {
    struct object object;
    const char *parent, *state;
    quantities capability, deserved, guarantee;
    int64_t weight, priority;
    bool is_reclaimable;
};
ATOM_HOLDER(struct kube_queue, LINKS(parent, state, capability, deserved, guarantee),
            VALUES(object, weight, priority, is_reclaimable));

/* The pods of one template in a multi-template job. An atom. */
struct multi_template_part {
    const char *name;
    const struct pod_spec *spec;
    label_list labels, annotations;
    const struct subgroup_policy *partitions; /* may be NULL */
    int64_t replicas, min_members;
};
ATOM_LAYOUT(struct multi_template_part, LINKS(name, spec, labels, annotations, partitions),
            NUMBERS(replicas, min_members));

/* A workload whose pods have fixed names and several templates: a Volcano Job or a
 * LeaderWorkerSet. */
struct multi_template_job {
    struct object object;
    LIST(struct multi_template_part) parts;
    const char *queue, *priority_class;
    const struct network_topology *topology;
    /* The label keys whose values the replicas do not share, and that the subgroups do not. */
    const char *exclusive_topology, *subgroup_topology;
    int64_t subgroup_size; /* 0 if a LeaderWorkerSet has no subgroups */
    bool subgroups_omit_leader;
    label_list kai_settings; /* see kai_objects.h */
    /* Each replica has the pods of all the parts, and `min_members` is the size of its gang. A
     * Volcano Job has one replica. */
    int64_t replicas, min_members;
};
ATOM_HOLDER(struct multi_template_job,
            LINKS(parts, queue, priority_class, topology, exclusive_topology, subgroup_topology,
                  kai_settings),
            VALUES(object, subgroup_size, subgroups_omit_leader, replicas, min_members));

#endif
