# What the controller may do in the cluster: the role below, and the one that each installed stack brings.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorline-stacks
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        moorline.dev/aggregate-to-stacks: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorline-stacks-base
  labels:
    moorline.dev/aggregate-to-stacks: "true"
rules:
  - apiGroups: [stacks.crossplane.io, packages.crossplane.io]
    resources: [stackdefinitions]
    verbs: [get, list, watch]
  - apiGroups: [stacks.crossplane.io, packages.crossplane.io]
    resources: [stackdefinitions/status]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # To judge readiness and say why it fails, and for the guards.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods, events, namespaces, persistentvolumeclaims]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get, list]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: moorline-stacks
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: moorline-stacks}
subjects:
  - {kind: ServiceAccount, name: moorline-stacks, namespace: moorline-stacks}
---
# The inventories and the Lease.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: moorline-stacks
  namespace: moorline-stacks
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: moorline-stacks
  namespace: moorline-stacks
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: moorline-stacks}
subjects:
  - {kind: ServiceAccount, name: moorline-stacks, namespace: moorline-stacks}
