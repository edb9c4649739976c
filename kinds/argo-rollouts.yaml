# Argo Rollouts. Checked against argoproj/argo-rollouts at 9f8d111d8 (after v1.9.1):
# utils/replicaset/canary.go, utils/replicaset/replicaset.go, rollout/canary.go, rollout/bluegreen.go.
format: 1
kinds:
- kind: Rollout
  group: argoproj.io
  versions: [v1alpha1]
  alsoCreates:
    analysisruns.argoproj.io: $(analyses)
  $let:
    canary: $(spec.strategy.canary)
    blueGreen: $(spec.strategy.blueGreen)
    strategy: $(canary ?? blueGreen)
    fullWeight: $(canary.trafficRouting.maxTrafficWeight ?? 100)
    apart: $(strategy.antiAffinity.requiredDuringSchedulingIgnoredDuringExecution)
    stableLabels: $((canary.stableMetadata ?? blueGreen.activeMetadata).labels)
    lender: $(spec.workloadRef.name if spec.workloadRef.kind == "Deployment" and not apart and not stableLabels)
    analyses: >-
      $(size([canary.analysis, [step.analysis for step in canary.steps],
      blueGreen.prePromotionAnalysis, blueGreen.postPromotionAnalysis]))
  suspended: $(spec.paused)
  unknown:
  - $if: spec.workloadRef and not lender
    $then: takes its template from $(spec.workloadRef.kind) $(spec.workloadRef.name) in a way that stowplan does not model
  - $if: ([step for step in canary.steps if step.experiment or step.plugin])
    $then: has an experiment or a plugin among its steps, which may start more pods
  refused:
  - $if: not strategy or canary and blueGreen
    $then: needs exactly one of strategy.canary and strategy.blueGreen, or else Argo creates no pods
  - $if: blueGreen.activeService and blueGreen.activeService == blueGreen.previewService
    $then: needs its active and its preview Service to differ
  - $if: canary.stableService and canary.stableService == canary.canaryService
    $then: needs its stable and its canary Service to differ
  - $each: step, position in canary.steps
    $then:
    - $if: step.setWeight < 0 or step.setWeight > fullWeight
      $then: has a setWeight outside 0 to $(fullWeight) in its step $(position + 1)
    - $if: not size(step)
      $then: has nothing in its step $(position + 1)
    - $if: step.setCanaryScale and not canary.trafficRouting
      $then: has a setCanaryScale, which needs trafficRouting
  assumed:
  - $if: analyses
    $then: its analyses are assumed to pass, and to run no Jobs
  creates:
  - $if: lender or not spec.workloadRef
    templateOf: $(lender)
    standIn: true
    scalable: true
    verbatim: $(not apart and not stableLabels)
    patchPath: /spec/template/spec
    # A canary with no traffic routing is a rolling update. The others keep the old pods for longer.
    steps:
    - $if: blueGreen or canary.trafficRouting
      $then: [{new: 0, old: 100%}]
    - $if: blueGreen.previewReplicaCount
      new: $(blueGreen.previewReplicaCount)
    - $each: step in canary.steps
      $if: canary.trafficRouting
      $then:
      - $if: step.setCanaryScale.replicas
        new: $(step.setCanaryScale.replicas)
      - $if: step.setCanaryScale.weight
        new: $(divideUp(100 * step.setCanaryScale.weight, fullWeight))%
      - $if: step.setWeight and canary.dynamicStableScale and canary.minPodsPerReplicaSet <= 1
        new: $(divideUp(100 * step.setWeight, fullWeight))%
        old: $(divideUp(100 * max(0, fullWeight - step.setWeight), fullWeight))%
    object:
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: $(name)
      spec:
        replicas: $(spec.replicas)
        selector: $(spec.selector if not lender)
        strategy:
          $if: not canary.trafficRouting
          rollingUpdate: $(only(canary, "maxSurge maxUnavailable"))
        template:
          $merge: {$if: lender, $then: {spec: {containers: [{name: unused}]}}, $else: $(spec.template)}
          metadata:
            labels:
              $merge: $(stableLabels)
              rollouts-pod-template-hash: next
          spec:
            $if: apart
            affinity:
              podAntiAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                - $(spec.template.spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution)
                - topologyKey: kubernetes.io/hostname
                  labelSelector:
                    matchLabels: $(spec.selector.matchLabels)
                    matchExpressions:
                    - $(spec.selector.matchExpressions)
                    - {key: rollouts-pod-template-hash, operator: NotIn, values: [next]}
