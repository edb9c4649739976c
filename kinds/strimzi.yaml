# Strimzi. Checked against strimzi/strimzi-kafka-operator at 8541da1e33 (after 1.2.0), and at 0.45.0 for
# ZooKeeper. In cluster-operator/src/main/java/io/strimzi/operator/cluster/model: KafkaCluster, KafkaPool,
# WorkloadUtils, PersistentVolumeClaimUtils, PodDisruptionBudgetUtils, EntityOperator, CruiseControl,
# KafkaExporter, KafkaConnectCluster, KafkaBridgeCluster and nodepools/NodeIdAssignor.
# ZooKeeper is from ZookeeperCluster, and the build pod from KafkaConnectBuild and ConnectBuildOperator.
# The counts are from the reconcilers and operators in cluster/operator/assembly, at both versions.
# The refusals are also from the CRDs, ListenersValidator, StorageUtils, ModelUtils and nodepools/NodePoolUtils.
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
# This needs the variable `parts` too.
- &invalidParts
  $each: part in parts
  $then:
  - $if: part.storage and part.storage.type not in ["ephemeral", "persistent-claim", "jbod"]
    $then: has storage whose type is not ephemeral, persistent-claim or jbod
  - $if: part.storage.type == "jbod" and not part.storage.volumes
    $then: has jbod storage with no volumes
  - $if: ([disk for disk in part.storage.volumes ?? [part.storage] if disk.type == "persistent-claim" and not disk.size])
    $then: has a persistent-claim with no size
  - $each: resource in ["cpu", "memory"]
    $if: 0 in [millis(part.resources.requests[resource]), millis(part.resources.limits[resource])]
    $then: has a $(resource) request or limit of 0
  - $each: option in ["-Xms", "-Xmx"]
    $let: {heap: '$(lower(part.jvmOptions[option]))'}
    $if: heap and (jvmBytes(heap, "b") == null or [unit for unit in ["b", "k", "t", "p"] if endsWith(heap, unit)])
    $then: has an $(option) that is not a size such as 512m or 2g
# The operator checks a Kafka and its pools together. This needs the variables `kafka` and `pools`.
- &invalidCluster
  $let:
    listeners: $(kafka.spec.kafka.listeners)
    isKraft: $(kafka.metadata.annotations["strimzi.io/kraft"] in ["enabled", "migration", "rollback"])
  $if: kafka
  $then:
  - $if: not isDnsLabel(kafka.metadata.name + "-kafka-bootstrap")
    $then: needs the Kafka's name to be a DNS label of at most 47 characters, for its Services
  - $if: not listeners
    $then: needs the Kafka to have a listener
  - $each: each, i in listeners
    $then:
    - $if: size(each.name) > 11 or not each.name or "-" in each.name or not isDnsLabel("a" + each.name)
      $then: has a listener whose name is not 1 to 11 lowercase letters and digits
    - $if: ([other for other, j in listeners if j < i and (other.name == each.name or other.port == each.port)])
      $then: has two listeners with the same name or port
    - $if: each.port < 9092 or each.port in [9404, 9999]
      $then: has a listener whose port is below 9092, or is 9404 or 9999
    - $if: each.type not in ["internal", "route", "tlsroute", "loadbalancer", "nodeport", "ingress", "cluster-ip"]
      $then: has a listener of no known type
    - $if: each.tls == null
      $then: has a listener that does not say whether it uses tls
    - $if: >-
        each.tls == false and (each.type in ["route", "ingress"] or each.authentication.type == "tls"
        or each.configuration.brokerCertChainAndKey)
      $then: has a listener whose type, authentication or certificate needs tls
    - $if: >-
        each.type in ["ingress", "tlsroute"] and not (each.configuration.bootstrap.host
        and (each.configuration.hostTemplate or each.configuration.brokers))
      $then: has a listener that needs hosts for its bootstrap and its brokers
  - $each: each in pools
    $then:
    - $if: each.spec.replicas == null or not each.spec.storage or not each.spec.roles
      $then: needs the pool $(each.metadata.name) to have replicas, storage and roles
    - $if: ([role for role in each.spec.roles if role != "broker" and (role != "controller" or kafka.spec.zookeeper and not isKraft)])
      $then: needs the roles of the pool $(each.metadata.name) to be broker or, with KRaft, controller
    - $if: each.spec.replicas and size(kafka.metadata.name + each.metadata.name) > 60
      $then: has a pool whose pods would have names of more than 63 characters
# These need the variable `brokers`, which is their number.
- &tooFewBrokers
  $each: >-
    option in ["default.replication.factor", "offsets.topic.replication.factor",
    "transaction.state.log.replication.factor", "transaction.state.log.min.isr"]
  $if: number(kafka.spec.kafka.config[option]) > brokers
  $then: needs $(option) to be at most the number of brokers, which is $(brokers) in the input
# The operator refuses these too, unless the cluster has pools that the input lacks.
- &missingPools
  $let:
    brokers: $(sum([each.spec.replicas for each in pools if "broker" in each.spec.roles]))
  $if: pools
  $then:
  - *tooFewBrokers
  - $each: role in ["broker", "controller" if not kafka.spec.zookeeper]
    $if: not [each for each in pools if each.spec.replicas and role in each.spec.roles]
    $then: gets no pods unless some KafkaNodePool has the role $(role), and the input has none; add it
- &invalidClient
  - *invalidParts
  - $if: not isDnsLabel(name + serviceSuffix)
    $then: needs a name that is a DNS label of at most $(63 - size(serviceSuffix)) characters, for its Service
  - $if: not spec.bootstrapServers if kind != "KafkaMirrorMaker2" else not spec.target and not spec.connectCluster
    $then: does not say which Kafka cluster to connect to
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
  - *missingPools
  - $if: not pools and not hasOwnCount
    $then: gets its brokers from KafkaNodePools, and the input has none; add them
  - $if: spec.jmxTrans or operators.tlsSidecar.resources
    $then: has jmxTrans or a tlsSidecar, which only some versions of Strimzi run
  refused:
  - *invalidCluster
  - *invalidParts
  - $let:
      parts: [$(operators.topicOperator), $(operators.userOperator), $(spec.cruiseControl), $(spec.kafkaExporter)]
    $then: *invalidParts
  - {$let: {brokers: $(spec.kafka.replicas ?? 0)}, $if: hasOwnCount, $then: *tooFewBrokers}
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
  - *missingPools
  - $if: kafkaName and not kafka
    $then: takes settings from the Kafka $(kafkaName), which is not in the input; add it
  refused:
  - *invalidCluster
  - *invalidParts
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
    serviceSuffix: -connect-api
    type: kafka-connect
    parts: [$(spec)]
    # The image and the version decide what the build starts from.
    builds: $(spec.build and only(spec, "build image version") != only(existing.spec, "build image version"))
  suspended: *isPaused
  unknown: *unmodelled
  refused:
  - *invalidClient
  - $if: spec.build and (not spec.build.output.image or spec.build.plugins == null)
    $then: has a build that lacks its plugins or its output's image
  - $if: spec.image and spec.build.output.type == "docker" and spec.build.output.image == spec.image
    $then: cannot build the image that the build starts from
  - $each: each, i in spec.build.plugins
    $if: each.artifacts == null or [other for other, j in spec.build.plugins if j < i and other.name == each.name]
    $then: needs each plugin to have artifacts and a name of its own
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
  $let: {suffix: mirrormaker2, serviceSuffix: -mirrormaker2-api, type: kafka-mirror-maker-2, parts: [$(spec)]}
  suspended: *isPaused
  unknown: *unmodelled
  refused: *invalidClient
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
    serviceSuffix: -bridge-service
    parts: [$(spec)]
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
  refused:
  - *invalidClient
  - $if: not spec.http
    $then: needs an http section
  creates: [*account, {$merge: *deployment, scalable: true}]

# This is the direct owner of the pods that have numbers.
- kind: StrimziPodSet
  group: core.strimzi.io
  unknown: is written by the operator; pass the Kafka or the other object that it belongs to
  onLoss: replacedWhenGone
  scale: false
