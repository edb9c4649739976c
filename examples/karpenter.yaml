# Two full nodes of a Karpenter pool, which may add a third.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  limits: {cpu: 24}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: topology.kubernetes.io/zone, operator: In, values: [us-east-1a, us-east-1b]}
---
apiVersion: v1
kind: Node
metadata:
  name: node-a
  labels:
    karpenter.sh/nodepool: general
    karpenter.sh/capacity-type: on-demand
    node.kubernetes.io/instance-type: m6i.2xlarge
    topology.kubernetes.io/zone: us-east-1a
status:
  capacity: {cpu: 8, memory: 31Gi, pods: 58}
  allocatable: {cpu: 7910m, memory: 30Gi, pods: 58}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-a
  namespace: shop
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, controller: true}]
spec:
  nodeName: node-a
  containers: [{name: web, image: "web:1", resources: {requests: {cpu: 6}}}]
---
apiVersion: v1
kind: Node
metadata:
  name: node-b
  labels:
    karpenter.sh/nodepool: general
    karpenter.sh/capacity-type: on-demand
    node.kubernetes.io/instance-type: m6i.2xlarge
    topology.kubernetes.io/zone: us-east-1b
status:
  capacity: {cpu: 8, memory: 31Gi, pods: 58}
  allocatable: {cpu: 7910m, memory: 30Gi, pods: 58}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-b
  namespace: shop
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, controller: true}]
spec:
  nodeName: node-b
  containers: [{name: web, image: "web:1", resources: {requests: {cpu: 6}}}]
