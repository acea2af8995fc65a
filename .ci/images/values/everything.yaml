# Every value, with text that YAML, a template or Kubernetes could take for something else.
image: {repository: registry.example.com/moorline, tag: "1.10", pullSecrets: ["1"]}
git:
  url: https://git.example.com/a.git#b
  ref: "1e3"
  path: "a: b\n- {{ .c }} $(HOME) \"d\""
  sshSecret: "2"
  basicAuthSecret: "no"
  webhookSecret: "null"
layout: project
project: "[a].yaml"
replicas: 2
rights: {namespaces: ["123", "true"], clusterWide: true}
signIn: {issuer: "https://id.example.com", clientID: "007", callbackURL: "https://sync.example.com", secret: "on"}
resources: {limits: {memory: 1Gi}}
port: 9090
extraArgs: [--workers, "4"]
extraEnv: [{name: DRY_RUN, value: "true"}]
extraVolumes: [{name: authority, configMap: {name: authority}}]
extraVolumeMounts: [{name: authority, mountPath: /etc/authority}]
nodeSelector: {platform: "yes"}
tolerations: [{key: platform, operator: Exists}]
