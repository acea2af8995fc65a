apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sites.example.moorline.dev
spec:
  group: example.moorline.dev
  names: {kind: Site, plural: sites}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [page]
              properties:
                page: {type: string}
                replicas: {type: integer, minimum: 0}
                exposed: {type: boolean}
---
apiVersion: stacks.crossplane.io/v1alpha1
kind: StackDefinition
metadata:
  name: site
spec:
  behavior:
    crd: {apiVersion: example.moorline.dev/v1, kind: Site}
    engine: {type: jinja}
    source: {path: templates}
  permissionScope: Cluster
  permissions:
    rules:
      - {apiGroups: [""], resources: [configmaps, services], verbs: ["*"]}
      - {apiGroups: [apps], resources: [deployments], verbs: ["*"]}
