# CloudNativePG. Checked against cloudnative-pg/cloudnative-pg at a95a534db (after v1.30.0): pods.go,
# containers.go, volumes.go, poddisruptionbudget.go and pgbouncer/deployments.go in pkg/specs,
# pkg/reconciler/persistentvolumeclaim, and cluster_upgrade.go and pooler_update.go in internal/controller.
# The backup sidecar is from lifecycle.go and lifecycle_resources.go in
# cloudnative-pg/plugin-barman-cloud at 293c9e901. src/kube/whatif/switchover.c says how a drain moves a primary.
# The counts are from cluster_create.go, cluster_pki.go, primary_lease.go, replicas_quorum.go and pooler_update.go
# in internal/controller.
format: 1
shared:
- &locked
  allowPrivilegeEscalation: false
  runAsNonRoot: true
  capabilities: {drop: [ALL]}
- &account
  $if: not spec.serviceAccountName
  object: {apiVersion: v1, kind: ServiceAccount, metadata: {name: $(name)}}

kinds:
- kind: Cluster
  group: postgresql.cnpg.io
  versions: [v1]
  alsoCreates:
    services: $(4 + size(spec.managed.services.additional))
    failoverquorums.postgresql.cnpg.io: 1
    secrets: 7
    configmaps: 1
    leases.coordination.k8s.io: 1
    roles.rbac.authorization.k8s.io: 2
    rolebindings.rbac.authorization.k8s.io: 2
  alsoCreatesPerPod: {jobs.batch: 1}
  $let:
    count: $(0 if metadata.annotations["cnpg.io/hibernation"] == "on" else spec.instances ?? 1)
    rules: $(spec.affinity)
    plugins: $([plugin for plugin in spec.plugins if plugin.enabled != false])
    barman: $(named(plugins, "barman-cloud.cloudnative-pg.io"))
    storeName: $(barman.parameters.barmanObjectName)
    store: $(named(objects("ObjectStore.barmancloud.cnpg.io"), storeName) if storeName)
    isMaintained: $(spec.nodeMaintenanceWindow.inProgress and spec.nodeMaintenanceWindow.reusePVC != false)
    seccomp:
      $if: not spec.seccompProfile
      $then: {type: RuntimeDefault}
      $else: $(spec.seccompProfile)
    context:
      $merge: [*locked, seccompProfile: $(seccomp), $(spec.securityContext)]
    apart:
      $if: rules.enablePodAntiAffinity != false
      topologyKey: $(rules.topologyKey or "kubernetes.io/hostname")
      labelSelector:
        matchExpressions:
        - {key: cnpg.io/cluster, operator: In, values: [$(name)]}
        - {key: cnpg.io/podRole, operator: In, values: [instance]}
    disks:
    - {name: "*", disk: $(spec.storage)}
    - {$if: spec.walStorage, name: "*-wal", disk: $(spec.walStorage)}
    - $each: space in spec.tablespaces
      name: '*-tbs-$(join(split(lower(space.name), "_"), "-"))'
      disk: $(space.storage)
    # These changes replace the pods even if cnpg.io/reconcilePodSpec is disabled.
    restartFields: imageName imageCatalogRef projectedVolumeTemplate
    restartedAt: kubectl.kubernetes.io/restartedAt
    mustRestart: >-
      $(not existing or only(spec, restartFields) != only(existing.spec, restartFields)
      or (spec.walStorage and not existing.spec.walStorage) or size(spec.tablespaces) > size(existing.spec.tablespaces)
      or metadata.annotations[restartedAt] != existing.metadata.annotations[restartedAt])
  suspended: $(metadata.annotations["cnpg.io/reconciliationLoop"] == "disabled")
  unknown:
  - $each: plugin in plugins
    $if: plugin != barman or not storeName
    $then: has the plugin $(plugin.name), which may change its pods
  - $if: storeName and not store
    $then: gets a sidecar from the ObjectStore $(storeName), which is not in the input; add it
  - $if: not store and (spec.replica or not existing) and [source for source in spec.externalClusters if source.plugin]
    $then: restores from an external cluster through a plugin, which adds a sidecar
  - $if: metadata.annotations["cnpg.io/podPatch"]
    $then: has a cnpg.io/podPatch, which stowplan does not apply
  refused:
  - $if: size(name) > 50 or not isDnsLabel(name)
    $then: has a name that is not a DNS label of at most 50 characters
  - $if: spec.instances ?? 1 < 1
    $then: needs at least one instance
  - $if: spec.minSyncReplicas > spec.maxSyncReplicas or spec.maxSyncReplicas >= max(spec.instances, 1)
    $then: needs its maxSyncReplicas to be at least its minSyncReplicas, and less than its instances
  - $if: existing.spec.walStorage and not spec.walStorage
    $then: cannot give up its walStorage
  - $each: field in ["storage", "walStorage"]
    $if: spec[field].size and existing.spec[field].size and millis(spec[field].size) < millis(existing.spec[field].size)
    $then: cannot shrink its $(field)
  - $each: each in disks
    $if: not each.disk.size and not each.disk.pvcTemplate.resources.requests.storage
    $then: has storage with no size
  # Without reusePVC, the operator may discard an instance's volumes and clone another instance.
  onLoss: >-
    $("unknown" if metadata.annotations["cnpg.io/reconciliationLoop"] == "disabled"
    or (spec.nodeMaintenanceWindow.inProgress and spec.nodeMaintenanceWindow.reusePVC == false)
    else "replacedWhenGone")
  scale: $(spec.instances ?? 1)
  switchover:
    instanceLabel: cnpg.io/podRole
    instance: instance
    clusterLabel: cnpg.io/cluster
    roleLabel: cnpg.io/instanceRole
    primary: primary
    replica: replica
    budgetSuffix: -primary
  saved:
    annotations: {cnpg.io/reconciliationLoop: true}
    spec: {instances: true, nodeMaintenanceWindow: {inProgress: true, reusePVC: true}}
  creates:
  - *account
  - $if: spec.enablePDB != false and not (isMaintained and count == 1)
    object:
      apiVersion: policy/v1
      kind: PodDisruptionBudget
      metadata: {name: $(name)-primary}
      spec:
        minAvailable: 1
        selector:
          matchLabels: {cnpg.io/cluster: $(name), cnpg.io/instanceRole: primary}
  - $if: spec.enablePDB != false and not isMaintained and count >= 3
    object:
      apiVersion: policy/v1
      kind: PodDisruptionBudget
      metadata: {name: $(name)}
      spec:
        minAvailable: $(count - 2)
        selector:
          matchLabels: {cnpg.io/cluster: $(name), cnpg.io/instanceRole: replica}
  # The Job that prepares an instance has the pod's requests and constraints, and ends before the pod starts.
  - standIn: true
    scalable: true
    keepsOldPods: $(metadata.annotations["cnpg.io/reconcilePodSpec"] == "disabled" and not mustRestart)
    patchPath: /spec/affinity
    revision: $(only(spec, "imageCatalogRef env envFrom"))
    object:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: $(name)}
      spec:
        replicas: $(count)
        ordinals: {start: 1}
        podManagementPolicy: Parallel
        selector:
          matchLabels: {cnpg.io/cluster: $(name), cnpg.io/podRole: instance}
        volumeClaimTemplates:
          $each: each in disks
          $if: each.disk.size or each.disk.pvcTemplate.resources.requests.storage
          metadata:
            name: $(each.name)
            labels: {stowplan/grows: $(text(spec.storage.resizeInUseVolumes != false))}
          spec:
            $merge: [accessModes: [ReadWriteOnce], $(each.disk.pvcTemplate)]
            storageClassName: $(each.disk.storageClass)
            resources:
              requests: {storage: $(each.disk.size or null)}
        template:
          metadata:
            annotations: $(spec.inheritedMetadata.annotations)
            labels:
              $merge: $(spec.inheritedMetadata.labels)
              cnpg.io/cluster: $(name)
              cnpg.io/podRole: instance
              # src/kube/controllers/primary_instance.c makes one of them the primary.
              cnpg.io/instanceRole: replica
              app.kubernetes.io/name: postgresql
              app.kubernetes.io/instance: $(name)
              app.kubernetes.io/component: database
              app.kubernetes.io/managed-by: cloudnative-pg
          spec:
            $merge:
            - $(only(spec, "topologySpreadConstraints priorityClassName schedulerName"))
            - $(only(rules, "nodeSelector tolerations"))
            serviceAccountName: $(spec.serviceAccountName or name)
            securityContext:
              $merge:
              - {runAsUser: $(spec.postgresUID ?? 26), seccompProfile: $(seccomp)}
              - $(spec.podSecurityContext)
            affinity:
              nodeAffinity: $(rules.nodeAffinity)
              podAffinity: $(rules.additionalPodAffinity)
              podAntiAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                - $(apart if rules.podAntiAffinityType == "required")
                - $(rules.additionalPodAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution)
                preferredDuringSchedulingIgnoredDuringExecution:
                - {$if: apart and rules.podAntiAffinityType != "required", weight: 100, podAffinityTerm: $(apart)}
                - $(rules.additionalPodAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution)
            initContainers:
            - {name: bootstrap-controller, resources: $(spec.resources), securityContext: $(context)}
            - $if: store
              name: plugin-barman-cloud
              restartPolicy: Always
              resources: $(store.spec.instanceSidecarConfiguration.resources)
              securityContext: {$merge: *locked, seccompProfile: {type: RuntimeDefault}}
            containers:
            - {name: postgres, image: $(spec.imageName), resources: $(spec.resources), securityContext: $(context)}
            volumes:
            - {name: shm, emptyDir: {medium: Memory}}
            - {$if: spec.ephemeralVolumeSource, name: scratch-data, ephemeral: $(spec.ephemeralVolumeSource)}

- kind: Pooler
  group: postgresql.cnpg.io
  versions: [v1]
  alsoCreates:
    services: 1
    secrets: 2
    serviceaccounts: 1
    roles.rbac.authorization.k8s.io: 1
    rolebindings.rbac.authorization.k8s.io: 1
  $let:
    pod: $(spec.template.spec)
  unknown:
  - $if: metadata.annotations["cnpg.io/reconcilePodSpec"] == "disabled" and spec.template != existing.spec.template
    $then: has cnpg.io/reconcilePodSpec disabled, so its pods may come from an older template
  refused:
  - $if: spec.cluster.name == name
    $then: has the name of its cluster
  creates:
  - *account
  - scalable: true
    patchPath: /spec/template/spec
    object:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: $(name)}
      spec:
        replicas: $(spec.instances ?? 1)
        strategy: $(spec.deploymentStrategy)
        selector:
          matchLabels: {cnpg.io/poolerName: $(name)}
        template:
          $merge: $(spec.template)
          metadata:
            labels:
              cnpg.io/poolerName: $(name)
              cnpg.io/cluster: $(spec.cluster.name)
              cnpg.io/podRole: pooler
              app.kubernetes.io/name: postgresql
              app.kubernetes.io/instance: $(spec.cluster.name)
              app.kubernetes.io/component: pooler
              app.kubernetes.io/managed-by: cloudnative-pg
          spec:
            serviceAccountName: $(spec.serviceAccountName or name)
            securityContext: {runAsNonRoot: true, runAsUser: 998, seccompProfile: {type: RuntimeDefault}}
            initContainers:
            - name: bootstrap-controller
              resources: $(pod.resources if not named(pod.initContainers, "bootstrap-controller").resources)
              securityContext: *locked
            containers:
            - {name: pgbouncer, securityContext: *locked}

- kind: ObjectStore
  group: barmancloud.cnpg.io
