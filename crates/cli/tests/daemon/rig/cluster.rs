use std::{
    fs,
    io::Write,
    ops::Deref,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::OnceLock,
};

use k8s_openapi::api::core::v1::{self as core, ConfigMap};
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use moorline_sandbox::{
    Access, Sandbox,
    testing::{self, Namespace, Program},
};
use serde_json::{Value, json};

pub(crate) const ENABLED: (&str, &str) = ("kube-applier.io/enabled", "true");

/// A namespace, which as a path is its directory in the repository.
pub(crate) struct Team<'a>(Namespace<'a>);

impl Team<'static> {
    pub(crate) async fn enabled(prefix: &str) -> Self {
        Self::with(prefix, &[ENABLED]).await
    }

    pub(crate) async fn with(prefix: &str, annotations: &[(&str, &str)]) -> Self {
        Self::on(testing::shared(), prefix, annotations).await
    }
}

impl<'a> Team<'a> {
    pub(crate) async fn on(sandbox: &'a Sandbox, prefix: &str, annotations: &[(&str, &str)]) -> Self {
        let team = Self(Namespace::new(sandbox, prefix).await);
        team.annotate(annotations).await;
        team
    }

    pub(crate) async fn annotate(&self, annotations: &[(&str, &str)]) {
        let patch =
            Patch::Merge(json!({"metadata": {"annotations": Value::from_iter(annotations.iter().copied())}}));
        Api::<core::Namespace>::all(self.client())
            .patch(self.name(), &PatchParams::default(), &patch)
            .await
            .unwrap();
    }

    /// The value of a ConfigMap, if that exists.
    pub(crate) async fn value(&self, name: &str) -> Option<String> {
        let found = Api::<ConfigMap>::default_namespaced(self.client()).get_opt(name).await.unwrap();
        found?.data?.remove("value")
    }

    pub(crate) async fn gets(&self, name: &str, value: &str) {
        let what = format!("{}/{name} to be {value}", self.name());
        testing::eventually(&what, async || self.value(name).await.filter(|found| found == value)).await;
    }

    /// Runs kubectl in the namespace, as an administrator.
    pub(crate) fn kubectl(&self, arguments: &str) -> String {
        kubectl(self, arguments, "")
    }

    pub(crate) fn kubectl_apply(&self, manifest: &str) {
        kubectl(self, "apply -f -", manifest);
    }

    /// Runs the command that the page gives for an app.
    pub(crate) fn follow_advice(&self, app: &Value) {
        let (_, advice) = app["summary"]["message"].as_str().unwrap().split_once("moorline ").unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_moorline"));
        command.args(advice.split(' ')).arg("--yes").arg("--kubeconfig").arg(self.kubeconfig());
        assert!(command.output().unwrap().status.success());
    }

    pub(crate) fn has(&self, object: &str) -> bool {
        !self.kubectl(&format!("get {object} --ignore-not-found -o name")).is_empty()
    }
}

impl<'a> Deref for Team<'a> {
    type Target = Namespace<'a>;

    fn deref(&self) -> &Namespace<'a> {
        &self.0
    }
}

impl AsRef<Path> for Team<'_> {
    fn as_ref(&self) -> &Path {
        self.name().as_ref()
    }
}

pub(crate) fn kubectl(access: &Access, arguments: &str, input: &str) -> String {
    static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
    let mut command = Command::new(PROGRAM.get_or_init(|| testing::program(Program::Kubectl)));
    command.env_clear().env("HOME", access.kubeconfig().parent().unwrap()).current_dir(deploy(""));
    command.arg("--kubeconfig").arg(access.kubeconfig()).args(arguments.split(' '));
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "kubectl {arguments}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// A path in `deploy/sync`, which is also where kubectl runs.
pub(crate) fn deploy(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../deploy/sync").join(path)
}

/// Applies overlays of `deploy/sync`, and gives a kubeconfig with the rights that the daemon then has.
pub(crate) fn deployed_identity(sandbox: &Sandbox, overlays: &[&str]) -> PathBuf {
    for overlay in overlays {
        kubectl(sandbox, &format!("apply --server-side {overlay}"), "");
    }
    let mut config: Value = serde_json::from_slice(&fs::read(sandbox.kubeconfig()).unwrap()).unwrap();
    config["users"][0]["user"] =
        json!({"token": kubectl(sandbox, "create token moorline-sync -n moorline-sync", "")});
    config["contexts"][0]["context"]["namespace"] = json!("moorline-sync");
    let file = tempfile::NamedTempFile::new_in(sandbox.kubeconfig().parent().unwrap()).unwrap();
    serde_json::to_writer(&file, &config).unwrap();
    file.keep().unwrap().1
}
