//! The `moorline` program that a task measures or packs.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

#[derive(clap::Args)]
pub(crate) struct Binary {
    /// Use this moorline, and do not make a release build
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

impl Binary {
    /// Its absolute path. It is built first, unless one was named.
    pub(crate) fn get(&self) -> Result<PathBuf> {
        self.get_for(None)
    }

    /// The same, where a build is for one of rustc's targets, or else for this machine.
    pub(crate) fn get_for(&self, target: Option<&str>) -> Result<PathBuf> {
        match &self.binary {
            Some(path) => path.canonicalize().with_context(|| format!("cannot find {}", path.display())),
            None => build(target),
        }
    }
}

/// The root of the repository.
pub(crate) fn workspace() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("")
}

/// A command that sees none of the user's settings, clusters or proxies.
pub(crate) fn isolated(program: impl AsRef<Path>, home: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    command.env_clear().env("HOME", home).envs(env::var_os("PATH").map(|path| ("PATH", path)));
    command
}

/// Runs a command to its end, and gives its standard output. A failure is an error.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

fn build(target: Option<&str>) -> Result<PathBuf> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(workspace()).stderr(Stdio::inherit());
    cargo.args(["build", "--release", "--locked", "--package=moorline", "--bin=moorline"]);
    cargo.args(target.map(|target| format!("--target={target}")));
    output(cargo.arg("--message-format=json-render-diagnostics"))?
        .lines()
        .find_map(|line| serde_json::from_str::<Value>(line).ok()?["executable"].as_str().map(PathBuf::from))
        .context("cargo built no program")
}
