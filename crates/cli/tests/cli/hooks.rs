//! What users see of hooks. Their order and their races are in the engine's tests.

use std::time::Instant;

use moorline_sandbox::testing::PATIENCE;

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
    let hook =
        hook_secret("login", "pre-delete", "password: {{ .Values.password }}; salt: '{{ randAlphaNum 9 }}'");
    desk.chart(&(config_map("a", "1") + &hook));
    desk.apply_chart("--set password=hunter2-old").exits(0).omits("hunter2");
    desk.apply_chart("--set password=hunter2-hook").exits(0).omits("hunter2");
    desk.assert_chart_is_settled("--set password=hunter2-hook");
    let is_kept = || desk.has("secret/moorline-hooks-NS -n moorline");
    assert!(is_kept() && !desk.has("secret/login"));
    desk.run("delete --app NS --yes").exits(0).says("pre-delete hooks").omits("hunter2");
    assert_eq!(desk.secret_value("login", "password"), "hunter2-hook");
    assert!(!is_kept() && !desk.has("configmap/a"));
}

fn hook_secret(name: &str, phases: &str, data: &str) -> String {
    secret(name, data)
        .replace("stringData", &format!("  annotations: {{helm.sh/hook: '{phases}'}}\nstringData"))
}

#[test]
fn what_only_the_installs_hook_has_made_stays_and_causes_no_revision() {
    let desk = Desk::new("once");
    let once = hook_secret("once", "pre-install", "password: {{ randAlphaNum 16 }}");
    let given = hook_secret("given", "pre-install", "colour: {{ .Values.colour }}");
    desk.chart(&format!(
        "{}{given}{{{{ if .Release.IsInstall }}}}\n{once}{{{{ end }}}}",
        config_map("a", "{{ .Values.colour }}")
    ));
    desk.apply_chart("").exits(0);
    let password = desk.secret_value("once", "password");
    desk.apply_chart("--set colour=blue").exits(0);
    desk.assert_chart_is_settled("--set colour=blue");
    assert_eq!(desk.secret_value("once", "password"), password);
}

#[test]
fn a_hook_that_hangs_on_a_wrong_password_gives_way_to_the_right_one() {
    let desk = Desk::new("mended");
    let login = hook_secret("login", "pre-install", "colour: {{ .Values.colour }}");
    desk.chart(
        &(config_map("a", "1") + &login + &job("migrate", "helm.sh/hook: pre-install", "never-ready")),
    );
    let started = |colour| {
        let before = desk.uid("job/migrate");
        let _run = desk.start(&format!("apply -f chart --app NS --set colour={colour} --stable-for 0s"));
        let deadline = Instant::now() + PATIENCE;
        while ["", &before].contains(&desk.uid("job/migrate").as_str()) {
            assert!(Instant::now() < deadline, "no new Job");
        }
        desk.secret_value("login", "colour")
    };
    assert_eq!(["wrong", "right"].map(started), ["wrong", "right"]);
}

#[test]
fn an_install_and_an_upgrade_may_each_have_a_hook_of_one_name() {
    let desk = Desk::new("namesake");
    let hooks = ["post-install", "pre-upgrade"]
        .map(|phase| job("migrate", &format!("helm.sh/hook: {phase}"), "succeed"));
    desk.chart(&(config_map("a", "1") + &hooks.concat()));
    desk.apply_chart("").exits(0).says("post-install hooks");
    desk.apply_chart("--upgrade").exits(0).says("pre-upgrade hooks");
    desk.assert_chart_is_settled("");
}
