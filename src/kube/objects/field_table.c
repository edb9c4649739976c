/* The table of fields, as nested filters of base/parse/doc.h. KEEP keeps a field whole, ONLY keeps
 * the listed children, and DROP skips a field. NAMING_OTHERS is like ONLY, but also keeps the keys
 * of unlisted children, so that unknown fields can be reported. */
#include "kube/objects/field_table.h"

#include "kube/objects/annotations.h"
#include "kube/objects/autoscaler_objects.h"
#include "kube/objects/kinds.h"
#include "kube/objects/machine_set.h"
#include "kube/objects/read.h"

static bool is_custom_object(const struct doc *object)
{
    return api_version_is_custom(doc_text(object, "apiVersion"));
}

/* A custom object is kept whole from its apiVersion on, since its row may read any field. */
#define OBJECT(name)                                                                               \
    {                                                                                              \
        name, sizeof(name) - 1, false, KEEPS_NOTHING, object, is_custom_object                     \
    }

/* clang-format off */
#define FIELDS(name, ...) static const struct doc_filter name[] = {__VA_ARGS__, {0}}

/* CONTAINER and POD_SPEC list every field that Kubernetes has. These macros expand such a list
 * twice: into filters, and into a string of the known names. In the lists, `keep` stands for KEEP,
 * `part` for ONLY, `known` for NAMING_OTHERS and `drop` for DROP. */
#define AS_KEPT(key) KEEP(key),
#define AS_PART(key, children) ONLY(key, children),
#define AS_KNOWN(key, children) NAMING_OTHERS(key, children),
#define AS_DROPPED(key) DROP(key),
#define AS_FILTERS(list) list(AS_KEPT, AS_PART, AS_KNOWN, AS_DROPPED)
#define AS_NAME(key) key " "
#define AS_NAME_OF_PART(key, children) key " "
#define AS_NAMES(list) list(AS_NAME, AS_NAME_OF_PART, AS_NAME_OF_PART, AS_NAME)

/* This filter keeps a field and none of its children. */
static const struct doc_filter presence[] = {{0}};
FIELDS(named, KEEP("name"));
FIELDS(typed, KEEP("type"));

FIELDS(annotations,
    KEEP("kubernetes.io/config.mirror"), KEEP("kubernetes.io/limit-ranger"), KEEP(RESTARTED_AT),
    KEEP("pv.kubernetes.io/bind-completed"), KEEP("volume.kubernetes.io/selected-node"),
    KEEP("volume.beta.kubernetes.io/storage-class"),
    KEEP("storageclass.kubernetes.io/is-default-class"),
    KEEP("storageclass.beta.kubernetes.io/is-default-class"), KEEP("linkerd.io/inject"),
    KEEP("scheduler.alpha.kubernetes.io/node-selector"), KEEP("openshift.io/node-selector"),
    KEEP(CLUSTER_API_OWNER), KEEP(OPENSHIFT_MACHINE),
    KEEP(KUEUE_PREFIX "elastic-job"), KEEP(KUEUE_PREFIX "priority-boost"),
    KEEP(KUEUE_PREFIX "admission-gated-by"), KEEP(KUEUE_PREFIX "workload-allowed-resource-flavors"),
    EACH_BATCH_ANNOTATION(KEEP), EACH_RELEASE_ANNOTATION(KEEP), EACH_OPT_OUT_ANNOTATION(KEEP),
    EACH_CARD_REGISTER_ANNOTATION(KEEP), EACH_CARD_REQUEST_ANNOTATION(KEEP),
    EACH_MACHINE_GROUP_ANNOTATION(KEEP), KEEP(SAVED_AUTOSCALER_FLAGS),
    EACH_CARD_ASSIGNMENT_ANNOTATION(KEEP));
FIELDS(owner, KEEP("apiVersion"), KEEP("kind"), KEEP("name"), KEEP("uid"), KEEP("controller"));
FIELDS(metadata,
    KEEP("name"), KEEP("namespace"), KEEP("labels"), KEEP("resourceVersion"),
    KEEP("creationTimestamp"), KEEP("deletionTimestamp"), KEEP("uid"), KEEP("generation"),
    KEEP("generateName"), KEEP("finalizers"), KEEP("continue"), ONLY("annotations", annotations),
    ONLY("ownerReferences", owner));

FIELDS(windows, KEEP("hostProcess"));
FIELDS(security,
    KEEP("runAsNonRoot"), KEEP("runAsUser"), KEEP("allowPrivilegeEscalation"), KEEP("capabilities"),
    ONLY("seccompProfile", typed), KEEP("privileged"), KEEP("procMount"), KEEP("seLinuxOptions"),
    ONLY("appArmorProfile", typed), ONLY("windowsOptions", windows), ONLY("sysctls", named));
FIELDS(target, KEEP("host"));
FIELDS(handler, ONLY("httpGet", target), ONLY("tcpSocket", target));
FIELDS(lifecycle, ONLY("postStart", handler), ONLY("preStop", handler));
FIELDS(mount, KEEP("bindMountOptions"));
FIELDS(restart_rule, KEEP("action"));
FIELDS(port, KEEP("containerPort"), KEEP("hostPort"), KEEP("protocol"), KEEP("hostIP"));

#define CONTAINER(keep, part, known, drop)                                                         \
    keep("name") keep("image") keep("resources") drop("env") drop("imagePullPolicy")               \
    drop("terminationMessagePath") drop("terminationMessagePolicy") part("volumeMounts", mount)    \
    part("ports", port) drop("args") drop("command") part("securityContext", security)             \
    part("livenessProbe", handler) part("readinessProbe", handler) part("startupProbe", handler)   \
    part("lifecycle", lifecycle) keep("restartPolicy") drop("envFrom") drop("resizePolicy")        \
    part("restartPolicyRules", restart_rule) drop("stdin") drop("stdinOnce") drop("tty")           \
    drop("volumeDevices") drop("workingDir")
const char container_fields[] = AS_NAMES(CONTAINER);
static const struct doc_filter container[] = {AS_FILTERS(CONTAINER) {0}};

/* The fields that identify a disk, in each type of volume that has one. */
FIELDS(disk, KEEP("driver"), KEEP("volumeHandle"), KEEP("volumeID"), KEEP("pdName"),
    KEEP("diskURI"), KEEP("iqn"), KEEP("monitors"), KEEP("pool"), KEEP("image"), KEEP("readOnly"));
#define DISKS                                                                                      \
    ONLY("csi", disk), ONLY("awsElasticBlockStore", disk), ONLY("gcePersistentDisk", disk),        \
    ONLY("azureDisk", disk), ONLY("cinder", disk), ONLY("portworxVolume", disk),                   \
    ONLY("iscsi", disk), ONLY("rbd", disk)
#define CLAIM_SPEC_FIELDS                                                                                \
    KEEP("accessModes"), KEEP("selector"), KEEP("volumeMode"), KEEP("storageClassName"),           \
    KEEP("volumeAttributesClassName"), KEEP("volumeName")
FIELDS(claim_spec, CLAIM_SPEC_FIELDS, KEEP("resources"));
FIELDS(claim, ONLY("metadata", metadata), ONLY("spec", claim_spec));
FIELDS(ephemeral, ONLY("volumeClaimTemplate", claim));
#define PRESENT(key) ONLY(key, presence)
FIELDS(image, KEEP("reference"));
FIELDS(volume,
    KEEP("name"), DROP("projected"), DROP("configMap"), DROP("secret"),
    KEEP("persistentVolumeClaim"), PRESENT("emptyDir"), PRESENT("hostPath"),
    ONLY("ephemeral", ephemeral), DISKS, PRESENT("nfs"), PRESENT("gitRepo"), PRESENT("glusterfs"),
    PRESENT("flexVolume"), PRESENT("cephfs"), PRESENT("flocker"), PRESENT("fc"),
    PRESENT("azureFile"), PRESENT("vsphereVolume"), PRESENT("quobyte"),
    PRESENT("photonPersistentDisk"), PRESENT("scaleIO"), PRESENT("storageos"),
    ONLY("image", image));

#define POD_SPEC(keep, part, known, drop)                                                          \
    known("containers", container) known("initContainers", container) part("volumes", volume)      \
    keep("nodeName") keep("tolerations") keep("priority") keep("preemptionPolicy")                 \
    keep("schedulerName") drop("restartPolicy") drop("dnsPolicy") part("securityContext", security)\
    keep("serviceAccount") keep("serviceAccountName") keep("terminationGracePeriodSeconds")        \
    drop("enableServiceLinks") keep("affinity") keep("nodeSelector") keep("priorityClassName")     \
    keep("topologySpreadConstraints") keep("activeDeadlineSeconds")                                \
    drop("automountServiceAccountToken") drop("dnsConfig") drop("ephemeralContainers")             \
    drop("hostAliases") keep("hostIPC") keep("hostNetwork") keep("hostPID") keep("hostUsers")      \
    drop("hostname") drop("hostnameOverride") drop("imagePullSecrets") keep("os") keep("overhead") \
    drop("readinessGates") keep("resourceClaims") keep("resources") keep("runtimeClassName")       \
    keep("schedulingGates") drop("setHostnameAsFQDN") drop("shareProcessNamespace")                \
    drop("subdomain") keep("schedulingGroup") part("evictionResponders", named)
const char pod_spec_fields[] = AS_NAMES(POD_SPEC);
static const struct doc_filter pod_spec[] = {AS_FILTERS(POD_SPEC) {0}};

#define JOB_SPEC_FIELDS                                                                                  \
    KEEP("template"), KEEP("parallelism"), KEEP("completions"), KEEP("completionMode"),            \
    KEEP("suspend"), KEEP("backoffLimit"), KEEP("backoffLimitPerIndex"), KEEP("podFailurePolicy"), \
    KEEP("podReplacementPolicy")
FIELDS(job_spec, JOB_SPEC_FIELDS, KEEP("activeDeadlineSeconds"));
FIELDS(job, ONLY("metadata", metadata), ONLY("spec", job_spec));
FIELDS(reference, KEEP("namespace"), KEEP("name"));
FIELDS(driver, KEEP("name"), KEEP("allocatable"));
FIELDS(source, KEEP("persistentVolumeName"));
FIELDS(service_port, KEEP("nodePort"));
FIELDS(opaque, KEEP("driver"), KEEP("parameters"));
FIELDS(device_config, KEEP("source"), KEEP("requests"), ONLY("opaque", opaque));
/* This serves the devices of a slice, of a claim's spec and of its allocation. */
FIELDS(devices,
    KEEP("name"), KEEP("attributes"), KEEP("capacity"), KEEP("basic"), KEEP("consumesCounters"),
    KEEP("nodeName"), KEEP("nodeSelector"), KEEP("allNodes"), KEEP("taints"), KEEP("bindsToNode"),
    KEEP("bindingConditions"), KEEP("bindingFailureConditions"), KEEP("allowMultipleAllocations"),
    KEEP("requests"), KEEP("constraints"), KEEP("results"), ONLY("config", device_config));
FIELDS(device_claim_spec, NAMING_OTHERS("devices", devices));
FIELDS(kueue_pod_set,
    KEEP("name"), KEEP("count"), KEEP("minCount"), KEEP("topologyRequest"), KEEP("template"));
FIELDS(machine_image, KEEP("alias"), KEEP("requirements"));
FIELDS(ebs, KEEP("volumeSize"));
FIELDS(volume_mapping, KEEP("deviceName"), KEEP("rootVolume"), ONLY("ebs", ebs));
static const struct doc_filter spec[] = {
    AS_FILTERS(POD_SPEC)
    /* Nodes and Services */
    KEEP("taints"), KEEP("unschedulable"), KEEP("type"), ONLY("ports", service_port),
    KEEP("clusterIP"), KEEP("allocateLoadBalancerNodePorts"),
    /* Workloads and their autoscalers */
    JOB_SPEC_FIELDS, ONLY("jobTemplate", job), KEEP("concurrencyPolicy"), KEEP("replicas"),
    KEEP("strategy"), KEEP("updateStrategy"), KEEP("paused"), KEEP("ordinals"), KEEP("serviceName"),
    KEEP("podManagementPolicy"), ONLY("volumeClaimTemplates", claim), KEEP("scaleTargetRef"),
    KEEP("minReplicas"), KEEP("maxReplicas"), KEEP("targetRef"), KEEP("updatePolicy"),
    KEEP("resourcePolicy"),
    /* Budgets, LimitRanges and quotas */
    KEEP("minAvailable"), KEEP("maxUnavailable"), KEEP("unhealthyPodEvictionPolicy"),
    KEEP("limits"), KEEP("hard"), KEEP("scopes"), KEEP("scopeSelector"),
    /* Storage */
    CLAIM_SPEC_FIELDS, DISKS, KEEP("capacity"), KEEP("nodeAffinity"), ONLY("claimRef", reference),
    ONLY("drivers", driver), KEEP("storageCapacity"), KEEP("attachRequired"), KEEP("attacher"),
    ONLY("source", source), KEEP("preventPodSchedulingIfMissing"),
    /* Devices */
    NAMING_OTHERS("devices", devices), KEEP("driver"), KEEP("pool"), KEEP("allNodes"),
    KEEP("perDeviceNodeSelection"), KEEP("sharedCounters"), KEEP("selectors"),
    ONLY("config", device_config), KEEP("extendedResourceName"),
    NAMING_OTHERS("spec", device_claim_spec), KEEP("deviceSelector"), KEEP("taint"),
    /* Kueue */
    KEEP("resourceGroups"), KEEP("cohort"), KEEP("cohortName"), KEEP("parentName"),
    KEEP("queueingStrategy"), KEEP("namespaceSelector"), KEEP("flavorFungibility"),
    KEEP("preemption"), KEEP("admissionChecks"), KEEP("admissionChecksStrategy"),
    KEEP("stopPolicy"), KEEP("fairSharing"), KEEP("admissionScope"),
    KEEP("concurrentAdmissionPolicy"), KEEP("clusterQueue"), KEEP("nodeLabels"), KEEP("nodeTaints"),
    KEEP("topologyName"), KEEP("levels"), KEEP("queueName"), KEEP("active"),
    ONLY("podSets", kueue_pod_set), KEEP("maximumExecutionTimeSeconds"),
    /* PodGroups and Queues */
    KEEP("minMember"), KEEP("minTaskMember"), KEEP("minResources"), KEEP("queue"),
    KEEP("networkTopology"), KEEP("subGroupPolicy"), KEEP("weight"), KEEP("capability"),
    KEEP("deserved"), KEEP("guarantee"), KEEP("reclaimable"), KEEP("parent"),
    KEEP("schedulingPolicy"), KEEP("schedulingConstraints"), KEEP("disruptionMode"),
    KEEP("parentCompositePodGroupName"), KEEP("parentQueue"), KEEP("preemptMinRuntime"),
    KEEP("reclaimMinRuntime"), KEEP("preemptibility"), KEEP("topologyConstraint"), KEEP("subGroups"),
    /* Autoscalers */
    KEEP("kubelet"), KEEP("clusterName"), KEEP("amiFamily"), ONLY("amiSelectorTerms", machine_image),
    ONLY("blockDeviceMappings", volume_mapping), KEEP("instanceStorePolicy"),
    /* HyperNodes */
    KEEP("tier"), KEEP("tierName"), KEEP("members"),
    {0},
};

FIELDS(condition,
    KEEP("type"), KEEP("status"), KEEP("reason"), KEEP("message"), KEEP("lastTransitionTime"));
FIELDS(requests, KEEP("requests"));
FIELDS(reason, KEEP("reason"));
FIELDS(state, ONLY("waiting", reason));
FIELDS(container_status,
    KEEP("name"), ONLY("resources", requests), KEEP("allocatedResources"), ONLY("state", state));
FIELDS(node_info, KEEP("kubeletVersion"));
FIELDS(allocation, ONLY("devices", devices), KEEP("nodeSelector"), KEEP("allocationTimestamp"));
FIELDS(device_status, KEEP("driver"), KEEP("pool"), KEEP("device"), ONLY("conditions", condition));
FIELDS(assignment,
    KEEP("name"), KEEP("count"), KEEP("flavors"), KEEP("resourceUsage"),
    ONLY("topologyAssignment", presence));
FIELDS(admission, KEEP("clusterQueue"), ONLY("podSetAssignments", assignment));
FIELDS(check, KEEP("state"));
FIELDS(subnet, KEEP("zone"), KEEP("zoneID"));
FIELDS(status,
    ONLY("admission", admission), ONLY("admissionChecks", check), KEEP("reclaimablePods"),
    KEEP("requeueState"), KEEP("pendingWorkloads"), KEEP("reservingWorkloads"),
    ONLY("fairSharing", presence), KEEP("accumulatedPastExecutionTimeSeconds"),
    KEEP("accumulatedPastExexcutionTimeSeconds"), /* so spelled in v1beta1 */
    KEEP("phase"), KEEP("startTime"), ONLY("conditions", condition),
    ONLY("containerStatuses", container_status), ONLY("initContainerStatuses", container_status),
    KEEP("nominatedNodeName"), KEEP("allocatable"), KEEP("capacity"), KEEP("images"),
    ONLY("nodeInfo", node_info), KEEP("disruptionsAllowed"), KEEP("disruptedPods"),
    KEEP("observedGeneration"), KEEP("currentHealthy"), KEEP("desiredHealthy"), KEEP("used"),
    KEEP("succeeded"), KEEP("running"), KEEP("failed"), KEEP("state"), KEEP("updateRevision"),
    KEEP("desiredReplicas"), KEEP("recommendation"), KEEP("declaredFeatures"),
    ONLY("resources", requests), KEEP("allocatedResources"),
    KEEP("nodeAllocatableResourceClaimStatuses"), KEEP("resourceClaimStatuses"),
    KEEP("extendedResourceClaimStatus"), ONLY("allocation", allocation), KEEP("reservedFor"),
    ONLY("devices", device_status), KEEP("nodeName"), ONLY("subnets", subnet),
    ONLY("amis", machine_image));

/* These are the keys of a Prometheus response and of a scheduler's ConfigMap. The data of any other
 * ConfigMap or Secret is dropped. */
FIELDS(data, KEEP("resultType"), KEEP("result"), KEEP(VOLCANO_CONFIG_KEY),
    KEEP(YUNIKORN_CONFIG_KEY), KEEP(KAI_CONFIG_KEY), KEEP(AUTOSCALER_STATUS_KEY), KEEP(SHARE_RECORD_KEY));
FIELDS(client, ONLY("service", reference));
FIELDS(webhook, KEEP("name"), KEEP("rules"), KEEP("namespaceSelector"), KEEP("objectSelector"),
    KEEP("matchConditions"), KEEP("failurePolicy"), ONLY("clientConfig", client));

static const struct doc_filter object[] = {
    KEEP("apiVersion"), KEEP("kind"), ONLY("metadata", metadata), NAMING_OTHERS("spec", spec),
    ONLY("status", status),
    /* The kinds that have no spec */
    KEEP("value"), KEEP("globalDefault"), KEEP("preemptionPolicy"), KEEP("overhead"),
    KEEP("scheduling"), KEEP("provisioner"), KEEP("volumeBindingMode"), KEEP("allowedTopologies"),
    KEEP("parameters"), KEEP("handler"),
    KEEP("allowVolumeExpansion"), KEEP("storageClassName"), KEEP("nodeTopology"), KEEP("capacity"),
    KEEP("maximumVolumeSize"), ONLY("webhooks", webhook), ONLY("data", data),
    /* Lists, watch events, errors and samples of load */
    KEEP("items"), KEEP("stowplan"), KEEP("type"), OBJECT("object"), KEEP("code"),
    KEEP("message"), KEEP("error"), KEEP("errorType"), KEEP("timestamp"), KEEP("usage"),
    KEEP("describedObject"), KEEP("metric"), KEEP("metricName"),
    {0},
};
FIELDS(pod, ONLY("metadata", metadata), NAMING_OTHERS("spec", pod_spec), ONLY("status", status));
FIELDS(labelled, KEEP("labels"));
FIELDS(machine_spec, KEEP("requirements"), KEEP("taints"), KEEP("nodeClassRef"), KEEP("failureDomain"));
FIELDS(machine, ONLY("metadata", labelled), ONLY("spec", machine_spec));
/* clang-format on */

const struct doc_filter kube_node_template_fields = ONLY("", machine);
const struct doc_filter kube_fields = OBJECT(""), kube_pod_fields = ONLY("", pod);
