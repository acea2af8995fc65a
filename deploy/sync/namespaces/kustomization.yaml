# A directory for each namespace. The daemon can write only where a team lets it in with ../team.
resources:
  - ../base
  - rights.yaml
