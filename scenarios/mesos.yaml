# Reproduces the benchmarks of Apache Mesos's allocator. To change them, copy this file, edit it,
# and run `stowplan bench FILE`. The published seconds are from Mesos's commit messages, which name
# no hardware.
format: 1
suite: mesos
cases:
  # Frameworks that have launched all their tasks still have the lowest shares, so they keep getting
  # the offers. The first case (/0) therefore stalls, because they do not suppress offers.
  - name: MultiFrameworkAllocations
    sweep:
      - suppress: [false, true]
    answer: launch
    suppress_when_done: $suppress
    cycles: 100
    agents:
      - {name: agent, instances: 80, resources: "cpus:64;mem:488000"}
    frameworks:
      - name: Marathon
        instances: 4
        roles: ["roleA-{i}"]
        task: "cpus:0.07;mem:400"
        max_tasks: 4000
        max_tasks_per_offer: 100
      - name: Jenkins
        instances: 500
        roles: [roleB]
        task: "cpus:0.1;mem:4000"
        max_tasks: 5
        max_tasks_per_offer: 1
      - name: SparkDispatcher
        instances: 50
        roles: ["roleC-{i}"]
        task: "cpus:1;mem:1000"
        max_tasks: 20
        max_tasks_per_offer: 5

  # The last size is ten times Mesos's largest.
  - name: LargeAndSmallQuota
    sweep:
      - sorter: [drf, drf, drf, random, random, random, drf]
        agents: [30, 300, 3000, 30, 300, 3000, 30000]
        small: [25, 250, 2500, 25, 250, 2500, 25000]
        large: [5, 50, 500, 5, 50, 500, 5000]
    role_sorter: $sorter
    framework_sorter: $sorter
    answer: keep
    cycles: 2
    agents:
      - {name: agent, instances: $agents, resources: "cpus:2;mem:2048;disk:2048"}
    frameworks:
      - name: small
        instances: $small
        roles: ["small-{i}"]
        guarantees: "cpus:1;mem:1024;disk:1024"
        limits: "cpus:1;mem:1024;disk:1024"
      - name: large
        instances: $large
        roles: ["large-{i}"]
        guarantees: "cpus:4;mem:4096;disk:4096"
        limits: "cpus:4;mem:4096;disk:4096"
    published:
      - {case: 2, add_agents: 0.078, add_frameworks: 16.7, cycle: 15.3, empty_cycle: 12.9}

  - name: NonQuotaVsQuota
    sweep:
      - sorter: [drf, random]
      - quota: ["", "cpus:4;mem:4096;disk:4096"]
      - agents: [20, 200, 2000]
    role_sorter: $sorter
    framework_sorter: $sorter
    answer: keep
    cycles: 2
    agents:
      - {name: agent, instances: $agents, resources: "cpus:2;mem:2048;disk:2048"}
    frameworks:
      - name: framework
        instances: $agents
        instances_per_role: 2
        roles: ["role-{i}"]
        guarantees: $quota
        limits: $quota

  - name: DeclineOffers
    sweep:
      - &agents
        agents: [1000, 5000, 10000, 20000, 30000, 50000]
      - frameworks: [1, 50, 100, 200, 500, 1000, 3000, 6000]
        cycles: [2, 100, 200, 400, 1000, 2000, 6000, 12000]
    routine: [2, 4]
    frameworks_first: true
    answer: decline
    refuse_seconds: 2147483647
    cycles: $cycles
    agents:
      - name: agent
        instances: $agents
        resources: &agent "cpus:24;mem:4096;disk:4096;ports:[31000-32000]"
        used: "cpus:16;mem:2014;disk:1024;ports:[31000-31000,31002-31002,31004-31004,31006-31006,
          31008-31008,31010-31010,31012-31012,31014-31014,31016-31016,31018-31018,31020-31020,
          31022-31022,31024-31024,31026-31026,31028-31028,31030-32000]"
    frameworks: &frameworks
      - {name: framework, instances: $frameworks, roles: ["*"]}
    published:
      - {case: 21, add_agents: 1.61, add_frameworks: 0.04, cycle: 1.06}
      - {case: 22, add_agents: 3.3, add_frameworks: 0.17, cycle: 2.5}

  - name: SuppressOffers
    sweep: &sizes
      - *agents
      - frameworks: [1, 50, 100, 200, 500, 1000, 3000, 6000]
    routine: [2, 12, 21]
    frameworks_first: true
    answer: decline
    suppress_percent: 20
    cycles: 5
    agents:
      - name: agent
        instances: $agents
        resources: *agent
        used: "cpus:16;mem:1024;disk:1024;ports:[31000-31000,31002-31002,31004-31004,31006-31006,
          31008-31008,31010-31010,31012-31012,31014-31014,31016-31016,31018-31018,31020-31020,
          31022-31022,31024-31024,31026-31026,31028-31028,31030-32000]"
    frameworks: *frameworks

  - name: AllocatorBacklog
    sweep: *sizes
    routine: [2, 12, 21]
    frameworks_first: true
    answer: keep
    revive: true
    cycles: 0
    agents:
      - {name: agent, instances: $agents, resources: *agent}
    frameworks: *frameworks
