# The Prometheus operator. Checked against prometheus-operator/prometheus-operator at 6adcebc50 (after
# v0.93.0): statefulset.go in pkg/prometheus/server and pkg/alertmanager, pkg/prometheus/common.go,
# and config.go and config_reloader.go in pkg/operator.
# The counts are from operator.go in those two folders, and rules.go and sharded_secret.go in pkg/operator.
# The refusals are from the two CRDs, pkg/prometheus/promcfg.go and pkg/alertmanager/operator.go.
format: 1
shared:
- &locked
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
# The operator's flags set these resources. These are their defaults.
- &reloader
  securityContext: *locked
  resources:
    requests: {cpu: 10m, memory: 50Mi}
    limits: {cpu: 10m, memory: 50Mi}
# This needs the variables setName, replicas, selector, shardLabel, zone, claimName and containers.
- &statefulSet
  patchPath: /spec
  configured: [config-reloader, init-config-reloader]
  revision: $(only(spec, "version image externalUrl retention retentionSize logLevel additionalArgs"))
  object:
    apiVersion: apps/v1
    kind: StatefulSet
    metadata:
      name: $(setName)
    spec:
      replicas: $(replicas)
      podManagementPolicy: $(spec.podManagementPolicy ?? "Parallel")
      updateStrategy: $(spec.updateStrategy)
      selector:
        matchLabels: $(merge(selector, shardLabel))
      volumeClaimTemplates:
      - $if: spec.storage and not spec.storage.emptyDir and not spec.storage.ephemeral
        metadata:
          name: $(claimName)
        spec:
          $merge:
          - accessModes: [ReadWriteOnce]
          - $(spec.storage.volumeClaimTemplate.spec)
      template:
        metadata:
          labels: $(merge(spec.podMetadata.labels, selector, shardLabel))
          annotations: $(spec.podMetadata.annotations)
        spec:
          $merge:
          - initContainers:
            - {$merge: *reloader, name: init-config-reloader}
            containers:
            - $(containers)
            - $merge: *reloader
              name: config-reloader
              ports: [{$if: not spec.listenLocal, containerPort: 8080}]
            volumes:
            - {name: config-out, emptyDir: {medium: Memory}}
            - {$if: spec.storage.ephemeral and not spec.storage.emptyDir, name: $(claimName), ephemeral: $(spec.storage.ephemeral)}
          - >-
            $(only(spec, "containers initContainers volumes nodeSelector affinity tolerations
            priorityClassName schedulerName serviceAccountName securityContext hostNetwork hostUsers"))
          nodeSelector:
            $if: zone
            topology.kubernetes.io/zone: $(zone)
          topologySpreadConstraints:
            $each: spread in spec.topologySpreadConstraints
            $merge: $(without(spread, "additionalLabelSelectors"))
            labelSelector:
              $if: spread.additionalLabelSelectors
              matchLabels: $(merge(selector, shardLabel if spread.additionalLabelSelectors == "OnShard"))
# The refusals that both kinds share.
- &refusals
  - $let:
      choices:
        logLevel: [debug, info, warn, error]
        logFormat: [logfmt, json]
        imagePullPolicy: [Always, Never, IfNotPresent]
        podManagementPolicy: [OrderedReady, Parallel]
    $then:
      $each: values, field in choices
      $if: spec[field] and spec[field] not in values
      $then: has the $(field) $(spec[field]), which is not one of $(join(values, ", "))
  - $if: spec.updateStrategy and spec.updateStrategy.type not in ["RollingUpdate", "OnDelete"]
    $then: needs its updateStrategy to have the type RollingUpdate or OnDelete
  - $if: spec.updateStrategy.rollingUpdate and spec.updateStrategy.type == "OnDelete"
    $then: has a rollingUpdate, which OnDelete does not allow

kinds:
- kind: Prometheus
  group: monitoring.coreos.com
  versions: [v1]
  # Other objects decide the size of the rules and certificates. This allows for 2 MiB and about 3 MB of them.
  alsoCreates: {services: 1, secrets: 6, configmaps: 4}
  suspended: $(spec.paused)
  refused:
  - *refusals
  - $if: spec.version and split(spec.version, ".")[0] not in ["2", "3", "v2", "v3"]
    $then: has the version $(spec.version), and the operator runs only versions 2 and 3
  - $each: field in ["retention", "scrapeInterval", "scrapeTimeout", "evaluationInterval", "ruleQueryOffset"]
    $if: spec[field] and durationMillis(spec[field]) == null
    $then: has the $(field) $(spec[field]), which is not a duration such as 1d12h
  - $if: durationMillis(spec.scrapeTimeout) > durationMillis(spec.scrapeInterval or "30s")
    $then: has a scrapeTimeout that is longer than its scrapeInterval
  - $each: field in ["retentionSize", "bodySizeLimit", "enforcedBodySizeLimit"]
    $if: >-
      spec[field] and spec[field] != "0" and not [last for last in range(10) + split("K M G T P E Ki Mi Gi Ti Pi Ei", " ")
      if endsWith(spec[field], text(last) + "B")]
    $then: has the $(field) $(spec[field]), which is not a size such as 50GB or 50GiB
  - $if: spec.shardingStrategy.topology and spec.shardingStrategy.mode != "Topology"
    $then: has a sharding topology, which needs the mode Topology
  - $if: size(spec.shardingStrategy.topology.values) > max(spec.shards, 1)
    $then: has fewer shards than zones to spread them over
  - $if: size([each for each in spec.scrapeClasses if each.default]) > 1
    $then: has more than one default scrape class
  creates:
  - $each: shard in range(max(spec.shards, 1))
    $let:
      setName: prometheus-$(name)$("-shard-" + text(shard) if shard)
      replicas: $(1 if spec.replicas < 0 else spec.replicas ?? 1)
      selector:
        app.kubernetes.io/name: prometheus
        app.kubernetes.io/instance: $(name)
        app.kubernetes.io/managed-by: prometheus-operator
        operator.prometheus.io/name: $(name)
        prometheus: $(name)
      shardLabel:
        operator.prometheus.io/shard: $(text(shard))
      zones: $(spec.shardingStrategy.topology.values if spec.shardingStrategy.mode == "Topology")
      zone: $(zones[shard % size(zones)] if zones)
      claimName: $(spec.storage.volumeClaimTemplate.metadata.name or "prometheus-" + name + "-db")
      containers:
      - name: prometheus
        image: $(spec.image if ':' in spec.image)
        resources: $(spec.resources)
        securityContext: *locked
        ports: [{$if: not spec.listenLocal, containerPort: 9090}]
      - $if: spec.thanos
        name: thanos-sidecar
        resources: $(spec.thanos.resources)
        securityContext: *locked
        ports: [{containerPort: 10901}, {containerPort: 10902}]
    $then: *statefulSet

- kind: Alertmanager
  group: monitoring.coreos.com
  versions: [v1]
  # This allows for about 1 MB of certificates, which other objects name.
  alsoCreates: {services: 1, secrets: 4}
  suspended: $(spec.paused)
  refused:
  - *refusals
  - $if: spec.version and split(spec.version, ".")[0] not in ["0", "v0"]
    $then: has the version $(spec.version), and the operator runs only versions 0.x
  - $each: field in ["retention", "clusterGossipInterval", "clusterPeerTimeout", "clusterPushpullInterval"]
    $if: spec[field] and (durationMillis(spec[field]) == null or [unit for unit in ["y", "w", "d"] if unit in spec[field]])
    $then: has the $(field) $(spec[field]), which is not a duration in hours or less, such as 120h
  creates:
  - $let:
      setName: alertmanager-$(name)
      replicas: $(max(spec.replicas ?? 1, 0))
      selector:
        app.kubernetes.io/name: alertmanager
        app.kubernetes.io/instance: $(name)
        app.kubernetes.io/managed-by: prometheus-operator
        alertmanager: $(name)
      shardLabel: null
      zone: null
      claimName: $(spec.storage.volumeClaimTemplate.metadata.name or "alertmanager-" + name + "-db")
      containers:
      - name: alertmanager
        image: $(spec.image if ':' in spec.image)
        resources:
          $merge:
          - requests: {memory: 200Mi}
          - $(spec.resources)
        securityContext: *locked
        ports:
        - {$if: not spec.listenLocal, containerPort: 9093}
        - {containerPort: 9094}
        - {containerPort: 9094, protocol: UDP}
    $then: *statefulSet
