# Three replicas that share the apps. List this under `components`, beside either layout.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rights.yaml
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/replicas, value: 3}
      - {op: replace, path: /spec/strategy/type, value: RollingUpdate}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --replicas}
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
