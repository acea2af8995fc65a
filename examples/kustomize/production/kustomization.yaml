# moorline rehearse -f examples/kustomize/production
namespace: production
resources:
  - namespace.yaml
  - ../base
replicas:
  - {name: web, count: 3}
configMapGenerator:
  - name: web
    behavior: merge
    literals:
      - GREETING=welcome
