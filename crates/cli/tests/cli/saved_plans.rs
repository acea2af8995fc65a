//! `diff --out` and `apply --plan`.

use std::fs;

use crate::support::{Desk, config_map, deployment, secret};

#[test]
fn a_saved_plan_is_applied_exactly_or_not_at_all() {
    let desk = Desk::new("saved");
    let manifests = |value, keys| {
        config_map("a", value) + &config_map("same", "1") + &secret("s", keys) + &deployment("web", "ready")
    };
    desk.apply(&(manifests("1", "x: hunter1; z: hunter1") + &config_map("old", "1")), "--no-wait").exits(0);
    let planned = manifests("2", "x: hunter2; z: hunter1");
    let save = || {
        desk.write("app.yaml", &planned);
        desk.run("diff -f app.yaml --app NS --out plan.json").exits(1);
    };
    let refused = |manifests: &str, reason: &str| {
        desk.apply(manifests, "--plan plan.json").exits(3).says("stale-plan").says(reason);
        assert!(desk.has("configmap/old") && desk.secret_value("s", "x") == "hunter1");
    };
    save();
    let file = fs::read_to_string(desk.path("plan.json")).unwrap();
    assert!(file.contains("data.x") && !file.contains("hunter") && !file.contains("aHVudGVy"), "{file}");
    refused(&manifests("3", "x: hunter2; z: hunter1"), "the manifest of ConfigMap NS/a has changed");
    refused(&manifests("2", "x: hunter2; z: hunter2"), "would change data.z");
    refused(&(planned.clone() + &config_map("old", "1")), "the plan was to prune ConfigMap NS/old");
    for (name, reason) in [("a", "was changed in the cluster"), ("same", "which is not in the plan")] {
        desk.kubectl(&format!(r#"patch configmap {name} -p {{"data":{{"key":"edited"}}}}"#));
        refused(&planned, reason);
        save();
    }
    desk.run("status --app NS --wait --stable-for 0s").exits(0);
    desk.apply(&manifests("2", "x: hunter3; z: hunter1"), "--plan plan.json --no-wait").exits(0);
    assert!(!desk.has("configmap/old") && desk.secret_value("s", "x") == "hunter3");
    desk.apply(&planned, "--plan plan.json").exits(3);
    desk.apply(&planned, "--plan app.yaml").exits(2).says("this is no plan");
}

#[test]
fn one_stale_app_keeps_a_whole_project_from_being_written() {
    let desk = Desk::new("saved-project");
    desk.write("moorline.yaml", "apps: {NS-a: {paths: [a.yaml]}, NS-b: {paths: [b.yaml], needs: [NS-a]}}");
    desk.write("a.yaml", &config_map("a", "1"));
    desk.write("b.yaml", &secret("b", "made: up"));
    desk.run("diff --project . --out plan.json").exits(1);
    desk.run("apply --project . --app NS-a --plan plan.json").exits(3).says("also to change app NS-b");
    desk.write("b.yaml", &config_map("b", "2"));
    desk.run("apply --project . --plan plan.json").exits(3).says("ConfigMap NS/b");
    assert!(!desk.has("configmap/a"));
    desk.write("b.yaml", &secret("b", "made: up"));
    desk.run("apply --project . --plan plan.json").exits(0);
    assert!(desk.has("secret/b"));
}

#[test]
fn what_a_chart_makes_up_does_not_make_its_plan_stale() {
    let desk = Desk::new("saved-chart");
    desk.chart_with_checksum(&secret("s", "password: '{{ randAlphaNum 16 }}'"));
    desk.run("diff -f chart --app NS --out plan.json").exits(1);
    desk.apply_chart("--plan plan.json").exits(0);
}

#[test]
fn a_value_that_is_overwritten_is_bound_without_its_secret() {
    let desk = Desk::new("saved-hidden");
    let plan = |password: &str| {
        let secret = secret("s", &format!("password: {password}"));
        desk.apply(&(config_map("a", &format!("db://{password}@old")) + &secret), "").exits(0);
        desk.write("app.yaml", &(config_map("a", "none") + &secret));
        desk.run("diff -f app.yaml --app NS --out plan.json").exits(1);
        fs::read_to_string(desk.path("plan.json")).unwrap()
    };
    assert_eq!(plan("hunter1"), plan("hunter2"));
    desk.kubectl(r#"patch configmap a -p {"data":{"key":"hotfix"}}"#);
    desk.run("apply -f app.yaml --app NS --plan plan.json").exits(3);
}
