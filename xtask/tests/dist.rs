//! The release archive, used outside the checkout as `examples/ci/deploy.yaml` uses it.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use moorline_sandbox::testing::{self, Program, Proxy};
use serde_json::Value;

const WORKFLOW: &str = include_str!("../../examples/ci/deploy.yaml");

const DEPLOYMENT: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: 'web:1'}]}
";

/// As much of a GitHub runner as the workflow needs.
struct Runner {
    dir: tempfile::TempDir,
    workflow: Value,
}

impl Runner {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let runner = Self { dir, workflow: serde_saphyr::from_str(WORKFLOW).unwrap() };
        for name in ["temp", "deploy"] {
            fs::create_dir(runner.path(name)).unwrap();
        }
        runner
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.dir.path().join(relative)
    }

    fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap_or_default()
    }

    fn step(&self, id: &str, env: &[(&str, &str)]) -> Output {
        let steps = self.workflow["jobs"]
            .as_object()
            .unwrap()
            .values()
            .flat_map(|job| job["steps"].as_array().unwrap());
        let scripts =
            Vec::from_iter(steps.filter(|step| step["id"] == id).map(|step| step["run"].as_str().unwrap()));
        assert!(scripts.iter().all(|script| *script == scripts[0]), "the jobs differ in their step {id}");
        self.shell(scripts[0], env)
    }

    fn shell(&self, script: &str, env: &[(&str, &str)]) -> Output {
        let common = self.workflow["env"].as_object().unwrap();
        Command::new("bash")
            .args(["-e", "-c", script])
            .current_dir(self.dir.path())
            .env_clear()
            .env("HOME", self.dir.path())
            .env(
                "PATH",
                format!("{}{}", self.read("path").replace('\n', ":"), std::env::var("PATH").unwrap()),
            )
            .envs(
                [("RUNNER_TEMP", "temp"), ("GITHUB_PATH", "path"), ("GITHUB_ENV", "env")]
                    .map(|(name, file)| (name, self.path(file))),
            )
            .envs(common.iter().map(|(name, value)| (name, value.as_str().unwrap())))
            .envs(self.read("env").lines().filter_map(|line| line.split_once('=')))
            .envs(env.iter().copied())
            .output()
            .unwrap()
    }
}

#[track_caller]
fn stdout(output: Output) -> String {
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Packs a stand-in for the binary.
fn pack(runner: &Runner, target: &str) -> Output {
    stdout(runner.shell("echo 'not for this machine' > binary && chmod 700 binary", &[]));
    let mut dist = Command::new(env!("CARGO_BIN_EXE_xtask"));
    dist.current_dir(runner.dir.path());
    dist.args(["dist", "--binary=binary", "--out=dist", "--target", target]).output().unwrap()
}

#[test]
fn an_archive_is_named_for_its_target() {
    let runner = Runner::new();
    for (target, platform) in [
        ("x86_64-unknown-linux-gnu", "x86_64-linux"),
        ("x86_64-unknown-linux-musl", "x86_64-linux-musl"),
        ("aarch64-unknown-linux-gnu", "aarch64-linux"),
        ("aarch64-apple-darwin", "aarch64-macos"),
    ] {
        let archive = format!("dist/moorline-{}-{platform}.tar.gz", env!("CARGO_PKG_VERSION"));
        assert_eq!(stdout(pack(&runner, target)).trim(), archive);
    }
    let refused = pack(&runner, "x86_64-pc-windows-msvc");
    assert!(!refused.status.success());
    assert!(String::from_utf8_lossy(&refused.stderr).contains("there is no archive for"), "{refused:?}");
}

#[test]
fn the_same_binary_gives_the_same_archive() {
    let [first, second] = [Runner::new(), Runner::new()].map(|runner| {
        let archive = stdout(pack(&runner, "aarch64-apple-darwin"));
        let listing = stdout(runner.shell("tar -tvf dist/*.tar.gz", &[]));
        let has =
            |mode: &str, end: &str| listing.lines().any(|line| line.starts_with(mode) && line.ends_with(end));
        assert!(has("-rwxr-xr-x", "-macos/bin/moorline"), "{listing}");
        assert!(has("l", "-macos/bin/kubectl-moorline -> moorline"), "{listing}");
        fs::read(runner.path(archive.trim())).unwrap()
    });
    assert!(first == second, "the archives differ");
}

#[test]
#[ignore = "needs the whole workspace built"]
fn the_archive_serves_the_workflow() {
    let runner = Runner::new();
    let xtask = Path::new(env!("CARGO_BIN_EXE_xtask"));
    let mut dist = Command::new(xtask);
    dist.args(["dist", "--binary"])
        .arg(xtask.with_file_name("moorline"))
        .arg("--out")
        .arg(runner.path("dist"));
    let archive = stdout(dist.output().unwrap()).trim().to_owned();
    let (url, checksum) = (format!("file://{archive}"), fs::read_to_string(archive + ".sha256").unwrap());
    stdout(runner.shell("cd dist && sha256sum --check ./*.sha256", &[]));

    assert!(!runner.step("install", &[("URL", &url), ("SHA256", &"0".repeat(64))]).status.success());
    stdout(runner.step("install", &[("URL", &url), ("SHA256", &checksum[..64])]));
    assert!(runner.read("temp/share/man/man1/moorline-apply.1").contains("prune"));
    assert!(runner.read("temp/share/zsh/site-functions/_moorline").starts_with("#compdef moorline"));

    let proxy = Proxy::new(&testing::block_on(testing::namespace("recipe")));
    stdout(runner.step("connect", &[("CONTENT", &fs::read_to_string(proxy.kubeconfig()).unwrap())]));
    fs::write(runner.path("deploy/web.yaml"), DEPLOYMENT).unwrap();
    stdout(runner.step("diff", &[]));
    assert!(runner.read("temp/diff.md").contains("web:1"), "{}", runner.read("temp/diff.md"));
    assert!(proxy.writes().is_empty(), "{:?}", proxy.writes());

    fs::write(runner.path("deploy/web.yaml"), DEPLOYMENT.replace("web:1", "web:2")).unwrap();
    assert_eq!(runner.step("apply", &[]).status.code(), Some(3));
    fs::write(runner.path("deploy/web.yaml"), DEPLOYMENT).unwrap();
    stdout(runner.step("apply", &[]));
    let kubectl = testing::program(Program::Kubectl);
    let kubectl = |args| {
        stdout(runner.shell(&format!("\"$KUBECTL\" {args}"), &[("KUBECTL", kubectl.to_str().unwrap())]))
    };
    assert_eq!(kubectl("get deployment web -o jsonpath={.status.availableReplicas}"), "1");
    assert!(kubectl("moorline list").contains("shop"));
    stdout(runner.step("diff", &[]));

    // Input that a guard refuses, and input that cannot be read, both fail the pull request's check.
    for manifest in ["# nothing\n", "kind: [\n"] {
        fs::write(runner.path("deploy/web.yaml"), manifest).unwrap();
        assert!(!runner.step("diff", &[]).status.success(), "{manifest}");
    }
}
