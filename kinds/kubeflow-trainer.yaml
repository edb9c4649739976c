# Kubeflow Trainer. Checked against kubeflow/trainer at 8c0f5059b (about v2.3.0), and at v2.0.0 for the older
# overrides: pkg/runtime/core/trainingruntime.go and the plugins in pkg/runtime/framework/plugins.
# The counts are from pkg/runtime/core/snapshot.go and the plugins mpi, flux and trainjobstatus.
format: 1
kinds:
- kind: TrainingRuntime
  group: trainer.kubeflow.org

- kind: ClusterTrainingRuntime
  group: trainer.kubeflow.org
  clusterScoped: true

- kind: TrainJob
  group: trainer.kubeflow.org
  versions: [v1alpha1]
  alsoCreates: {secrets: 1, configmaps: 3}
  $let:
    runtimeKind: $("TrainingRuntime" if spec.runtimeRef.kind == "TrainingRuntime" else "ClusterTrainingRuntime")
    runtime: $(named(objects(runtimeKind + ".trainer.kubeflow.org"), spec.runtimeRef.name).spec)
    patched: $(merge(runtime.template, [patch.trainingRuntimeSpec.template for patch in spec.runtimePatches]))
    policy: $(runtime.mlPolicy)
    nodes: $(spec.trainer.numNodes)
    perNode: $(spec.trainer.resourcesPerNode)
    gang: $(runtime.podGroupPolicy)
    parts:
      $each: original in runtime.template.spec.replicatedJobs
      $let:
        job: $(named(patched.spec.replicatedJobs, original.name))
        step: $(job.template.metadata.labels["trainer.kubeflow.org/trainjob-ancestor-step"])
        usual: $(policy.numNodes if step == "trainer" and policy else job.template.spec.parallelism)
        stated: >-
          $((nodes if step == "trainer") if not policy.mpi else null if job.name != "node" or nodes == null
          else nodes - 1 if policy.mpi.runLauncherAsNode else nodes)
        isNode: $(step == "trainer" or (policy.mpi.runLauncherAsNode and job.name == "node"))
      job: $(job)
      replicas: $(1 if step in ["trainer", "dataset-initializer", "model-initializer"] else job.replicas)
      count: $(max(stated ?? usual, 1))
      resized: $(named(job.template.spec.template.spec.containers, "node") if perNode and isNode)
    # Where the operator merges, a request may end up above its limit, or differ from it for a device.
    clashes:
      $each: part in parts
      $let:
        requests: $(merge(part.resized.resources.requests, perNode.requests))
        limits: $(merge(part.resized.resources.limits, perNode.limits))
      $if: size(part.resized.resources)
      $then: >-
        $([key for request, key in requests if key in limits and
        (millis(request) > millis(limits[key]) or ("/" in key and millis(request) != millis(limits[key])))])
    reserved: >-
      $([["PET_NNODES", "PET_NPROC_PER_NODE", "PET_NODE_RANK", "PET_MASTER_ADDR", "PET_MASTER_PORT"] if policy.torch,
      ["DMLC_TRACKER_URI", "DMLC_TRACKER_PORT", "DMLC_TASK_ID", "DMLC_NUM_WORKER"] if policy.xgboost,
      ["OMPI_MCA_orte_default_hostfile", "OMPI_MCA_plm_rsh_args", "OMPI_MCA_orte_keep_fqdn_hostnames",
      "OMPI_MCA_orte_set_default_slots"] if policy.mpi])
    hasBoth: $([part for part in parts if size(part.resized.resources)])
  suspended: $(spec.suspend)
  unknown:
  - $if: not runtime
    $then: needs the $(runtimeKind) $(spec.runtimeRef.name), which is not in the input; add it with -c or -f
  - $if: (spec.managedBy ?? "trainer.kubeflow.org/trainjob-controller") != "trainer.kubeflow.org/trainjob-controller"
    $then: is managed by $(spec.managedBy), which decides where its pods run
  - $if: existing and (existing.spec.trainer != spec.trainer or existing.spec.runtimeRef.name != spec.runtimeRef.name)
    $then: already exists with another trainer or runtime; the operator refuses or ignores such a change
  - $if: hasBoth and not policy
    $then: has resourcesPerNode but no mlPolicy, so the operator's version decides what its pods request
  - $if: clashes
    $then: >-
      has a request and a limit for $(clashes[0]) that clash once its resourcesPerNode is merged with its runtime's, so
      only a version of the operator that replaces them can create its pods; state both in resourcesPerNode
  - $if: (gang.volcano or gang.coscheduling) and [part for part in parts if part.job.dependsOn]
    $then: has a gang of jobs that wait for each other, so it may never start
  - $if: gang.volcano.networkTopology and gang.volcano.networkTopology.highestTierAllowed == null
    $then: has a networkTopology with no highestTierAllowed, on which some versions of the operator fail
  refused:
  - $if: not isDnsLabel(name)
    $then: has a name that is not a DNS label of at most 63 characters
  - $each: job in patched.spec.replicatedJobs
    $let:
      original: $(named(runtime.template.spec.replicatedJobs, job.name))
      pod: $(job.template.spec.template.spec)
      known: $(original.template.spec.template.spec)
    $if: runtime
    $then:
    - $if: not original
      $then: patches the job $(job.name), which its runtime does not have
    - $each: each in pod.containers + pod.initContainers
      $if: original and not named(known.containers + known.initContainers, each.name)
      $then: patches the container $(each.name), which the job $(job.name) of its runtime does not have
  - $each: source in ["dataset", "model"]
    $let:
      step: $(source)-initializer
    $if: >-
      runtime and spec.initializer[source] and
      not named(named(runtime.template.spec.replicatedJobs, step).template.spec.template.spec.containers, step)
    $then: has a $(source) to initialize, but its runtime has no job and container named $(step)
  - $each: variable in spec.trainer.env
    $if: variable.name in reserved
    $then: sets $(variable.name), which the operator reserves
  assumed:
  - $if: hasBoth
    $then: versions of the operator merge resourcesPerNode or replace with it, so the larger request counts
  creates:
  - $if: gang.volcano or gang.coscheduling
    object:
      apiVersion: $("scheduling.volcano.sh/v1beta1" if gang.volcano else "scheduling.x-k8s.io/v1alpha1")
      kind: PodGroup
      metadata:
        name: $(name)
      spec:
        minMember: $(sum([part.count for part in parts]))
        queue: $(merge(patched.metadata.annotations, spec.annotations)["scheduling.volcano.sh/queue-name"] if gang.volcano)
        priorityClassName: $([part.job.template.spec.template.spec.priorityClassName for part in parts][-1] if gang.volcano)
        networkTopology: $(only(gang.volcano.networkTopology, "mode highestTierAllowed") if gang.volcano.networkTopology)
  - $if: runtime
    keepsOldPods: $(existing != null)
    # The pods' fields are in the runtime, so no patch of the TrainJob reaches them.
    patchPath: ""
    object:
      apiVersion: jobset.x-k8s.io/v1alpha2
      kind: JobSet
      metadata:
        name: $(name)
        annotations: $(merge(patched.metadata.annotations, spec.annotations))
      spec:
        $merge: $(without(patched.spec, "replicatedJobs suspend"))
        replicatedJobs:
          $each: part in parts
          $let:
            overrides: >-
              $([each for each in [spec.podSpecOverrides, spec.podTemplateOverrides]
              if named(each.targetJobs, part.job.name)])
          $merge: $(part.job)
          replicas: $(part.replicas)
          template:
            spec:
              parallelism: $(part.count)
              completions: $(part.count)
              template:
                metadata:
                  $merge: $([each.metadata for each in overrides])
                  labels:
                    scheduling.x-k8s.io/pod-group: $(name if gang.coscheduling)
                  annotations:
                    scheduling.k8s.io/group-name: $(name if gang.volcano)
                spec:
                  $merge: $([each.spec ?? without(each, "targetJobs metadata") for each in overrides])
                  initContainers:
                  - {$if: policy.flux and part.job.name == "node", name: flux-installer}
                  containers:
                  - $if: part.resized
                    name: node
                    $let:
                      merged: $(merge(part.resized.resources.requests, perNode.requests))
                      # A limit with no request is the request where resourcesPerNode replaces.
                      replaced: $(merge(perNode.limits, perNode.requests))
                      larger:
                        $each: request, key in merged
                        $if: millis(request) > millis(replaced[key])
                        $(key): $(request)
                      requests: $(merge(replaced, larger))
                    resources:
                      requests: $(requests)
                      limits: $(merge(perNode.limits, only(requests, join(clashes, " "))))
