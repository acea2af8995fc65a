//! Being process 1 of a container.
//!
//! Process 1 inherits every orphan, such as the ssh of a git that was stopped, and must reap it. It cannot
//! tell those from children that the daemon is waiting for. So the daemon runs as its child.

use std::{env, io, process::Command};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};
use tokio::signal::unix::{SignalKind, signal};

use crate::exit::Exit;

pub(super) fn is_process_one() -> bool {
    std::process::id() == 1
}

/// Runs this command again as a child, passes signals on to it, and reaps until it ends.
pub(super) async fn supervise() -> io::Result<Exit> {
    let mut deaths = signal(SignalKind::child())?;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut command = Command::new(env::current_exe()?);
    // In a group of its own, so that Ctrl-C at a terminal reaches it once and not twice.
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let daemon = Pid::from_child(&command.args(env::args_os().skip(1)).spawn()?);
    loop {
        tokio::select! {
            _ = terminate.recv() => kill_process(daemon, Signal::TERM)?,
            _ = interrupt.recv() => kill_process(daemon, Signal::INT)?,
            _ = deaths.recv() => {}
        }
        while let Some((process, status)) = wait(WaitOptions::NOHANG)? {
            if process == daemon {
                let code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
                return Ok(Exit::Program(code.and_then(|code| code.try_into().ok()).unwrap_or(u8::MAX)));
            }
        }
    }
}
