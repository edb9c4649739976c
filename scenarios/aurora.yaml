# Reproduces the benchmarks of Apache Aurora's scheduler. To change them, copy this file, edit it,
# and run `stowplan bench FILE`. The published rates are from Aurora's commit messages, which name
# no hardware.
format: 1
suite: aurora
cases:
  - &fixture
    name: InsufficientResourcesScheduling
    hosts: 1000
    offer: {cpu_milli: 8000, ram_mb: 16384, disk_mb: 262144, ports: 1023}
    overhead: {cpu_milli: 250, ram_mb: 128}
    siblings: 0.25
    victims: 0.25
    running: &task {cpu_milli: 6000, ram_mb: 8192, disk_mb: 131072, tier: preferred}
    pending: {<<: *task, cpu_milli: 32000}
    operation: attempt
    operations: 10000
    changes: 10000
    published: 3448

  # The published rate is for 100 free offers, while this case has 500.
  - <<: *fixture
    name: ValueConstraintMismatchScheduling
    pending: &denied {<<: *task, constraints: [{attribute: host, values: [denied]}]}
    published: 22943

  - <<: *fixture
    name: LimitConstraintMismatchScheduling
    pending: &limited {<<: *task, constraints: [{attribute: host, limit: 0}]}
    published: 432

  # The published rate is for an older fixture.
  - &full
    <<: *fixture
    name: ClusterFullUtilization
    hosts: 10000
    siblings: 0.1
    victims: 0.9
    pending: *limited
    published: 65286

  # There are enough offers for 19,600 operations.
  - <<: *fixture
    name: FillCluster
    hosts: 200000
    siblings: 0.01
    victims: 0.01
    pending: *task
    pending_tasks: 10
    operations: 18000
    changes: 1500
    published: 87.6

  # This case follows Aurora 0.17, where no task may evict another.
  - &search
    <<: *full
    name: PreemptorSlotSearch
    sweep:
      - tasks: [1, 10, 100, 1000]
        rate: [41.8, 46.0, 44.2, 38.7]
    pending: *denied
    pending_tasks: $tasks
    operation: search
    operations: 1000
    changes: 1000
    published: $rate

  # This case follows later versions of Aurora, where every host has a victim.
  - <<: *search
    name: PreemptorSlotSearchWithVictims
    running: {<<: *task, tier: preemptible}

  # Aurora has no such benchmark. Here preemption slots are found and claimed, and the tasks launch.
  - <<: *full
    name: PreemptAndLaunch
    running: {<<: *task, tier: preemptible}
    pending: *task
    pending_tasks: 10
    operation: preempt
    operations: 400
    changes: 100
    published: null
