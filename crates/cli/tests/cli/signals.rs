//! The first signal stops new writes, records and unlocks. The second exits at once.

use moorline_sandbox::testing::{self, Gate, Proxy, Verdict};
use rustix::process::Signal;

use crate::support::{Desk, config_map, deployment};

fn is_locked(desk: &Desk) -> bool {
    let apps = desk.run("list -o jsonl").exits(0).json_lines();
    !apps.iter().find(|app| app["app"] == desk.name()).unwrap()["lockedBy"].is_null()
}

#[test]
fn a_signal_ends_the_wait_and_nothing_is_pruned() {
    let desk = Desk::new("waiting");
    desk.apply(&config_map("old", "1"), "").exits(0);
    desk.write("app.yaml", &deployment("web", "never-ready"));
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let mut running = desk.start("apply -f app.yaml --app NS -o jsonl");
        running.await_text("\"pending\"");
        running.signal(signal);
        assert_eq!(running.finish().exits(code).json_lines().pop().unwrap()["exitCode"], code);
    }
    assert!(desk.has("configmap/old") && !is_locked(&desk));
}

#[test]
fn a_signal_among_the_writes_leaves_all_recorded_and_unlocked() {
    let desk = Desk::new("writing");
    let (proxy, gate) = (Proxy::new(desk.namespace()), Gate::new());
    let held = gate.clone();
    proxy.set_rule(move |request| match request.is_write() && request.path.ends_with("/configmaps/first") {
        true => Verdict::HoldReply(held.clone()),
        false => Verdict::Pass,
    });
    let after_first =
        "name: second\n  annotations: {config.kubernetes.io/depends-on: /namespaces/NS/ConfigMap/first}";
    desk.write(
        "app.yaml",
        &[config_map("first", "1"), config_map("second", "1").replace("name: second", after_first)].concat(),
    );
    let mut running =
        desk.start(&format!("apply -f app.yaml --app NS --kubeconfig {}", proxy.kubeconfig().display()));
    testing::block_on(gate.reached());
    running.signal(Signal::TERM);
    running.await_text("stopping");
    gate.open();
    running.finish().exits(143);
    assert!(desk.has("configmap/first") && !desk.has("configmap/second") && !is_locked(&desk));
    desk.apply(&config_map("third", "1"), "").exits(0).prints("- ConfigMap NS/first");
}

#[test]
fn a_second_signal_does_not_wait_for_the_server() {
    let desk = Desk::new("impatient");
    desk.apply(&config_map("a", "1"), "").exits(0);
    let (proxy, gate) = (Proxy::new(desk.namespace()), Gate::new());
    let (held, mut is_stuck) = (gate.clone(), false);
    proxy.set_rule(move |request| {
        is_stuck |= request.is_write() && request.path.ends_with("/configmaps/a");
        if is_stuck { Verdict::Hold(held.clone()) } else { Verdict::Pass }
    });
    desk.write("app.yaml", &config_map("a", "2"));
    let mut running =
        desk.start(&format!("apply -f app.yaml --app NS --kubeconfig {}", proxy.kubeconfig().display()));
    testing::block_on(gate.reached());
    running.signal(Signal::INT);
    running.await_text("stopping");
    running.signal(Signal::TERM);
    running.finish().exits(143);
    assert!(is_locked(&desk));
}

#[test]
fn a_later_run_supersedes_one_that_waits() {
    let desk = Desk::new("superseded");
    desk.write("app.yaml", &deployment("web", "never-ready"));
    let mut stuck = desk.start("apply -f app.yaml --app NS -o jsonl");
    stuck.await_text("\"waiting\"");
    desk.apply(&config_map("a", "1"), "").exits(0);
    stuck.finish().exits(4).says("superseded");
}
