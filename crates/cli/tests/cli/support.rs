//! A user's directory, with a namespace of the shared sandbox as their cluster.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use moorline_sandbox::testing::{self, Namespace, PATIENCE, Program, Proxy};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

pub(crate) const MOORLINE: &str = env!("CARGO_BIN_EXE_moorline");

pub(crate) fn example(name: &str) -> String {
    format!("{}/../../examples/{name}", env!("CARGO_MANIFEST_DIR"))
}

pub(crate) fn config_map(name: &str, value: &str) -> String {
    format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  key: \"{value}\"\n")
}

/// `outcome` is what the simulated node makes of its Pod.
pub(crate) fn deployment(name: &str, outcome: &str) -> String {
    format!(
        "---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {name}
spec:
  replicas: 1
  selector: {{matchLabels: {{app: {name}}}}}
  template:
    metadata:
      labels: {{app: {name}}}
      annotations: {{sandbox.moorline.dev/outcome: {outcome}}}
    spec:
      containers: [{{name: main, image: \"web:1\"}}]
"
    )
}

/// A Job with these annotations, in flow style. `outcome` is what the simulated node makes of its Pod.
pub(crate) fn job(name: &str, annotations: &str, outcome: &str) -> String {
    format!(
        "---
apiVersion: batch/v1
kind: Job
metadata:
  name: {name}
  annotations: {{ {annotations} }}
spec:
  backoffLimit: 0
  template:
    metadata:
      annotations: {{sandbox.moorline.dev/outcome: '{outcome}'}}
    spec:
      restartPolicy: Never
      containers: [{{name: main, image: tools}}]
"
    )
}

/// `data` is lines of `stringData`, with `;` between them.
pub(crate) fn secret(name: &str, data: &str) -> String {
    let data = data.replace("; ", "\n  ");
    format!("---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\nstringData:\n  {data}\n")
}

/// A CRD of the kind `Widget` in `group`, whose objects hold anything.
pub(crate) fn widget_crd(group: &str, stored: &str) -> String {
    let version = |name| {
        let schema = "{openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}";
        format!("    - {{name: {name}, served: true, storage: {}, schema: {schema}}}\n", name == stored)
    };
    format!(
        "---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.{group}
spec:
  group: {group}
  scope: Namespaced
  names: {{kind: Widget, plural: widgets}}
  versions:
{}{}",
        version("v1"),
        version("v2")
    )
}

pub(crate) fn widget(group: &str, phase: &str) -> String {
    format!("---\napiVersion: {group}/v1\nkind: Widget\nmetadata:\n  name: one\nspec:\n  phase: {phase}\n")
}

/// Replaces the word `NS`, and not those letters in the random name of a temporary file.
fn fill(text: &str, namespace: &str) -> String {
    let piece = |piece: &str| match piece.strip_prefix("NS") {
        Some(rest) if !rest.starts_with(char::is_alphanumeric) => format!("{namespace}{rest}"),
        _ => piece.to_owned(),
    };
    text.split_inclusive(|character: char| !character.is_alphanumeric()).map(piece).collect()
}

pub(crate) struct Desk {
    dir: TempDir,
    pub(crate) kubeconfig: PathBuf,
    namespace: Option<Namespace<'static>>,
}

impl Desk {
    /// With no cluster: its kubeconfig does not exist.
    pub(crate) fn offline() -> Self {
        let dir = tempfile::tempdir().unwrap();
        Self { kubeconfig: dir.path().join("no-kubeconfig"), dir, namespace: None }
    }

    pub(crate) fn new(prefix: &str) -> Self {
        let namespace = testing::block_on(testing::namespace(prefix));
        Self { kubeconfig: namespace.kubeconfig().to_owned(), namespace: Some(namespace), ..Self::offline() }
    }

    pub(crate) fn namespace(&self) -> &Namespace<'static> {
        self.namespace.as_ref().unwrap()
    }

    /// The name of the namespace, which no other test uses for anything. `NS` in a command line, a file or an
    /// expected text stands for it.
    pub(crate) fn name(&self) -> &str {
        self.namespace.as_ref().map_or("NS", Namespace::name)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, fill(content, self.name())).unwrap();
    }

    /// A program with this desk's directory and kubeconfig.
    pub(crate) fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.dir).env("KUBECONFIG", &self.kubeconfig).stdin(Stdio::null());
        for name in
            ["NO_COLOR", "CLICOLOR", "CLICOLOR_FORCE", "CI", "MOORLINE_LOG", "KUBERNETES_SERVICE_HOST"]
        {
            command.env_remove(name);
        }
        // The user's own keys, logins and cache play no part.
        let own = ["XDG_CONFIG_HOME", "DOCKER_CONFIG", "STRONGBOX_HOME", "MOORLINE_CACHE"];
        command.envs(own.map(|name| (name, self.path(".own").join(name))));
        command.env("MOORLINE_SANDBOX_DIR", self.path(".sandbox")).env("TERM", "xterm");
        command
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = self.program(MOORLINE);
        command.args(fill(line, self.name()).split_whitespace());
        // Helm and kustomize are found only by the tests that ask for them.
        command.env("PATH", self.path(".bin"));
        command
    }

    /// Puts a program where [`Self::command`] finds it.
    pub(crate) fn install(&self, program: Program) {
        fs::create_dir_all(self.path(".bin")).unwrap();
        std::os::unix::fs::symlink(testing::program(program), self.path(".bin").join(program.name()))
            .unwrap();
    }

    pub(crate) fn spawn(&self, command: &mut Command) -> Running {
        let (out, err) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let child = command.stdout(out.reopen().unwrap()).stderr(err.reopen().unwrap()).spawn().unwrap();
        Running { child, out, err, namespace: self.name().to_owned() }
    }

    pub(crate) fn start(&self, line: &str) -> Running {
        self.spawn(&mut self.command(line))
    }

    pub(crate) fn run(&self, line: &str) -> Ran {
        self.start(line).finish()
    }

    pub(crate) fn run_with_input(&self, line: &str, file: &str) -> Ran {
        self.spawn(self.command(line).stdin(File::open(self.path(file)).unwrap())).finish()
    }

    /// Runs on a pseudo-terminal, which util-linux's `script` provides. Both streams arrive as standard output.
    pub(crate) fn start_at_terminal(&self, line: &str) -> Running {
        let line = format!("exec '{MOORLINE}' {}", fill(line, self.name()));
        let arguments = ["--quiet", "--return", "--command", &line, "/dev/null"];
        self.spawn(self.program("script").args(arguments).env("SHELL", "/bin/sh").stdin(Stdio::piped()))
    }

    /// Writes `app.yaml`, and applies it as the app `NS`.
    pub(crate) fn apply(&self, manifests: &str, flags: &str) -> Ran {
        self.write("app.yaml", manifests);
        self.run(&format!("apply -f app.yaml --app NS {flags}"))
    }

    /// Writes the chart `chart`, of one template.
    pub(crate) fn chart(&self, template: &str) {
        self.write("chart/Chart.yaml", "apiVersion: v2\nname: sample\nversion: 1.0.0\n");
        self.write("chart/values.yaml", "colour: red\noutcome: succeed\n");
        self.write("chart/templates/all.yaml", template);
    }

    /// Adds a Deployment to the chart, whose Pods have the checksum of its other template.
    pub(crate) fn chart_with_checksum(&self, template: &str) {
        self.chart(template);
        let sum = "sum: {{ include (print .Template.BasePath `/all.yaml`) . | sha256sum }}, sandbox.";
        self.write("chart/templates/web.yaml", &deployment("web", "ready").replace("sandbox.", sum));
    }

    /// Applies the chart as the app `NS`.
    pub(crate) fn apply_chart(&self, flags: &str) -> Ran {
        self.run(&format!("apply -f chart --app NS --stable-for 0s {flags}"))
    }

    /// Expects that the chart's diff is empty, and that its apply writes nothing.
    #[track_caller]
    pub(crate) fn assert_chart_is_settled(&self, flags: &str) {
        let proxy = Proxy::new(self.namespace());
        let flags = format!("{flags} --kubeconfig {}", proxy.kubeconfig().display());
        self.apply_chart(&flags).exits(0).omits("warning").omits("NOTES");
        assert_eq!(Vec::from_iter(proxy.writes().into_iter().map(|write| write.path)), [""; 0]);
        self.run(&format!("diff -f chart --app NS {flags}")).exits(0).omits("warning");
    }

    /// Runs `helm upgrade --install` on the chart, for the release `NS`.
    #[track_caller]
    pub(crate) fn helm(&self, flags: &str) {
        self.tool(testing::program(Program::Helm4), &format!("upgrade --install NS chart {flags}"));
    }

    /// Runs another program, and gives what it prints.
    #[track_caller]
    pub(crate) fn tool(&self, program: impl AsRef<Path>, line: &str) -> String {
        let mut command = self.program(program);
        command.env("HOME", self.path(".home")).env("SSL_CERT_FILE", self.path("ca.crt"));
        self.spawn(command.args(fill(line, self.name()).split_whitespace())).finish().exits(0).out
    }

    /// Runs kubectl as the administrator, and gives what it prints.
    #[track_caller]
    pub(crate) fn kubectl(&self, line: &str) -> String {
        let mut command = self.program(testing::program(Program::Kubectl));
        let kubeconfig =
            self.namespace.as_ref().map_or(self.kubeconfig.as_path(), |admin| admin.kubeconfig());
        command.env("KUBECONFIG", kubeconfig).arg("--cache-dir").arg(self.path(".kube"));
        self.spawn(command.args(fill(line, self.name()).split_whitespace())).finish().exits(0).out
    }

    /// One field of an object such as `configmap/web`; empty if there is no such object.
    pub(crate) fn field(&self, object: &str, path: &str) -> String {
        self.kubectl(&format!("get {object} --ignore-not-found -o jsonpath={{{path}}}"))
    }

    pub(crate) fn uid(&self, object: &str) -> String {
        self.field(object, ".metadata.uid")
    }

    pub(crate) fn has(&self, object: &str) -> bool {
        !self.uid(object).is_empty()
    }

    pub(crate) fn secret_value(&self, name: &str, key: &str) -> String {
        let encoded = self.field(&format!("secret/{name}"), &format!(".data.{key}"));
        String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap()
    }

    /// What the Pods of the Deployment `web` are made from. They restart when it changes.
    pub(crate) fn pod_template(&self) -> String {
        self.field("deployment/web", ".spec.template")
    }
}

/// Takes the sandbox down even if the test fails, since nothing else would.
pub(crate) struct Down<'a>(pub(crate) &'a Desk);

impl Drop for Down<'_> {
    fn drop(&mut self) {
        self.0.run("sandbox down");
    }
}

/// A program under way. It is killed if its test fails.
pub(crate) struct Running {
    child: Child,
    out: NamedTempFile,
    err: NamedTempFile,
    namespace: String,
}

impl Running {
    /// Waits until either stream has shown `text`.
    #[track_caller]
    pub(crate) fn await_text(&mut self, text: &str) {
        let text = fill(text, &self.namespace);
        let deadline = Instant::now() + PATIENCE;
        loop {
            let has_ended = self.child.try_wait().unwrap().is_some();
            let printed = self.printed().concat();
            if printed.contains(&text) {
                return;
            }
            assert!(!has_ended && Instant::now() < deadline, "{text:?} never came:\n{printed}");
            thread::sleep(Duration::from_millis(50));
        }
    }

    pub(crate) fn types(&mut self, keys: &str) {
        self.child.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub(crate) fn finish(mut self) -> Ran {
        // `wait` would close it first, and `script` would pass that on as an answer.
        let _keyboard = self.child.stdin.take();
        let code = self.child.wait().unwrap().code();
        let [out, err] = self.printed();
        Ran { code, out, err, namespace: self.namespace.clone() }
    }

    fn printed(&self) -> [String; 2] {
        [&self.out, &self.err].map(|file| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// A program that has ended.
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) out: String,
    pub(crate) err: String,
    namespace: String,
}

impl Ran {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.both());
        self
    }

    /// Standard output has `text`.
    #[track_caller]
    pub(crate) fn prints(self, text: &str) -> Self {
        assert!(self.out.contains(&fill(text, &self.namespace)), "no {text:?} in {}", self.both());
        self
    }

    /// Standard error has `text`.
    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(self.err.contains(&fill(text, &self.namespace)), "no {text:?} in {}", self.both());
        self
    }

    /// Neither stream has `text`.
    #[track_caller]
    pub(crate) fn omits(self, text: &str) -> Self {
        assert!(!self.both().contains(&fill(text, &self.namespace)), "{text:?} is in {}", self.both());
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error} in {}", self.both()))
    }

    pub(crate) fn json_lines(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn both(&self) -> String {
        format!("stdout:\n{}\nstderr:\n{}", self.out, self.err)
    }
}
