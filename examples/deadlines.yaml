# Two nodes of 8 GPUs are full, and two pods wait. Every pod has a deadline.
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Node
  metadata: {name: gpu1}
  status: &node
    allocatable: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
- apiVersion: v1
  kind: Node
  metadata: {name: gpu2}
  status: *node
- apiVersion: v1
  kind: Pod
  metadata: {name: pretrain, namespace: ml}
  spec:
    nodeName: gpu1
    activeDeadlineSeconds: 86400
    containers: &whole
    - {name: main, image: train, resources: {limits: {nvidia.com/gpu: "8"}, requests: {nvidia.com/gpu: "8"}}}
  status: &running {phase: Running, startTime: "2026-03-02T09:00:00Z"}
- apiVersion: v1
  kind: Pod
  metadata: {name: tune-a, namespace: ml}
  spec: &tune
    nodeName: gpu2
    activeDeadlineSeconds: 14400
    containers: &half
    - {name: main, image: train, resources: {limits: {nvidia.com/gpu: "4"}, requests: {nvidia.com/gpu: "4"}}}
  status: *running
- apiVersion: v1
  kind: Pod
  metadata: {name: tune-b, namespace: ml}
  spec: *tune
  status: *running
- apiVersion: v1
  kind: Pod
  metadata: {name: train, namespace: ml, creationTimestamp: "2026-03-02T10:59:00Z"}
  spec: {activeDeadlineSeconds: 28800, containers: *whole}
- apiVersion: v1
  kind: Pod
  metadata: {name: eval, namespace: ml, creationTimestamp: "2026-03-02T11:00:00Z"}
  spec: {activeDeadlineSeconds: 3600, containers: *half}
