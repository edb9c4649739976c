# The RabbitMQ cluster operator. Checked against rabbitmq/cluster-operator at 06cda8e8 (after v2.22.3):
# internal/resource/statefulset.go, api/v1beta1/rabbitmqcluster_types.go, and reconcile_scale_down.go and
# reconcile_scale_zero.go in internal/controller.
# The counts are from internal/resource/rabbitmq_resource_builder.go.
# The refusals are also from the CRD, internal/controller/reconcile_tls.go, internal/scaling and internal/webhook.
format: 1
kinds:
- kind: RabbitmqCluster
  group: rabbitmq.com
  versions: [v1beta1]
  alsoCreates:
    services: 2
    secrets: 2
    configmaps: 2
    roles.rbac.authorization.k8s.io: 1
    rolebindings.rbac.authorization.k8s.io: 1
  $let:
    override: $(spec.override.statefulSet.spec)
    patch: $(override.template.spec)
    count: $(override.replicas ?? spec.replicas ?? 1)
    before: $(existing.spec.override.statefulSet.spec.replicas ?? existing.spec.replicas)
    beforeZero: $(number(existing.metadata.annotations["rabbitmq.com/before-zero-replicas-configured"]))
    storage: $(spec.persistence.storage ?? "10Gi")
    hasClaims: $(text(storage) not in ["0", "0Gi", "0Mi", "0G", "0M"])
    # The operator compares the size of the claim template named persistence.
    bytes:
      $each: each in [spec, existing.spec]
      $let:
        claims: $(each.override.statefulSet.spec.volumeClaimTemplates)
        stated: $(millis(each.persistence.storage ?? "10Gi"))
      $then: $(millis(named(claims, "persistence").spec.resources.requests.storage ?? 0) if claims and stated else stated)
    privileges:
    - $([field for field in ["hostPID", "hostNetwork", "hostIPC", "serviceAccountName"] if patch[field]])
    - $(["hostPath" for each in patch.volumes if each.hostPath])
    - $each: context in [each.securityContext for each in (patch.containers ?? []) + (patch.initContainers ?? [])]
      $then:
      - $([field for field in ["privileged", "allowPrivilegeEscalation"] if context[field]])
      - $([field for field in ["runAsNonRoot", "readOnlyRootFilesystem"] if context[field] == false])
      - $("runAsUser" if context.runAsUser == 0)
      - $("capabilities" if context.capabilities.add)
    locked:
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
    defaultResources:
      requests: {cpu: 1000m, memory: 2Gi}
      limits: {cpu: 2000m, memory: 2Gi}
    # An override that is an empty security context removes the operator's.
    bare: >-
      $([each.name for each in (patch.containers ?? []) + (patch.initContainers ?? [])
      if each.securityContext and not size(each.securityContext)])
  suspended: $(metadata.labels["rabbitmq.com/pauseReconciliation"] == "true")
  unknown:
  - $if: spec.secretBackend.vault
    $then: keeps secrets in Vault, whose injector adds containers to its pods
  - $if: privileges
    $then: overrides $(privileges[0]) in a way that the operator refuses since its version 2.22
  refused:
  - $if: not isDnsLabel(name)
    $then: has a name that is not a DNS label, which its Service needs
  - $if: spec.tls.disableNonTLSListeners and not spec.tls.secretName and not spec.secretBackend.vault
    $then: has disableNonTLSListeners, which needs a tls.secretName
  - $if: (spec.service.type or "ClusterIP") not in ["ClusterIP", "LoadBalancer", "NodePort"]
    $then: has the Service type $(spec.service.type), which is not ClusterIP, LoadBalancer or NodePort
  - $if: ([each for each in ["$" + "(", "`"] if each in spec.rabbitmq.envConfig])
    $then: has a command substitution in its envConfig
  - $if: existing.spec and bytes[0] < bytes[1]
    $then: cannot shrink its storage
  - $if: existing.spec and bytes[0] and not bytes[1]
    $then: cannot change from ephemeral to persistent storage
  - $if: count and count < before
    $then: cannot shrink from $(before) to $(count) replicas, since the operator does not scale down
  - $if: count and before == 0 and beforeZero and count != beforeZero
    $then: can only return from 0 to the $(beforeZero) replicas that it had
  creates:
  - object: {apiVersion: v1, kind: ServiceAccount, metadata: {name: $(name)-server}}
  # The pods beyond a smaller count stay, unless the count is 0.
  - autoscaled: $(count > 0)
    onlyGrows: true
    patchPath: /spec/override/statefulSet/spec/template/spec
    configured: ['$("setup-container" if not named(patch.initContainers, "setup-container"))']
    revision: $(only(spec, "rabbitmq tls"))
    object:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: $(name)-server}
      spec:
        replicas: $(count)
        podManagementPolicy: $(override.podManagementPolicy or "Parallel")
        updateStrategy: $(override.updateStrategy)
        selector:
          matchLabels: {app.kubernetes.io/name: $(name)}
        volumeClaimTemplates:
        - $each: claim in override.volumeClaimTemplates
          $if: hasClaims
          $merge: $(claim)
          metadata: {labels: {stowplan/grows: "true"}}
        - $if: hasClaims and not override.volumeClaimTemplates
          metadata: {name: persistence, labels: {stowplan/grows: "true"}}
          spec:
            accessModes: [ReadWriteOnce]
            storageClassName: $(spec.persistence.storageClassName)
            resources:
              requests: {storage: $(storage)}
        template:
          metadata:
            annotations: $(override.template.metadata.annotations)
            labels:
              $merge:
              - app.kubernetes.io/name: $(name)
                app.kubernetes.io/component: rabbitmq
                app.kubernetes.io/part-of: rabbitmq
              - $(override.template.metadata.labels)
          spec:
            $merge:
            - $(only(spec, "affinity tolerations"))
            - serviceAccountName: $(name)-server
              securityContext:
                $if: not patch.securityContext or size(patch.securityContext)
                runAsUser: 999
                runAsNonRoot: true
                seccompProfile: {type: RuntimeDefault}
              topologySpreadConstraints:
              - $if: metadata.annotations["rabbitmq.com/disable-default-topology-spread-constraints"] != "true"
                maxSkew: 1
                topologyKey: topology.kubernetes.io/zone
                whenUnsatisfiable: ScheduleAnyway
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: $(name)}
              initContainers:
              - name: setup-container
                securityContext: $(locked if "setup-container" not in bare)
                resources:
                  requests: {cpu: 20m, memory: 64Mi}
                  limits: {cpu: 20m, memory: 64Mi}
              containers:
              - name: rabbitmq
                image: $(spec.image)
                securityContext: $(locked if "rabbitmq" not in bare)
                resources: $(spec.resources ?? defaultResources)
              volumes:
              - {name: rabbitmq-plugins, emptyDir: {}}
            - $(patch)
