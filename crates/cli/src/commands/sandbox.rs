//! `moorline sandbox`

use std::{
    env,
    ffi::OsString,
    io::{self, IsTerminal},
    os::unix::process::ExitStatusExt,
    path::PathBuf,
    process,
};

use moorline_sandbox::{KubeVersion, Options, Sandbox, detached::Detached};
use rustix::process::{Pid, Signal, kill_process};

use super::Context;
use crate::{
    error::Error,
    exit::Exit,
    output::{Text, downloads, style},
};

const EXAMPLES: &str = "\
Examples:
  export KUBECONFIG=$(moorline sandbox up)
  moorline sandbox down
  moorline sandbox run -- kubectl get namespaces";

/// Start and stop a throwaway Kubernetes control plane on this machine
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Start a sandbox that stays up, and print the path of its kubeconfig
    #[command(
        after_help = "Examples:\n  export KUBECONFIG=$(moorline sandbox up)\n  moorline sandbox up --kube-version 1.33 --dir old-cluster"
    )]
    Up {
        #[command(flatten)]
        sandbox: SandboxFlags,
        #[command(flatten)]
        state: StateFlags,
    },
    /// Stop the sandbox that `up` started, and remove its data
    #[command(after_help = "Example:\n  moorline sandbox down")]
    Down(StateFlags),
    /// Run a command with KUBECONFIG set to a fresh sandbox, and exit as it does
    #[command(after_help = "Example:\n  moorline sandbox run -- kubectl get namespaces")]
    Run {
        #[command(flatten)]
        sandbox: SandboxFlags,
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND", help_heading = "Arguments")]
        command: Vec<OsString>,
    },
    /// The process that `up` leaves running
    #[command(hide = true)]
    Serve(StateFlags),
}

#[derive(clap::Args)]
#[command(next_help_heading = "Sandbox")]
pub(super) struct SandboxFlags {
    /// The Kubernetes minor version
    #[arg(long, value_name = "VERSION", default_value_t)]
    pub(super) kube_version: KubeVersion,
    /// Call admission webhooks; no Pod really runs, so they must be served on this machine
    #[arg(long)]
    webhooks: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Sandbox")]
struct StateFlags {
    /// The directory of the sandbox's state; use one for each sandbox that is up at the same time
    #[arg(long, env = "MOORLINE_SANDBOX_DIR", value_name = "DIR")]
    dir: Option<PathBuf>,
}

impl SandboxFlags {
    pub(super) async fn start(&self, context: &Context) -> Result<Sandbox, Error> {
        Ok(context.signals.unless_stopped(Sandbox::start(self.announce(context))).await??)
    }

    fn announce(&self, context: &Context) -> Options {
        let note = format!("starting a sandbox with Kubernetes {}", self.kube_version);
        context.console.err(Text::line(style::FAINT, note));
        Options::default()
            .version(self.kube_version)
            .webhooks(self.webhooks)
            .on_progress(downloads::display(&context.console))
    }
}

impl StateFlags {
    fn detached(&self) -> Result<Detached, Error> {
        Ok(Detached::new(self.dir.as_deref())?)
    }
}

pub(crate) async fn run(Args { command }: Args, context: &Context) -> Result<Exit, Error> {
    match command {
        Command::Up { sandbox, state } => up(&sandbox, &state.detached()?, context).await?,
        Command::Down(state) => {
            let was_up = context.signals.unless_stopped(state.detached()?.down()).await??;
            context.console.err(Text::line(
                style::PLAIN,
                if was_up { "the sandbox is down" } else { "no sandbox is up" },
            ));
        }
        Command::Run { sandbox, command } => {
            return run_in(&sandbox.start(context).await?, &command, context).await;
        }
        Command::Serve(state) => context.signals.unless_stopped(state.detached()?.serve()).await??,
    }
    Ok(Exit::Success)
}

async fn up(flags: &SandboxFlags, detached: &Detached, context: &Context) -> Result<(), Error> {
    let started = serve_in_background(flags, detached, context).await;
    if started.is_ok() {
        let note = "the sandbox is up until `moorline sandbox down`; set KUBECONFIG to:";
        context.console.err(Text::line(style::PLAIN, note));
    }
    // Also after an error: `export KUBECONFIG=$(moorline sandbox up)` goes on regardless, and an empty
    // KUBECONFIG would send the commands that follow to the user's real cluster.
    context.console.data(&format!("{}\n", detached.kubeconfig().display()));
    started
}

async fn serve_in_background(
    flags: &SandboxFlags,
    detached: &Detached,
    context: &Context,
) -> Result<(), Error> {
    let program =
        env::current_exe().map_err(|cause| Error::aborted(format!("cannot find this program: {cause}")))?;
    let mut server = process::Command::new(program);
    server.args(["sandbox", "serve", "--dir"]).arg(detached.dir());
    match context.signals.unless_stopped(detached.up(flags.announce(context), server)).await {
        Ok(started) => Ok(started.map(drop)?),
        Err(stopped) => detached.down().await.map_err(Error::from).and(Err(stopped)),
    }
}

async fn run_in(sandbox: &Sandbox, command: &[OsString], context: &Context) -> Result<Exit, Error> {
    let [program, arguments @ ..] = command else { return Err(Error::usage("name a command after `--`")) };
    let cannot_run = |cause| {
        Error::usage(format!("cannot run {}: {cause}", program.display()))
            .help("check its name, and that it is on PATH")
    };
    let mut child = tokio::process::Command::new(program)
        .args(arguments)
        .env("KUBECONFIG", sandbox.kubeconfig())
        .spawn()
        .map_err(cannot_run)?;
    let status = match context.signals.unless_stopped(child.wait()).await {
        Ok(status) => status,
        Err(_) => {
            let signal = context.signals.received().and_then(|number| Signal::from_named_raw(number.into()));
            // A terminal sends Ctrl-C to the child too, and a second one may mean more to it.
            let signal = signal.filter(|signal| *signal != Signal::INT || !io::stderr().is_terminal());
            let pid = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
            if let Some((pid, signal)) = pid.zip(signal) {
                kill_process(pid, signal).ok();
            }
            child.wait().await
        }
    }
    .map_err(cannot_run)?;
    let byte = |number: i32| u8::try_from(number).unwrap_or(u8::MAX);
    Ok(status.signal().map_or_else(
        || Exit::Program(byte(status.code().unwrap_or_default())),
        |number| Exit::Signal(byte(number)),
    ))
}
