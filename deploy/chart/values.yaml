image:
  repository: moorline
  # The chart's appVersion, if empty. It may end in @sha256:DIGEST.
  tag: ""
  # The names of Secrets.
  pullSecrets: []

git:
  # Required: an https, ssh or oci URL.
  url: ""
  # A branch, a tag or a commit; the repository's HEAD, if empty.
  ref: ""
  # The directory to start from.
  path: ""
  # Existing Secrets, in the daemon's namespace. This one has the keys `ssh-privatekey` and `known_hosts`.
  sshSecret: ""
  # The keys `username` and `password`. Only the host of `url` gets them.
  basicAuthSecret: ""
  # The key `secret`, which signs push webhooks.
  webhookSecret: ""

# directories, waybills, project or gitops. For waybills, first apply deploy/sync/waybills/crd.yaml.
layout: directories
# For the layout `project`: the project file.
project: moorline.yaml
# For the layout `gitops`: the path of the Flux or Argo CD definitions.
gitops: ""

# More than one share the apps.
replicas: 1

# By default the daemon deploys only where a team lets it in.
rights:
  # Existing namespaces in which it is `admin`.
  namespaces: []
  # Makes it `cluster-admin`, and so whoever can commit.
  clusterWide: false
  # For the layouts `project` and `gitops`: the existing namespace of the apps' inventories, whose ConfigMaps it may
  # then write. This moves no inventory. Empty for none.
  inventoryNamespace: moorline

# OpenID Connect for the page. It is on if there is an issuer.
signIn:
  issuer: ""
  clientID: ""
  callbackURL: ""
  # An existing Secret, whose key `secret` is the client's.
  secret: ""

resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}

# Where the page, the probes and the metrics are served. The Service has port 80.
port: 8080
hostNetwork: false

# As in a Pod. `moorline sync --help` lists the flags.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
nodeSelector: {}
tolerations: []
