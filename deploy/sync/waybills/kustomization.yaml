# A Waybill for each namespace. The daemon writes only with the token that a team gives it in ../waybill-team.
resources:
  - ../base
  - crd.yaml
  - rights.yaml
patches:
  - target: {kind: Deployment}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --waybills
