format: 1
suite: mesos
cases:
  - name: Mine/{agents}
    repeat: 2
    sweep:
      - agents: [10, 20]
    agents:
      - {name: big, instances: $agents, resources: "cpus:32;mem:65536", used: "cpus:4"}
    frameworks:
      - {name: team, instances: 4, roles: ["team-{i}"], task: "cpus:2;mem:512", max_tasks: 5}
    suppress_when_done: true
