# Decides one gang that must stay within a tier of the network. Each node has 8 GPUs, and each member
# takes a whole node. To change the cases, copy this file, edit it, and run `stowplan bench FILE`.
format: 1
suite: topology
cases:
  - &gang
    name: Gang
    nodes: 5000
    tiers: [25, 250, 1250]
    percent_busy: 40
    members: 512
    highest_tier: 3

  - <<: *gang
    name: GangWithSubgroups
    subgroup_size: 8

  - <<: *gang
    name: GangWithPreemption
    percent_busy: 100

  - <<: *gang
    name: GangWithSubgroupsAndPreemption
    percent_busy: 100
    subgroup_size: 8
