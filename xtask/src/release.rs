//! One chart as a release of Helm's, or as an app of moorline's.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use moorline_sandbox::Access;

use crate::binary::isolated;

/// The name of the release, of the app and of their namespace.
const NAME: &str = "app";

/// The two programs, and a chart for them.
pub(crate) struct Release<'a> {
    pub(crate) moorline: &'a Path,
    pub(crate) helm: &'a Path,
    pub(crate) home: &'a Path,
    pub(crate) chart: &'a Path,
    /// Flags for values, which both programs spell alike.
    pub(crate) values: Vec<OsString>,
}

impl Release<'_> {
    pub(crate) fn helm_template(&self) -> Command {
        let mut command = isolated(self.helm, self.home);
        command.args(["template", "-n", NAME, NAME]).arg(self.chart).args(&self.values);
        command
    }

    pub(crate) fn helm_upgrade(&self, cluster: &Access) -> Command {
        let mut command = isolated(self.helm, self.home);
        command.args(["upgrade", "--install", "--create-namespace", "-n", NAME, NAME]).arg(self.chart);
        command.args(&self.values).env("KUBECONFIG", cluster.kubeconfig());
        command
    }

    /// Like Helm, it awaits only hooks.
    pub(crate) fn apply(&self, cluster: &Access) -> Command {
        let mut command = isolated(self.moorline, self.home);
        command.args(["apply", "--helm=4", "--no-wait", "--create-namespace", "-n", NAME, "--app", NAME]);
        command.arg("-f").arg(self.chart).args(&self.values);
        command.env("MOORLINE_HELM", "builtin").env("KUBECONFIG", cluster.kubeconfig());
        command
    }

    pub(crate) fn import(&self, cluster: &Access) -> Command {
        let mut command = self.apply(cluster);
        command.arg(format!("--import=helm:{NAME}/{NAME}"));
        command
    }
}
