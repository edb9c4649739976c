# Elastic Cloud on Kubernetes (ECK). Checked against elastic/cloud-on-k8s at 7b93383d8 (after v3.5.0), in
# pkg/controller: elasticsearch/nodespec, elasticsearch/initcontainer, elasticsearch/pdb, kibana/pod.go,
# kibana/driver.go and common/defaults/pod_template.go.
# The counts are from pkg/apis/elasticsearch/v1/name.go and the calls that reconcile a Secret, a Service or a
# ConfigMap in elasticsearch, kibana, association, remotecluster, stackconfigpolicy and common/certificates.
format: 1
shared:
- &longName
  $if: size(name) > 36
  $then: has a name of more than 36 characters
- &small
  requests: {cpu: 100m, memory: 50Mi}
  limits: {cpu: 100m, memory: 50Mi}
# The version as one number, so 8.15.2 is 8015.
- &release $(1000 * number(split(spec.version ?? "0.0", ".")[0]) + number(split(spec.version ?? "0.0", ".")[1]))
# The operator only fills the gaps of the user's pod spec. This needs the variables owner (what has the
# podTemplate), main (the container's name), image, added (init containers), context and podContext.
- &podSpec
  $let:
    pod: $(owner.podTemplate.spec)
    own: $(named(pod.containers, main))
    stated: $(merge(own.resources, owner.resources))
    resources:
      $if: stated.requests or stated.limits
      $then: $(stated)
      $else: {requests: {memory: 2Gi}, limits: {memory: 2Gi}}
    all:
      $merge:
      - initContainers: $(added)
        containers:
        - {name: $(main), image: $(spec.image or image)}
        - {$if: spec.monitoring.metrics.elasticsearchRefs, name: metricbeat}
        - {$if: spec.monitoring.logs.elasticsearchRefs, name: filebeat}
      - $(only(pod, "containers initContainers"))
  $merge: $(without(pod, "containers initContainers"))
  securityContext: $(pod.securityContext ?? podContext)
  containers:
    $each: container in all.containers
    $merge: $(container)
    resources: $(resources if container.name == main)
    securityContext: $(container.securityContext ?? context)
  # An init container that has no resources takes those of the main container.
  initContainers:
    $each: container in all.initContainers
    $let:
      given: $(named(pod.initContainers, container.name).resources)
    $merge: $(without(container, "resources"))
    resources: $(given if given.requests or given.limits else named(added, container.name).resources ?? resources)
    securityContext: $(container.securityContext ?? context)
- &monitors $(size(spec.monitoring.metrics.elasticsearchRefs) + size(spec.monitoring.logs.elasticsearchRefs))
- &isPaused >-
  $(metadata.annotations["eck.k8s.elastic.co/managed"] == "false"
  or metadata.annotations["eck.k8s.elastic.co/pause-orchestration"] == "true")

kinds:
- kind: Elasticsearch
  group: elasticsearch.k8s.elastic.co
  versions: [v1, v1beta1]
  # A node set has a Service and two Secrets, even with no pods. A reference to another object adds up to four Secrets.
  # A StackConfigPolicy in the operator's namespace, which the input does not name, applies to all namespaces.
  alsoCreates:
    services: $(4 + emptySets)
    secrets: $(20 + 2 * emptySets + 2 * size(spec.remoteClusters) + 4 * monitors + fromPolicies)
    configmaps: 2
  alsoCreatesPerPod: {services: 1, secrets: 2}
  $let:
    release: *release
    monitors: *monitors
    fromPolicies: >-
      $(sum([1 + size(policy.spec.elasticsearch.secretMounts)
      for policy in objectsAnywhere("StackConfigPolicy.stackconfigpolicy.k8s.elastic.co/v1alpha1")]))
    emptySets: $(size([set for set in spec.nodeSets if not set.count]))
    cluster: {elasticsearch.k8s.elastic.co/cluster-name: $(name)}
    tiers: [data_hot, data_warm, data_cold, data_content, data_frozen]
    sets:
      $each: set in spec.nodeSets
      $let:
        listed: $(set.config["node.roles"] ?? set.config.node.roles)
        byFlag: >-
          $([role for role in ["master", "data", "ingest", "ml", "transform", "remote_cluster_client"]
          if text(set.config["node." + role] ?? set.config.node[role]) != "false"])
        roles: $(listed ?? byFlag)
      set: $(set)
      roles: [$(roles), $(tiers if "data" in roles)]
    total: $(sum([set.count for set in spec.nodeSets]))
    isFragile: >-
      $(1 in [sum([each.set.count for each in sets if "master" in each.roles]),
      sum([each.set.count for each in sets if "ingest" in each.roles]),
      sum([each.set.count for each in sets if [tier for tier in tiers if tier in each.roles]])]
      or existing.status.health ?? "green" != "green")
    zoneKeys: >-
      $([set.zoneAwareness.topologyKey or "topology.kubernetes.io/zone"
      for set in spec.nodeSets if set.zoneAwareness])
    budget: $(spec.podDisruptionBudget)
  suspended: *isPaused
  unknown:
  - $if: metadata.annotations["elasticsearch.alpha.elastic.co/autoscaling-spec"]
    $then: is autoscaled by its operator, which rewrites its counts and resources
  refused:
  - *longName
  - $each: set in spec.nodeSets
    $if: size(name + "-es-" + set.name + "-" + text(set.count ?? 0)) > 52
    $then: has the node set $(set.name), whose name is too long for its pods' labels
  - $if: not [each for each in sets if each.set.count and "master" in each.roles]
    $then: needs at least one master node
  - $if: split(existing.spec.version ?? "", ".")[0] not in ["", [text(major) for major in range(release / 1000 + 1)]]
    $then: cannot go back from the version $(existing.spec.version)
  assumed:
  - $if: not budget and not existing.status.health
    $then: its health is assumed to be green, which its disruption budget depends on
  creates:
  - $if: not budget or size(budget)
    object:
      apiVersion: policy/v1
      kind: PodDisruptionBudget
      metadata: {name: $(name)-es-default}
      spec:
        $merge: $(budget.spec)
        minAvailable: $((total if isFragile and total > 1 else max(total - 1, 0)) if not size(budget.spec))
        selector:
          $if: not budget.spec.selector
          matchLabels: $(cluster)
  - $each: each in sets
    $let:
      owner: $(each.set)
      main: elasticsearch
      image: docker.elastic.co/elasticsearch/elasticsearch:$(spec.version)
      given: $(owner.podTemplate.spec)
      selector:
        $merge: $(cluster)
        elasticsearch.k8s.elastic.co/statefulset-name: $(name)-es-$(owner.name)
      added:
      - {name: elastic-internal-init-filesystem, resources: *small}
      - $if: spec.secureSettings
        name: elastic-internal-init-keystore
        resources:
          requests: {cpu: 500m, memory: 196Mi}
          limits: {cpu: 500m, memory: 196Mi}
      - {name: elastic-internal-suspend}
      context:
        allowPrivilegeEscalation: false
        capabilities: {$if: release >= 8000, drop: [ALL]}
        runAsNonRoot: $(true if release >= 8008)
      podContext: {$if: release >= 8000, fsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
      claims:
      - $(owner.volumeClaimTemplates)
      - $if: not owner.volumeClaimTemplates and not named(given.volumes, "elasticsearch-data")
        metadata: {name: elasticsearch-data}
        spec:
          accessModes: [ReadWriteOnce]
          resources: {requests: {storage: 1Gi}}
      aware: $(owner.zoneAwareness)
      zoneKey: $(aware.topologyKey or "topology.kubernetes.io/zone" if aware else zoneKeys[0])
      inZone:
        key: $(zoneKey)
        operator: $("In" if aware.zones else "Exists")
        values: $(aware.zones or null)
      terms: $(given.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms)
      ownSpread: $([each for each in given.topologySpreadConstraints if each.topologyKey == zoneKey][0])
    patchPath: /spec/nodeSets/$([i for set, i in spec.nodeSets if set.name == owner.name][0])/podTemplate/spec
    revision:
      config: $(owner.config)
      secureSettings: $(spec.secureSettings)
    object:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: $(name)-es-$(owner.name)}
      # The real StatefulSet updates OnDelete, and the operator deletes its pods one at a time.
      spec:
        replicas: $(owner.count ?? 0)
        podManagementPolicy: Parallel
        selector: {matchLabels: $(selector)}
        volumeClaimTemplates:
          $each: claim in claims
          $merge: $(claim)
          metadata: {labels: {stowplan/grows: "true"}}
        template:
          metadata:
            annotations: $(owner.podTemplate.metadata.annotations)
            labels:
              $merge:
              - $(selector)
              - common.k8s.elastic.co/type: elasticsearch
                elasticsearch.k8s.elastic.co/version: $(spec.version)
                elasticsearch.k8s.elastic.co/node-master: $(text("master" in each.roles))
                elasticsearch.k8s.elastic.co/node-data: $(text("data" in each.roles))
                elasticsearch.k8s.elastic.co/node-ingest: $(text("ingest" in each.roles))
                elasticsearch.k8s.elastic.co/node-ml: $(text("ml" in each.roles))
                elasticsearch.k8s.elastic.co/node-data_hot: $(text("data_hot" in each.roles))
                elasticsearch.k8s.elastic.co/node-data_warm: $(text("data_warm" in each.roles))
                elasticsearch.k8s.elastic.co/node-data_cold: $(text("data_cold" in each.roles))
                elasticsearch.k8s.elastic.co/node-data_content: $(text("data_content" in each.roles))
                elasticsearch.k8s.elastic.co/node-data_frozen: $(text("data_frozen" in each.roles))
              - $(owner.podTemplate.metadata.labels)
          spec:
            $merge: *podSpec
            volumes:
            - {$if: 'not named(given.volumes, "elasticsearch-logs")', name: elasticsearch-logs, emptyDir: {}}
            # The real template has these too. The StatefulSet replaces them in each pod.
            - $each: claim in claims
              $if: not named(given.volumes, claim.metadata.name)
              name: $(claim.metadata.name)
              persistentVolumeClaim: {claimName: claim-name-placeholder}
            topologySpreadConstraints:
            - $if: aware
              topologyKey: $(zoneKey)
              maxSkew: $(ownSpread.maxSkew ?? 1)
              whenUnsatisfiable: $(ownSpread.whenUnsatisfiable ?? "DoNotSchedule")
              labelSelector: {$if: not ownSpread.labelSelector, matchLabels: $(selector)}
            affinity:
              podAntiAffinity:
                $if: not given.affinity
                preferredDuringSchedulingIgnoredDuringExecution:
                - weight: 100
                  podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: $(cluster)}}
              nodeAffinity:
                $if: zoneKey
                requiredDuringSchedulingIgnoredDuringExecution:
                  nodeSelectorTerms:
                  - $each: term in terms
                    $merge: $(term)
                    matchExpressions: [$(term.matchExpressions), $(inZone)]
                  - {$if: not terms, matchExpressions: [$(inZone)]}

- kind: Kibana
  group: kibana.k8s.elastic.co
  versions: [v1, v1beta1]
  alsoCreates:
    services: 1
    secrets: $(10 + 4 * (monitors + size(only(spec, "elasticsearchRef enterpriseSearchRef packageRegistryRef"))))
    configmaps: 1
  $let:
    monitors: *monitors
    release: *release
    owner: $(spec)
    main: kibana
    image: docker.elastic.co/kibana/kibana:$(spec.version)
    selector: {common.k8s.elastic.co/type: kibana, kibana.k8s.elastic.co/name: $(name)}
    added:
    - $if: spec.secureSettings
      name: elastic-internal-init-keystore
      resources:
        requests: {cpu: 100m, memory: 128Mi}
        limits: {cpu: 100m, memory: 128Mi}
    - {name: elastic-internal-init, resources: *small}
    context: {$if: release >= 7010, allowPrivilegeEscalation: false, runAsUser: 1000, capabilities: {drop: [ALL]}}
    podContext: {$if: release >= 7010, fsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
  suspended: *isPaused
  refused: [*longName]
  creates:
  - scalable: true
    patchPath: /spec/podTemplate/spec
    revision: $(only(spec, "config secureSettings elasticsearchRef"))
    object:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: $(name)-kb}
      spec:
        replicas: $(spec.count ?? 0)
        strategy: {$if: existing and existing.spec.version != spec.version, type: Recreate}
        selector: {matchLabels: $(selector)}
        template:
          metadata:
            annotations: $(spec.podTemplate.metadata.annotations)
            labels:
              $merge:
              - $(selector)
              - kibana.k8s.elastic.co/version: $(spec.version)
              - $(spec.podTemplate.metadata.labels)
          spec: *podSpec

- kind: StackConfigPolicy
  group: stackconfigpolicy.k8s.elastic.co
  versions: [v1alpha1]
  unknown:
  - $if: spec != existing.spec
    $then: may add Secrets to the clusters that it selects, and restart their pods
