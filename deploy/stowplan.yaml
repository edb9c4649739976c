# Runs stowplan as a second scheduler. Set the image to one that you built from
# deploy/Containerfile.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: stowplan
  namespace: kube-system
---
# This role is all that --shadow needs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stowplan-read
rules:
  - apiGroups: [""]
    resources:
      - namespaces
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - replicationcontrollers
      - services
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [podgroups, priorityclasses]
    verbs: [list, watch]
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups, queues]
    verbs: [list, watch]
  - apiGroups: [topology.volcano.sh]
    resources: [hypernodes]
    verbs: [list, watch]
  - apiGroups: [scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [list, watch]
  # Only the usage plugin reads these metrics.
  - apiGroups: [metrics.k8s.io]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [custom.metrics.k8s.io]
    resources: [nodes/node_cpu_usage_avg, nodes/node_memory_usage_avg]
    verbs: [get]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceclaims, resourceslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stowplan-write
rules:
  - apiGroups: [""]
    resources: [pods/binding]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # Pods are deleted to preempt them, and to release a gang that is only partly bound.
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  # These objects are patched to bind volumes that wait for their first consumer.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [patch]
  # Claims are written to allocate devices. From 1.36 on, that needs resourceclaims/binding too.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims, resourceclaims/binding, resourceclaims/status]
    verbs: [get, patch, update]
  # A pod whose extended resources a DeviceClass serves gets a claim, which the pod owns.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [create, delete]
  - apiGroups: [""]
    resources: [pods/finalizers]
    verbs: [update]
  # Older CRDs have no status subresource, so the PodGroup itself is patched.
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups, podgroups/status, queues/status]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: stowplan-lease
  namespace: kube-system
rules:
  # Kubernetes cannot limit "create" by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [stowplan]
    verbs: [get, update]
  # Only --fair-share-half-life needs this. It creates the ConfigMap by a patch, which has the name.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [stowplan-fair-share]
    verbs: [create, get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stowplan-read
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: stowplan-read}
subjects: [{kind: ServiceAccount, name: stowplan, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stowplan-write
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: stowplan-write}
subjects: [{kind: ServiceAccount, name: stowplan, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: stowplan-lease
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: stowplan-lease}
subjects: [{kind: ServiceAccount, name: stowplan, namespace: kube-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stowplan
  namespace: kube-system
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: stowplan}
  template:
    metadata:
      labels: {app.kubernetes.io/name: stowplan}
    spec:
      serviceAccountName: stowplan
      priorityClassName: system-cluster-critical
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: stowplan}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: stowplan
          image: localhost/stowplan:0.1.0
          args: [run, "--listen=:10269"]
          ports: [{name: metrics, containerPort: 10269}]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: stowplan
  namespace: kube-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: stowplan}
