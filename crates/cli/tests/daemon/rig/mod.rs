//! A repository, a cluster and a daemon for each test.

mod cluster;
mod daemon;
mod repository;

pub(crate) use moorline_sandbox::testing::{Proxy, eventually};

pub(crate) use self::{
    cluster::{ENABLED, Team, deploy, deployed_identity, kubectl},
    daemon::{Daemon, Launch},
    repository::Repository,
};

pub(crate) fn config_map(name: &str, value: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  value: {value:?}\n")
}

pub(crate) fn secret(name: &str, value: &str) -> String {
    format!("apiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\nstringData:\n  value: {value:?}\n")
}

/// `outcome` is what the sandbox's node makes of its Pod, such as `ready` or `never-ready`.
pub(crate) fn deployment(name: &str, outcome: &str) -> String {
    format!(
        "apiVersion: apps/v1
kind: Deployment
metadata:
  name: {name}
spec:
  selector:
    matchLabels: {{app: {name}}}
  template:
    metadata:
      labels: {{app: {name}}}
      annotations: {{sandbox.moorline.dev/outcome: {outcome}}}
    spec:
      containers:
        - {{name: main, image: example.com/{name}}}
"
    )
}

/// The paths of the requests that changed something, or could have.
pub(crate) fn writes(proxy: &Proxy) -> Vec<String> {
    proxy.writes().into_iter().filter(|request| !request.is_dry_run()).map(|request| request.path).collect()
}
