//! Running the `git` program.

use std::{
    env,
    ffi::OsStr,
    fs, io,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use moorline_render::process;

use super::Error;
use crate::{Settings, Source, ssh, status::shorten};

/// A sidecar's checkout belongs to another user, and git heeds this setting only in a global file.
const CONFIG: &str = "[safe]\ndirectory = *\n";
/// Nothing runs in the background, and no program that a repository names runs at all.
const OVERRIDES: [&str; 5] = [
    "gc.auto=0",
    "maintenance.auto=false",
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.fsync=none",
];
/// Set when the daemon is started from a git hook or alias; they would point git at another repository.
const LOCATIONS: [&str; 4] = ["GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"];
const LONGEST_MESSAGE: usize = 2000;

#[derive(Clone)]
pub(super) struct Git {
    config: PathBuf,
    ssh: String,
    url: String,
    timeout: Duration,
}

/// One command, not yet started.
pub(super) struct Call {
    name: &'static str,
    command: Command,
    url: String,
    timeout: Duration,
}

impl Git {
    pub(super) fn new(settings: &Settings, work_dir: &Path) -> Self {
        let url = match &settings.source {
            Source::Repository { url, .. } => url.clone(),
            Source::Checkout(_) => String::new(),
        };
        let (config, ssh) = (work_dir.join("gitconfig"), ssh::command(&settings.ssh));
        Self { config, ssh, url, timeout: settings.fetch_timeout }
    }

    pub(super) fn write_config(&self) -> io::Result<()> {
        if self.config.exists() {
            return Ok(());
        }
        self.config.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(&self.config, CONFIG)
    }

    /// A command that sees none of the machine's settings, so that no filter or line-ending rule changes a file.
    pub(super) fn local(&self, name: &'static str) -> Call {
        let mut call = self.call(name);
        call.command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
        call.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_CONFIG_GLOBAL", &self.config)
    }

    /// A command with the operator's credentials, proxies and rules for addresses. It never prompts.
    pub(super) fn remote(&self, name: &'static str) -> Call {
        let mut call = self.call(name);
        for variable in LOCATIONS {
            call.command.env_remove(variable);
        }
        call.env("GIT_TERMINAL_PROMPT", "0").env("GIT_SSH_COMMAND", &self.ssh)
    }

    fn call(&self, name: &'static str) -> Call {
        let mut command = Command::new("git");
        command.args(OVERRIDES.into_iter().flat_map(|setting| ["-c", setting])).arg(name);
        Call { name, command, url: self.url.clone(), timeout: self.timeout }
    }
}

impl Call {
    pub(super) fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub(super) fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub(super) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub(super) fn within(mut self, directory: &Path) -> Self {
        self.command.current_dir(directory);
        self
    }

    /// What the command prints. However it ends, whatever it started ends too.
    pub(super) async fn run(self) -> Result<String, Error> {
        let message = match process::run(self.command, self.timeout).await {
            Ok(output) if output.status.success() => {
                return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
            }
            Ok(output) => format!("failed: {}", String::from_utf8_lossy(&output.stderr).trim()),
            Err(error @ process::Error::Timeout(_)) => format!("{error}; --fetch-timeout allows more"),
            Err(error) => error.to_string(),
        };
        Err(Error::Git {
            command: self.name,
            message: shorten(without_credentials(&message, &self.url), LONGEST_MESSAGE),
        })
    }
}

/// `text` without the password or token that `url` holds.
pub(crate) fn without_credentials(text: &str, url: &str) -> String {
    let credentials = url.split_once("://").and_then(|(scheme, rest)| {
        let (credentials, _) = rest.rsplit_once('@')?;
        // Over https, a token often stands in the place of the user's name.
        let secret = scheme.starts_with("http") || credentials.contains(':');
        Some(credentials).filter(|_| secret && !credentials.is_empty())
    });
    credentials
        .map_or_else(|| text.to_owned(), |credentials| text.replace(&format!("{credentials}@"), "***@"))
}
