//! Colour, live progress and the question, on a pseudo-terminal.

use crate::support::{Desk, config_map, deployment};

const APPLY: &str = "apply -f app.yaml --app NS";
const QUESTION: &str = "Go on? [y/N]";

#[test]
fn only_a_yes_lets_a_plan_delete() {
    let desk = Desk::new("question");
    desk.write("app.yaml", &config_map("old", "1"));
    desk.start_at_terminal(APPLY).finish().exits(0).omits(QUESTION).prints("\x1b[32m  + ConfigMap NS/old");

    desk.write("app.yaml", &config_map("new", "1"));
    let (end_of_input, ctrl_c) = ("\x04", "\x03");
    for (keys, code) in [("n\n", 3), ("\n", 3), (end_of_input, 3), (ctrl_c, 130), ("Yes\n", 0)] {
        assert!(desk.has("configmap/old") && !desk.has("configmap/new"), "before {keys:?}");
        let mut running = desk.start_at_terminal(APPLY);
        running.await_text(QUESTION);
        running.types(keys);
        running.finish().exits(code).prints("- ConfigMap NS/old");
    }
    assert!(!desk.has("configmap/old"));
}

#[test]
fn yes_and_a_dry_run_ask_nothing() {
    let desk = Desk::new("unasked");
    desk.apply(&config_map("a", "1"), "").exits(0);
    desk.start_at_terminal("delete --app NS --dry-run --color never")
        .finish()
        .exits(0)
        .omits(QUESTION)
        .omits("\x1b[31m");
    desk.start_at_terminal("delete --app NS --yes").finish().exits(0).omits(QUESTION);
    assert!(!desk.has("configmap/a"));
}

#[test]
fn progress_is_redrawn_in_place() {
    let desk = Desk::new("live");
    desk.write("app.yaml", &deployment("web", "never-ready"));
    let mut running = desk.start_at_terminal(APPLY);
    running.await_text("Deployment NS/web: ");
    running.types("\x03");
    let erase_line = "\x1b[2K";
    running.finish().exits(130).prints(erase_line);
}
