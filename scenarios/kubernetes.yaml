# Each case times one `place` on a cluster of mixed, partly filled nodes. To change the cases, copy
# this file, edit it, and run `stowplan bench FILE`.
format: 1
suite: kubernetes
cases:
  - name: "5000 nodes {pods} {style}"
    sweep:
      - style: [plain replicas, default spread, zone spread, host anti-affinity, all different, preemptors]
        kind: [plain, owned, zone-spread, anti-affinity, different, preemptors]
        pods: [3000, 3000, 3000, 3000, 3000, 300]
    nodes: 5000
    pods: $pods
    kind: $kind

  - name: "{nodes} nodes 20000 {style}"
    sweep:
      - style: [flat, flat own labels]
        kind: [owned, labelled]
      - nodes: [5000, 50000]
    nodes: $nodes
    pods: 20000
    workloads: 5
    kind: $kind

  - {name: 500 nodes 1000 claims, nodes: 500, pods: 1000, kind: claims}
  - {name: 500 nodes 16 devices of 15, nodes: 500, pods: 1, kind: too-many-devices}
  - {name: 500 nodes 16 devices of a group of 15, nodes: 500, pods: 1, kind: too-many-of-a-group}

  - {name: 5000 nodes 100000 pods alone, nodes: 5000, pods: 100000, kind: plain}
  - {name: 5000 nodes 100000 pods in gangs of 8 in 1000 queues, nodes: 5000, pods: 100000, kind: gangs}
