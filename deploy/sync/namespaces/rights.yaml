apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorline-sync
rules:
  # `get` is enough. With `list` and `watch` too, a changed annotation takes effect at once.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: moorline-sync
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: moorline-sync
subjects:
  - kind: ServiceAccount
    name: moorline-sync
    namespace: moorline-sync
