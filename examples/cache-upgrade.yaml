# A new image for the cache pods of cluster.yaml. The rollout stalls: no node may run a second cache
# pod, and the default maxUnavailable, 25% of three replicas, lets no old pod stop first.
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
