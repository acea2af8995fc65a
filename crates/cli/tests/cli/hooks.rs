//! What users see of hooks. Their order and their races are in the engine's tests.

use crate::support::{Desk, config_map, deployment, job, secret};

#[test]
fn a_failed_hook_is_in_the_status_until_a_run_succeeds() {
    let desk = Desk::new("status");
    let input = |outcome| config_map("a", "1") + &job("check", "argocd.argoproj.io/hook: PostSync", outcome);
    desk.apply(&input("fail"), "").exits(5).says("Job NS/check");
    desk.run("status --app NS").exits(1).prints("Job NS/check (hook)");
    desk.apply(&input("succeed"), "").exits(0);
    desk.run("status --app NS").exits(0).prints("Job NS/check (hook)");
    let status = desk.run("status --app NS -o json").json();
    assert_eq!(status["apps"][0]["hooks"][0]["object"]["name"], "check");
}

#[test]
fn no_hooks_runs_none_at_an_apply_or_a_delete() {
    let desk = Desk::new("none");
    desk.chart(
        &(deployment("web", "ready") + &job("hook", "helm.sh/hook: 'pre-install,pre-delete'", "fail")),
    );
    desk.apply_chart("--no-hooks").exits(0);
    desk.assert_chart_is_settled("");
    assert!(!desk.has("job/hook"));
    desk.run("delete --app NS --yes").exits(5).says("Job NS/hook");
    assert!(desk.has("deployment/web"));
    desk.run("delete --app NS --yes --no-hooks").exits(0);
    assert!(!desk.has("deployment/web"));
}

#[test]
fn a_delete_hook_that_holds_a_password_is_kept_in_a_secret() {
    let desk = Desk::new("kept");
    let hook = secret("login", "password: hunter2-hook")
        .replace("name: login", "name: login\n  annotations: {helm.sh/hook: pre-delete}");
    desk.chart(&(config_map("a", "1") + &hook));
    desk.apply_chart("").exits(0).omits("hunter2");
    desk.assert_chart_is_settled("");
    let is_kept = || desk.has("secret/moorline-hooks-NS -n moorline");
    assert!(is_kept() && !desk.has("secret/login"));
    desk.run("delete --app NS --yes").exits(0).says("pre-delete hooks").omits("hunter2");
    assert_eq!(desk.secret_value("login", "password"), "hunter2-hook");
    assert!(!is_kept() && !desk.has("configmap/a"));
}
