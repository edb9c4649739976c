# JobSet. Checked against kubernetes-sigs/jobset at 08dfbdfd (before v0.13): pkg/webhooks/jobset_webhook.go,
# and jobset_controller.go, depends_on.go and volume_claim_policy.go in pkg/controllers.
format: 1
kinds:
- kind: JobSet
  group: jobset.x-k8s.io
  versions: [v1alpha2]
  alsoCreates: {services: 1}
  $let:
    isOurs: $((spec.managedBy ?? "jobset.sigs.k8s.io/jobset-controller") == "jobset.sigs.k8s.io/jobset-controller")
    jobs: $(spec.replicatedJobs if isOurs)
    claims: $([policy.templates for policy in spec.volumeClaimPolicies if isOurs])
    names: $([job.name for job in spec.replicatedJobs])
    isOrdered: $(spec.startupPolicy.startupPolicyOrder == "InOrder")
    rules: $(spec.failurePolicy.rules)
    exclusive: alpha.jobset.sigs.k8s.io/exclusive-topology
    bySelector: alpha.jobset.sigs.k8s.io/node-selector
  suspended: $(spec.suspend)
  unknown:
  - $if: not isOurs
    $then: is managed by $(spec.managedBy), which decides where its pods run
  - $if: spec.failurePolicy.restartStrategy == "InPlaceRestart" or [rule for rule in rules if rule.action in ["RestartJob", "RestartJobAndIgnoreMaxRestarts"]]
    $then: has a way to restart that the operator refuses unless its feature gate is on
  refused:
  - $each: job, position in spec.replicatedJobs
    $let:
      own: $(job.template.spec)
      last: $(name)-$(job.name)-$(max(job.replicas ?? 1 - 1, 0))
      isNumbered: $(own.completionMode != "NonIndexed" and own.completions != null)
      longest: $(last + "-" + text(max(own.completions - 1, 0)) + "-xxxxx" if isNumbered else last)
    $then:
    - $if: not isDnsLabel(longest)
      $then: makes the name $(longest), which is not a DNS label of at most 63 characters
    - $if: not isDnsLabel(job.groupName ?? "default")
      $then: has the groupName $(job.groupName), which is not a DNS label
    - $if: own.template.spec.restartPolicy == "Always"
      $then: has the restartPolicy Always in $(job.name), which a Job cannot have
    - $if: own.podFailurePolicy and own.template.spec.restartPolicy != "Never"
      $then: has a podFailurePolicy in $(job.name), which needs the restartPolicy Never
    - $let:
        notes: $(merge(metadata.annotations, job.template.metadata.annotations))
      $if: notes[exclusive] and bySelector not in notes and own.completionMode == "NonIndexed"
      $then: has an exclusive topology for $(job.name), which is not Indexed, so its webhook refuses every pod
    - $if: job.dependsOn and isOrdered
      $then: has both dependsOn and the startupPolicyOrder InOrder
    - $if: size(job.dependsOn) > 5
      $then: has more than 5 entries in the dependsOn of $(job.name)
    - $each: each in job.dependsOn
      $then:
      - $if: each.name not in [other for other, i in names if i < position]
        $then: has $(job.name) depend on $(each.name), which is not a replicated job before it
      - $if: each.status not in ["Ready", "Complete"]
        $then: has a status in the dependsOn of $(job.name) that is neither Ready nor Complete
    - $each: claim in claims
      $if: named(own.template.spec.volumes, claim.metadata.name)
      $then: has a volume in $(job.name) with the name of its claim template $(claim.metadata.name)
  - $each: target in [spec.successPolicy.targetReplicatedJobs, [rule.targetReplicatedJobs for rule in rules], spec.coordinator.replicatedJob]
    $if: target not in names
    $then: refers to $(target), which is not one of its replicated jobs
  - $each: rule in rules
    $then:
    - $if: >-
        rule.action not in ["FailJobSet", "RestartJobSet", "RestartJobSetAndIgnoreMaxRestarts", "RestartJob",
        "RestartJobAndIgnoreMaxRestarts"]
      $then: has a failure rule with no known action
    - $if: '"-" in rule.name or " " in rule.name or "." in rule.name'
      $then: has the failure rule $(rule.name), whose name may not hold a dash, a dot or a space
    - $each: reason in rule.onJobFailureReasons
      $if: reason not in ["BackoffLimitExceeded", "DeadlineExceeded", "FailedIndexes", "MaxFailedIndexesExceeded", "PodFailurePolicy"]
      $then: has a failure rule for $(reason), which is not a reason for a Job to fail
  - $let:
      job: $(named(spec.replicatedJobs, spec.coordinator.replicatedJob) if spec.coordinator)
    $if: >-
      job and (spec.coordinator.jobIndex >= job.replicas ?? 1 or job.template.spec.completionMode == "NonIndexed"
      or spec.coordinator.podIndex >= job.template.spec.completions)
    $then: has a coordinator that is not a pod of an Indexed Job with completions
  - $if: spec.network.subdomain and not isDnsLabel(spec.network.subdomain)
    $then: has a subdomain that is not a DNS label of at most 63 characters
  - $let:
      pods: $([job.template.spec.template.spec for job in jobs])
      mounts: $([[[mount.name for mount in each.volumeMounts] for each in pod.containers + pod.initContainers] for pod in pods])
    $then:
      $each: claim in claims
      $then:
      - $if: claim.metadata.name not in mounts
        $then: has the claim template $(claim.metadata.name), which no container mounts
      - $if: size(claim.metadata.name + "-" + name) > 63
        $then: has the claim template $(claim.metadata.name), which makes a name of more than 63 characters
  # From failure_policy.go. The first rule that matches decides, and with none the JobSet restarts.
  onJobFailure:
    $let:
      part: $(labels["jobset.sigs.k8s.io/replicatedjob-name"])
      job: $(named(spec.replicatedJobs, part).template.spec)
      failing: $([rule for rule in job.podFailurePolicy.rules if rule.action == "FailJob"])
      isDirect: $("DisruptionTarget" in [[each.type for each in rule.onPodConditions] for rule in failing])
      # The exit code of a pod that is stopped is not known.
      reasons: >-
        $(["PodFailurePolicy" if isDirect or [rule for rule in failing if rule.onExitCodes],
        ("BackoffLimitExceeded" if job.backoffLimitPerIndex == null else ["FailedIndexes", "MaxFailedIndexesExceeded"])
        if not isDirect])
      hasRestarts: $(existing.status.restartsCountTowardsMax < spec.failurePolicy.maxRestarts)
      outcomes:
        $each: reason in reasons
        $let:
          rule: >-
            $([each for each in spec.failurePolicy.rules if part in (each.targetReplicatedJobs or [part])
            and reason in (each.onJobFailureReasons or [reason])][0])
        $then: >-
          $("unknown" if rule.onJobFailureMessagePatterns
          else "replaced" if endsWith(rule.action, "IgnoreMaxRestarts") or (hasRestarts and rule.action != "FailJobSet")
          else "failsJob")
    $then: >-
      $("unknown" if not spec or [each for each in outcomes if each != outcomes[0]] else outcomes[0])
  saved:
    spec:
      failurePolicy:
        maxRestarts: true
        rules: {action: true, targetReplicatedJobs: true, onJobFailureReasons: true, onJobFailureMessagePatterns: true}
      replicatedJobs:
        name: true
        template:
          spec:
            backoffLimitPerIndex: true
            podFailurePolicy: {rules: {action: true, onExitCodes: true, onPodConditions: {type: true}}}
    status: {restartsCountTowardsMax: true}
  creates:
  - $each: claim in claims
    object:
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: $(claim.metadata.name)-$(name)
      spec: $(claim.spec)
  - $each: job, position in jobs
    $let:
      pod: $(job.template.spec.template.spec)
      mounts: $([[mount.name for mount in container.volumeMounts] for container in pod.containers + pod.initContainers])
      earlier: $(sum([other.replicas ?? 1 for other, i in jobs if i < position]))
      notes: $(merge(metadata.annotations, job.template.metadata.annotations))
      selectsNodes: $(exclusive in notes and bySelector in notes)
      toleration: {key: alpha.jobset.sigs.k8s.io/no-schedule, operator: Exists, effect: NoSchedule}
    $then:
      $each: index in range(job.replicas ?? 1)
      part: $(job.name)
      after: $([each.name for each in job.dependsOn if each.status == "Complete"])
      afterReady: $([each.name for each in job.dependsOn if each.status != "Complete"] + [names[position - 1] if isOrdered and position])
      immutable:
        restarts: $(spec.failurePolicy.maxRestarts ?? 0)
        actions: $(join([rule.action for rule in rules], " "))
        success: $(spec.successPolicy.operator ?? "All")
      patchPath: /spec/replicatedJobs/$(position)/template/spec/template/spec
      object:
        apiVersion: batch/v1
        kind: Job
        metadata:
          name: $(name)-$(job.name)-$(index)
          labels: $(job.template.metadata.labels)
        spec:
          $merge:
          - completionMode: Indexed
          - $(without(job.template.spec, "suspend"))
          template:
            metadata:
              labels:
                jobset.sigs.k8s.io/jobset-name: $(name)
                jobset.sigs.k8s.io/replicatedjob-name: $(job.name)
                jobset.sigs.k8s.io/replicatedjob-replicas: $(text(job.replicas ?? 1))
                jobset.sigs.k8s.io/job-index: $(text(index))
                jobset.sigs.k8s.io/job-global-index: $(text(earlier + index))
                jobset.sigs.k8s.io/group-name: $(job.groupName ?? "default")
                # The real value is a hash, which is just as unique.
                jobset.sigs.k8s.io/job-key: $(namespace).$(name)-$(job.name)-$(index)
              annotations:
                alpha.jobset.sigs.k8s.io/exclusive-topology: $(notes[exclusive])
            spec:
              nodeSelector:
                $if: selectsNodes
                alpha.jobset.sigs.k8s.io/namespaced-job: $(namespace)_$(name)-$(job.name)-$(index)
              tolerations: $([pod.tolerations, toleration] if selectsNodes)
              volumes:
                $each: claim in claims
                $if: claim.metadata.name in mounts
                name: $(claim.metadata.name)
                persistentVolumeClaim:
                  claimName: $(claim.metadata.name)-$(name)
