# KubeRay. Checked against ray-project/kuberay at feeaf72fa (about v1.7.0), in ray-operator/controllers/ray:
# the three controllers, common/pod.go, common/job.go, utils/validation.go and batchscheduler.
# The counts are from the three controllers and common/service.go.
format: 1
shared:
- &submitter
  name: ray-job-submitter
  resources:
    requests: {cpu: 500m, memory: 200Mi}
    limits: {cpu: "1", memory: 1Gi}
# Only the operator's flags say whether it makes gangs, so the object's labels are taken as the sign.
- &scheduler >-
  $("volcano" if "volcano.sh/queue-name" in metadata.labels or "volcano" in
  [metadata.labels["ray.io/scheduler-name"], cluster.headGroupSpec.template.spec.schedulerName]
  else "other" if "yunikorn.apache.org/app-id" in metadata.labels
  else "kai-scheduler" if "kai.scheduler/queue" in metadata.labels
  else "scheduler-plugins-scheduler" if "ray.io/gang-scheduling-enabled" in metadata.labels)
# The anchors below need the variables cluster, path and scheduler.
- &unknown
  - $if: (spec.managedBy ?? "ray.io/kuberay-operator") != "ray.io/kuberay-operator"
    $then: is managed by $(spec.managedBy), which decides where its pods run
  - $if: scheduler == "other"
    $then: has labels for YuniKorn, whose gangs of Ray pods stowplan does not model
  - $if: cluster.gcsFaultToleranceOptions.backend == "rocksdb" or cluster.tlsOptions.enabled or cluster.historyServerOptions
    $then: uses a feature that adds claims or containers if the operator's feature gate is on
  - $if: cluster.networkPolicy
    $then: has a networkPolicy, which the operator refuses unless its feature gate is on
  - $if: size(spec.clusterSelector) and not named(objects("RayCluster.ray.io"), spec.clusterSelector["ray.io/cluster"] ?? "")
    $then: runs on the RayCluster that its clusterSelector names, which the input lacks; add it to the dump
- &refused
  $let:
    longest: $(53 if kind == "RayCluster" else 47)
    head: $(cluster.headGroupSpec)
    env: $(head.template.spec.containers[0].env)
    isScaled: $(cluster.enableInTreeAutoscaling)
    isV2: $(cluster.autoscalerOptions.version == "v2")
    hasV2Variable: $(lower(named(env, "RAY_ENABLE_AUTOSCALER_V2").value) in ["1", "true"])
    tolerance: $(cluster.gcsFaultToleranceOptions)
    annotated: $(metadata.annotations["ray.io/ft-enabled"])
    release: $(split(text(cluster.rayVersion) ?? "", "."))
  $then:
  - $if: size(name) > longest or not isDnsLabel(name)
    $then: has a name that is not a DNS label of at most $(longest) characters
  - $each: group in cluster.workerGroupSpecs
    $then:
    - $if: group.maxReplicas != null and group.minReplicas > group.maxReplicas
      $then: has a minReplicas above the maxReplicas in its group $(group.groupName)
    - $if: group.minReplicas < 0 or group.idleTimeoutSeconds < 0
      $then: has a negative minReplicas or idleTimeoutSeconds in its group $(group.groupName)
    - $if: group.suspend and isScaled
      $then: has autoscaling, so its group $(group.groupName) cannot be suspended
    - $if: group.idleTimeoutSeconds != null and not isV2 and not hasV2Variable
      $then: has an idleTimeoutSeconds in its group $(group.groupName), which needs the autoscaler v2
  - $each: group in [head, cluster.workerGroupSpecs]
    $let:
      which: $("its group " + group.groupName if group.groupName else "its head")
    $then:
    - $if: size(group.resources) and size(only(group.rayStartParams, "num-cpus num-gpus memory resources"))
      $then: gives $(which) resources both in a field and in rayStartParams
    - $if: '"labels" in group.rayStartParams'
      $then: has labels in the rayStartParams of $(which), and not in its labels field
    - $if: isScaled and isV2 and (group.template.spec.restartPolicy or "Never") != "Never"
      $then: has the autoscaler v2, so the restartPolicy of $(which) must be Never
  - $if: hasV2Variable and not isScaled
    $then: sets RAY_ENABLE_AUTOSCALER_V2 without enableInTreeAutoscaling
  - $if: isScaled and cluster.autoscalerOptions.version and named(env, "RAY_ENABLE_AUTOSCALER_V2")
    $then: sets both autoscalerOptions.version and RAY_ENABLE_AUTOSCALER_V2
  - $if: >-
      tolerance and (annotated or metadata.annotations["ray.io/external-storage-namespace"]
      or head.rayStartParams["redis-password"] or named(env, "REDIS_PASSWORD") or named(env, "RAY_REDIS_ADDRESS"))
    $then: has gcsFaultToleranceOptions, and also sets up Redis by an annotation, a variable or rayStartParams
  - $if: not tolerance and lower(annotated) != "true" and named(env, "RAY_REDIS_ADDRESS")
    $then: sets RAY_REDIS_ADDRESS without gcsFaultToleranceOptions
  - $if: head.rayStartParams["redis-username"] or named(env, "REDIS_USERNAME")
    $then: sets Redis's user name outside gcsFaultToleranceOptions
  - $if: >-
      cluster.authOptions.mode == "token" and (size(release) < 2 or release[0] == "1"
      or (release[0] == "2" and release[1] in [text(minor) for minor in range(52)]))
    $then: has token authentication, which needs a rayVersion of 2.52.0 or later
  - $if: cluster.authOptions.enableK8sTokenAuth and (kind != "RayCluster" or cluster.authOptions.mode != "token")
    $then: has enableK8sTokenAuth, which only a RayCluster in the mode token may have
  - $if: >-
      (spec.upgradeStrategy.type ?? "None") not in
      ["None", "Recreate" if kind == "RayCluster" else ["NewCluster", "NewClusterWithIncrementalUpgrade"]]
    $then: has the upgrade strategy $(spec.upgradeStrategy.type), which a $(kind) cannot have
- &assumed
  - $if: cluster.enableInTreeAutoscaling
    $then: it is judged at the size that it starts with, or with the pods that already run
  - $if: scheduler and scheduler != "other"
    $then: its operator is set up to make gangs for $(scheduler)
# A cluster has up to three Services. A RayJob adds one for the head, and a RayService also adds those for Serve.
- &counts
  $let:
    head: $(cluster.headGroupSpec)
    types: $([head.serviceType, head.headService.spec.type])
    added: $(3 if kind == "RayService" else 1 if kind == "RayJob" else 0)
    # These Services take their type from the head's.
    copies: $(added + (1 if metadata.annotations["ray.io/enable-serve-service"] == "true"))
  services: $(3 + added)
  services.loadbalancers: $(copies if "LoadBalancer" in types)
  services.nodeports: $(20 * copies if "LoadBalancer" in types or "NodePort" in types)
  ingresses.networking.k8s.io: $(1 if head.enableIngress)
  rayclusters.ray.io: $(1 if cluster and kind != "RayCluster")
  secrets: 1
  serviceaccounts: 1
  roles.rbac.authorization.k8s.io: 1
  rolebindings.rbac.authorization.k8s.io: 1
- &cluster
  $if: cluster
  $let:
    isScaled: $(cluster.enableInTreeAutoscaling)
    members: >-
      $(1 + sum([(group.minReplicas if isScaled and scheduler == "volcano" else
      min(max(group.replicas, group.minReplicas, 0), group.maxReplicas)) * group.numOfHosts ?? 1
      for group in cluster.workerGroupSpecs if not group.suspend]))
    upgrade: $(spec.upgradeStrategy.type ?? ("NewCluster" if kind == "RayService" else "None"))
    hasSidecar: $(spec.submissionMode == "SidecarMode")
  $then:
  - $if: scheduler == "volcano"
    object:
      apiVersion: scheduling.volcano.sh/v1beta1
      kind: PodGroup
      metadata:
        name: ray-$(name)-pg
      spec:
        minMember: $(members)
        queue: $(metadata.labels["volcano.sh/queue-name"])
        priorityClassName: $(metadata.labels["ray.io/priority-class-name"])
        networkTopology:
          $if: metadata.labels["volcano.sh/network-topology-mode"]
          mode: $(metadata.labels["volcano.sh/network-topology-mode"])
          highestTierAllowed: $(number(metadata.labels["volcano.sh/network-topology-highest-tier-allowed"]))
  - $if: scheduler == "scheduler-plugins-scheduler"
    object:
      apiVersion: scheduling.x-k8s.io/v1alpha1
      kind: PodGroup
      metadata:
        name: $(name)
      spec:
        minMember: $(members)
  - $each: group, position in [cluster.headGroupSpec, cluster.workerGroupSpecs]
    $let:
      isHead: $(position == 0)
      pod: $(group.template.spec)
      main: $(pod.containers[0])
      selector:
        ray.io/cluster: $(name if kind == "RayCluster")
        ray.io/node-type: $("head" if isHead else "worker")
        ray.io/group: $("headgroup" if isHead else group.groupName)
      # Fewer replicas in a RayJob or a RayService do not reach the cluster that already runs.
      isKept: >-
        $(kind != "RayCluster" and (upgrade == "None" or not [old for old in existing.spec.rayClusterConfig.workerGroupSpecs
        if old.groupName == group.groupName and old.template != group.template]))
    standIn: true
    ownerPrefixes: $([name + "-", name + "-raycluster-"] if kind != "RayCluster")
    autoscaled: $(isScaled and not isHead)
    keepsExtraPods: $(isKept and not isHead)
    # The default maximum, 2147483647, means that there is none.
    maxReplicas: >-
      $(min(group.maxReplicas * group.numOfHosts ?? 1, 2147483647)
      if isScaled and not isHead and not group.suspend and group.maxReplicas and group.maxReplicas < 2147483647)
    keepsOldPods: $(upgrade == "None")
    steps: [{$if: 'startsWith(upgrade, "NewCluster")', new: 100%}]
    revision:
      cluster: $(only(cluster, "rayVersion autoscalerOptions gcsFaultToleranceOptions"))
      group: $([key + "=" + value for value, key in group.rayStartParams])
      removed: >-
        $([old.groupName for old in existing.spec.rayClusterConfig.workerGroupSpecs
        if old.groupName not in [each.groupName for each in cluster.workerGroupSpecs]])
    patchPath: $(path)/$("headGroupSpec" if isHead else "workerGroupSpecs/" + text(position - 1))/template/spec
    object:
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: $(name)-$("head" if isHead else lower(group.groupName) + "-worker")
      spec:
        replicas: >-
          $(1 if isHead else 0 if group.suspend else
          min(max(group.replicas, group.minReplicas, 0), group.maxReplicas) * group.numOfHosts ?? 1)
        strategy: {type: Recreate}
        selector:
          matchLabels: $(selector)
        template:
          metadata:
            labels:
              $merge:
              - ray.io/is-ray-node: "yes"
                ray.io/identifier: $(name)-$(selector["ray.io/node-type"])
                app.kubernetes.io/name: kuberay
                app.kubernetes.io/created-by: kuberay-operator
              - $(group.template.metadata.labels)
              - $(group.labels)
              - $(selector)
              ray.io/cluster: $(name)
              ray.io/worker-group-replica-name: $(group.groupName if group.numOfHosts > 1)
              scheduling.x-k8s.io/pod-group: $(name if scheduler == "scheduler-plugins-scheduler")
            annotations:
              $merge: $(group.template.metadata.annotations)
              scheduling.k8s.io/group-name: $("ray-" + name + "-pg" if scheduler == "volcano")
          spec:
            $merge: $(pod)
            schedulerName: $(scheduler if scheduler != "other")
            initContainers:
            - $if: not isHead
              name: wait-gcs-ready
              securityContext: $(main.securityContext)
              resources:
                requests: {cpu: 200m, memory: 256Mi}
                limits: {cpu: 200m, memory: 256Mi}
            containers:
            - $if: pod.hostNetwork and not named(main.ports, "metrics")
              name: $(main.name)
              ports: [$(main.ports), {name: metrics, containerPort: 8080}]
            - $if: isHead and isScaled
              name: autoscaler
              securityContext: $(cluster.autoscalerOptions.securityContext)
              resources:
                $if: cluster.autoscalerOptions.resources
                $then: $(cluster.autoscalerOptions.resources)
                $else:
                  requests: {cpu: 500m, memory: 512Mi}
                  limits: {cpu: 500m, memory: 512Mi}
            - {$if: isHead and hasSidecar, $then: *submitter}
# A terminating pod still counts. The hosts of one replica are replaced together, and a job ends with its head.
- &onLoss
  $let:
    isHead: $(labels["ray.io/node-type"] == "head")
    isJob: $(kind == "RayJob" or metadata.labels["ray.io/originated-from-crd"] == "RayJob")
    job: $(spec if kind == "RayJob" else named(objects("RayJob.ray.io"), metadata.labels["ray.io/originated-from-cr-name"]) if isJob)
    jobSpec: $(job.spec ?? job)
  $then: >-
    $("unknown" if "ray.io/worker-group-replica-name" in labels
    else "replacedWhenGone" if not isHead or "ray.io/serve" in labels
    else "unknown" if not spec
    else "failsJob" if metadata.annotations["ray.io/disable-provisioned-head-restart"] == "true"
    else "replacedWhenGone" if not isJob
    else "unknown" if not jobSpec or jobSpec.backoffLimit or jobSpec.rayClusterSpec.gcsFaultToleranceOptions
    else "failsJob")
# A job fails at its deadline, but its cluster goes only if the job asks for that.
- &deadline
  $let:
    job: >-
      $(existing if kind == "RayJob"
      else named(objects("RayJob.ray.io"), metadata.labels["ray.io/originated-from-cr-name"])
      if metadata.labels["ray.io/originated-from-crd"] == "RayJob")
    jobSpec: $(spec if kind == "RayJob" else job.spec)
  $if: jobSpec.activeDeadlineSeconds and jobSpec.shutdownAfterJobFinishes and not jobSpec.deletionStrategy
  seconds: $(jobSpec.activeDeadlineSeconds + jobSpec.ttlSecondsAfterFinished)
  from: $(job.status.startTime if not jobSpec.suspend)
- &saved
  annotations: {ray.io/disable-provisioned-head-restart: true}
  status: {startTime: true}
  spec:
    backoffLimit: true
    rayClusterSpec: {gcsFaultToleranceOptions: true}
    activeDeadlineSeconds: true
    shutdownAfterJobFinishes: true
    ttlSecondsAfterFinished: true
    deletionStrategy: true
    suspend: true

kinds:
- kind: RayCluster
  group: ray.io
  versions: [v1, v1alpha1]
  alsoCreates: *counts
  $let:
    cluster: $(spec)
    path: /spec
    scheduler: *scheduler
  suspended: $(spec.suspend)
  unknown: *unknown
  refused: *refused
  assumed: *assumed
  onLoss: *onLoss
  deadline: *deadline
  saved: *saved
  scale: false
  creates: [*cluster]

- kind: RayService
  group: ray.io
  versions: [v1, v1alpha1]
  alsoCreates: *counts
  $let:
    cluster: $(spec.rayClusterConfig)
    path: /spec/rayClusterConfig
    scheduler: *scheduler
  suspended: $(spec.suspend or cluster.suspend)
  unknown: *unknown
  refused:
  - *refused
  - $if: cluster.headGroupSpec.headService.metadata.name
    $then: names its headService, which only the operator may do
  - $let:
      options: $(spec.upgradeStrategy.clusterUpgradeOptions)
    $if: >-
      spec.upgradeStrategy.type == "NewClusterWithIncrementalUpgrade" and (not cluster.enableInTreeAutoscaling
      or not options.gatewayClassName or options.intervalSeconds < 1 or options.stepSizePercent == null
      or options.stepSizePercent > options.maxSurgePercent ?? 100)
    $then: has an incremental upgrade, which needs autoscaling, a gateway class, an interval and a step within its surge
  assumed: *assumed
  onLoss: *onLoss
  saved: *saved
  scale: false
  creates: [*cluster]

- kind: RayJob
  group: ray.io
  versions: [v1, v1alpha1]
  alsoCreates: *counts
  $let:
    cluster: $(spec.rayClusterSpec if not size(spec.clusterSelector))
    path: /spec/rayClusterSpec
    scheduler: *scheduler
  suspended: $(spec.suspend)
  unknown: *unknown
  refused:
  - *refused
  - $if: not spec.rayClusterSpec and not size(spec.clusterSelector)
    $then: needs a rayClusterSpec or a clusterSelector
  - $if: not spec.shutdownAfterJobFinishes and (spec.ttlSecondsAfterFinished or spec.suspend)
    $then: needs shutdownAfterJobFinishes, since it has $("suspend" if spec.suspend else "ttlSecondsAfterFinished")
  - $if: >-
      min(spec.ttlSecondsAfterFinished, spec.backoffLimit) < 0
      or min(spec.activeDeadlineSeconds, spec.preRunningDeadlineSeconds, 1) < 1
    $then: has a deadline that is not positive, or a negative ttlSecondsAfterFinished or backoffLimit
  - $if: size(spec.clusterSelector) and (spec.suspend or spec.backoffLimit or spec.submissionMode == "SidecarMode")
    $then: has a clusterSelector, which rules out suspend, a backoffLimit and SidecarMode
  - $if: spec.submissionMode == "InteractiveMode" and spec.backoffLimit
    $then: has a backoffLimit, which InteractiveMode rules out
  - $if: >-
      spec.submissionMode == "SidecarMode" and (spec.submitterPodTemplate or spec.submitterConfig
      or (cluster.headGroupSpec.template.spec.restartPolicy or "Never") != "Never")
    $then: has SidecarMode, which rules out a submitterPodTemplate, a submitterConfig and a head that restarts
  - $if: >-
      spec.deletionStrategy.deletionRules and
      (spec.shutdownAfterJobFinishes or spec.deletionStrategy.onSuccess or spec.deletionStrategy.onFailure)
    $then: has deletionRules, which rule out shutdownAfterJobFinishes, onSuccess and onFailure
  assumed: *assumed
  onLoss: *onLoss
  deadline: *deadline
  saved: *saved
  scale: false
  creates:
  - *cluster
  - $if: (spec.submissionMode ?? "K8sJobMode") == "K8sJobMode"
    keepsOldPods: true
    patchPath: $("/spec/submitterPodTemplate/spec" if spec.submitterPodTemplate)
    object:
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: $(name)
      spec:
        backoffLimit: $(spec.submitterConfig.backoffLimit ?? 2)
        template:
          $merge:
            $if: spec.submitterPodTemplate
            $then: $(spec.submitterPodTemplate)
            $else:
              spec: {restartPolicy: Never, containers: [*submitter]}
          metadata:
            annotations:
              scheduling.k8s.io/group-name: $("ray-" + name + "-pg" if scheduler == "volcano")
          spec:
            schedulerName: $(scheduler if scheduler == "volcano")

# From raycronjob_controller.go. The RayJob gets none of its labels, and starts whether or not the last has ended.
- kind: RayCronJob
  group: ray.io
  versions: [v1]
  suspended: $(spec.suspend)
  refused:
  - $if: size(name) > 36
    $then: has a name of more than 36 characters
  - $if: '"TZ" in spec.schedule'
    $then: has a time zone in its schedule, and not in timeZone
  assumed:
  - the operator's feature gate RayCronJob is on
  - it is judged by its next run, beside the pods that already run
  creates:
  - patchPath: ""
    object:
      apiVersion: ray.io/v1
      kind: RayJob
      metadata: {name: $(name)-next}
      spec: $(spec.jobTemplate)
