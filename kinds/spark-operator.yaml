# The Spark operator. Checked against kubeflow/spark-operator at 38082f33 (about v2.5.2): api/v1beta2/defaults.go,
# and controller/sparkapplication/submission.go, webhook/sparkpod_defaulter.go and scheduler in internal.
# The sizes follow BasicDriverFeatureStep.scala, BasicExecutorFeatureStep.scala and ResourceProfile.scala
# of apache/spark.
# The keys and defaults are from its k8s/Config.scala, k8s/Constants.scala and internal/config/package.scala.
# The counts are from its steps in k8s/features, and from web_ui.go, driveringress.go and monitoring_config.go in
# the operator's controller.
format: 1
kinds:
- kind: SparkApplication
  group: sparkoperator.k8s.io
  versions: [v1beta2]
  # The ConfigMaps are for the driver, the executors, their template, monitoring, Kerberos and Hadoop.
  # The Secrets are for a keytab, delegation tokens and the driver's credentials.
  alsoCreates:
    services: $(2 + size(spec.driverIngressOptions) + (1 if lower(conf["spark.kubernetes.driver.ui.service.enabled"]) == "true"))
    ingresses.networking.k8s.io: $(size(spec.driverIngressOptions))
    networkpolicies.networking.k8s.io: 1
    configmaps: 6
    secrets: 3
  # The spelling of this key is not checked against the source.
  alsoCreatesPerPod:
    services: $(1 if lower(conf["spark.kubernetes.executor.enableService"]) == "true")
  $let:
    conf: $(spec.sparkConf)
    file: $(lower(spec.mainApplicationFile))
    isPython: $(spec.type == "Python" or endsWith(file, ".py"))
    usualFactor: $("0.4" if isPython or spec.type == "R" or endsWith(file, ".r") else "0.1")
    dynamic: $(spec.dynamicAllocation if spec.dynamicAllocation.enabled)
    isDynamic: $(dynamic != null or lower(conf["spark.dynamicAllocation.enabled"]) == "true")
    executors: >-
      $(max(spec.executor.instances ?? number(conf["spark.executor.instances"]), 1,
      dynamic.initialExecutors ?? number(conf["spark.dynamicAllocation.initialExecutors"]) if isDynamic,
      dynamic.minExecutors ?? number(conf["spark.dynamicAllocation.minExecutors"]) if isDynamic))
    isBefore4: $(split(text(spec.sparkVersion) ?? "", ".")[0] in ["2", "3"])
    blockPort: $(number(conf["spark.blockManager.port"]) ?? 7079)
    driverPorts:
    - $(number(conf["spark.driver.port"]) ?? 7078)
    - $(number(conf["spark.driver.blockManager.port"]) ?? blockPort)
    - $(number(conf["spark.ui.port"]) ?? 4040)
    roles:
      $each: role in ["driver", "executor"]
      $let:
        own: $(spec[role])
        plain: $(withPrefix(conf, "spark." + role + "."))
        kube: $(withPrefix(conf, "spark.kubernetes." + role + "."))
        heap: $(jvmBytes(own.memory ?? plain.memory ?? "1g", "m"))
        overhead: $(jvmBytes(own.memoryOverhead ?? plain.memoryOverhead ?? "0", "m"))
        least: $(jvmBytes((plain.minMemoryOverhead if not isBefore4) ?? "384", "m"))
        factor: $(plain.memoryOverheadFactor ?? spec.memoryOverheadFactor ?? conf["spark.kubernetes.memoryOverheadFactor"] ?? usualFactor)
        hasOffHeap: $(role == "executor" and lower(conf["spark.memory.offHeap.enabled"] ?? conf["spark.unsafe.offHeap"]) == "true")
        offHeap: $(jvmBytes((conf["spark.memory.offHeap.size"] if hasOffHeap) ?? "0", "b"))
        python: $(jvmBytes((plain["pyspark.memory"] if role == "executor" and isPython) ?? "0", "m"))
        limit: $(jvmBytes(own.memoryLimit ?? "0", "b"))
        mebibyte: 1048576
      name: $(role)
      count: $(1 if role == "driver" else executors)
      own: $(own)
      plain: $(plain)
      kube: $(kube)
      cpu: $(text(own.coreRequest ?? kube["request.cores"] ?? own.cores ?? plain.cores ?? 1))
      isReadable: $(size([heap, overhead, least, offHeap, python]) == 5)
      memory: >-
        $(heap / mebibyte + offHeap / mebibyte + python / mebibyte + (overhead / mebibyte
        if (own.memoryOverhead ?? plain.memoryOverhead) != null
        else max(times(heap / mebibyte, factor), least / mebibyte)))Mi
      memoryLimit: $(text(limit) if limit else own.memoryLimit)
    isYuniKorn: $(spec.batchScheduler == "yunikorn")
    taskGroups:
      $each: role in roles
      $merge: $(only(role.own, "tolerations affinity labels"))
      name: spark-$(role.name)
      minMember: $(role.count)
      minResource: {cpu: $(role.cpu), memory: $(role.memory)}
      nodeSelector: $(merge(spec.nodeSelector, role.own.nodeSelector))
  suspended: $(spec.suspend)
  unknown:
  - $if: (spec.mode ?? "cluster") != "cluster"
    $then: runs in $(spec.mode) mode, in which the operator makes no driver pod
  - $if: spec.batchScheduler and spec.batchScheduler not in ["volcano", "yunikorn"]
    $then: has the batchScheduler $(spec.batchScheduler), whose gangs of Spark pods stowplan does not model
  - $if: (conf["spark.kubernetes.allocation.pods.allocator"] ?? "direct") != "direct"
    $then: has its own allocator of executors
  - $each: role in roles
    $then:
    - $if: not role.isReadable
      $then: has a memory size for its $(role.name) that is not a whole number with a JVM unit, such as 512m
    - $if: role.kube.podTemplateFile or role.kube["pod.featureSteps"]
      $then: builds its $(role.name) pods from a template file or feature steps, which stowplan cannot see
  - $each: key in [key for value, key in conf]
    $if: >-
      key in ["spark.master", "spark.kubernetes.driver.master"] or (key == "spark.kubernetes.namespace" and conf[key] != namespace)
      or (startsWith(key, "spark.kubernetes.") and endsWith(key, ".container.image"))
      or (startsWith(key, "spark.kubernetes.authenticate.") and split(key, ".")[-1] in ["serviceAccountName", "oauthToken", "oauthTokenFile"])
    $then: has $(key) in its sparkConf, which only older versions of the operator accept; use the object's own field
  refused:
  - $if: not isDnsLabel(name)
    $then: has a name that is not a DNS label of at most 63 characters
  - $if: (spec.driver.template or spec.executor.template) and startsWith(text(spec.sparkVersion), "2.")
    $then: has a pod template, which needs Spark 3
  - $each: option, position in spec.driverIngressOptions
    $if: >-
      option.servicePort == null or not option.ingressURLFormat or [other for other, i in spec.driverIngressOptions
      if i < position and (other.servicePort == option.servicePort or other.ingressURLFormat == option.ingressURLFormat)]
    $then: has driverIngressOptions that do not each have a servicePort and an ingressURLFormat of their own
  - $if: size(spec.nodeSelector) and (size(spec.driver.nodeSelector) or size(spec.executor.nodeSelector))
    $then: has a nodeSelector both for the application and for its driver or executors
  assumed:
  - the operator's webhook covers its namespace, and neither its image nor its program sets Spark's resources
  - $if: isDynamic
    $then: it is judged with the $(executors) executor$("s" if executors != 1) that it starts with, or with those that already run
  # The executors go with their driver, and a retry runs the whole application again.
  onLoss: >-
    $("replaced" if labels["spark-role"] == "executor"
    else "unknown" if not spec or spec.restartPolicy.type == "Always" or
    (spec.restartPolicy.type == "OnFailure" and spec.restartPolicy.onFailureRetries)
    else "failsJob")
  saved: {spec: {restartPolicy: {type: true, onFailureRetries: true}}}
  scale: false
  creates:
  - $if: spec.batchScheduler == "volcano"
    object:
      apiVersion: scheduling.volcano.sh/v1beta1
      kind: PodGroup
      metadata:
        name: spark-$(name)-pg
      spec:
        $merge: $(only(spec.batchSchedulerOptions, "queue priorityClassName"))
        minMember: 1
        minResources: $(spec.batchSchedulerOptions.resources)
  - $each: role in roles
    $let:
      own: $(role.own)
      kube: $(role.kube)
      pod: $(own.template.spec)
      usualName: spark-kubernetes-$(role.name)
      main: $(named(pod.containers, usualName) ?? pod.containers[0])
      selector:
        sparkoperator.k8s.io/app-name: $(name)
        spark-role: $(role.name)
      devices: $(withPrefix(role.plain, "resource."))
      claims: $(withPrefix(kube, "volumes.persistentVolumeClaim."))
    standIn: true
    memoryNote: this is the heap and Spark's overhead together
    autoscaled: $(isDynamic and role.name == "executor")
    maxReplicas: >-
      $(dynamic.maxExecutors ?? number(conf["spark.dynamicAllocation.maxExecutors"])
      if isDynamic and role.name == "executor")
    revision: $(only(spec, "mainClass mainApplicationFile arguments sparkConf"))
    object:
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: $(name)-$("driver" if role.name == "driver" else "exec")
      spec:
        replicas: $(role.count)
        strategy: {type: Recreate}
        selector:
          matchLabels: $(selector)
        template:
          metadata:
            labels:
              $merge: $([own.template.metadata.labels, withPrefix(kube, "label."), metadata.labels, own.labels, selector])
              sparkoperator.k8s.io/launched-by-spark-operator: "true"
              queue: $(spec.batchSchedulerOptions.queue if isYuniKorn)
              spark-app-name: $(name)
              # The real value is a random id, which is just as unique.
              spark-app-selector: $(name)
            annotations:
              $merge: $([own.template.metadata.annotations, withPrefix(kube, "annotation."), own.annotations])
              scheduling.k8s.io/group-name: $("spark-" + name + "-pg" if spec.batchScheduler == "volcano")
              yunikorn.apache.org/task-group-name: $("spark-" + role.name if isYuniKorn)
              yunikorn.apache.org/task-groups:
                $if: isYuniKorn and role.name == "driver"
                $then: '[$(join([json(group) for group in taskGroups], ","))]'
          spec:
            $merge:
            - $(without(pod, "affinity securityContext containers"))
            - $(only(own, "priorityClassName terminationGracePeriodSeconds initContainers"))
            affinity: $(own.affinity ?? pod.affinity)
            securityContext: $(own.podSecurityContext ?? pod.securityContext)
            hostNetwork: $(true if own.hostNetwork)
            tolerations: $(pod.tolerations + own.tolerations)
            serviceAccountName: $(own.serviceAccount ?? conf["spark.kubernetes.authenticate." + role.name + ".serviceAccountName"])
            schedulerName: $(spec.batchScheduler ?? own.schedulerName ?? kube["scheduler.name"] ?? conf["spark.kubernetes.scheduler.name"])
            nodeSelector: >-
              $(merge(withPrefix(conf, "spark.kubernetes.node.selector."), spec.nodeSelector,
              withPrefix(kube, "node.selector."), own.nodeSelector))
            volumes:
            - $([volume for volume in spec.volumes if named(own.volumeMounts, volume.name)])
            - $each: path, key in withPrefix(kube, "volumes.hostPath.")
              $if: endsWith(key, ".options.path")
              name: $(split(key, ".")[0])
              hostPath: {path: $(path)}
            - $each: claim, key in claims
              $let:
                volume: $(split(key, ".")[0])
              $if: endsWith(key, ".options.claimName")
              name: $(volume)
              persistentVolumeClaim: {$if: claim != "OnDemand", claimName: $(claim)}
              ephemeral:
                $if: claim == "OnDemand"
                volumeClaimTemplate:
                  spec:
                    accessModes: [ReadWriteOnce]
                    storageClassName: $(claims[volume + ".options.storageClass"])
                    resources:
                      requests:
                        storage: $(claims[volume + ".options.sizeLimit"])
            containers:
            - $merge: $(without(main, "securityContext"))
              name: $(main.name ?? usualName)
              image: $(own.image ?? spec.image)
              securityContext: $(own.securityContext ?? main.securityContext)
              ports:
              - $(main.ports)
              - $(own.ports)
              - $each: port in (driverPorts if role.name == "driver" else [blockPort])
                $if: port and (own.hostNetwork or pod.hostNetwork)
                containerPort: $(port)
              resources:
                requests:
                  cpu: $(role.cpu)
                  memory: $(role.memory)
                limits:
                  $merge:
                  - $each: vendor, key in devices
                    $if: endsWith(key, ".vendor")
                    $(vendor)/$(split(key, ".")[0]): $(devices[split(key, ".")[0] + ".amount"])
                  - $if: own.gpu.name and own.gpu.quantity > 0
                    $(own.gpu.name): $(own.gpu.quantity)
                  cpu: $(own.coreLimit ?? kube["limit.cores"])
                  memory: $(role.memoryLimit ?? role.memory)
            - $([other for other in pod.containers if other.name != main.name])
            - $(own.sidecars)

# From controller/scheduledsparkapplication/controller.go. A run that waits for the last one, or replaces it, takes
# that one's name here, and so its room.
- kind: ScheduledSparkApplication
  group: sparkoperator.k8s.io
  versions: [v1beta2]
  $let:
    last: $(existing.status.lastRunName if spec.concurrencyPolicy in ["Forbid", "Replace"])
  suspended: $(spec.suspend)
  # A run's name ends with a dash and the time, by default in nanoseconds.
  unknown:
  - $if: size(name) > 43
    $then: has a name of more than 43 characters, which may make the names of its runs too long
  assumed: it is judged by its next run$(", beside the pods that already run" if not last)
  creates:
  - patchPath: ""
    object:
      apiVersion: sparkoperator.k8s.io/v1beta2
      kind: SparkApplication
      metadata:
        name: $(last or name + "-next")
        labels: {$merge: [sparkoperator.k8s.io/scheduled-app-name: $(name), $(metadata.labels)]}
      spec: $(spec.template)
