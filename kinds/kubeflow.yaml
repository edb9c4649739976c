# Kubeflow's training operator and its MPI operator, which share a group and most of their fields.
# Checked against kubeflow/trainer at v1.9.3: common, control and each framework's folder in pkg/controller.v1,
# and the defaults in pkg/apis/kubeflow.org/v1. MPIJob v2beta1 is checked against kubeflow/mpi-operator at
# caa3c47 (after v0.8.0): mpi_job_controller.go and podgroup.go in pkg/controller, and pkg/apis/kubeflow.
# The counts, and what a lost MPI worker does, are from mpi/mpijob_controller.go, pytorch/hpa.go and
# mpi_job_controller.go.
format: 1
shared:
# Only the operator's flags say whether it makes gangs, so a scheduler's name or a policy is taken as the sign.
- &gang
  $let:
    schedulers: $([role.template.spec.schedulerName for role in spec[field]])
    policy: $(spec.runPolicy.schedulingPolicy)
    queue: $(policy.queue or metadata.annotations["scheduling.volcano.sh/queue-name"])
  $if: >-
    "kai-scheduler" not in schedulers and
    ("volcano" in schedulers or "scheduler-plugins-scheduler" in schedulers or queue or policy)
  $then:
    isVolcano: $("volcano" in schedulers or size(queue) > 0)
    queue: $(queue)
    policy: $(policy)
# The anchors below need the variables field, gang and manager.
- &unknown
  $if: (spec.runPolicy.managedBy ?? manager) != manager
  $then: is managed by $(spec.runPolicy.managedBy), which decides where its pods run
- &assumed
  - $if: gang
    $then: its operator is set up to make gangs
  - $if: spec.elasticPolicy.metrics
    $then: it is judged at the size that it starts with, or with the pods that already run
- &podGroup
  $if: gang
  object:
    apiVersion: $("scheduling.volcano.sh/v1beta1" if gang.isVolcano else "scheduling.x-k8s.io/v1alpha1")
    kind: PodGroup
    metadata:
      name: $(name)
    spec:
      minMember: $(gang.policy.minAvailable ?? sum([role.replicas ?? 1 for role in spec[field]]))
      minResources: $(gang.policy.minResources)
      queue: $(gang.queue)
      priorityClassName: $(gang.policy.priorityClass if gang.isVolcano)
# This also needs role, and selector for the labels.
- &template
  $merge: $(role.template)
  metadata:
    labels:
      $merge: $(selector)
      scheduling.x-k8s.io/pod-group: $(name if gang and not gang.isVolcano)
    annotations:
      scheduling.k8s.io/group-name: $(name if gang.isVolcano)
  spec:
    schedulerName: $("volcano" if gang.isVolcano and not role.template.spec.schedulerName)
# This also needs the main container's name and port.
- &roles
  $each: role, roleName in spec[field]
  $let:
    type: $(lower(roleName))
    types: $([lower(key) for each, key in spec[field]])
    replicas: $(role.replicas ?? (0 if kind == "MPIJob" and type == "worker" else 1))
    main: $(named(role.template.spec.containers, container))
    selector:
      training.kubeflow.org/job-name: $(name)
      training.kubeflow.org/operator-name: $(lower(kind))-controller
      training.kubeflow.org/replica-type: $(type)
    isElastic: $(type == "worker" and size(spec.elasticPolicy.metrics) > 0)
  $then:
  - standIn: true
    keepsOldPods: true
    autoscaled: $(isElastic)
    maxReplicas: $(spec.elasticPolicy.maxReplicas if isElastic)
    patchPath: /spec/$(field)/$(roleName)/template/spec
    object:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: $(name)-$(type)
      spec:
        replicas: $(max(replicas, spec.elasticPolicy.minReplicas if isElastic))
        podManagementPolicy: Parallel
        selector:
          matchLabels: $(selector)
        template:
          $merge: [*template]
          metadata:
            labels:
              training.kubeflow.org/job-role: $("master" if type in ["master", "chief", "launcher"])
          spec:
            initContainers:
            - $if: kind == "PyTorchJob" and type == "worker" and "master" in types
              name: init-pytorch
              resources:
                requests: {cpu: 50m, memory: 10Mi}
                limits: {cpu: 100m, memory: 20Mi}
            - $if: type == "launcher"
              name: kubectl-delivery
              resources:
                limits: {cpu: 100m, memory: 512Mi, ephemeral-storage: 5Gi}
                requests: {cpu: 100m, memory: 512Mi, ephemeral-storage: 5Gi}
            containers:
            - $if: port and main and role.template.spec.hostNetwork and not named(main.ports, port.name)
              name: $(container)
              ports: [$(main.ports), $(port)]
  - $each: index in range(replicas if port)
    object:
      apiVersion: v1
      kind: Service
      metadata:
        name: $(name)-$(type)-$(index)
      spec: {clusterIP: None}
# From pkg/webhooks and mpi_validation.go. This also needs the allowed roles, or null for any.
- &refused
  - $if: not size(spec[field])
    $then: has no $(field)
  - $if: port and not isDnsLabel(name)
    $then: has a name that is not a DNS label of at most 63 characters
  - $if: size(name) > 63
    $then: has a name of more than 63 characters, which is too long for its pods' labels
  - $each: role, roleName in spec[field]
    $let:
      service: $(name)-$(lower(roleName))-$(max(role.replicas ?? 1 - 1, 0))
    $then:
    - $if: allowed and roleName not in allowed
      $then: has the role $(roleName), but may only have $(join(allowed, " and "))
    - $if: port and not named(role.template.spec.containers, container)
      $then: has no container named $(container) in its $(roleName)
    - $if: '[each for each in role.template.spec.containers if not each.image]'
      $then: has a container with no image in its $(roleName)
    - $if: port and isDnsLabel(name) and not isDnsLabel(service)
      $then: makes the Service $(service), whose name is not a DNS label of at most 63 characters
    - $if: roleName == "Master" and kind in ["PyTorchJob", "XGBoostJob"] and role.replicas != 1
      $then: needs its Master to state exactly one replica
    - $if: roleName == "Worker" and kind == "PyTorchJob" and role.replicas == 0
      $then: has a Worker, which needs at least one replica
  - $if: kind == "XGBoostJob" and not spec[field].Master
    $then: needs a Master
  - $if: kind == "TFJob" and spec[field].Master and spec[field].Chief
    $then: has both a Chief and a Master
  - $if: kind == "MPIJob" and (not spec[field].Launcher or spec[field].Launcher.replicas ?? 1 != 1)
    $then: needs exactly one Launcher
  - $if: spec.elasticPolicy and not spec[field].Worker
    $then: has an elasticPolicy but no Worker
  - $if: kind == "PyTorchJob" and spec.elasticPolicy.nProcPerNode != null and spec.nprocPerNode != null
    $then: has both nprocPerNode and elasticPolicy.nProcPerNode
# An evicted pod may be seen as failed before it is gone, and then its role's restartPolicy decides.
- &onLoss
  $let:
    roles: $(spec.pytorchReplicaSpecs ?? spec.tfReplicaSpecs ?? spec.xgbReplicaSpecs ?? spec.jaxReplicaSpecs ?? spec.paddleReplicaSpecs)
    type: $(labels["training.kubeflow.org/replica-type"])
    policy: >-
      $([role.restartPolicy for role, key in roles if lower(key) == type][0] or
      ("OnFailure" if kind in ["PyTorchJob", "PaddleJob"] else "Never"))
  $then: >-
    $("unknown" if not spec
    else "failsJob" if spec.runPolicy.backoffLimit == 0
    else "replacedWhenGone" if spec.enableDynamicWorker and type == "worker"
    else "failsJob" if policy == "Never"
    else "unknown" if kind == "XGBoostJob" and policy != "ExitCode"
    else "replacedWhenGone")
# Past this deadline the operator deletes the pods, whatever the cleanPodPolicy.
- &deadline
  seconds: $(spec.runPolicy.activeDeadlineSeconds)
  from: $(existing.status.startTime if not spec.runPolicy.suspend)
- &saved
  status: {startTime: true}
  spec:
    enableDynamicWorker: true
    launcherCreationPolicy: true
    runPolicy: {backoffLimit: true, activeDeadlineSeconds: true, cleanPodPolicy: true, suspend: true}
    "*": {"*": {restartPolicy: true}}

kinds:
- kind: PyTorchJob
  group: kubeflow.org
  versions: [v1]
  alsoCreates:
    horizontalpodautoscalers.autoscaling: $(1 if spec.elasticPolicy.metrics)
  $let:
    field: pytorchReplicaSpecs
    container: pytorch
    allowed: [Master, Worker]
    port: {name: pytorchjob-port, containerPort: 23456}
    manager: kubeflow.org/training-operator
    gang: *gang
  suspended: $(spec.runPolicy.suspend)
  unknown: [*unknown]
  refused: *refused
  assumed: *assumed
  onLoss: *onLoss
  deadline: *deadline
  saved: *saved
  creates: [*podGroup, *roles]

- kind: TFJob
  group: kubeflow.org
  versions: [v1]
  $let:
    field: tfReplicaSpecs
    container: tensorflow
    allowed: null
    port: {name: tfjob-port, containerPort: 2222}
    manager: kubeflow.org/training-operator
    gang: *gang
  suspended: $(spec.runPolicy.suspend)
  unknown: [*unknown]
  refused: *refused
  assumed: *assumed
  onLoss: *onLoss
  deadline: *deadline
  saved: *saved
  scale: false
  creates: [*podGroup, *roles]

- kind: XGBoostJob
  group: kubeflow.org
  versions: [v1]
  $let:
    field: xgbReplicaSpecs
    container: xgboost
    allowed: [Master, Worker]
    port: {name: xgboostjob-port, containerPort: 9999}
    manager: kubeflow.org/training-operator
    gang: *gang
  suspended: $(spec.runPolicy.suspend)
  unknown: [*unknown]
  refused: *refused
  assumed: *assumed
  onLoss: *onLoss
  deadline: *deadline
  saved: *saved
  scale: false
  creates: [*podGroup, *roles]

- kind: JAXJob
  group: kubeflow.org
  versions: [v1]
  $let:
    field: jaxReplicaSpecs
    container: jax
    allowed: [Worker]
    port: {name: jaxjob-port, containerPort: 6666}
    manager: kubeflow.org/training-operator
    gang: *gang
  suspended: $(spec.runPolicy.suspend)
  unknown: [*unknown]
  refused: *refused
  assumed: *assumed
  onLoss: *onLoss
  deadline: *deadline
  saved: *saved
  scale: false
  creates: [*podGroup, *roles]

- kind: PaddleJob
  group: kubeflow.org
  versions: [v1]
  $let:
    field: paddleReplicaSpecs
    container: paddle
    allowed: [Master, Worker]
    port: {name: master, containerPort: 36543}
    manager: kubeflow.org/training-operator
    gang: *gang
  suspended: $(spec.runPolicy.suspend)
  unknown: [*unknown]
  refused: *refused
  assumed: *assumed
  onLoss: *onLoss
  deadline: *deadline
  saved: *saved
  scale: false
  creates: [*podGroup, *roles]

- kind: MPIJob
  group: kubeflow.org
  versions: [v1]
  alsoCreates:
    configmaps: 1
    serviceaccounts: 1
    roles.rbac.authorization.k8s.io: 1
    rolebindings.rbac.authorization.k8s.io: 1
  $let:
    field: mpiReplicaSpecs
    container: mpi
    allowed: [Launcher, Worker]
    port: null
    manager: kubeflow.org/training-operator
    gang: *gang
  suspended: $(spec.runPolicy.suspend)
  unknown: [*unknown]
  refused: *refused
  assumed: *assumed
  # The operator replaces a worker that is gone, but fails the job if it sees the launcher fail.
  # That the launcher fails with a worker depends on its program, and is not checked against the source.
  onLoss: failsJob
  scale: false
  creates: [*podGroup, *roles]

- kind: MPIJob
  group: kubeflow.org
  versions: [v2beta1]
  alsoCreates: {services: 1, secrets: 1, configmaps: 1}
  $let:
    field: mpiReplicaSpecs
    manager: kubeflow.org/mpi-operator
    gang: *gang
    launcher: $(spec.mpiReplicaSpecs.Launcher)
    worker: $(spec.mpiReplicaSpecs.Worker)
    common:
      training.kubeflow.org/job-name: $(name)
      training.kubeflow.org/operator-name: mpi-operator
  suspended: $(spec.runPolicy.suspend)
  unknown:
  - *unknown
  - $if: >-
      gang and spec.launcherCreationPolicy == "WaitForWorkersReady" and
      (gang.policy.minAvailable == null or gang.policy.minAvailable > worker.replicas)
    $then: has a gang that needs its launcher, which waits for the workers, so it may never start
  refused:
  - $if: not launcher or launcher.replicas ?? 1 != 1
    $then: needs exactly one Launcher
  - $if: worker and worker.replicas < 1
    $then: has a Worker, which needs at least one replica
  - $let:
      host: $(name)-worker-$(max(worker.replicas - 1, 0))
    $if: not isDnsLabel(host)
    $then: makes the host name $(host), which is not a DNS label of at most 63 characters
  - $each: role in [launcher, worker]
    $if: (role.restartPolicy or "Never") not in ["Never", "OnFailure"]
    $then: has the restartPolicy $(role.restartPolicy), but may only have Never or OnFailure
  - $if: (spec.mpiImplementation or "OpenMPI") not in ["OpenMPI", "Intel", "MPICH"]
    $then: has an mpiImplementation other than OpenMPI, Intel and MPICH
  - $if: (spec.runPolicy.cleanPodPolicy ?? "None") not in ["None", "Running", "All"]
    $then: has a cleanPodPolicy other than None, Running and All
  - $if: min(spec.slotsPerWorker, spec.runPolicy.ttlSecondsAfterFinished, spec.runPolicy.activeDeadlineSeconds) < 0
    $then: has a negative slotsPerWorker, ttlSecondsAfterFinished or activeDeadlineSeconds
  assumed: *assumed
  # The operator replaces a worker that is gone, and the launcher's Job retries up to its backoffLimit.
  # That the launcher fails with a worker depends on its program, and is not checked against the source.
  onLoss: $("unknown" if not spec else "failsJob" if spec.runPolicy.backoffLimit == 0 else "replacedWhenGone")
  # The deadline is that of the launcher's Job, and by default the workers outlive it.
  deadline:
    $if: spec.runPolicy.cleanPodPolicy in ["Running", "All"] and spec.launcherCreationPolicy != "WaitForWorkersReady"
    $then: *deadline
  saved: *saved
  scale: false
  creates:
  - *podGroup
  - $let:
      role: $(worker)
      selector: {$merge: $(common), training.kubeflow.org/job-role: worker}
    $if: role
    standIn: true
    keepsOldPods: true
    patchPath: /spec/mpiReplicaSpecs/Worker/template/spec
    object:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: $(name)-worker
      spec:
        replicas: $(role.replicas ?? 0)
        podManagementPolicy: Parallel
        selector:
          matchLabels: $(selector)
        template: *template
  - $let:
      role: $(launcher)
      selector: {$merge: $(common), training.kubeflow.org/job-role: launcher}
    $if: role
    keepsOldPods: true
    patchPath: /spec/mpiReplicaSpecs/Launcher/template/spec
    object:
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: $(name)-launcher
      spec:
        backoffLimit: $(spec.runPolicy.backoffLimit)
        template:
          $merge: [*template]
          spec:
            restartPolicy: $("Never" if role.restartPolicy == "Never" else "OnFailure")
