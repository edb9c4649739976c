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
    exclusive: alpha.jobset.sigs.k8s.io/exclusive-topology
  suspended: $(spec.suspend)
  unknown:
  - $if: not isOurs
    $then: is managed by $(spec.managedBy), which decides where its pods run
  - $if: metadata.annotations[exclusive] or [job for job in jobs if job.template.metadata.annotations[exclusive]]
    $then: gives each Job a topology domain of its own, which stowplan does not model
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
    $then:
      $each: index in range(job.replicas ?? 1)
      part: $(job.name)
      after: $([each.name for each in job.dependsOn if each.status == "Complete"])
      afterReady: $([each.name for each in job.dependsOn if each.status != "Complete"])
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
            spec:
              volumes:
                $each: claim in claims
                $if: claim.metadata.name in mounts
                name: $(claim.metadata.name)
                persistentVolumeClaim:
                  claimName: $(claim.metadata.name)-$(name)
