format: 1
suite: kubernetes
cases:
  - {name: spread, nodes: 20, pods: 40, workloads: 2, kind: zone-spread, repeat: 2}
