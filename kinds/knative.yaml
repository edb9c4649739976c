# Knative Serving. Checked against knative/serving at 98e5ef90aa (after knative-v1.23.0): deploy.go, queue.go
# and meta.go in pkg/reconciler/revision/resources, pkg/reconciler/autoscaling/kpa/scaler.go, and
# pkg/apis/serving/v1/revision_defaults.go.
# The counts are from revision/cruds.go, route/reconcile_resources.go, serverlessservice/serverlessservice.go,
# configuration/configuration.go, autoscaling/reconciler.go and autoscaling/hpa/hpa.go in pkg/reconciler.
format: 1
shared:
# The containers in `given`, with names. Those that have none take `base`, or else its free numbered forms in turn.
- &named
  $each: container, i in given
  $let:
    taken: $([each.name for each in [pod.containers, pod.initContainers]])
    free: $([base + "-" + text(n) for n in range(size(given) + size(taken)) if base + "-" + text(n) not in taken])
    turn: $(size([each for each, j in given if j < i and not each.name]))
  $merge: $(container)
  name: $(container.name or (base if size(given) == 1 and base not in taken else free[turn]))

kinds:
- kind: Service
  group: serving.knative.dev
  versions: [v1]
  alsoCreates:
    services: $(3 + size(spec.traffic))
    deployments.apps: 1
    configurations.serving.knative.dev: 1
    routes.serving.knative.dev: 1
    revisions.serving.knative.dev: 1
    podautoscalers.autoscaling.internal.knative.dev: 1
    metrics.autoscaling.internal.knative.dev: 1
    serverlessservices.networking.internal.knative.dev: 1
    ingresses.networking.internal.knative.dev: 1
    certificates.networking.internal.knative.dev: $(2 + 2 * size(spec.traffic))
    images.caching.internal.knative.dev: $(size(pod.containers) + size(pod.initContainers))
    horizontalpodautoscalers.autoscaling: $(1 if notes[scaling + "class"] == "hpa.autoscaling.knative.dev")
  $let:
    pod: $(spec.template.spec)
    notes: $(spec.template.metadata.annotations)
    scaling: autoscaling.knative.dev/
    first: $(number(notes[scaling + "initial-scale"] ?? notes[scaling + "initialScale"]) ?? 1)
    least: $(number(notes[scaling + "min-scale"] ?? notes[scaling + "minScale"]))
    most: $(number(notes[scaling + "max-scale"] ?? notes[scaling + "maxScale"]) or null)
    count: $(min(max(first, least, 1), most))
    sidecar: queue.sidecar.serving.knative.dev/
    revision: $(spec.template.metadata.name or name + "-next")
  unknown:
  - $if: notes[sidecar + "resource-percentage"] or notes[sidecar + "resourcePercentage"]
    $then: sizes its queue-proxy by a percentage, which stowplan does not model
  - $each: target in spec.traffic
    $if: target.revisionName and target.revisionName != revision
    $then: keeps the revision $(target.revisionName) in its traffic, whose pods the manifest does not describe
  refused:
  - $if: not isDnsLabel(name)
    $then: has a name that is not a DNS label of at most 63 characters
  - $if: most and least > most
    $then: has a min-scale above its max-scale
  - $let:
      ports: $(size([each.ports for each in pod.containers]))
    $if: ports > 1 or (not ports and size(pod.containers) > 1)
    $then: needs exactly one port among its containers
  - $if: spec.traffic and sum([target.percent for target in spec.traffic]) not in [100, 0 if size(spec.traffic) == 1]
    $then: has traffic that does not add up to 100%
  assumed: >-
    it is judged with $(count) pod$("s" if count != 1), or with the pods that already run, and Knative's settings
    are assumed to allow its fields and to add no requests
  creates:
  - standIn: true
    autoscaled: true
    maxReplicas: $(most)
    # The old revision keeps its pods until the new one is ready and has the traffic.
    steps: [{new: 100%}]
    patchPath: /spec/template/spec
    configured: ['$("queue-proxy" if not [key for note, key in notes if startsWith(key, sidecar)])']
    revision: $(spec.template)
    object:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: $(name)}
      spec:
        replicas: $(count)
        selector:
          matchLabels: {serving.knative.dev/service: $(name)}
        template:
          metadata:
            annotations: $(notes)
            labels:
              $merge: [app: $(revision), $(spec.template.metadata.labels)]
              serving.knative.dev/service: $(name)
              serving.knative.dev/configuration: $(name)
              serving.knative.dev/revision: $(revision)
          spec:
            $merge: >-
              $(without(pod, "containers initContainers containerConcurrency timeoutSeconds
              responseStartTimeoutSeconds idleTimeoutSeconds"))
            affinity:
              $if: not pod.affinity
              podAntiAffinity:
                preferredDuringSchedulingIgnoredDuringExecution:
                - weight: 100
                  podAffinityTerm:
                    topologyKey: kubernetes.io/hostname
                    labelSelector:
                      matchLabels: {serving.knative.dev/revision: $(revision)}
            initContainers:
              $let: {given: $(pod.initContainers), base: init-container}
              $then: *named
            containers:
            - $let: {given: $(pod.containers), base: user-container}
              $then: *named
            - name: queue-proxy
              securityContext:
                allowPrivilegeEscalation: false
                runAsNonRoot: true
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}
              resources:
                requests:
                  cpu: $(notes[sidecar + "cpu-resource-request"] ?? "25m")
                  memory: $(notes[sidecar + "memory-resource-request"])
                  ephemeral-storage: $(notes[sidecar + "ephemeral-storage-resource-request"])
                limits:
                  cpu: $(notes[sidecar + "cpu-resource-limit"])
                  memory: $(notes[sidecar + "memory-resource-limit"])
                  ephemeral-storage: $(notes[sidecar + "ephemeral-storage-resource-limit"])
