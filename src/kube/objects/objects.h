/* The Kubernetes objects that scheduling reads. Each is one flat allocation that begins with
 * struct object, and goes on with its atoms and then its numbers. */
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
    KIND_SERVICE_ACCOUNT,
    KIND_WEBHOOK_CONFIG,
    KIND_CONFIG_MAP,
    KIND_VOLCANO_GROUP,
    KIND_COSCHEDULING_GROUP,
    KIND_QUEUE,
    KIND_VERTICAL_AUTOSCALER,
    KIND_VOLCANO_JOB,
    KIND_LEADER_WORKER_SET,
    KIND_COUNT,
    KIND_OTHER = KIND_COUNT, /* only as an owner */
};

struct object {
    const char *key; /* "namespace/name", or the name */
    const char *namespace;
    const char *owner;      /* the key of its controller, or NULL */
    label_list annotations; /* only those about queues and gangs */
    const char *file;
    const char *uid; /* only in a cluster that is followed live */
    uint64_t version;
    int64_t created; /* seconds since 1970; 0 if unknown */
    uint32_t line;
    uint8_t kind, owner_kind;
    bool proposed, terminating;
    bool is_recreated_on_apply; /* of a proposal: Helm or Argo CD deletes the old one first */
    bool is_unreadable; /* in part; only a cluster that is followed live keeps such objects */
    bool awaits_relist; /* the list that is being read has not shown it yet */
};

static inline const char *object_name(const struct object *object)
{
    return object->namespace ? object->key + atom_size(object->namespace) : object->key;
}

/* Why a pod is not scheduled, as its status says. An atom. */
struct pod_condition {
    const char *reason, *message;
};
ATOM_LAYOUT(struct pod_condition, LINKS(reason, message));

/* A Pod. Its own members are what the API object says. Each layer that keeps state about the pod
 * has one member at the end, whose type is in pod_state.h. */
struct pod {
    struct object object;
    const struct pod_spec *spec;
    label_list
        labels; /* with private labels for its namespace and, if so, that it is terminating */
    const char *node, *nominated_node;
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

static inline const char *pod_claim_stem(const struct pod *pod)
{
    return pod->origin.claim_stem ? pod->origin.claim_stem : object_name(&pod->object);
}

struct kube_node {
    struct object object;
    label_list labels;                      /* with its name, taints and cordon */
    quantities allocatable, cpu_and_memory; /* the second is its whole CPU and memory */
    LIST(struct image) images;
    int32_t minor_version; /* of its kubelet; 0 if none has reported */
    bool is_unreachable;   /* its kubelet does not answer */
};

struct kube_namespace {
    struct object object;
    label_list labels;
    label_list opt_ins; /* of its annotations; see opt_in.h */
    bool has_node_selector;
};

struct service {
    struct object object;
    selector pods;
    LIST(char) node_port_numbers; /* the numbers of its node ports */
    const char *cluster_ip;       /* NULL if it is left to the server */
    int32_t node_port_count;
    bool is_load_balancer;
};

struct count_or_percent {
    int32_t value;
    bool is_percent;
};

static inline int64_t count_of_total(struct count_or_percent count, int64_t total, bool round_up)
{
    return count.is_percent ? (count.value * total + (round_up ? 99 : 0)) / 100 : count.value;
}

enum strategy {
    ROLLING_UPDATE,
    RECREATE,
    ON_DELETE,
};

/* Any kind that makes pods from a template. */
struct workload {
    struct object object;
    const struct pod_spec *spec; /* in a dump, only where pods may have to be made from it */
    label_list labels;           /* the template's, with the namespace */
    label_list pod_annotations;
    selector pods;
    LIST(struct claim_template) claim_templates;
    const char *pinned_node;                    /* the template's `nodeName` */
    const char *service_name, *update_revision; /* of a StatefulSet */
    const char *create_failure; /* why its controller says that it cannot create pods, or NULL */
    const char *restarted_at;
    uint64_t fingerprint; /* of the whole template, less the API server's defaults */
    int32_t replicas;     /* -1 if unset; for a Job, how many pods run at once */
    int32_t first_ordinal, partition, completions, succeeded;
    struct count_or_percent max_surge, max_unavailable;
    enum strategy strategy;
    bool is_ordered, is_indexed, is_paused, is_finished, runs_one_job_at_once;
    bool has_started;           /* of a Job */
    bool replaces_only_failed;  /* a Job that does not replace a pod while it is terminating */
    int32_t simulated_failures; /* of a Job's pods, in a what-if */
    int32_t tolerated_failures; /* how many pods a Job can lose and not fail */
};

struct autoscaler {
    struct object object;
    const char *target; /* a key */
    enum kind target_kind;
    int32_t min_replicas, max_replicas, desired_replicas;
};

/* How a VerticalPodAutoscaler may size a container. An atom. */
struct container_resource_policy {
    const char *container; /* or "*" */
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
    LIST(struct container) recommended; /* only their names and requests */
    enum kind target_kind;
    bool is_off;
};

/* A mutating webhook that sees pods being created. An atom. */
struct webhook {
    const char *name, *config_key; /* the second is a key */
    selector namespaces, pods;
    const char *required_service; /* the key of its Service, if it has one and may not fail */
    LIST(char) conditions;        /* in CEL, which we only search for words */
};
ATOM_LAYOUT(struct webhook,
            LINKS(name, config_key, namespaces, pods, required_service, conditions));

/* A MutatingWebhookConfiguration. */
struct webhook_config {
    struct object object;
    LIST(struct webhook) webhooks;
};

struct config_map {
    struct object object;
    label_list data; /* only the entries that hold a scheduler's configuration */
};

/* A proposed object of a kind that we do not read, or of a version that is retired. An atom. */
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

struct runtime_class {
    struct object object;
    const char *handler;
    quantities overhead;
    selector node_selector;
    LIST(struct toleration) tolerations;
};

struct disruption_budget {
    struct object object;
    selector pods;
    LIST(char) disrupted;              /* keys of pods that it has counted already */
    int64_t allowed, healthy, desired; /* as its status says */
    struct count_or_percent min_available, max_unavailable; /* -1 if unset */
    bool has_status, always_evicts_unready;
    bool is_stale; /* its controller has not seen its present spec, or has failed on it */
};

struct limit {
    const char *type;
    quantities min, max, default_limits, default_requests, max_ratio;
};
ATOM_LAYOUT(struct limit, LINKS(type, min, max, default_limits, default_requests, max_ratio));

struct limit_range {
    struct object object;
    LIST(struct limit) limits;
};

struct resource_quota {
    struct object object;
    quantities hard, used;
    selector scopes; /* over labels that stand for a pod's scopes */
};

enum access_mode {
    READ_WRITE_ONCE = 1,
    READ_ONLY_MANY = 2,
    READ_WRITE_MANY = 4,
    READ_WRITE_ONCE_POD = 8,
};

struct claim {
    struct object object;
    const struct claim_spec *spec;
    const char *volume, *selected_node;
    const char *refusal; /* of a proposed claim that admission would not let in */
    bool is_bound, is_lost;
};

struct volume {
    struct object object;
    label_list labels;
    const struct claim_spec *spec; /* what it offers */
    matcher node_affinity;
    const char *claim; /* the key of the claim that it is reserved for */
    const char *driver, *handle;
    bool is_available, is_released;
};

struct storage_class {
    struct object object;
    const char *provisioner;
    matcher allowed_nodes;
    uint64_t parameters; /* their fingerprint */
    bool waits_for_consumer, is_default, can_expand;
};

struct csi_node {
    struct object object;
    LIST(char) drivers;
    LIST(struct attach_limit) limits; /* one for each driver that has a limit */
};

struct csi_driver {
    struct object object;
    bool tracks_capacity, skips_attach;
};

struct storage_capacity {
    struct object object;
    const char *class_name;
    selector nodes;
    int64_t largest_volume;
};

struct volume_attachment {
    struct object object;
    const char *driver, *node, *volume;
};

/* A role's part of a PodGroup's minimum. An atom. */
struct role_minimum {
    const char *role;
    int64_t members;
};
ATOM_LAYOUT(struct role_minimum, LINKS(role), NUMBERS(members));

/* Volcano's, or scheduler-plugins'. */
struct pod_group {
    struct object object;
    const char *queue, *priority_class, *phase;
    quantities min_resources;
    LIST(struct role_minimum) roles;
    const char *unmodelled;
    int64_t min_members, running, succeeded, failed;
};

struct kube_queue {
    struct object object;
    const char *parent, *state;
    quantities capability, deserved, guarantee;
    int64_t weight, priority;
    bool is_reclaimable;
};

/* Pods of one template in an ensemble. An atom. */
struct multi_template_part {
    const char *name;
    const struct pod_spec *spec;
    label_list labels, annotations;
    int64_t replicas, min_members;
};
ATOM_LAYOUT(struct multi_template_part, LINKS(name, spec, labels, annotations),
            NUMBERS(replicas, min_members));

/* A workload whose pods have fixed names and several templates: Volcano's Job, a LeaderWorkerSet.
 */
struct multi_template_job {
    struct object object;
    LIST(struct multi_template_part) parts;
    const char *queue, *priority_class;
    int64_t copies, min_members; /* each copy of the parts is a gang */
};

#endif
