//! Times one program.

use std::fs;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

const MEMORY_INTERVAL: Duration = Duration::from_millis(10);

pub(super) struct Sample {
    pub(super) time: Duration,
    pub(super) ended: Instant,
    pub(super) peak_mib: u64,
    pub(super) stdout: String,
}

/// From the start of the process to its exit, which must be a success.
pub(super) fn measure(command: &mut Command) -> Result<Sample> {
    measure_exit(command, 0)
}

/// The same, for a process that must exit with `code`.
pub(super) fn measure_exit(command: &mut Command, code: i32) -> Result<Sample> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let start = Instant::now();
    let child = command.spawn().with_context(|| format!("cannot run {command:?}"))?;
    let (pid, (running, exited)) = (child.id(), mpsc::channel::<()>());
    let memory = thread::spawn(move || {
        let mut peak = 0;
        while exited.recv_timeout(MEMORY_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            peak = peak.max(memory_mib(pid, "VmHWM").unwrap_or_default());
        }
        peak
    });
    let output = child.wait_with_output()?;
    let ended = Instant::now();
    drop(running);
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|text| String::from_utf8_lossy(&text).into_owned());
    ensure!(output.status.code() == Some(code), "{command:?} failed:\n{stdout}{stderr}");
    Ok(Sample { time: ended - start, ended, peak_mib: memory.join().unwrap_or_default(), stdout })
}

/// `getrusage` will not do: a child's figure there starts from its parent's.
pub(super) fn memory_mib(pid: u32, field: &str) -> Result<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let kib = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1));
    Ok(kib.context("the process has ended")?.parse::<u64>()?.div_ceil(1024))
}

/// The processor time of all children that have been waited for, which the kernel counts in hundredths of a second.
pub(super) fn children_processor_time() -> Result<Duration> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    // After the program's name come `cutime` and `cstime`, in the 14th and 15th place.
    let ticks = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(13).take(2);
    Ok(Duration::from_millis(10 * ticks.map(str::parse::<u64>).sum::<Result<u64, _>>()?))
}
