apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: moorline-sync-replicas
  namespace: moorline-sync
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, patch, list, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: moorline-sync-replicas
  namespace: moorline-sync
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: moorline-sync-replicas
subjects:
  - kind: ServiceAccount
    name: moorline-sync
    namespace: moorline-sync
