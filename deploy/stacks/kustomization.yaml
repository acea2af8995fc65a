# The controller of template stacks. `moorline stack install` adds the CRDs, and each stack's rights.
resources:
  - controller.yaml
  - rights.yaml
