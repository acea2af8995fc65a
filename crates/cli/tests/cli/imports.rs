//! Taking over a release that the real Helm has installed.

use crate::{
    made_up::COOKIE_AND_COLOUR,
    support::{Desk, config_map, deployment, job, secret},
};

const IMPORT: &str = "--import helm:NS/NS";

#[test]
fn an_import_goes_on_from_helms_revision_and_runs_no_hook() {
    let desk = Desk::new("import");
    let later = format!("{{{{ if .Release.IsUpgrade }}}}\n{}{{{{ end }}}}\n", deployment("db", "ready"));
    let hook = job("migrate", "helm.sh/hook: pre-upgrade", "succeed");
    desk.chart(&(config_map("state", "{{ .Release.Revision }} {{ .Values.colour }}") + &later + &hook));
    desk.helm("");
    desk.helm("");
    let before = ["deployment/db", "job/migrate"].map(|object| desk.uid(object));
    desk.apply_chart(IMPORT).exits(0).omits("do not give");
    desk.assert_chart_is_settled("");
    assert_eq!(["deployment/db", "job/migrate"].map(|object| desk.uid(object)), before);
    assert_eq!(desk.field("configmap/state", ".data.key"), "2 red");
    desk.apply_chart("--set colour=blue").exits(0).says("pre-upgrade hooks");
    assert_eq!(desk.field("configmap/state", ".data.key"), "3 blue");
}

#[test]
fn an_import_changes_no_secret_and_restarts_no_pod() {
    let desk = Desk::new("import");
    desk.kubectl("create secret generic provided");
    let mode = config_map("mode", "{{ if lookup `v1` `Secret` .Release.Namespace `provided` }}tls{{ end }}");
    desk.chart_with_checksum(&(secret("web", COOKIE_AND_COLOUR) + &mode));
    desk.helm("");
    let (cookie, pods) = (desk.secret_value("web", "cookie"), desk.pod_template());
    desk.apply_chart(IMPORT).exits(0).omits("do not give");
    desk.assert_chart_is_settled("");
    assert_eq!(desk.pod_template(), pods);
    assert_eq!(desk.field("configmap/mode", ".data.key"), "tls");

    desk.apply_chart("--set colour=blue").exits(0);
    assert_ne!(desk.pod_template(), pods);
    assert_eq!(desk.secret_value("web", "cookie"), cookie);
}

#[test]
fn an_import_with_other_values_names_what_would_be_pruned() {
    let desk = Desk::new("import");
    let cache = format!("{{{{ if .Values.cache }}}}\n{}{{{{ end }}}}", deployment("cache", "ready"));
    desk.chart(&(config_map("a", "{{ .Values.colour }}") + &cache));
    desk.helm("--set cache=true,colour=blue");
    let diff = |flags: &str| desk.run(&format!("diff -f chart --app NS {IMPORT} {flags}"));
    diff("").says("cache would be pruned").says("a would be changed").says("helm get values NS -n NS");
    desk.write("own.yaml", "{cache: true, colour: blue}");
    diff("--values own.yaml").omits("do not give");
}
