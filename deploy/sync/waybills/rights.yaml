apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorline-sync-waybills
rules:
  - apiGroups: [kube-applier.io]
    resources: [waybills]
    verbs: [list, watch]
  - apiGroups: [kube-applier.io]
    resources: [waybills/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, list]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [kube-applier-delegate-token, kube-applier-git-ssh, kube-applier-strongbox-keyring]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: moorline-sync-waybills
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: moorline-sync-waybills
subjects:
  - kind: ServiceAccount
    name: moorline-sync
    namespace: moorline-sync
