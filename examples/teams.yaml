# Two teams share 16 GPUs. Research uses more than its share, and a production gang is pending.
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Node, metadata: {name: gpu1},
   status: &size {allocatable: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}}}
- {apiVersion: v1, kind: Node, metadata: {name: gpu2}, status: *size}

- apiVersion: scheduling.volcano.sh/v1beta1
  kind: Queue
  metadata: {name: production}
  spec: {deserved: {nvidia.com/gpu: "8"}, capability: {nvidia.com/gpu: "12"}}
- apiVersion: scheduling.volcano.sh/v1beta1
  kind: Queue
  metadata: {name: research}
  spec: {deserved: {nvidia.com/gpu: "8"}, guarantee: {resource: {nvidia.com/gpu: "4"}}}

- apiVersion: scheduling.volcano.sh/v1beta1
  kind: PodGroup
  metadata: {name: sweep, namespace: ml}
  spec: {queue: research, minMember: 2}
- apiVersion: v1
  kind: Pod
  metadata: {name: sweep-0, namespace: ml, annotations: &sweep {scheduling.k8s.io/group-name: sweep}}
  spec:
    nodeName: gpu1
    containers: &four [{name: main, image: trainer, resources: {requests: {nvidia.com/gpu: "4"}}}]
- {apiVersion: v1, kind: Pod, metadata: {name: sweep-1, namespace: ml, annotations: *sweep},
   spec: {nodeName: gpu1, containers: *four}}
- {apiVersion: v1, kind: Pod, metadata: {name: sweep-2, namespace: ml, annotations: *sweep},
   spec: {nodeName: gpu2, containers: *four}}

- apiVersion: scheduling.volcano.sh/v1beta1
  kind: PodGroup
  metadata: {name: train, namespace: ml}
  spec: {queue: production, minMember: 2}
- apiVersion: v1
  kind: Pod
  metadata: {name: train-0, namespace: ml, annotations: &train {scheduling.k8s.io/group-name: train}}
  spec: {containers: *four}
- {apiVersion: v1, kind: Pod, metadata: {name: train-1, namespace: ml, annotations: *train},
   spec: {containers: *four}}
