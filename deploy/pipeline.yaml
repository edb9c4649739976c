# An account with which a pipeline can ask stowplan's offline questions of a live cluster, or take a
# snapshot. It can only list, and it cannot read Secrets. See docs/pipeline.md.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: stowplan-pipeline
  namespace: kube-system
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stowplan-pipeline
rules:
  - apiGroups: [""]
    resources:
      - limitranges
      - namespaces
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - replicationcontrollers
      - resourcequotas
      - serviceaccounts
      - services
    verbs: [list]
  # These ConfigMaps hold the configuration of Volcano, YuniKorn and KAI, the queues' recent use,
  # and cluster-autoscaler's status.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [volcano-scheduler-configmap, yunikorn-configs, yunikorn-defaults, kai-scheduler-default, stowplan-fair-share, cluster-autoscaler-status]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    verbs: [list]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [list]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers]
    verbs: [list]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [list]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments, machinepools, machinesets]
    verbs: [list]
  - apiGroups: [machine.openshift.io]
    resources: [machinesets]
    verbs: [list]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims, nodepools]
    verbs: [list]
  - apiGroups: [karpenter.k8s.aws]
    resources: [ec2nodeclasses]
    verbs: [list]
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, cohorts, localqueues, resourceflavors, topologies, workloadpriorityclasses, workloads]
    verbs: [list]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceclaims, resourceclaimtemplates, resourceslices]
    verbs: [list]
  - apiGroups: [scheduling.k8s.io]
    resources: [podgroups, priorityclasses]
    verbs: [list]
  - apiGroups: [kai.scheduler]
    resources: [topologies]
    verbs: [list]
  - apiGroups: [scheduling.run.ai]
    resources: [podgroups, queues]
    verbs: [list]
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups, queues]
    verbs: [list]
  - apiGroups: [scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list]
  # These are the custom kinds that stowplan has rows for. Add those of your own rows.
  - apiGroups: [apps.kruise.io]
    resources: [clonesets]
    verbs: [list]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [list]
  - apiGroups: [barmancloud.cnpg.io]
    resources: [objectstores]
    verbs: [list]
  - apiGroups: [cert-manager.io]
    resources: [certificates]
    verbs: [list]
  - apiGroups: [core.strimzi.io]
    resources: [strimzipodsets]
    verbs: [list]
  - apiGroups: [elasticsearch.k8s.elastic.co]
    resources: [elasticsearches]
    verbs: [list]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [list]
  - apiGroups: [kafka.strimzi.io]
    resources: [kafkabridges, kafkaconnects, kafkamirrormaker2s, kafkanodepools, kafkas]
    verbs: [list]
  - apiGroups: [keda.sh]
    resources: [scaledjobs, scaledobjects]
    verbs: [list]
  - apiGroups: [kibana.k8s.elastic.co]
    resources: [kibanas]
    verbs: [list]
  - apiGroups: [kubeflow.org]
    resources: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]
    verbs: [list]
  - apiGroups: [monitoring.coreos.com]
    resources: [alertmanagers, prometheuses]
    verbs: [list]
  - apiGroups: [postgresql.cnpg.io]
    resources: [clusters, poolers]
    verbs: [list]
  - apiGroups: [rabbitmq.com]
    resources: [rabbitmqclusters]
    verbs: [list]
  - apiGroups: [ray.io]
    resources: [rayclusters, raycronjobs, rayjobs, rayservices]
    verbs: [list]
  - apiGroups: [serving.knative.dev]
    resources: [services]
    verbs: [list]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [scheduledsparkapplications, sparkapplications]
    verbs: [list]
  - apiGroups: [stackconfigpolicy.k8s.elastic.co]
    resources: [stackconfigpolicies]
    verbs: [list]
  - apiGroups: [trainer.kubeflow.org]
    resources: [clustertrainingruntimes, trainingruntimes, trainjobs]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stowplan-pipeline
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: stowplan-pipeline}
subjects: [{kind: ServiceAccount, name: stowplan-pipeline, namespace: kube-system}]
