# The rules that templates/rights.yaml grants.
namespaces:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
waybills:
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
inventories:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, patch, delete]
# The daemon's list of its apps, by which it finds orphans.
project:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, patch]
replicas:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, patch, list, delete]
