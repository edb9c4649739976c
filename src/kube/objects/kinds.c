/* The table of kinds, and the tables of kinds that run no pods and of removed API versions. */
#include "kube/objects/kinds.h"

#include "base/util/suggestion.h"
#include "kube/objects/autoscaler_objects.h"
#include "kube/objects/device_objects.h"
#include "kube/objects/kai_objects.h"
#include "kube/objects/kueue_objects.h"
#include "kube/objects/network_topology.h"

#include <ctype.h>
#include <strings.h>

/* Gives a row the size of its struct, and the function that the struct's ATOM_HOLDER() defines. */
#define STRUCT(name) sizeof(struct name), mark_##name

static const char *const older_group_versions[] = {"scheduling.k8s.io/v1alpha3",
                                                   "scheduling.k8s.io/v1alpha2", NULL};
static const char *const older_device_versions[] = {
    "resource.k8s.io/v1beta2", "resource.k8s.io/v1beta1", "resource.k8s.io/v1alpha3", NULL};
static const char *const older_kueue_versions[] = {"kueue.x-k8s.io/v1beta1",
                                                   "kueue.x-k8s.io/v1alpha1", NULL};
static const char *const older_karpenter_versions[] = {"karpenter.sh/v1beta1", NULL};
static const char *const older_node_class_versions[] = {"karpenter.k8s.aws/v1beta1", NULL};
static const char *const older_machine_versions[] = {"cluster.x-k8s.io/v1beta1", NULL};

/* clang-format off */
const struct kind_info kind_table[KIND_COUNT + 1] = {
    [KIND_POD] = {"Pod", "v1", "pods", true, STRUCT(pod)},
    [KIND_NODE] = {"Node", "v1", "nodes", false, STRUCT(kube_node)},
    [KIND_NAMESPACE] = {"Namespace", "v1", "namespaces", false, STRUCT(kube_namespace)},
    [KIND_SERVICE] = {"Service", "v1", "services", true, STRUCT(service)},
    [KIND_DEPLOYMENT] = {"Deployment", "apps/v1", "deployments", true, STRUCT(workload),
        KIND_IS_WORKLOAD | KIND_IS_SCALABLE},
    [KIND_REPLICA_SET] = {"ReplicaSet", "apps/v1", "replicasets", true, STRUCT(workload),
        KIND_IS_WORKLOAD | KIND_IS_SCALABLE},
    [KIND_REPLICATION_CONTROLLER] = {"ReplicationController", "v1", "replicationcontrollers", true, STRUCT(workload),
        KIND_IS_WORKLOAD | KIND_IS_SCALABLE},
    [KIND_STATEFUL_SET] = {"StatefulSet", "apps/v1", "statefulsets", true, STRUCT(workload),
        KIND_IS_WORKLOAD | KIND_IS_SCALABLE},
    [KIND_DAEMON_SET] = {"DaemonSet", "apps/v1", "daemonsets", true, STRUCT(workload),
        KIND_IS_WORKLOAD},
    [KIND_JOB] = {"Job", "batch/v1", "jobs", true, STRUCT(workload),
        KIND_IS_WORKLOAD},
    [KIND_CRON_JOB] = {"CronJob", "batch/v1", "cronjobs", true, STRUCT(workload),
        KIND_IS_WORKLOAD},
    [KIND_AUTOSCALER] = {"HorizontalPodAutoscaler", "autoscaling/v2", "horizontalpodautoscalers", true, STRUCT(autoscaler)},
    [KIND_PRIORITY_CLASS] = {"PriorityClass", "scheduling.k8s.io/v1", "priorityclasses", false, STRUCT(priority_class)},
    [KIND_RUNTIME_CLASS] = {"RuntimeClass", "node.k8s.io/v1", "runtimeclasses", false, STRUCT(runtime_class)},
    [KIND_DISRUPTION_BUDGET] = {"PodDisruptionBudget", "policy/v1", "poddisruptionbudgets", true, STRUCT(disruption_budget)},
    [KIND_LIMIT_RANGE] = {"LimitRange", "v1", "limitranges", true, STRUCT(limit_range)},
    [KIND_RESOURCE_QUOTA] = {"ResourceQuota", "v1", "resourcequotas", true, STRUCT(resource_quota)},
    [KIND_CLAIM] = {"PersistentVolumeClaim", "v1", "persistentvolumeclaims", true, STRUCT(claim)},
    [KIND_VOLUME] = {"PersistentVolume", "v1", "persistentvolumes", false, STRUCT(volume)},
    [KIND_STORAGE_CLASS] = {"StorageClass", "storage.k8s.io/v1", "storageclasses", false, STRUCT(storage_class)},
    [KIND_CSI_NODE] = {"CSINode", "storage.k8s.io/v1", "csinodes", false, STRUCT(csi_node)},
    [KIND_CSI_DRIVER] = {"CSIDriver", "storage.k8s.io/v1", "csidrivers", false, STRUCT(csi_driver)},
    [KIND_STORAGE_CAPACITY] = {"CSIStorageCapacity", "storage.k8s.io/v1", "csistoragecapacities", true, STRUCT(storage_capacity)},
    [KIND_VOLUME_ATTACHMENT] = {"VolumeAttachment", "storage.k8s.io/v1", "volumeattachments", false, STRUCT(volume_attachment)},
    [KIND_DEVICE_CLASS] = {"DeviceClass", "resource.k8s.io/v1", "deviceclasses", false, STRUCT(device_class),
        KIND_IS_FOR_DEVICES, NULL, older_device_versions},
    [KIND_RESOURCE_SLICE] = {"ResourceSlice", "resource.k8s.io/v1", "resourceslices", false, STRUCT(resource_slice),
        KIND_IS_FOR_DEVICES, NULL, older_device_versions},
    [KIND_RESOURCE_CLAIM] = {"ResourceClaim", "resource.k8s.io/v1", "resourceclaims", true, STRUCT(resource_claim),
        KIND_IS_FOR_DEVICES, NULL, older_device_versions},
    [KIND_RESOURCE_CLAIM_TEMPLATE] = {"ResourceClaimTemplate", "resource.k8s.io/v1", "resourceclaimtemplates", true, STRUCT(resource_claim),
        KIND_IS_FOR_DEVICES, NULL, older_device_versions},
    [KIND_DEVICE_TAINT_RULE] = {"DeviceTaintRule", "resource.k8s.io/v1", "devicetaintrules", false, STRUCT(device_taint_rule),
        KIND_IS_FOR_DEVICES, NULL, older_device_versions},
    [KIND_SERVICE_ACCOUNT] = {"ServiceAccount", "v1", "serviceaccounts", true, STRUCT(object)},
    [KIND_WEBHOOK_CONFIG] = {"MutatingWebhookConfiguration", "admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations", false, STRUCT(webhook_config)},
    [KIND_CONFIG_MAP] = {"ConfigMap", "v1", "configmaps", true, STRUCT(config_map)},
    [KIND_VOLCANO_GROUP] = {"PodGroup", "scheduling.volcano.sh/v1beta1", "podgroups", true, STRUCT(pod_group),
        KIND_IS_CRD | KIND_IS_POD_GROUP, "PodGroup.scheduling.volcano.sh"},
    [KIND_COSCHEDULING_GROUP] = {"PodGroup", "scheduling.x-k8s.io/v1alpha1", "podgroups", true, STRUCT(pod_group),
        KIND_IS_CRD | KIND_IS_POD_GROUP, "PodGroup.scheduling.x-k8s.io"},
    [KIND_NATIVE_GROUP] = {"PodGroup", "scheduling.k8s.io/v1beta1", "podgroups", true, STRUCT(pod_group),
        KIND_IS_CRD | KIND_IS_POD_GROUP, "PodGroup.scheduling.k8s.io", older_group_versions},
    [KIND_QUEUE] = {"Queue", "scheduling.volcano.sh/v1beta1", "queues", false, STRUCT(kube_queue),
        KIND_IS_CRD, "Queue.scheduling.volcano.sh"},
    [KIND_HYPER_NODE] = {"HyperNode", "topology.volcano.sh/v1alpha1", "hypernodes", false, STRUCT(hyper_node),
        KIND_IS_CRD, "HyperNode.topology.volcano.sh"},
    [KIND_VERTICAL_AUTOSCALER] = {"VerticalPodAutoscaler", "autoscaling.k8s.io/v1", "verticalpodautoscalers", true, STRUCT(vertical_autoscaler),
        KIND_IS_CRD},
    [KIND_KUEUE_CLUSTER_QUEUE] = {"ClusterQueue", "kueue.x-k8s.io/v1beta2", "clusterqueues", false, STRUCT(kueue_queue),
        KIND_IS_CRD | KIND_IS_OF_KUEUE, NULL, older_kueue_versions},
    [KIND_KUEUE_COHORT] = {"Cohort", "kueue.x-k8s.io/v1beta2", "cohorts", false, STRUCT(kueue_queue),
        KIND_IS_CRD | KIND_IS_OF_KUEUE, NULL, older_kueue_versions},
    [KIND_KUEUE_LOCAL_QUEUE] = {"LocalQueue", "kueue.x-k8s.io/v1beta2", "localqueues", true, STRUCT(kueue_local_queue),
        KIND_IS_CRD | KIND_IS_OF_KUEUE, NULL, older_kueue_versions},
    [KIND_KUEUE_FLAVOR] = {"ResourceFlavor", "kueue.x-k8s.io/v1beta2", "resourceflavors", false, STRUCT(kueue_flavor),
        KIND_IS_CRD | KIND_IS_OF_KUEUE, NULL, older_kueue_versions},
    [KIND_KUEUE_TOPOLOGY] = {"Topology", "kueue.x-k8s.io/v1beta2", "topologies", false, STRUCT(kueue_topology),
        KIND_IS_CRD | KIND_IS_OF_KUEUE, "Topology.kueue.x-k8s.io", older_kueue_versions},
    [KIND_KUEUE_PRIORITY_CLASS] = {"WorkloadPriorityClass", "kueue.x-k8s.io/v1beta2", "workloadpriorityclasses", false, STRUCT(priority_class),
        KIND_IS_CRD | KIND_IS_OF_KUEUE, NULL, older_kueue_versions},
    [KIND_KUEUE_WORKLOAD] = {"Workload", "kueue.x-k8s.io/v1beta2", "workloads", true, STRUCT(kueue_workload),
        KIND_IS_CRD | KIND_IS_OF_KUEUE, "Workload.kueue.x-k8s.io", older_kueue_versions},
    [KIND_KAI_QUEUE] = {"Queue", "scheduling.run.ai/v2", "queues", false, STRUCT(kai_queue),
        KIND_IS_CRD, "Queue.scheduling.run.ai"},
    [KIND_KAI_GROUP] = {"PodGroup", "scheduling.run.ai/v2alpha2", "podgroups", true, STRUCT(kai_pod_group),
        KIND_IS_CRD, "PodGroup.scheduling.run.ai"},
    [KIND_KAI_TOPOLOGY] = {"Topology", "kai.scheduler/v1alpha1", "topologies", false, STRUCT(kai_topology),
        KIND_IS_CRD, "Topology.kai.scheduler"},
    [KIND_NODE_POOL] = {"NodePool", "karpenter.sh/v1", "nodepools", false, STRUCT(node_pool),
        KIND_IS_CRD | KIND_IS_OF_KARPENTER, "NodePool.karpenter.sh", older_karpenter_versions},
    [KIND_NODE_CLAIM] = {"NodeClaim", "karpenter.sh/v1", "nodeclaims", false, STRUCT(node_claim),
        KIND_IS_CRD | KIND_IS_OF_KARPENTER, NULL, older_karpenter_versions},
    [KIND_NODE_CLASS] = {"EC2NodeClass", "karpenter.k8s.aws/v1", "ec2nodeclasses", false, STRUCT(node_class),
        KIND_IS_CRD | KIND_IS_OF_KARPENTER, NULL, older_node_class_versions},
    [KIND_MACHINE_DEPLOYMENT] = {"MachineDeployment", "cluster.x-k8s.io/v1beta2", "machinedeployments", true, STRUCT(machine_group),
        KIND_IS_CRD | KIND_IS_MACHINE_GROUP, NULL, older_machine_versions},
    [KIND_MACHINE_SET] = {"MachineSet", "cluster.x-k8s.io/v1beta2", "machinesets", true, STRUCT(machine_group),
        KIND_IS_CRD | KIND_IS_MACHINE_GROUP, "MachineSet.cluster.x-k8s.io", older_machine_versions},
    [KIND_MACHINE_POOL] = {"MachinePool", "cluster.x-k8s.io/v1beta2", "machinepools", true, STRUCT(machine_group),
        KIND_IS_CRD | KIND_IS_MACHINE_GROUP, NULL, older_machine_versions},
    [KIND_OPENSHIFT_MACHINE_SET] = {"MachineSet", "machine.openshift.io/v1beta1", "machinesets", true, STRUCT(machine_group),
        KIND_IS_CRD | KIND_IS_MACHINE_GROUP, "MachineSet.machine.openshift.io"},
    [KIND_VOLCANO_JOB] = {"Job", "batch.volcano.sh/v1alpha1", "jobs", true, STRUCT(multi_template_job),
        KIND_IS_CRD | KIND_IS_MULTI_TEMPLATE | KIND_IS_PROPOSAL_ONLY, "Job.batch.volcano.sh"},
    [KIND_LEADER_WORKER_SET] = {"LeaderWorkerSet", "leaderworkerset.x-k8s.io/v1", "leaderworkersets", true, STRUCT(multi_template_job),
        KIND_IS_CRD | KIND_IS_MULTI_TEMPLATE | KIND_IS_PROPOSAL_ONLY},
};
/* clang-format on */

/* Kubernetes's own kinds outside `kind_table` that cause no pods. NULL stands for every kind of the
 * group. The custom kinds are in kinds/without-pods.yaml. */
static const struct {
    const char *group, *kinds;
} kinds_without_pods[] = {
    {"", "Secret Endpoints Event PodTemplate ComponentStatus"},
    {"apps", "ControllerRevision"},
    {"policy", "PodSecurityPolicy"},
    {"scheduling.k8s.io", "Workload CompositePodGroup"},
    {"storage.k8s.io", "VolumeAttributesClass"},
    {"admissionregistration.k8s.io", NULL},
    {"apiextensions.k8s.io", NULL},
    {"apiregistration.k8s.io", NULL},
    {"autoscaling.k8s.io", NULL},
    {"certificates.k8s.io", NULL},
    {"coordination.k8s.io", NULL},
    {"discovery.k8s.io", NULL},
    {"events.k8s.io", NULL},
    {"flowcontrol.apiserver.k8s.io", NULL},
    {"networking.k8s.io", NULL},
    {"rbac.authorization.k8s.io", NULL},
    {"resource.k8s.io", NULL},
};

/* Returns the length of the group in "group/version", which is 0 for the core group. */
static size_t group_length(const char *api_version)
{
    const char *slash = strchr(api_version, '/');
    return slash ? (size_t)(slash - api_version) : 0;
}

static bool is_in_group(const char *api_version, const char *group, size_t length)
{
    return !api_version ||
           (group_length(api_version) == length && memcmp(api_version, group, length) == 0);
}

const char *kind_unique_name(enum kind kind)
{
    return kind_table[kind].unique_name ? kind_table[kind].unique_name : kind_table[kind].name;
}

void kind_add_api_prefix(struct text *path, enum kind kind)
{
    const char *version = kind_table[kind].api_version;
    text_add(path, "/%s/%s", strchr(version, '/') ? "apis" : "api", version);
}

void kind_add_list_path(struct text *path, enum kind kind)
{
    kind_add_api_prefix(path, kind);
    text_add(path, "/%s", kind_table[kind].plural);
}

enum kind kind_find(const char *name, const char *api_version)
{
    if (!name)
        return KIND_OTHER;
    EACH_KIND (kind)
        if (*name == *kind_table[kind].name && text_is(name, kind_table[kind].name) &&
            is_in_group(api_version, kind_table[kind].api_version,
                        group_length(kind_table[kind].api_version)))
            return kind;
    return KIND_OTHER;
}

const char *kind_type(struct atoms *atoms, const char *name, const char *api_version)
{
    return atom_format(atoms, "%s.%s", name ? name : "", api_version ? api_version : "");
}

const char *kind_of_type(struct atoms *atoms, const char *type)
{
    return atom_format(atoms, "%.*s", (int)strcspn(type, "."), type);
}

bool api_version_is_custom(const char *api_version)
{
    /* Other groups under k8s.io, such as the Spark operator's, are custom. */
    static const char *const own_groups[] = {
        "admissionregistration", "apiextensions", "apiregistration", "certificates",
        "coordination",          "discovery",     "events",          "flowcontrol.apiserver",
        "internal.apiserver",    "metrics",       "networking",      "node",
        "rbac.authorization",    "resource",      "scheduling",      "storage",
        "storagemigration"};
    if (!api_version || !strchr(api_version, '.'))
        return false;
    const char *domain = strstr(api_version, ".k8s.io/");
    for (size_t i = 0; domain && i < COUNT_OF(own_groups); i++)
        if (text_begins(api_version, own_groups[i]) &&
            api_version + strlen(own_groups[i]) == domain)
            return false;
    EACH_DUMPED_KIND (kind)
        if (text_is(api_version, kind_table[kind].api_version))
            return false;
    return true;
}

bool other_kind_runs_no_pods(const char *name, const char *api_version)
{
    for (size_t i = 0; i < COUNT_OF(kinds_without_pods); i++)
        if (is_in_group(api_version ? api_version : "v1", kinds_without_pods[i].group,
                        strlen(kinds_without_pods[i].group)) &&
            (!kinds_without_pods[i].kinds || text_is_one_of(name, kinds_without_pods[i].kinds)))
            return true;
    return false;
}

enum kind kind_guess(const char *name, const char *api_version)
{
    size_t length = api_version ? group_length(api_version) : 0;
    bool is_built_in_group = !length || !memchr(api_version, '.', length);
    struct suggestion nearest = {.typed = name};
    enum kind guess = KIND_OTHER;
    EACH_DUMPED_KIND (kind) {
        const char *own = kind_table[kind].api_version, *before = nearest.best;
        /* Their API groups have many other kinds, such as Machine, with names much like theirs. */
        if (kind_has(kind, KIND_IS_FOR_AUTOSCALERS))
            continue;
        if (is_built_in_group ? kind_is_crd(kind)
                              : !is_in_group(api_version, own, group_length(own)))
            continue;
        if (strcasecmp(name, kind_table[kind].name) == 0 ||
            strcasecmp(name, kind_table[kind].plural) == 0)
            return kind;
        suggestion_consider(&nearest, kind_table[kind].name);
        guess = nearest.best != before && nearest.distance <= 2 ? kind : guess;
    }
    return guess;
}

const char *kind_resource(struct atoms *atoms, const char *name, const char *api_version)
{
    enum kind kind = kind_find(name, api_version);
    size_t length = strlen(name);
    struct text text = {0};
    if (kind != KIND_OTHER)
        text_add(&text, "%s", kind_table[kind].plural);
    else if (length > 1 && name[length - 1] == 'y' && !strchr("aeou", name[length - 2]))
        text_add(&text, "%.*sies", (int)length - 1, name);
    else
        text_add(&text, "%s%s", name,
                 text_is(name, "Endpoints") ? ""
                 : text_ends(name, "s") || text_ends(name, "ch") || text_ends(name, "sh") ||
                         text_ends(name, "x")
                     ? "es"
                     : "s");
    EACH_IN (i, &text)
        text.at[i] = (char)tolower((unsigned char)text.at[i]);
    if (api_version && group_length(api_version))
        text_add(&text, ".%.*s", (int)group_length(api_version), api_version);
    return text_finish(&text, atoms);
}

/* The API versions that Kubernetes has removed, each with the minor version that removed it. NULL
 * stands for every kind of the API version. */
static const struct {
    const char *api_version, *kinds;
    int minor;
} removed_versions[] = {
    {"extensions/v1beta1", "Ingress", 22},
    {"extensions/v1beta1", NULL, 16},
    {"apps/v1beta1", NULL, 16},
    {"apps/v1beta2", NULL, 16},
    {"batch/v2alpha1", NULL, 21},
    {"admissionregistration.k8s.io/v1beta1",
     "MutatingWebhookConfiguration ValidatingWebhookConfiguration", 22},
    {"apiextensions.k8s.io/v1beta1", NULL, 22},
    {"apiregistration.k8s.io/v1beta1", NULL, 22},
    {"certificates.k8s.io/v1beta1", "CertificateSigningRequest", 22},
    {"coordination.k8s.io/v1beta1", "Lease", 22},
    {"networking.k8s.io/v1beta1", "Ingress IngressClass", 22},
    {"rbac.authorization.k8s.io/v1beta1", NULL, 22},
    {"scheduling.k8s.io/v1beta1", "PriorityClass", 22},
    {"storage.k8s.io/v1beta1", "CSIDriver CSINode StorageClass VolumeAttachment", 22},
    {"autoscaling/v2beta1", NULL, 25},
    {"batch/v1beta1", NULL, 25},
    {"discovery.k8s.io/v1beta1", NULL, 25},
    {"events.k8s.io/v1beta1", NULL, 25},
    {"node.k8s.io/v1beta1", NULL, 25},
    {"policy/v1beta1", NULL, 25},
    {"autoscaling/v2beta2", NULL, 26},
    {"flowcontrol.apiserver.k8s.io/v1beta1", NULL, 26},
    {"storage.k8s.io/v1beta1", "CSIStorageCapacity", 27},
    {"flowcontrol.apiserver.k8s.io/v1beta2", NULL, 29},
    {"flowcontrol.apiserver.k8s.io/v1beta3", NULL, 32},
};

int kind_removed_in(const char *name, const char *api_version)
{
    for (size_t i = 0; i < COUNT_OF(removed_versions); i++)
        if (text_is(api_version, removed_versions[i].api_version) &&
            (!removed_versions[i].kinds || text_is_one_of(name, removed_versions[i].kinds)))
            return removed_versions[i].minor;
    return 0;
}

const enum kind watched_kinds[] = {
    KIND_NODE,
    KIND_POD,
    KIND_NAMESPACE,
    KIND_SERVICE,
    KIND_REPLICA_SET,
    KIND_REPLICATION_CONTROLLER,
    KIND_STATEFUL_SET,
    KIND_JOB,
    KIND_PRIORITY_CLASS,
    KIND_DISRUPTION_BUDGET,
    KIND_CLAIM,
    KIND_VOLUME,
    KIND_STORAGE_CLASS,
    KIND_CSI_NODE,
    KIND_CSI_DRIVER,
    KIND_STORAGE_CAPACITY,
    KIND_VOLUME_ATTACHMENT,
    KIND_VOLCANO_GROUP,
    KIND_COSCHEDULING_GROUP,
    KIND_NATIVE_GROUP,
    KIND_QUEUE,
    KIND_HYPER_NODE,
    KIND_DEVICE_CLASS,
    KIND_RESOURCE_SLICE,
    KIND_RESOURCE_CLAIM,
    KIND_DEVICE_TAINT_RULE,
    KIND_NONE,
};
