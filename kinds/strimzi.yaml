# Strimzi. Checked against strimzi/strimzi-kafka-operator at 8541da1e33 (after 1.2.0), and at 0.45.0 for
# ZooKeeper. In cluster-operator/src/main/java/io/strimzi/operator/cluster/model: KafkaCluster, KafkaPool,
# WorkloadUtils, PersistentVolumeClaimUtils, PodDisruptionBudgetUtils, EntityOperator, CruiseControl,
# KafkaExporter, KafkaConnectCluster, KafkaBridgeCluster and nodepools/NodeIdAssignor.
# ZooKeeper is from ZookeeperCluster, and the build pod from KafkaConnectBuild and ConnectBuildOperator.
# The counts are from the reconcilers and operators in cluster/operator/assembly, at both versions.
format: 1
shared:
# The anchors describe a component, in a variable `it` with these fields:
#   cluster, kind, type, component: the values of its labels. `component` also names its ServiceAccount.
#   labels: more labels.   source: the metadata whose labels its pods inherit.
#   replicas, containers, pod (Strimzi's pod template), rack, revision, patchPath.
#   For a StrimziPodSet: set (its name), numbering and storage.   For a Deployment: recreates.
- &identity
  strimzi.io/cluster: $(it.cluster)
  strimzi.io/kind: $(it.kind)
  strimzi.io/name: $(it.component)
- &template
  $let:
    terms: $(it.pod.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms)
    inRack: {key: $(it.rack.topologyKey), operator: Exists}
    withheld: >-
      $([key for label, key in it.source.labels
      if startsWith(key, "app.kubernetes.io/") or startsWith(key, "kustomize.toolkit.fluxcd.io")])
  metadata:
    annotations: $(it.pod.metadata.annotations)
    labels:
      $merge:
      - $(without(it.source.labels, join(withheld, " ")))
      - *identity
      - strimzi.io/component-type: $(it.type)
        app.kubernetes.io/name: $(it.type)
        app.kubernetes.io/instance: $(it.cluster)
        app.kubernetes.io/part-of: strimzi-$(it.cluster)
        app.kubernetes.io/managed-by: strimzi-cluster-operator
      - $(it.labels)
      - $(it.pod.metadata.labels)
  spec:
    $merge: >-
      $(only(it.pod, "affinity tolerations topologySpreadConstraints priorityClassName schedulerName
      securityContext hostUsers volumes"))
    serviceAccountName: $(it.component)
    containers: $(it.containers)
    volumes: [{name: strimzi-tmp, emptyDir: {medium: Memory}}]
    affinity:
      $if: it.rack.topologyKey
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - $each: term in terms
            $merge: $(term)
            matchExpressions: [$(term.matchExpressions), $(inRack)]
          - {$if: not terms, matchExpressions: [$(inRack)]}
- &account
  object: {apiVersion: v1, kind: ServiceAccount, metadata: {name: $(it.component)}}
- &podSet
  standIn: true
  numbering: $(it.numbering)
  patchPath: $(it.patchPath)
  revision: $(it.revision)
  object:
    apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: $(it.set)}
    spec:
      replicas: $(it.replicas)
      podManagementPolicy: Parallel
      selector:
        matchLabels: {$merge: *identity, strimzi.io/pool-name: '$(it.labels["strimzi.io/pool-name"])'}
      volumeClaimTemplates:
        $each: disk in it.storage.volumes ?? [it.storage]
        $if: disk.type == "persistent-claim"
        metadata:
          name: data$("-" + text(disk.id) if it.storage.type == "jbod")
          labels: {stowplan/grows: "true"}
        spec:
          accessModes: [ReadWriteOnce]
          storageClassName: $(disk.class)
          selector: {$if: disk.selector, matchLabels: $(disk.selector)}
          resources: {requests: {storage: $(disk.size)}}
      template: *template
- &deployment
  patchPath: $(it.patchPath)
  revision: $(it.revision)
  object:
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: $(it.component)}
    spec:
      replicas: $(it.replicas ?? 1)
      strategy:
        $if: it.recreates
        $then: {type: Recreate}
        $else: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
      selector: {matchLabels: *identity}
      template: *template
# This also needs the variables `total` and `templates`.
- &budget
  object:
    apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: $(it.component)}
    spec:
      minAvailable: $(max(total - templates.podDisruptionBudget.maxUnavailable ?? 1, 0))
      selector: {matchLabels: *identity}
# The pools of the Kafka in the variable `kafka`. It ignores them if it has its own count and ZooKeeper.
- &pools >-
  $([pool for pool in objects("KafkaNodePool.kafka.strimzi.io")
  if kafka and pool.metadata.labels["strimzi.io/cluster"] == kafka.metadata.name
  and (not kafka.spec.zookeeper or kafka.metadata.annotations["strimzi.io/node-pools"] == "enabled")])
# The entries for `pool`, which is one of `pools`. Each piece of its template replaces the Kafka's.
- &poolEntries
  $let:
    common: $(kafka.spec.kafka)
    cluster: $(kafka.metadata.name)
    total: $(sum([each.spec.replicas for each in pools]))
    templates: $(common.template)
    position: $([i for each, i in pools if each.metadata.name == pool.metadata.name][0])
    isBroker: $("broker" in pool.spec.roles)
    it:
      cluster: $(cluster)
      kind: Kafka
      type: kafka
      component: $(cluster)-kafka
      set: $(cluster)-$(pool.metadata.name)
      source: $(pool.metadata)
      labels:
        strimzi.io/pool-name: $(pool.metadata.name)
        strimzi.io/broker-role: $(text(isBroker))
        strimzi.io/controller-role: $(text("controller" in pool.spec.roles))
      replicas: $(pool.spec.replicas ?? 0)
      numbering:
        labels: {strimzi.io/cluster: $(cluster), strimzi.io/kind: Kafka, strimzi.io/name: $(cluster)-kafka}
        pools:
          $each: each in pools
          name: $(cluster)-$(each.metadata.name)
          replicas: $(each.spec.replicas)
          held: $(each.status.nodeIds)
          next: $(each.metadata.annotations["strimzi.io/next-node-ids"])
          remove: $(each.metadata.annotations["strimzi.io/remove-node-ids"])
      storage: $(pool.spec.storage)
      pod: $(pool.spec.template.pod ?? common.template.pod)
      rack: $(common.rack if isBroker)
      revision: $(only(common, "version listeners"))
      patchPath: $("/spec/template/pod" if kind == "KafkaNodePool" and (pool.spec.template.pod or not common.template.pod))
      containers:
      - name: kafka
        image: $(common.image)
        resources: $(pool.spec.resources ?? common.resources)
        securityContext: $((pool.spec.template.kafkaContainer ?? common.template.kafkaContainer).securityContext)
  # The pools share one ServiceAccount and one budget.
  $then:
  - {$if: kind == "KafkaNodePool" or position == 0, $then: [*account, *budget]}
  - *podSet
# This needs the variable `parts`, a list of the specs that have a template or storage.
- &unmodelled
  - $if: ([part for part in parts if part.template.pod.templatedVolumes])
    $then: has templatedVolumes, which stowplan does not model
  - $if: ([part for part in parts if part.storage.overrides or [disk for disk in part.storage.volumes if disk.overrides]])
    $then: overrides the storage class of single brokers, which stowplan does not model
- &isPaused $(metadata.annotations["strimzi.io/pause-reconciliation"] == "true")
# KafkaConnect and KafkaMirrorMaker2. This needs the variables `suffix` and `type`.
- &connectEntries
  $let:
    total: $(spec.replicas ?? 3)
    templates: $(spec.template)
    it:
      cluster: $(name)
      kind: $(kind)
      type: $(type)
      component: $(name)-$(suffix)
      set: $(name)-$(suffix)
      source: $(metadata)
      replicas: $(total)
      pod: $(spec.template.pod)
      rack: $(spec.rack)
      revision: $(only(spec, "version config build"))
      patchPath: /spec/template/pod
      containers:
      - name: $(name)-$(suffix)
        image: $(spec.image)
        resources: $(spec.resources)
        securityContext: $(spec.template.connectContainer.securityContext)
  $then: [*account, *budget, {$merge: *podSet, scalable: true}]

kinds:
- kind: Kafka
  group: kafka.strimzi.io
  versions: [v1, v1beta2]
  alsoCreates:
    services: $(5 + size(spec.kafka.listeners))
    ingresses.networking.k8s.io: $(size([each for each in spec.kafka.listeners if each.type == "ingress"]))
    poddisruptionbudgets.policy: $(size(only(spec, "entityOperator cruiseControl kafkaExporter")))
    strimzipodsets.core.strimzi.io: $(size(pools) + (1 if hasOwnCount) + (1 if spec.zookeeper))
    secrets: 15
    configmaps: 6
    roles.rbac.authorization.k8s.io: 4
    rolebindings.rbac.authorization.k8s.io: 4
    networkpolicies.networking.k8s.io: 5
  alsoCreatesPerPod:
    services: $(size([each for each in spec.kafka.listeners if each.type != "internal"]))
    services.loadbalancers: $(size([each for each in spec.kafka.listeners if each.type == "loadbalancer"]))
    services.nodeports: $(size([each for each in spec.kafka.listeners if each.type in ["loadbalancer", "nodeport"]]))
    ingresses.networking.k8s.io: $(size([each for each in spec.kafka.listeners if each.type == "ingress"]))
    secrets: 1
    configmaps: 1
  $let:
    kafka: {metadata: $(metadata), spec: $(spec)}
    pools: *pools
    parts: [$(spec.kafka), $(spec.zookeeper), '$([pool.spec for pool in pools])']
    hasOwnCount: $(spec.zookeeper and metadata.annotations["strimzi.io/node-pools"] != "enabled")
    operators: $(spec.entityOperator)
    shared: {cluster: $(name), kind: Kafka, source: $(metadata)}
  suspended: *isPaused
  unknown:
  - *unmodelled
  - $if: not pools and not hasOwnCount
    $then: gets its brokers from KafkaNodePools, and the input has none; add them
  - $if: spec.jmxTrans or operators.tlsSidecar.resources
    $then: has jmxTrans or a tlsSidecar, which only some versions of Strimzi run
  onLoss: replacedWhenGone
  creates:
  - {$each: pool in pools, $then: *poolEntries}
  - $each: type in ["kafka" if hasOwnCount, "zookeeper" if spec.zookeeper]
    $let:
      part: $(spec[type])
      total: $(part.replicas ?? 0)
      templates: $(part.template)
      it:
        $merge: $(shared)
        type: $(type)
        component: $(name)-$(type)
        set: $(name)-$(type)
        replicas: $(total)
        storage: $(part.storage)
        pod: $(templates.pod)
        rack: $(part.rack)
        revision: $(only(spec.kafka, "version"))
        patchPath: /spec/$(type)/template/pod
        containers:
        - name: $(type)
          image: $(part.image ?? spec.kafka.image)
          resources: $(part.resources)
          securityContext: $(templates[type + "Container"].securityContext)
    $then: [*account, *budget, *podSet]
  - $if: operators.topicOperator or operators.userOperator
    $then:
      $let:
        it:
          $merge: $(shared)
          type: entity-operator
          component: $(name)-entity-operator
          recreates: true
          pod: $(operators.template.pod)
          patchPath: /spec/entityOperator/template/pod
          containers:
            $each: role in ["topic", "user"]
            $if: operators[role + "Operator"]
            $merge: $(only(operators[role + "Operator"], "image resources"))
            name: $(role)-operator
            securityContext: $(operators.template[role + "OperatorContainer"].securityContext)
      $then: [*account, *deployment]
  - $each: field in ["cruiseControl" if spec.cruiseControl, "kafkaExporter" if spec.kafkaExporter]
    $let:
      part: $(spec[field])
      isExporter: $(field == "kafkaExporter")
      type: $("kafka-exporter" if isExporter else "cruise-control")
      it:
        $merge: $(shared)
        type: $(type)
        component: $(name)-$(type)
        recreates: $(part.template.deployment.deploymentStrategy == "Recreate")
        pod: $(part.template.pod)
        revision: $(only(spec.kafka, "version"))
        patchPath: /spec/$(field)/template/pod
        containers:
        - $merge: $(only(part, "image resources"))
          name: $(name + "-" if isExporter)$(type)
          securityContext: $(part.template["container" if isExporter else "cruiseControlContainer"].securityContext)
    $then: [*account, *deployment]

- kind: KafkaNodePool
  group: kafka.strimzi.io
  versions: [v1, v1beta2]
  alsoCreates: {strimzipodsets.core.strimzi.io: 1}
  alsoCreatesPerPod:
    services: $(size([each for each in kafka.spec.kafka.listeners if each.type != "internal"]))
    services.loadbalancers: $(size([each for each in kafka.spec.kafka.listeners if each.type == "loadbalancer"]))
    services.nodeports: $(size([each for each in kafka.spec.kafka.listeners if each.type in ["loadbalancer", "nodeport"]]))
    ingresses.networking.k8s.io: $(size([each for each in kafka.spec.kafka.listeners if each.type == "ingress"]))
    secrets: 1
    configmaps: 1
  $let:
    kafkaName: $(metadata.labels["strimzi.io/cluster"])
    kafka: $(named(objects("Kafka.kafka.strimzi.io"), kafkaName) if kafkaName)
    pools: *pools
    pool: {metadata: $(metadata), spec: $(spec)}
    parts: [$(spec), $(kafka.spec.kafka)]
  suspended: $(kafka.metadata.annotations["strimzi.io/pause-reconciliation"] == "true")
  unknown:
  - *unmodelled
  - $if: kafkaName and not kafka
    $then: takes settings from the Kafka $(kafkaName), which is not in the input; add it
  refused:
  - $if: not kafkaName
    $then: has no strimzi.io/cluster label, so it belongs to no Kafka and gets no pods
  onLoss: replacedWhenGone
  creates: {$if: pools, $then: *poolEntries}

- kind: KafkaConnect
  group: kafka.strimzi.io
  versions: [v1, v1beta2]
  alsoCreates:
    services: 2
    strimzipodsets.core.strimzi.io: 1
    secrets: 3
    configmaps: 3
    roles.rbac.authorization.k8s.io: 1
    rolebindings.rbac.authorization.k8s.io: 1
    networkpolicies.networking.k8s.io: 1
  $let:
    suffix: connect
    type: kafka-connect
    parts: [$(spec)]
    # The image and the version decide what the build starts from.
    builds: $(spec.build and only(spec, "build image version") != only(existing.spec, "build image version"))
  suspended: *isPaused
  unknown: *unmodelled
  onLoss: replacedWhenGone
  creates:
  # The image is built by a pod that ends before the workers start.
  - $if: builds
    $then:
      $let:
        it:
          cluster: $(name)
          kind: $(kind)
          type: kafka-connect-build
          component: $(name)-connect-build
          source: $(metadata)
          pod: $(spec.template.buildPod)
          containers:
          - name: $(name)-connect-build
            resources: $(spec.build.resources)
            securityContext: $(spec.template.buildContainer.securityContext)
      $then:
      - *account
      - standIn: true
        part: build
        object:
          apiVersion: batch/v1
          kind: Job
          metadata: {name: $(it.component)}
          spec:
            selector: {matchLabels: *identity}
            template: {$merge: *template, spec: {restartPolicy: Never}}
  - $let: {entries: *connectEntries}
    $then:
      $each: entry in entries
      $merge: $(entry)
      after: [$("build" if builds)]

- kind: KafkaMirrorMaker2
  group: kafka.strimzi.io
  versions: [v1, v1beta2]
  alsoCreates:
    services: 2
    strimzipodsets.core.strimzi.io: 1
    secrets: 3
    configmaps: 3
    roles.rbac.authorization.k8s.io: 1
    rolebindings.rbac.authorization.k8s.io: 1
    networkpolicies.networking.k8s.io: 1
  $let: {suffix: mirrormaker2, type: kafka-mirror-maker-2, parts: [$(spec)]}
  suspended: *isPaused
  unknown: *unmodelled
  onLoss: replacedWhenGone
  creates: *connectEntries

- kind: KafkaBridge
  group: kafka.strimzi.io
  versions: [v1, v1beta2]
  alsoCreates:
    services: 1
    secrets: 2
    configmaps: 1
    poddisruptionbudgets.policy: 1
    roles.rbac.authorization.k8s.io: 1
    rolebindings.rbac.authorization.k8s.io: 1
  $let:
    it:
      cluster: $(name)
      kind: $(kind)
      type: kafka-bridge
      component: $(name)-bridge
      source: $(metadata)
      replicas: $(spec.replicas)
      recreates: $(spec.template.deployment.deploymentStrategy == "Recreate")
      pod: $(spec.template.pod)
      rack: $(spec.rack)
      revision: $(without(spec, "replicas"))
      patchPath: /spec/template/pod
      containers:
      - $merge: $(only(spec, "image resources"))
        name: $(name)-bridge
        securityContext: $(spec.template.bridgeContainer.securityContext)
  suspended: *isPaused
  creates: [*account, {$merge: *deployment, scalable: true}]

# This is the direct owner of the pods that have numbers.
- kind: StrimziPodSet
  group: core.strimzi.io
  unknown: is written by the operator; pass the Kafka or the other object that it belongs to
  onLoss: replacedWhenGone
  scale: false
