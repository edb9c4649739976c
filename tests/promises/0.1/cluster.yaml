# A small cluster, cut down to the fields that scheduling reads: four nodes in two zones, what runs
# on them, and five pods that wait for a node.
apiVersion: v1
kind: List
items:
- &node
  apiVersion: v1
  kind: Node
  metadata: {name: n1, labels: {kubernetes.io/hostname: n1, topology.kubernetes.io/zone: east}}
  status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
- <<: *node
  metadata: {name: n2, labels: {kubernetes.io/hostname: n2, topology.kubernetes.io/zone: east}}
- <<: *node
  metadata: {name: n3, labels: {kubernetes.io/hostname: n3, topology.kubernetes.io/zone: west}}
- <<: *node
  metadata: {name: gpu1, labels: {kubernetes.io/hostname: gpu1, topology.kubernetes.io/zone: west}}
  spec: {taints: [{key: nvidia.com/gpu, effect: NoSchedule}]}
  status: {allocatable: {cpu: "16", memory: 64Gi, pods: "110", nvidia.com/gpu: "2"}}

# Three caches, at most one on each node.
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: cache, namespace: shop}
  spec:
    replicas: 3
    selector: {matchLabels: {app: cache}}
    template:
      metadata: {labels: {app: cache}}
      spec: &cache
        containers:
        - {name: cache, image: "cache:1", resources: {requests: {cpu: 1500m, memory: 4Gi}}}
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: cache}}}
- &pod
  apiVersion: v1
  kind: Pod
  metadata: &cache-pod
    name: cache-6d4f8-b2x7k
    namespace: shop
    labels: {app: cache}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: cache-6d4f8, controller: true}]
  spec: {<<: *cache, nodeName: n1}
- {<<: *pod, metadata: {<<: *cache-pod, name: cache-6d4f8-m9c4w}, spec: {<<: *cache, nodeName: n2}}
- {<<: *pod, metadata: {<<: *cache-pod, name: cache-6d4f8-t5r8z}, spec: {<<: *cache, nodeName: n3}}

# Pending: three web servers, a training job and a report that is too large.
- &web
  <<: *pod
  metadata: &web-pod
    name: web-79c5b-4hq2d
    namespace: shop
    labels: {app: web}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-79c5b, controller: true}]
  spec:
    containers: [{name: web, image: "web:1", resources: {requests: {cpu: 500m, memory: 1Gi}}}]
- {<<: *web, metadata: {<<: *web-pod, name: web-79c5b-8kd6n}}
- {<<: *web, metadata: {<<: *web-pod, name: web-79c5b-x3v9p}}
- <<: *pod
  metadata: {name: train, namespace: ml}
  spec:
    tolerations: [{key: nvidia.com/gpu, operator: Exists}]
    containers: [{name: train, image: "train:1", resources: {limits: {cpu: "8", nvidia.com/gpu: "2"}}}]
- <<: *pod
  metadata: {name: report, namespace: ml}
  spec:
    containers: [{name: report, image: "report:1", resources: {requests: {cpu: "4"}}}]
