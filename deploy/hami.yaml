# Apply this after stowplan.yaml if stowplan schedules pods onto nodes that HAMi manages. HAMi's node
# agent needs a lock in the node's annotations. Kubernetes cannot limit "patch" to one annotation, so
# other clusters are better off without this rule. HAMi also leaves its quotas to the scheduler.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stowplan-hami
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stowplan-hami
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: stowplan-hami}
subjects:
  - {kind: ServiceAccount, name: stowplan, namespace: kube-system}
