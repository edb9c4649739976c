/* The annotations that objects keep, which are about queues, gangs and releases. */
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

#define EACH_BATCH_ANNOTATION(item)                                                                \
    item(GROUP_NAME), item(VOLCANO_GROUP_NAME), item(VOLCANO_QUEUE), item(VOLCANO_MIN_MEMBER),     \
        item(VOLCANO_ROLE), item(VOLCANO_PREEMPTABLE), item(VOLCANO_PATH), item(VOLCANO_WEIGHTS),  \
        item(VOLCANO_TOPOLOGY_MODE), item(VOLCANO_TOPOLOGY_TIER), item(VOLCANO_SLA),               \
        item(YUNIKORN_APP), item(YUNIKORN_QUEUE), item(YUNIKORN_USER), item(YUNIKORN_TASK_GROUPS), \
        item(YUNIKORN_TASK_GROUP), item(YUNIKORN_POLICY), item(YUNIKORN_PREEMPTION),               \
        item(YUNIKORN_QUOTA), item(YUNIKORN_GUARANTEED), item(YUNIKORN_MAX_APPS),                  \
        item(YUNIKORN_PARENT)

#define HELM_RELEASE_NAME "meta.helm.sh/release-name"
#define HELM_RELEASE_NAMESPACE "meta.helm.sh/release-namespace"
#define HELM_RESOURCE_POLICY "helm.sh/resource-policy"
/* On a dumped workload that has no owner: the digest of references.h. */
#define SAVED_REFERENCES "stowplan.io/references"

#define EACH_RELEASE_ANNOTATION(item)                                                              \
    item(HELM_RELEASE_NAME), item(HELM_RELEASE_NAMESPACE), item(HELM_RESOURCE_POLICY),             \
        item(SAVED_REFERENCES)

#endif
