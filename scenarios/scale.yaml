# Fills a cluster with jobs, and then ends and starts jobs while it stays that full. To change the
# cases, copy this file, edit it, and run `stowplan bench FILE`.
format: 1
suite: scale
cases:
  # A job_tail of 0.7 gives jobs of 40 tasks on average. The smallest cluster has smaller jobs, so
  # that it also gets 10,000 task classes (groups of tasks that schedule alike).
  - name: "{nodes} nodes"
    sweep:
      - nodes: [10000, 100000, 1000000]
        tail: [1.1, 0.7, 0.7]
        repeat: [5, 3, 1]
    repeat: $repeat
    nodes: $nodes
    job_tail: $tail
    largest_job: 5000
    tasks_per_node: 10
    churn_per_node: 2
    fullness: 0.9
    zones: 3
    dedicated: 0.05
    spread: 0.17
    anti_affinity: 0.17
    machines:
      - {cpus: 8, memory_gib: 32}
      - {cpus: 16, memory_gib: 64}
      - {cpus: 16, memory_gib: 128}
      - {cpus: 32, memory_gib: 64}
      - {cpus: 32, memory_gib: 128}
      - {cpus: 48, memory_gib: 384}
      - {cpus: 64, memory_gib: 256}
      - {cpus: 96, memory_gib: 384}
  # The first pool is open to all, and the others are tainted. Each job selects one pool.
  - name: "{nodes} nodes in pools"
    sweep:
      - nodes: [100000, 1000000]
        repeat: [3, 1]
    repeat: $repeat
    nodes: $nodes
    job_tail: 0.7
    largest_job: 5000
    tasks_per_node: 10
    churn_per_node: 2
    fullness: 0.9
    zones: 3
    default_spreading: true
    spread: 0.17
    anti_affinity: 0.17
    pools:
      - share: 0.6
        machines:
          - {cpus: 16, memory_gib: 64}
          - {cpus: 32, memory_gib: 64}
          - {cpus: 32, memory_gib: 128}
          - {cpus: 64, memory_gib: 256}
      - share: 0.12
        machines:
          - {cpus: 16, memory_gib: 128}
          - {cpus: 48, memory_gib: 384}
      - share: 0.18
        machines:
          - {cpus: 8, memory_gib: 32}
          - {cpus: 32, memory_gib: 128}
          - {cpus: 96, memory_gib: 384}
      - share: 0.02
        machines:
          - {cpus: 16, memory_gib: 64}
      - share: 0.08
        gpus: 8
        machines:
          - {cpus: 96, memory_gib: 1152}
