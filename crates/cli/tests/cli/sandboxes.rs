//! `rehearse` and `sandbox`. Each run starts a control plane of its own, so there are few.

use std::path::PathBuf;

use rustix::process::Signal;

use crate::support::{Desk, Down, MOORLINE, config_map, example};

#[test]
fn an_upgrade_to_the_shop_example_is_rehearsed() {
    let desk = Desk::offline();
    desk.write("old.yaml", &config_map("retired", "1"));
    let ran = desk.run(&format!("rehearse -f {} --from old.yaml -o jsonl", example("shop"))).exits(0);
    let summary = ran.json_lines().pop().unwrap();
    let counts = ["created", "pruned", "ready", "accepted"].map(|count| summary[count].as_u64().unwrap());
    assert_eq!(counts, [10, 1, 9, 1]);
}

#[test]
fn run_gives_a_command_the_sandbox_and_passes_signals_and_the_exit_code_on() {
    let desk = Desk::offline();
    let script = format!(
        "trap 'exit 7' TERM
        '{MOORLINE}' apply --project '{}' && '{MOORLINE}' status --project '{0}' || exit
        echo \"$KUBECONFIG\" > used; echo idle
        while :; do sleep 0.1; done",
        example("project")
    );
    let mut running = desk.spawn(desk.program(MOORLINE).args(["sandbox", "run", "--", "sh", "-c", &script]));
    running.await_text("idle");
    running.signal(Signal::TERM);
    running.finish().exits(7).prints("shop on sandbox: 10 created");
    assert!(!PathBuf::from(std::fs::read_to_string(desk.path("used")).unwrap().trim()).exists());
}

#[test]
fn up_outlives_its_command_until_down() {
    let desk = Desk::offline();
    let _down = Down(&desk);
    let kubeconfig = desk.run("sandbox up").exits(0).out;
    desk.run(&format!("list --kubeconfig {kubeconfig}")).exits(0).says("no apps");
    desk.run("sandbox up").exits(2).says("already running").prints(&kubeconfig);
    desk.run("sandbox down").exits(0).says("is down");
    assert!(!PathBuf::from(kubeconfig.trim()).exists());
    desk.run("sandbox down").exits(0).says("no sandbox");
}

#[test]
fn an_up_that_fails_never_leaves_kubeconfig_empty() {
    let desk = Desk::offline();
    let mut up = desk.command("sandbox up");
    let failed = desk.spawn(up.env("MOORLINE_SANDBOX_BIN", desk.path("no-programs"))).finish().exits(2);
    assert_eq!(PathBuf::from(failed.out.trim()), desk.path(".sandbox/sandbox.kubeconfig"));
}
