//! Revisions, rollbacks and pauses.

use std::{fs, io::Read};

use base64::{Engine, prelude::BASE64_STANDARD};
use moorline_sandbox::testing::{self, Grant, Proxy};
use serde_json::Value;

use crate::support::{Desk, config_map, deployment, job, secret, widget_crd};

const CLAIM: &str = "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, \
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n";

impl Desk {
    /// Such as `1 ready, 2 failed`.
    fn revisions(&self, flags: &str) -> String {
        let history = self.run(&format!("history -o json {flags}")).exits(0).json();
        let words = |it: &Value| format!("{} {}", it["revision"], it["result"].as_str().unwrap());
        Vec::from_iter(history["revisions"].as_array().unwrap().iter().map(words)).join(", ")
    }

    /// The text of the app's Secrets of history in a namespace.
    fn stored(&self, namespace: &str, app: &str) -> String {
        let secrets =
            self.kubectl(&format!("get secrets -n {namespace} -l moorline.dev/inventory-of={app} -o json"));
        let mut text = String::new();
        for secret in serde_json::from_str::<Value>(&secrets).unwrap()["items"].as_array().unwrap() {
            let packed = BASE64_STANDARD.decode(secret["data"]["lines.gz"].as_str().unwrap()).unwrap();
            flate2::read::GzDecoder::new(&packed[..]).read_to_string(&mut text).unwrap();
        }
        text
    }
}

#[test]
fn a_revision_says_who_changed_what_and_a_rollback_needs_no_source() {
    let desk = Desk::new("history");
    let manifests = |value: &str| {
        config_map("a", value) + &secret("s", &format!("same: unchanged; password: hunter-{value}"))
    };
    desk.write("app.yaml", &(manifests("one") + &config_map("old", "1")));
    for line in ["init -q", "add app.yaml", "-c user.name=a -c user.email=a@b.test commit -qm a"] {
        desk.tool("git", line);
    }
    let commit = desk.tool("git", "rev-parse HEAD");
    let apply = |note: &str| {
        let mut command = desk.command(&format!("apply -f app.yaml --app NS --note {note}"));
        command
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env_remove("GITHUB_RUN_ID")
            .env("CI_JOB_URL", "https://ci.test/7");
        desk.spawn(&mut command).finish().exits(0);
    };
    apply("first");
    desk.write("app.yaml", &(manifests("two") + &config_map("new", "1")));
    apply("second");
    desk.kubectl("delete configmap/a secret/s");
    apply("repair");
    assert_eq!(desk.revisions("--app NS"), "1 ready, 2 ready");
    let second = &desk.run("history --app NS -o json").json()["revisions"][1];
    assert_eq!([&second["note"], &second["commit"]], ["second", commit.trim()]);
    assert!(
        second["dirty"] == true && second["by"].as_str().unwrap().ends_with("admin (https://ci.test/7)"),
        "{second}"
    );
    let diff = desk.run("history --app NS --revision 2").exits(0).omits("hunter").omits("data.same");
    diff.prints("- one")
        .prints("+ two")
        .prints("data.password")
        .prints("+ ConfigMap NS/new")
        .prints("- ConfigMap NS/old");
    let events = desk.kubectl("get events -n moorline --field-selector involvedObject.name=moorline-app-NS");
    assert!(events.contains("revision 2 of app"), "{events}");

    fs::remove_file(desk.path("app.yaml")).unwrap();
    desk.run("rollback --app NS --dry-run").exits(0).prints("1 to create, 2 to update, 1 to prune");
    assert!(desk.has("configmap/new"));
    desk.run("rollback --app NS").exits(0);
    assert_eq!(
        [desk.field("configmap/a", ".data.key"), desk.secret_value("s", "password")],
        ["one", "hunter-one"]
    );
    assert!(desk.has("configmap/old") && !desk.has("configmap/new"));
    desk.run("history --app NS").prints("rollback to 1");
    desk.run("status --app NS")
        .exits(0)
        .prints("revision 3, last run ready")
        .prints("rolled back to revision 1");
    desk.run("rollback --app NS --to 9").exits(2).says("1, 2, 3");

    desk.run("delete --app NS").exits(0);
    assert_eq!(desk.stored("moorline", "NS") + &desk.stored("NS", "NS"), "");
}

#[test]
fn a_secret_value_is_kept_only_in_its_own_namespace_and_goes_with_its_last_revision() {
    let desk = Desk::new("companions");
    desk.chart_with_checksum(
        &(secret("s", "password: '{{ .Values.colour }}'")
            + &config_map("a", "db://app:{{ .Values.colour }}@db")),
    );
    let apply = |value: &str| desk.apply_chart(&format!("--history 2 --set colour=hunter-{value}")).exits(0);
    apply("one");
    let (first, pods) = (desk.stored("moorline", "NS"), desk.pod_template());
    let checksum = desk.field("deployment/web", ".spec.template.metadata.annotations.sum");
    assert!(first.contains("db://app:(hidden)@db") && first.contains("sample-1.0.0"), "{first}");
    assert!(!["hunter", "aHVudGVy", &checksum].iter().any(|text| first.contains(text)), "{first}");
    apply("two");
    desk.run("history --app NS --revision 2")
        .exits(0)
        .prints("ConfigMap NS/a (in a hidden value)")
        .omits("hunter");
    desk.run("rollback --app NS --stable-for 0s").exits(0);
    assert_eq!(
        (desk.field("configmap/a", ".data.key").as_str(), desk.pod_template()),
        ("db://app:hunter-one@db", pods)
    );

    ["three", "four"].into_iter().for_each(|value| drop(apply(value)));
    assert_eq!(desk.revisions("--app NS"), "4 ready, 5 ready");
    let kept = desk.stored("NS", "NS");
    assert!(
        kept.contains("hunter-three") && !kept.contains("hunter-one") && !kept.contains("hunter-two"),
        "{kept}"
    );

    desk.kubectl("delete secrets -l moorline.dev/inventory=values");
    let proxy = Proxy::new(desk.namespace());
    desk.run(&format!("rollback --app NS --kubeconfig {}", proxy.kubeconfig().display()))
        .exits(4)
        .says("is gone");
    assert!(proxy.writes().is_empty());
}

#[test]
fn a_failure_is_rolled_back_with_helms_hooks_and_still_exits_5() {
    let desk = Desk::new("atomic");
    let hooks = job("up", "helm.sh/hook: pre-upgrade", "succeed")
        + &job("down", "helm.sh/hook: pre-rollback", "succeed");
    let extra = format!("{{{{ if eq .Values.colour `blue` }}}}\n{}{{{{ end }}}}\n", config_map("extra", "1"));
    desk.chart(&(deployment("web", "'{{ .Values.outcome }}'") + &hooks + &extra));
    desk.apply_chart("--set outcome=start-error --rollback-on-failure")
        .exits(5)
        .says("no earlier revision that was ready");
    assert!(desk.has("deployment/web"));
    desk.apply_chart("--set outcome=ready").exits(0);
    assert!(!desk.has("job/down"));
    for restored in [2, 4] {
        let migration = desk.uid("job/up");
        desk.apply_chart("--set outcome=start-error,colour=blue --rollback-on-failure")
            .exits(5)
            .says(&format!("rolled back to revision {restored}"));
        assert!(
            desk.pod_template().contains("ready") && desk.has("job/down") && !desk.has("configmap/extra")
        );
        assert_ne!(desk.uid("job/up"), migration);
    }
    assert_eq!(desk.revisions("--app NS"), "1 failed, 2 ready, 3 failed, 4 ready, 5 failed, 6 ready");
    desk.apply_chart("--set outcome=ready").exits(0);
    desk.assert_chart_is_settled("--set outcome=ready");
    desk.apply_chart("--set outcome=start-error").exits(5);
    let listed = desk.run("list").exits(0).out;
    assert!(listed.lines().any(|line| line.starts_with(desk.name()) && line.contains("failed")), "{listed}");
}

#[test]
fn a_rollback_obeys_the_guards_and_leaves_crds_jobs_and_what_was_not_to_be_pruned() {
    let desk = Desk::new("leaves");
    let group = format!("{}.example.com", desk.name());
    desk.apply(&(config_map("a", "0") + &config_map("unpruned", "0")), "").exits(0);
    desk.apply(
        &(config_map("a", "1") + &widget_crd(&group, "v1") + &job("schema-1", "", "succeed")),
        "--no-prune",
    )
    .exits(0);
    desk.kubectl("delete job schema-1");
    desk.apply(&(config_map("a", "2") + &widget_crd(&group, "v2") + CLAIM), "--no-prune --no-wait").exits(0);
    desk.run("rollback --app NS").exits(3).says("data-loss");
    assert_eq!(desk.field("configmap/a", ".data.key"), "2");
    desk.run("rollback --app NS --allow data-loss").exits(0);
    assert!(desk.has("configmap/unpruned") && !desk.has("job/schema-1") && !desk.has("pvc/data"));
    assert_eq!(desk.field(&format!("crd/widgets.{group}"), ".spec.versions[1].storage"), "true");
    desk.run("rollback --app NS --to 3 --no-wait").exits(0).says("the data that it had does not come back");
}

#[test]
fn damaged_history_is_an_error_but_never_blocks_an_apply() {
    let desk = Desk::new("damaged");
    ["1", "2"].into_iter().for_each(|value| drop(desk.apply(&config_map("a", value), "").exits(0)));
    for revision in [1, 2] {
        desk.kubectl(&format!(
            r#"patch secret -n moorline moorline-history-NS.v{revision} -p {{"data":{{"lines.gz":"AAAA"}}}}"#
        ));
    }
    for command in ["history", "rollback"] {
        desk.run(&format!("{command} --app NS")).exits(4).says("is damaged");
    }
    ["3", "4"].into_iter().for_each(|value| drop(desk.apply(&config_map("a", value), "").exits(0)));
    desk.run("rollback --app NS").exits(0);
    assert_eq!(desk.field("configmap/a", ".data.key"), "3");
    desk.run("apply -f app.yaml --app NS-new --import moorline:moorline/NS")
        .exits(0)
        .says("not carried over");
    assert_eq!(desk.revisions("--app NS-new"), "3 ready, 4 ready, 5 ready, 6 ready");
    assert_eq!(desk.stored("moorline", "NS"), "");
}

#[test]
fn a_user_with_no_right_to_secrets_gets_one_warning() {
    let mut desk = Desk::new("no-secrets");
    let user = testing::block_on(desk.namespace().user("dev", &[Grant::new(&["*"], &[""], &["configmaps"])]));
    desk.kubeconfig = user.kubeconfig().to_owned();
    desk.apply(&config_map("a", "1"), "--inventory-namespace NS --rollback-on-failure")
        .exits(4)
        .says("history");
    assert!(!desk.has("configmap/a") && !desk.has("configmap/moorline-app-NS"));
    for warnings in [1, 0] {
        let ran = desk.apply(&config_map("a", "1"), "--inventory-namespace NS").exits(0);
        assert_eq!(ran.err.matches("warning").count(), warnings, "{}", ran.err);
    }
    desk.run("delete --app NS --inventory-namespace NS --allow in-use").exits(0).omits("warning");
}

#[test]
fn history_begins_at_the_next_change_and_a_rename_carries_it_along() {
    let desk = Desk::new("renamed");
    let manifests = |value: &str| secret("s", &format!("password: hunter-{value}"));
    desk.apply(&manifests("0"), "--history 0").exits(0);
    desk.apply(&manifests("0"), "").exits(0);
    assert_eq!(desk.revisions("--app NS"), "");
    ["1", "2"].into_iter().for_each(|value| drop(desk.apply(&manifests(value), "").exits(0)));
    desk.run("pause --app NS").exits(0);
    desk.run("apply -f app.yaml --app NS-new --import moorline:moorline/NS").exits(3);
    desk.run("apply -f app.yaml --app NS-new --import moorline:moorline/NS --allow paused").exits(0);
    desk.run("delete --app NS-new").exits(3);
    desk.run("resume --app NS-new").exits(0);
    assert_eq!(
        (desk.revisions("--app NS-new").as_str(), desk.stored("moorline", "NS").as_str()),
        ("1 ready, 2 ready, 3 ready", "")
    );
    desk.run("rollback --app NS-new --to 1").exits(0);
    assert_eq!(desk.secret_value("s", "password"), "hunter-1");
    desk.run("delete --app NS-new").exits(0);
    assert_eq!(desk.kubectl("get secrets -o name"), "");
}

#[test]
fn a_paused_app_takes_only_a_rollback_or_the_flag() {
    let desk = Desk::new("paused");
    desk.run("pause --app NS").exits(2).says("there is no app");
    ["1", "2"].into_iter().for_each(|value| drop(desk.apply(&config_map("a", value), "").exits(0)));
    desk.run("pause --app NS --note incident").exits(0).prints("incident");
    desk.apply(&config_map("a", "3"), "").exits(3).says("incident").says("--allow paused");
    desk.run("delete --app NS").exits(3);
    desk.write("moorline.yaml", "apps: {NS: {paths: [app.yaml], allow: [paused]}}");
    desk.run("apply --project .").exits(2).says("only the flag");
    desk.run("rollback --app NS").exits(0);
    desk.apply(&config_map("a", "3"), "--allow paused").exits(0);
    assert_eq!(desk.run("status --app NS -o json").json()["apps"][0]["paused"]["note"], "incident");
    desk.run("resume --app NS").exits(0).prints("not paused");
    desk.apply(&config_map("a", "4"), "").exits(0);
}

#[test]
fn a_rollback_gives_back_what_was_adopted_and_keeps_a_job_that_has_run() {
    let desk = Desk::new("adopted");
    desk.kubectl("create configmap legacy");
    desk.apply(&config_map("a", "1"), "").exits(0);
    let second = config_map("a", "2") + &config_map("legacy", "2") + &job("schema-2", "", "succeed");
    desk.apply(&second, "").exits(0);
    let migration = desk.uid("job/schema-2");
    desk.run("rollback --app NS").exits(0).prints("1 released");
    assert!(desk.has("configmap/legacy"));
    desk.apply(&second, "").exits(0);
    assert_eq!(desk.uid("job/schema-2"), migration);
}

#[test]
fn a_revision_that_was_only_applied_is_judged_by_a_run_that_waits() {
    let desk = Desk::new("applied");
    desk.apply(&config_map("a", "1"), "--no-wait").exits(0);
    desk.apply(&config_map("a", "1"), "--full").exits(0);
    let broken = config_map("a", "2") + &deployment("web", "start-error");
    for (flags, code, results) in [
        ("--no-wait", 0, "1 ready, 2 applied"),
        ("", 5, "1 ready, 2 failed"),
        ("--no-wait", 0, "1 ready, 2 failed"),
        ("--rollback-on-failure", 5, "1 ready, 2 failed, 3 ready"),
    ] {
        desk.apply(&broken, flags).exits(code);
        assert_eq!(desk.revisions("--app NS"), results);
    }
}
