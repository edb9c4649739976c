# OpenKruise. Checked against openkruise/kruise at 07169cfac (after v1.9.0): core/cloneset_core.go,
# sync/cloneset_scale.go and sync/cloneset_sync_utils.go in pkg/controller/cloneset, and apis/apps/defaults.
# The refusals are from pkg/webhook/cloneset/validating/validation.go.
format: 1
kinds:
- kind: CloneSet
  group: apps.kruise.io
  versions: [v1alpha1]
  alsoCreates: {controllerrevisions.apps: 1}
  $let:
    update: $(spec.updateStrategy)
    pod: $(spec.template.spec)
    oldPod: $(existing.spec.template.spec)
    surges: $(text(update.maxSurge ?? 0) not in ["0", "0%"])
    # The webhook fills in defaults, so only the fields that have none can be compared.
    undefaulted: nodeSelector affinity tolerations priorityClassName topologySpreadConstraints
    container: name command args
  refused:
  - $if: not size(spec.selector.matchLabels) and not spec.selector.matchExpressions
    $then: needs a selector that is not empty
  - $if: (pod.restartPolicy or "Always") != "Always" or pod.activeDeadlineSeconds != null
    $then: needs pods whose restartPolicy is Always, and that have no activeDeadlineSeconds
  - $if: (update.type or "ReCreate") not in ["ReCreate", "InPlaceIfPossible", "InPlaceOnly"]
    $then: has the update type $(update.type), which is not ReCreate, InPlaceIfPossible or InPlaceOnly
  - $if: spec.progressDeadlineSeconds != null and spec.progressDeadlineSeconds <= spec.minReadySeconds
    $then: needs its progressDeadlineSeconds to be more than its minReadySeconds
  - $if: update.type == "InPlaceOnly" and spec.replicas != 0 and surges
    $then: cannot have a maxSurge with InPlaceOnly
  - $if: existing.spec.selector and spec.selector != existing.spec.selector
    $then: cannot change its selector
  - $if: update.type == "InPlaceOnly" and oldPod
    $then:
      $if: >-
        [field for field in split(undefaulted, " ") if (size(pod[field]) or size(oldPod[field])) and pod[field] != oldPod[field]]
        or [only(each, container) for each in pod.containers] != [only(each, container) for each in oldPod.containers]
        or [each for each, i in pod.containers if [part for part in ["requests", "limits"]
        if [key for amount, key in merge(each.resources[part], oldPod.containers[i].resources[part])
        if millis(each.resources[part][key]) != millis(oldPod.containers[i].resources[part][key])]]]
      $then: may only change its images, since its update type is InPlaceOnly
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
