# The daemon, with no rights at all. The overlays beside this directory give it some.
namespace: moorline-sync
resources:
  - daemon.yaml
