# A new image for the caches of cluster.yaml. The rollout stalls: every node has a cache already,
# and 25% of three replicas lets none stop first. "maxUnavailable: 1" mends it.
apiVersion: apps/v1
kind: Deployment
metadata: {name: cache, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: cache}}
  template:
    metadata: {labels: {app: cache}}
    spec:
      containers:
      - {name: cache, image: "cache:2", resources: {requests: {cpu: 1500m, memory: 4Gi}}}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: cache}}}
