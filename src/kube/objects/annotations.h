/* The annotations that objects keep, which are about queues, gangs, releases and shared GPUs. */
#ifndef KUBE_OBJECTS_ANNOTATIONS_H
#define KUBE_OBJECTS_ANNOTATIONS_H

#define GROUP_NAME "scheduling.k8s.io/group-name"
#define VOLCANO_GROUP_NAME "scheduling.volcano.sh/group-name"
#define VOLCANO_QUEUE "scheduling.volcano.sh/queue-name"
#define VOLCANO_MIN_MEMBER "scheduling.volcano.sh/group-min-member"
#define VOLCANO_ROLE "volcano.sh/task-spec"
#define VOLCANO_PREEMPTABLE "volcano.sh/preemptable"
#define VOLCANO_PATH "volcano.sh/hierarchy"
#define VOLCANO_WEIGHTS "volcano.sh/hierarchy-weights"
#define LWS_LABEL(name) "leaderworkerset.sigs.k8s.io/" name
#define JOB_SET_EXCLUSIVE "alpha.jobset.sigs.k8s.io/exclusive-topology"
#define VOLCANO_PARTITION "volcano.sh/partition-id"
#define VOLCANO_TOPOLOGY_MODE "volcano.sh/network-topology-mode"
#define VOLCANO_TOPOLOGY_TIER "volcano.sh/network-topology-highest-tier"
#define VOLCANO_SLA "sla-waiting-time"
#define YUNIKORN_APP "yunikorn.apache.org/app-id"
#define YUNIKORN_QUEUE "yunikorn.apache.org/queue"
#define YUNIKORN_USER "yunikorn.apache.org/user.info"
#define YUNIKORN_TASK_GROUPS "yunikorn.apache.org/task-groups"
#define YUNIKORN_TASK_GROUP "yunikorn.apache.org/task-group-name"
#define YUNIKORN_POLICY "yunikorn.apache.org/schedulingPolicyParameters"
#define YUNIKORN_PREEMPTION "yunikorn.apache.org/allow-preemption"
#define YUNIKORN_QUOTA "yunikorn.apache.org/namespace.quota"
#define YUNIKORN_GUARANTEED "yunikorn.apache.org/namespace.guaranteed"
#define YUNIKORN_MAX_APPS "yunikorn.apache.org/namespace.maxApps"
#define YUNIKORN_PARENT "yunikorn.apache.org/parentqueue"
#define KAI_GROUP_NAME "pod-group-name"
#define KAI_TOPOLOGY "kai.scheduler/topology"
#define KAI_REQUIRED_LEVEL KAI_TOPOLOGY "-required-placement"
#define KAI_PREFERRED_LEVEL KAI_TOPOLOGY "-preferred-placement"
#define KAI_SEGMENT_LEVEL "kai.scheduler/segment-topology-required-placement"

#define EACH_BATCH_ANNOTATION(item)                                                                \
    item(GROUP_NAME), item(VOLCANO_GROUP_NAME), item(VOLCANO_QUEUE), item(VOLCANO_MIN_MEMBER),     \
        item(VOLCANO_ROLE), item(VOLCANO_PREEMPTABLE), item(VOLCANO_PATH), item(VOLCANO_WEIGHTS),  \
        item(VOLCANO_TOPOLOGY_MODE), item(VOLCANO_TOPOLOGY_TIER), item(VOLCANO_SLA),               \
        item(YUNIKORN_APP), item(YUNIKORN_QUEUE), item(YUNIKORN_USER), item(YUNIKORN_TASK_GROUPS), \
        item(YUNIKORN_TASK_GROUP), item(YUNIKORN_POLICY), item(YUNIKORN_PREEMPTION),               \
        item(YUNIKORN_QUOTA), item(YUNIKORN_GUARANTEED), item(YUNIKORN_MAX_APPS),                  \
        item(YUNIKORN_PARENT), item(KAI_GROUP_NAME), item(KAI_TOPOLOGY), item(KAI_REQUIRED_LEVEL), \
        item(KAI_PREFERRED_LEVEL), item(KAI_SEGMENT_LEVEL), item(JOB_SET_EXCLUSIVE)

#define DO_NOT_DISRUPT "karpenter.sh/do-not-disrupt"
#define SCALE_DOWN_DISABLED "cluster-autoscaler.kubernetes.io/scale-down-disabled"
#define SAFE_TO_EVICT "cluster-autoscaler.kubernetes.io/safe-to-evict"

#define EACH_OPT_OUT_ANNOTATION(item)                                                              \
    item(DO_NOT_DISRUPT), item(SCALE_DOWN_DISABLED), item(SAFE_TO_EVICT)

#define HELM_RELEASE_NAME "meta.helm.sh/release-name"
#define HELM_RELEASE_NAMESPACE "meta.helm.sh/release-namespace"
#define HELM_RESOURCE_POLICY "helm.sh/resource-policy"
/* On a dumped workload that has no owner: the digest of references.h. */
#define SAVED_REFERENCES "stowplan.io/references"

#define EACH_RELEASE_ANNOTATION(item)                                                              \
    item(HELM_RELEASE_NAME), item(HELM_RELEASE_NAMESPACE), item(HELM_RESOURCE_POLICY),             \
        item(SAVED_REFERENCES)

#define HAMI_REGISTER "hami.io/node-nvidia-register"
#define HAMI_CORDON "hami.io/device-cordon"
#define VGPU_REGISTER "volcano.sh/node-vgpu-register"
#define GPU_SHARE_UNHEALTHY "volcano.sh/gpu-unhealthy-ids"

/* These become a node's cards; see cards.h. */
#define EACH_CARD_REGISTER_ANNOTATION(item)                                                        \
    item(HAMI_REGISTER), item(HAMI_CORDON), item(VGPU_REGISTER), item(GPU_SHARE_UNHEALTHY)

#define USE_GPU_TYPE "nvidia.com/use-gputype"
#define NO_USE_GPU_TYPE "nvidia.com/nouse-gputype"
#define HAMI_USE_UUID "nvidia.com/use-gpuuuid"
#define HAMI_NO_USE_UUID "nvidia.com/nouse-gpuuuid"
#define HAMI_MODE "nvidia.com/vgpu-mode"
#define HAMI_NUMA_BIND "nvidia.com/numa-bind"
#define HAMI_NODE_POLICY "hami.io/node-scheduler-policy"
#define HAMI_GPU_POLICY "hami.io/gpu-scheduler-policy"
#define VGPU_USE_UUID "volcano.sh/vgpu-use-gpuuuid"
#define VGPU_NO_USE_UUID "volcano.sh/vgpu-nouse-gpuuuid"
#define VGPU_MODE "volcano.sh/vgpu-mode"
#define VGPU_GROUP_POLICY "volcano.sh/vgpu-podgroup-policy"
#define KAI_FRACTION "gpu-fraction"
#define KAI_MEMORY "gpu-memory"
#define KAI_DEVICE_COUNT "gpu-fraction-num-devices"

/* These are the `card_annotations` of a pod's spec. */
#define EACH_CARD_REQUEST_ANNOTATION(item)                                                         \
    item(USE_GPU_TYPE), item(NO_USE_GPU_TYPE), item(HAMI_USE_UUID), item(HAMI_NO_USE_UUID),        \
        item(HAMI_MODE), item(HAMI_NUMA_BIND), item(HAMI_NODE_POLICY), item(HAMI_GPU_POLICY),      \
        item(VGPU_USE_UUID), item(VGPU_NO_USE_UUID), item(VGPU_MODE), item(VGPU_GROUP_POLICY),     \
        item(KAI_FRACTION), item(KAI_MEMORY), item(KAI_DEVICE_COUNT)

#define HAMI_ASSIGNED "hami.io/vgpu-devices-allocated"
#define HAMI_NODE "hami.io/vgpu-node"
#define HAMI_PHASE "hami.io/bind-phase"
#define HAMI_LOCK "hami.io/mutex.lock" /* on a node */
#define VGPU_ASSIGNED "volcano.sh/vgpu-ids-new"
#define VGPU_NODE "volcano.sh/vgpu-node"
#define VGPU_PHASE "volcano.sh/bind-phase"
#define GPU_SHARE_INDEX "volcano.sh/gpu-index"
#define GPU_SHARE_ASSIGNED "volcano.sh/gpu-assigned"

#define EACH_CARD_ASSIGNMENT_ANNOTATION(item)                                                      \
    item(HAMI_ASSIGNED), item(HAMI_NODE), item(HAMI_PHASE), item(HAMI_LOCK), item(VGPU_ASSIGNED),  \
        item(VGPU_NODE), item(VGPU_PHASE), item(GPU_SHARE_INDEX), item(GPU_SHARE_ASSIGNED)

#endif
