# OpenKruise. Checked against openkruise/kruise at 07169cfac (after v1.9.0): core/cloneset_core.go,
# sync/cloneset_scale.go and sync/cloneset_sync_utils.go in pkg/controller/cloneset, and apis/apps/defaults.
format: 1
kinds:
- kind: CloneSet
  group: apps.kruise.io
  versions: [v1alpha1]
  alsoCreates: {controllerrevisions.apps: 1}
  $let:
    update: $(spec.updateStrategy)
  unknown:
  - $if: text(update.partition ?? 0) not in ["0", "0%"]
    $then: has a partition, which keeps some pods on the old template; stowplan does not model that
  - $if: existing and (spec.lifecycle or spec.scaleStrategy.podsToDelete)
    $then: has lifecycle hooks or podsToDelete, which decide when its pods stop
  # A pod that has claims comes back with the same name and the same claims.
  onLoss: >-
    $("replacedWhenGone" if spec.volumeClaimTemplates and not spec.scaleStrategy.disablePVCReuse
    else "replaced")
  scale: $(spec.replicas ?? 1)
  saved: {spec: {replicas: true, volumeClaimTemplates: true, scaleStrategy: {disablePVCReuse: true}}}
  creates:
  - standIn: true
    scalable: true
    keepsOldPods: $(update.paused)
    patchPath: /spec/template/spec
    object:
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: $(name)
      spec:
        replicas: $(spec.replicas)
        selector: $(spec.selector)
        strategy:
          rollingUpdate:
            maxSurge: $(update.maxSurge ?? 0)
            maxUnavailable: $(update.maxUnavailable ?? "20%")
        template:
          $merge: $(spec.template)
          spec:
            volumes:
              $each: claim in spec.volumeClaimTemplates
              name: $(claim.metadata.name)
              ephemeral:
                volumeClaimTemplate:
                  spec: $(claim.spec)
