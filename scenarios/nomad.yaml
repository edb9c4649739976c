# Reproduces Nomad's scheduler benchmark, which times the first placement of a job. To change the
# cases, copy this file, edit it, and run `stowplan bench FILE`.
format: 1
suite: nomad
cases:
  - &job
    name: "{nodes} nodes {racks} racks {allocs} allocs {style}"
    sweep:
      - nodes: [1000, 5000, 10000]
      - &racks {racks: [10, 25, 50, 75]}
      - &allocs {allocs: [300, 600, 900, 1200]}
      - &styles {style: [spread, no spread], spread: [true, false]}
    nodes: $nodes
    racks: $racks
    allocs: $allocs
    spread: $spread

  - {name: BenchmarkSchedulerExample, nodes: 5000, racks: 100, allocs: 600, spread: true}

  # Nomad has no such cases. Here the nodes differ in size.
  - <<: *job
    name: "5000 mixed nodes {racks} racks {allocs} allocs {style}"
    sweep: [*racks, *allocs, *styles]
    routine: []
    nodes: 5000
    mixed: true
