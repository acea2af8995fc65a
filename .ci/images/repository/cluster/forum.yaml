apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: forum
  namespace: flux-system
spec:
  interval: 10m
  path: ./plain/shop
  prune: true
  targetNamespace: forum
  sourceRef: {kind: GitRepository, name: flux-system}
