//! Apps that the last release has installed carry on. `.ci/suites/released-api` builds it and runs these.

use moorline_sandbox::testing::Program;

use crate::{
    made_up::COOKIE_AND_COLOUR,
    releases::KEPT_PASSWORD,
    support::{Desk, config_map, deployment, job, secret},
};

fn desk() -> Desk {
    let desk = Desk::new("released");
    desk.install(Program::Helm4);
    desk
}

#[track_caller]
fn apply_as_released(desk: &Desk, flags: &str) {
    let mut command = desk.program(std::env::var_os("MOORLINE_RELEASED").unwrap());
    command.env("PATH", desk.path(".bin")).args(["apply", "-f", "chart", "--app", desk.name()]);
    desk.spawn(command.args(flags.split_whitespace())).finish().exits(0);
}

#[test]
#[ignore = "needs the last release in MOORLINE_RELEASED"]
fn no_password_changes_and_pods_restart_only_for_a_change() {
    let desk = desk();
    let server = secret("server", "password: '{{ $password }}'");
    let hook = job("migrate", "helm.sh/hook: 'pre-install,pre-upgrade'", "succeed");
    desk.chart_with_checksum(&format!("{KEPT_PASSWORD}{server}{}{hook}", secret("web", COOKIE_AND_COLOUR)));
    apply_as_released(&desk, "");
    let passwords = || (desk.secret_value("server", "password"), desk.secret_value("web", "cookie"));
    let (before, pods, migration) = (passwords(), desk.pod_template(), desk.uid("job/migrate"));

    desk.assert_chart_is_settled("");
    assert_eq!(desk.uid("job/migrate"), migration);
    desk.apply_chart("--upgrade").exits(0).says("pre-upgrade hooks");
    assert_eq!((passwords(), desk.pod_template()), (before.clone(), pods.clone()));

    desk.apply_chart("--set colour=blue").exits(0);
    desk.assert_chart_is_settled("--set colour=blue");
    assert!(passwords() == before && desk.pod_template() != pods);

    apply_as_released(&desk, "--set colour=blue");
    desk.apply_chart("--set colour=blue").exits(0);
    assert_eq!(passwords(), before);
}

#[test]
#[ignore = "needs the last release in MOORLINE_RELEASED"]
fn a_change_that_comes_with_the_new_release_restarts_the_pods() {
    let desk = desk();
    desk.chart_with_checksum(&secret("web", COOKIE_AND_COLOUR));
    apply_as_released(&desk, "");
    let (cookie, pods) = (desk.secret_value("web", "cookie"), desk.pod_template());
    desk.apply_chart("--set colour=blue").exits(0);
    assert!(desk.secret_value("web", "cookie") == cookie && desk.pod_template() != pods);
}

#[test]
#[ignore = "needs the last release in MOORLINE_RELEASED"]
fn what_an_upgrade_renders_is_not_pruned_when_the_release_has_dropped_the_state() {
    let desk = desk();
    let later = format!("{{{{ if .Release.IsUpgrade }}}}\n{}{{{{ end }}}}", deployment("db", "ready"));
    desk.chart(&(config_map("a", "{{ .Values.colour }}") + &later));
    desk.apply_chart("").exits(0);
    desk.apply_chart("--upgrade").exits(0);
    let database = desk.uid("deployment/db");
    apply_as_released(&desk, "--set colour=blue --no-prune");
    desk.apply_chart("--set colour=blue").exits(0);
    assert!(!database.is_empty() && desk.uid("deployment/db") == database);
}

#[test]
#[ignore = "needs the last release in MOORLINE_RELEASED"]
fn argo_cd_hooks_that_were_applied_as_objects_are_not_pruned() {
    let desk = desk();
    let hook = |name, phase| job(name, &format!("argocd.argoproj.io/hook: {phase}"), "succeed");
    desk.chart(
        &[config_map("a", "1"), hook("skip", "Skip"), hook("drop", "PostDelete"), hook("undo", "SyncFail")]
            .concat(),
    );
    apply_as_released(&desk, "");
    let jobs = || ["job/skip", "job/drop", "job/undo"].map(|job| desk.uid(job));
    let before = jobs();
    desk.apply_chart("").exits(0);
    assert_eq!(jobs(), before);
}
