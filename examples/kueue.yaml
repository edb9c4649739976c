# Two teams share 16 GPUs through Kueue. The team "vision" has a job that waits for 24.
apiVersion: v1
kind: List
items:
  - &node
    apiVersion: v1
    kind: Node
    metadata: {name: gpu1, labels: {pool: gpu}}
    status:
      allocatable: {cpu: 64, memory: 512Gi, pods: 110, nvidia.com/gpu: 8}
  - <<: *node
    metadata: {name: gpu2, labels: {pool: gpu}}
  - apiVersion: kueue.x-k8s.io/v1beta2
    kind: ResourceFlavor
    metadata: {name: h100}
    spec:
      nodeLabels: {pool: gpu}
  - &queue
    apiVersion: kueue.x-k8s.io/v1beta2
    kind: ClusterQueue
    metadata: {name: vision}
    spec:
      cohortName: research
      namespaceSelector: {}
      resourceGroups:
        - coveredResources: [nvidia.com/gpu]
          flavors:
            - name: h100
              resources: [{name: nvidia.com/gpu, nominalQuota: 8}]
  - <<: *queue
    metadata: {name: speech}
  - apiVersion: kueue.x-k8s.io/v1beta2
    kind: LocalQueue
    metadata: {name: vision, namespace: ml}
    spec: {clusterQueue: vision}
  - apiVersion: kueue.x-k8s.io/v1beta2
    kind: Workload
    metadata:
      name: job-train-4f2a1
      namespace: ml
      ownerReferences: [{apiVersion: batch/v1, kind: Job, name: train, controller: true}]
    spec:
      queueName: vision
      podSets:
        - name: main
          count: 3
          template:
            spec:
              containers:
                - name: train
                  image: registry.example/train:1
                  resources:
                    limits: {nvidia.com/gpu: 8}
