//! The contenders, and the cluster that each gets.

use std::fmt;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, ListParams};
use moorline_sandbox::{Access, Options, Sandbox};
use tempfile::TempDir;

use super::timing::{Sample, measure};
use super::tuning::Tuning;
use super::workload::Workload;
use super::{Bench, floor};
use crate::binary::isolated;

/// A new API server is busy with itself for a moment after it reports ready.
const SETTLE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub(super) enum Tool {
    #[value(skip)]
    Moorline,
    Floor,
    Kubectl,
    Helm,
}

impl Tool {
    pub(super) const PEERS: [Self; 3] = [Self::Floor, Self::Kubectl, Self::Helm];
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Moorline => "moorline",
            Self::Floor => "floor",
            Self::Kubectl => "kubectl",
            Self::Helm => "Helm 4",
        })
    }
}

/// A sandbox, and a home directory for the tools' caches.
pub(super) struct Arena<'a> {
    pub(super) sandbox: Sandbox,
    pub(super) tuning: Tuning,
    bench: &'a Bench,
    home: TempDir,
}

impl<'a> Arena<'a> {
    pub(super) async fn new(bench: &'a Bench, options: Options) -> Result<Self> {
        Ok(Self {
            sandbox: Sandbox::start(options).await?,
            tuning: Tuning::Default,
            bench,
            home: tempfile::tempdir()?,
        })
    }

    /// An API server with no controllers.
    pub(super) async fn bare(bench: &'a Bench) -> Result<Self> {
        Self::new(bench, Options::default().controllers(false)).await
    }

    /// Applies one object of each kind, which fills the server's caches and the tool's.
    pub(super) async fn warm_up(&self, tool: Tool, access: &Access) -> Result<()> {
        let workload = Workload::new("warm-up", 5)?;
        workload.write()?;
        self.apply(tool, &workload, access)?;
        tokio::time::sleep(SETTLE).await;
        Ok(())
    }

    /// Applies without waiting for readiness.
    pub(super) fn apply(&self, tool: Tool, workload: &Workload, access: &Access) -> Result<Sample> {
        let command = |program| {
            let mut command = isolated(program, self.home.path());
            command.env("KUBECONFIG", access.kubeconfig());
            command
        };
        match tool {
            Tool::Moorline => measure(self.moorline(workload, access).arg("--no-wait")),
            Tool::Floor => floor::apply(workload, access, self.home.path()),
            Tool::Kubectl => measure(
                command(&self.bench.kubectl).args(["apply", "--server-side", "-f"]).arg(workload.manifests()),
            ),
            Tool::Helm => measure(
                command(&self.bench.helm)
                    .args(["upgrade", "--install", &workload.name])
                    .arg(workload.chart()),
            ),
        }
    }

    pub(super) fn moorline(&self, workload: &Workload, access: &Access) -> Command {
        self.moorline_doing("apply", workload, access)
    }

    pub(super) fn moorline_doing(&self, verb: &str, workload: &Workload, access: &Access) -> Command {
        let mut command = isolated(&self.bench.moorline, self.home.path());
        command.args([verb, "--app", &workload.name, "--kubeconfig"]).arg(access.kubeconfig());
        command.arg("-f").arg(workload.manifests());
        self.tuning.edit_command(&mut command);
        command
    }

    /// Fails unless the cluster holds every object, so that no tool wins by doing less.
    pub(super) async fn verify(&self, workload: &Workload) -> Result<()> {
        let (prefix, mut found) = (format!("{}-", workload.name), 0);
        let kinds = [
            ("", "ServiceAccount"),
            ("", "ConfigMap"),
            ("", "Secret"),
            ("", "Service"),
            ("apps", "Deployment"),
        ];
        for (group, kind) in kinds {
            let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind));
            let api = Api::<DynamicObject>::all_with(self.sandbox.client(), &resource);
            let live = api.list_metadata(&ListParams::default().labels("app.kubernetes.io/name")).await?;
            let namespaces = live.iter().filter_map(|object| object.metadata.namespace.as_ref());
            found += namespaces.filter(|namespace| namespace.starts_with(&prefix)).count();
        }
        ensure!(found == workload.objects.len(), "{found} of {} objects exist", workload.objects.len());
        Ok(())
    }
}
