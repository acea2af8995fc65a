use std::{fs, path::Path, process::Command, time::Duration};

use moorline_render::process::{Error, run};
use moorline_sandbox::testing::{PATIENCE, eventually};

fn shell(script: &str, directory: &Path) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]).current_dir(directory);
    command
}

/// Waits for the script to write its own id, and that of a process that it left in the background.
async fn started(directory: &Path) -> (String, String) {
    eventually("the script to start", async || {
        let ids = fs::read_to_string(directory.join("ids")).ok()?;
        ids.strip_suffix('\n')?.split_once(' ').map(|(child, helper)| (child.into(), helper.into()))
    })
    .await
}

/// The helper is an orphan, which is for the system to reap.
async fn assert_ended((child, helper): (String, String)) {
    let state = |id: &str| fs::read_to_string(format!("/proc/{id}/stat")).ok();
    eventually("the child to be reaped", async || state(&child).is_none().then_some(())).await;
    eventually("the helper to end", async || {
        state(&helper).is_none_or(|stat| stat.contains(") Z ")).then_some(())
    })
    .await;
}

#[tokio::test]
async fn output_and_status_are_returned_and_helpers_end_with_the_program() {
    let directory = tempfile::tempdir().unwrap();
    let script = "sleep 600 & echo $$ $! > ids; cat; echo out; head -c 1000000 /dev/zero >&2; exit 3";
    let output = run(shell(script, directory.path()), PATIENCE).await.unwrap();
    assert_eq!(
        (output.status.code(), output.stdout, output.stderr.len()),
        (Some(3), b"out\n".into(), 64 << 10)
    );
    assert_ended(started(directory.path()).await).await;
}

#[tokio::test]
async fn a_dropped_run_leaves_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let ids = tokio::select! {
        ids = started(directory.path()) => ids,
        outcome = run(shell("sleep 600 & echo $$ $! > ids; wait", directory.path()), Duration::MAX) => panic!("{outcome:?}"),
    };
    assert_ended(ids).await;
}

#[tokio::test]
async fn a_program_is_stopped_at_its_timeout() {
    let outcome = run(shell("sleep 600", Path::new("/")), Duration::from_millis(50)).await;
    assert!(matches!(outcome, Err(Error::Timeout(_))), "{outcome:?}");
}
