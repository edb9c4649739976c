#include "kube/kinds.h"

#include "kube/read.h"

/* clang-format off */
static const struct kind_info kinds[KIND_COUNT] = {
    [KIND_POD] = {"Pod", "", "pods", true, sizeof(struct pod), read_pod},
    [KIND_NODE] = {"Node", "", "nodes", false, sizeof(struct kube_node), read_node},
    [KIND_NAMESPACE] = {"Namespace", "", "namespaces", false, sizeof(struct kube_namespace), read_namespace},
    [KIND_SERVICE] = {"Service", "", "services", true, sizeof(struct service), read_service},
    [KIND_DEPLOYMENT] = {"Deployment", "apps", "deployments", true, sizeof(struct workload), read_deployment},
    [KIND_REPLICA_SET] = {"ReplicaSet", "apps", "replicasets", true, sizeof(struct workload), read_replica_set},
    [KIND_REPLICATION_CONTROLLER] = {"ReplicationController", "", "replicationcontrollers", true, sizeof(struct workload), read_replica_set},
    [KIND_STATEFUL_SET] = {"StatefulSet", "apps", "statefulsets", true, sizeof(struct workload), read_stateful_set},
    [KIND_DAEMON_SET] = {"DaemonSet", "apps", "daemonsets", true, sizeof(struct workload), read_daemon_set},
    [KIND_JOB] = {"Job", "batch", "jobs", true, sizeof(struct workload), read_job},
    [KIND_CRON_JOB] = {"CronJob", "batch", "cronjobs", true, sizeof(struct workload), read_cron_job},
    [KIND_AUTOSCALER] = {"HorizontalPodAutoscaler", "autoscaling", "horizontalpodautoscalers", true, sizeof(struct autoscaler), read_autoscaler},
    [KIND_PRIORITY_CLASS] = {"PriorityClass", "scheduling.k8s.io", "priorityclasses", false, sizeof(struct priority_class), read_priority_class},
    [KIND_RUNTIME_CLASS] = {"RuntimeClass", "node.k8s.io", "runtimeclasses", false, sizeof(struct runtime_class), read_runtime_class},
    [KIND_DISRUPTION_BUDGET] = {"PodDisruptionBudget", "policy", "poddisruptionbudgets", true, sizeof(struct disruption_budget), read_disruption_budget},
    [KIND_LIMIT_RANGE] = {"LimitRange", "", "limitranges", true, sizeof(struct limit_range), read_limit_range},
    [KIND_RESOURCE_QUOTA] = {"ResourceQuota", "", "resourcequotas", true, sizeof(struct resource_quota), read_resource_quota},
    [KIND_CLAIM] = {"PersistentVolumeClaim", "", "persistentvolumeclaims", true, sizeof(struct claim), read_claim},
    [KIND_VOLUME] = {"PersistentVolume", "", "persistentvolumes", false, sizeof(struct volume), read_volume},
    [KIND_STORAGE_CLASS] = {"StorageClass", "storage.k8s.io", "storageclasses", false, sizeof(struct storage_class), read_storage_class},
    [KIND_CSI_NODE] = {"CSINode", "storage.k8s.io", "csinodes", false, sizeof(struct csi_node), read_csi_node},
    [KIND_CSI_DRIVER] = {"CSIDriver", "storage.k8s.io", "csidrivers", false, sizeof(struct csi_driver), read_csi_driver},
    [KIND_STORAGE_CAPACITY] = {"CSIStorageCapacity", "storage.k8s.io", "csistoragecapacities", true, sizeof(struct storage_capacity), read_storage_capacity},
    [KIND_VOLUME_ATTACHMENT] = {"VolumeAttachment", "storage.k8s.io", "volumeattachments", false, sizeof(struct volume_attachment), read_volume_attachment},
};
/* clang-format on */

/* NULL stands for every kind of the group. Gateways and the like are left out on purpose: their
 * controllers start pods. */
static const struct {
    const char *group, *kinds;
} podless[] = {
    {"", "ConfigMap Secret ServiceAccount Endpoints Event PodTemplate ComponentStatus"},
    {"apps", "ControllerRevision"},
    {"policy", "PodSecurityPolicy"},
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
    {"snapshot.storage.k8s.io", NULL},
    {"gateway.networking.k8s.io",
     "GatewayClass HTTPRoute GRPCRoute TCPRoute TLSRoute UDPRoute ReferenceGrant BackendTLSPolicy"},
    {"cert-manager.io", "Certificate Issuer ClusterIssuer"},
    {"monitoring.coreos.com",
     "ServiceMonitor PodMonitor PrometheusRule Probe ScrapeConfig AlertmanagerConfig"},
    {"networking.istio.io", NULL},
    {"security.istio.io", NULL},
    {"telemetry.istio.io", NULL},
    {"external-secrets.io", NULL},
    {"secrets-store.csi.x-k8s.io", NULL},
    {"bitnami.com", "SealedSecret"},
    {"cilium.io", "CiliumNetworkPolicy CiliumClusterwideNetworkPolicy"},
    {"route.openshift.io", NULL},
    {"traefik.io", NULL},
};

static bool is_in_group(const char *api_version, const char *group)
{
    if (!api_version)
        return true;
    const char *slash = strchr(api_version, '/');
    size_t length = slash ? (size_t)(slash - api_version) : 0;
    return strlen(group) == length && memcmp(api_version, group, length) == 0;
}

const struct kind_info *kind_info(enum kind kind)
{
    return &kinds[kind];
}

enum kind kind_find(const char *name, const char *api_version)
{
    for (enum kind kind = KIND_POD; name && kind < KIND_COUNT; kind++)
        if (*name == *kinds[kind].name && text_is(name, kinds[kind].name) &&
            is_in_group(api_version, kinds[kind].group))
            return kind;
    return KIND_OTHER;
}

bool kind_runs_no_pods(const char *name, const char *api_version)
{
    for (size_t i = 0; i < COUNT_OF(podless); i++)
        if (is_in_group(api_version ? api_version : "v1", podless[i].group) &&
            (!podless[i].kinds || text_among(name, podless[i].kinds)))
            return true;
    return false;
}
