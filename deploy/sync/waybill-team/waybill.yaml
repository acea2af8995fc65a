# Apply this in each namespace that the daemon is to manage. The binding is the limit of what git can do there.
apiVersion: kube-applier.io/v1alpha1
kind: Waybill
metadata:
  name: main
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kube-applier-delegate
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: kube-applier-delegate-token
  annotations:
    kubernetes.io/service-account.name: kube-applier-delegate
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kube-applier-delegate
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: admin
subjects:
  - kind: ServiceAccount
    name: kube-applier-delegate
