# For: stowplan size --node-types examples/node-types.yaml
format: 1
types:
- {name: small, like: n1, price: 0.19}
- {name: large, like: n1, price: 0.68, resources: {cpu: 16, memory: 64Gi}}
- name: gpu
  price: 2.90
  resources: {cpu: 16, memory: 64Gi, nvidia.com/gpu: 2}
  labels: {accelerator: l4}
  taints: ["nvidia.com/gpu:NoSchedule"]
  zones: [west]
