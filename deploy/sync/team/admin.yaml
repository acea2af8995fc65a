# Apply this in each namespace that the daemon is to manage.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: moorline-sync
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: admin
subjects:
  - kind: ServiceAccount
    name: moorline-sync
    namespace: moorline-sync
