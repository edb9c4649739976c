# Compares two schedulers on a live cluster:
#   stowplan bench examples/live-benchmark.yaml --context NAME
# The format is that of YuniKorn's perf-tools.
common:
  namespace: default
  maxwaitseconds: 300
  podspec:
    containers:
      - {name: pause, image: "registry.k8s.io/pause:3.10"}
scenarios:
  throughput:
    schedulerNames: [stowplan, default-scheduler]
    cases:
      - description: small pods
        requestConfigs:
          - {numPods: 60, repeat: 2, requestResources: {cpu: 100m, memory: 128Mi}}
  e2e_perf:
    showNumOfLastTasks: 2
    cases:
      - schedulerName: stowplan
        requestConfigs:
          - {numPods: 10, repeat: 1, requestResources: {cpu: 100m}}
  node_fairness:
    schedulerNames: [stowplan, default-scheduler]
    cases:
      - {numPodsPerNode: 4, allocatePercentage: 60, resourceName: cpu}
