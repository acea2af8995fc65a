# The variables of every template here.
name: web
replicas: 3
nothing: null
empty: ""
labels: {tier: front, app: "{{ name }}", "example.com/team": shop}
ports: [80, 443]
users:
  - {name: ada, uid: 2, groups: [dev, ops], admin: true}
  - {name: Bob, uid: 1, groups: [], admin: false}
base: &base {cpu: 100m, limits: {memory: 1Gi, cpu: 1}, args: [a, b]}
merged: {cpu: 200m, <<: *base}
scalars: [yes, No, ON, off, y, n, 0755, 0x1F, 0b11, 1_000, 1:30, 4.10, 1.0e+3, 0o755, 089, 1e3, 1.5e3, 4.10.18, ~,
          -0x10, +12, .5, -.5, 1., .inf, yEs, "yes", !!str 1, !!float 1, 0, 00, 1:30.5]
day: 2020-01-02
image: "{{ registry }}/{{ name }}:{{ tag | default('latest') }}"
registry: "registry.{{ domain }}"
domain: example.com
twice: "{{ replicas * 2 }}"
same_ports: "{{ ports }}"
as_text: " {{ replicas }}"
is_large: "{{ replicas > 2 }}"
from_block: "{% if replicas > 2 %}{{ ports }}{% endif %}"
no_output: "{% if false %}x{% endif %}"
own_parts: {host: db, url: "postgres://{{ own_parts.host }}", broken: "{{ not_there }}"}
dangling: "{{ not_there }}"
never_used: "{{ 1 / 0 }}"
loop_a: "{{ loop_b }}"
loop_b: "{{ loop_a }}"
doubled: "{{ name | regex_replace('(w)', '\\1\\1') }}"
alert: !unsafe "{{ $labels.instance }} is down"
script: |
  #!/bin/sh
  echo {{ name }}

  exit 0
secret: hunter2
