//! The programs that render: finding one, running it, and passing on what it says.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::{OsStr, OsString},
    io,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use moorline_manifest::{Origin, Problem, decode};
use regex::Regex;
use tempfile::TempDir;

use crate::{
    context::Context,
    jinja::fixed_regex,
    pipeline::blocking,
    process::{self, MAX_STDERR_BYTES},
};

const SEE_FOR_YOURSELF: &str = "run it yourself to see why";

/// All that a confined program sees of the environment: how to find programs and reach the network.
const INHERITED: [&str; 9] = [
    "PATH",
    "TMPDIR",
    "HTTPS_PROXY",
    "https_proxy",
    "NO_PROXY",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "GIT_SSL_CAINFO",
];

/// The ways in which Helm and kustomize quote their input, which may be a Secret.
static QUOTATIONS: LazyLock<Regex> = LazyLock::new(|| {
    fixed_regex(
        r#"(?sx)
        (?<lead> !!\w+\s | config:\s ) `.*`
        | (?<dump> literal\ sources?\ | node\ contents: | out\ of\ bounds\ for\ value\ | can't\ iterate\ over\x20
            | cannot\ parse\ template\  | set\ at\ the\ same\ time\n ) .*
        | (?<call> error\ calling\ (?:url|must|regex|semver)\w*:\ [^"`\n]* ) ["`] .*
        | (?<file> evalsymlink\ failure\ on\  | accumulating\ resources\ from\  ) '[^']* (?::\ |\n) .*
        | (?<env> env\ source\ files:\ \[[^\]]*\]:\  ) (?: line\ \[ | " ) .*
        | &?\{* map\[ [^\]\s]+ : .* \] \}*
        | map\[\w+\s?\{?\}?\]interface\ \{\}\{ .* \}
        | (?<anchor> unknown\ anchor\  ) '.*'
        | \{" .* \}
        | \[patch:\ .* \]
        | \bapiVersion:\ \S+ (?:\n|\\n) .*
        "#,
    )
});

/// What a program that succeeded printed.
pub(crate) struct Printed {
    pub(crate) text: String,
    pub(crate) warnings: Vec<Problem>,
}

/// What is added to the environment of child programs.
pub(crate) type Environment = BTreeMap<OsString, OsString>;

pub(crate) fn find(env: &Environment, name: &str) -> Option<PathBuf> {
    let search_path = env.get(OsStr::new("PATH")).cloned().or_else(|| std::env::var_os("PATH"));
    which::which_in_global(name, search_path).ok()?.next()
}

/// A command for the program `name`, with the environment that it may see, if it is installed.
pub(crate) fn command(context: &Context, name: &str) -> Option<Command> {
    let env = &context.options.env;
    let mut command = Command::new(find(env, name)?);
    if context.root().is_some() {
        command.env_clear().envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    }
    // In a process group of its own, a program that asked a question would only hang.
    command.env("GIT_TERMINAL_PROMPT", "0").envs(env);
    if context.root().is_some() {
        command.env("GIT_ALLOW_PROTOCOL", "https:ssh");
    }
    Some(command)
}

/// A temporary directory for a program to work in, which no other user can read.
pub(crate) fn private_directory_in(parent: &Path) -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.tempdir_in(parent)
}

/// Runs a renderer on the source at `origin`. `tidy` rewrites its messages.
pub(crate) async fn run(
    context: &Context,
    command: Command,
    origin: &Origin,
    tidy: impl FnOnce(&str) -> String + Send + 'static,
) -> Result<Printed, Problem> {
    let name =
        Path::new(command.get_program()).file_stem().unwrap_or_default().to_string_lossy().into_owned();
    tracing::debug!(program = name, source = %origin, "rendering");
    let output = process::run(command, context.options.timeout).await;
    let output = output
        .map_err(|error| Problem::new(origin.clone(), format_args!("{name} {error}; {SEE_FOR_YOURSELF}")))?;
    let mut said = if output.stderr.is_empty() {
        String::new()
    } else if output.stderr.len() < MAX_STDERR_BYTES {
        let said = without_quotations(&String::from_utf8_lossy(&output.stderr));
        blocking(move || tidy(&said)).await
    } else {
        // A quotation or a value that was cut short would not be recognised, and so not hidden.
        format!("its messages pass the limit of {} KiB; {SEE_FOR_YOURSELF}", MAX_STDERR_BYTES >> 10)
    };
    if let Some(root) = context.root() {
        said = said.replace(&format!("{}/", root.display()), "");
    }
    if !output.status.success() {
        let message = match said.trim().trim_start_matches("Error: ").trim_start_matches("error: ") {
            "" => format!("{name} failed with {}", output.status),
            said => format!("{name} failed: {said}"),
        };
        return Err(Problem::new(origin.clone(), message));
    }
    let lines = said.lines().map(|line| line.trim_start_matches(['#', ' '])).filter(|line| !line.is_empty());
    // kustomize repeats a warning for each base.
    let warnings = BTreeSet::from_iter(lines)
        .into_iter()
        .map(|line| Problem::new(origin.clone(), format_args!("{name}: {line}")))
        .collect();
    Ok(Printed { text: decode(&output.stdout, origin)?.into_owned(), warnings })
}

fn without_quotations(message: &str) -> String {
    QUOTATIONS.replace_all(message, "$lead$dump$call$file$anchor$env(content not shown)").into_owned()
}
