# KEDA. Checked against kedacore/keda at 8b4f083ca (after v2.20.2): controllers/keda/hpa.go,
# scale_scaledobjects.go and scale_jobs.go in pkg/scaling/executor, and the types in apis/keda/v1alpha1.
format: 1
kinds:
- kind: ScaledObject
  group: keda.sh
  versions: [v1alpha1]
  $let:
    held: $(number(metadata.annotations["autoscaling.keda.sh/paused-replicas"]))
    most: $(spec.maxReplicaCount ?? 100)
    scheduled: $([number(trigger.metadata.desiredReplicas) for trigger in spec.triggers if trigger.type == "cron"])
    scaler: $(spec.advanced.horizontalPodAutoscalerConfig.name or "keda-hpa-" + name)
  refused:
  - $if: max(size(name), size(scaler)) > 63
    $then: has a name, or makes an autoscaler with a name, of more than 63 characters
  - $if: spec.minReplicaCount > most
    $then: has a minReplicaCount above its maxReplicaCount
  - $if: spec.idleReplicaCount != null and spec.idleReplicaCount >= (0 if spec.minReplicaCount == null else max(spec.minReplicaCount, 1))
    $then: has an idleReplicaCount that is not below its minReplicaCount
  - $if: min(spec.fallback.failureThreshold, spec.fallback.replicas) < 0
    $then: has a negative number in its fallback
  creates:
  - $if: held != null or metadata.annotations["autoscaling.keda.sh/paused"] != "true"
    object:
      apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      metadata:
        name: $(scaler)
      spec:
        scaleTargetRef:
          apiVersion: $(spec.scaleTargetRef.apiVersion or "apps/v1")
          kind: $(spec.scaleTargetRef.kind or "Deployment")
          name: $(spec.scaleTargetRef.name)
        minReplicas: $(held ?? min(max(spec.minReplicaCount, scheduled, 1), most))
        maxReplicas: $(held ?? most)

# The pods of all its Jobs are one set, since the Jobs have random names and come and go.
- kind: ScaledJob
  group: keda.sh
  versions: [v1alpha1]
  # Jobs that have ended stay, up to the history limits.
  alsoCreates:
    jobs.batch: $(spec.successfulJobsHistoryLimit ?? 100 + spec.failedJobsHistoryLimit ?? 100)
  alsoCreatesPerPod: {jobs.batch: 1}
  $let:
    job: $(spec.jobTargetRef)
    jobs: $(min(max(spec.minReplicaCount, 1), spec.maxReplicaCount))
    label:
      scaledjob.keda.sh/name: $(name)
  suspended: $(metadata.annotations["autoscaling.keda.sh/paused"] == "true")
  refused:
  - $if: size(name) > 63
    $then: has a name of more than 63 characters, which is too long for its Jobs' labels
  assumed: it is judged with $(jobs) Job$("s" if jobs != 1) at a time, or with the pods that already run
  scale: false
  creates:
  - standIn: true
    autoscaled: true
    maxReplicas: $((spec.maxReplicaCount ?? 100) * min(job.parallelism ?? 1, job.completions))
    keepsOldPods: $((spec.rollout.strategy ?? spec.rolloutStrategy) == "gradual")
    patchPath: /spec/jobTargetRef/template/spec
    object:
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: $(name)
      spec:
        replicas: $(jobs * min(job.parallelism ?? 1, job.completions))
        strategy: {type: Recreate}
        selector:
          matchLabels: $(label)
        template:
          $merge: $(job.template)
          metadata:
            labels: $(label)
