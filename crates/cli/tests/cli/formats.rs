//! The shapes of `-o json` and `-o jsonl`.

use serde_json::{Value, json};

use crate::support::{Desk, config_map, deployment};

const COUNTS: [&str; 5] = ["created", "updated", "unchanged", "pruned", "failed"];

fn counts(summary: &Value) -> [u64; 5] {
    COUNTS.map(|name| summary[name].as_u64().unwrap())
}

#[test]
fn jsonl_is_one_event_a_line_and_ends_in_the_summary() {
    let desk = Desk::new("lines");
    desk.apply(&[config_map("a", "1"), config_map("b", "1"), config_map("c", "1")].concat(), "").exits(0);
    let manifests = [config_map("a", "1"), config_map("b", "2"), config_map("d", "1")].concat();
    let ran = desk
        .apply(&manifests, "-o jsonl")
        .exits(0)
        .prints("\n{\"event\":\"summary\",\"created\":1,\"updated\":1,");
    let mut events = ran.json_lines();
    let last = events.pop().unwrap();
    assert_eq!((counts(&last), &last["exitCode"]), ([1, 1, 1, 1, 0], &json!(0)));
    assert_eq!(events[0]["event"], "planned");
    assert!(events.iter().all(|event| event["app"] == desk.name()));
    let object = json!({"group": "", "kind": "ConfigMap", "namespace": desk.name(), "name": "d"});
    assert!(
        events
            .contains(&json!({"event": "applied", "app": desk.name(), "object": object, "action": "create"}))
    );
}

#[test]
fn json_is_one_document_with_every_object_and_error() {
    let desk = Desk::new("document");
    let result = desk
        .apply(&[config_map("a", "1"), deployment("web", "crash-loop")].concat(), "-o json")
        .exits(5)
        .json();
    assert_eq!((counts(&result["summary"]), &result["exitCode"]), ([2, 0, 0, 0, 1], &json!(5)));
    let error = &result["errors"][0];
    assert_eq!(
        (&error["object"]["name"], &error["origin"]),
        (&json!("web"), &json!({"file": "app.yaml", "line": 9}))
    );
    let expected = json!({
        "object": {"group": "", "kind": "ConfigMap", "namespace": desk.name(), "name": "a"},
        "origin": {"file": "app.yaml", "line": 2},
        "planned": "create",
        "action": "create",
        "drift": false,
        "readiness": {"state": "ready"},
    });
    assert_eq!(result["apps"][0]["objects"][0], expected);

    // One look can fall between two crashes, when the Pod is only pending.
    let status = desk.run("status --app NS --wait -o json").exits(1).json();
    let objects = status["apps"][0]["objects"].as_array().unwrap();
    assert_eq!(objects.iter().filter(|object| object["readiness"]["state"] == "failed").count(), 1);
    let apps = desk.run("list -o json").exits(0).json();
    let listed = apps["apps"].as_array().unwrap().iter().find(|app| app["app"] == desk.name()).unwrap();
    assert_eq!((&listed["objects"], &listed["inventoryNamespace"]), (&json!(2), &json!("moorline")));
}

#[test]
fn a_program_gets_its_result_even_if_no_run_begins() {
    let desk = Desk::new("early");
    let result = desk.apply("kind: [", "-o json").exits(2).says("error: ").json();
    assert_eq!(
        (&result["exitCode"], &result["errors"][0]["origin"]["file"]),
        (&json!(2), &json!("app.yaml"))
    );
    let lines = desk.apply("kind: [", "-o jsonl").exits(2).json_lines();
    assert_eq!((lines.len(), &lines[0]["event"], counts(&lines[0])), (1, &json!("summary"), [0; 5]));
    desk.run("diff -f app.yaml --app NS -o markdown").exits(2).prints("--> app.yaml:");
}

#[test]
fn list_and_migrate_give_a_program_their_errors() {
    let desk = Desk::offline();
    for line in ["list -o json", "list -o jsonl", "migrate widgets.example.com -o json"] {
        let result = desk.run(line).exits(2).says("no kubeconfig").json();
        assert_eq!((&result["exitCode"], result.get("apps")), (&json!(2), None), "{line}");
        assert!(result["errors"][0]["message"].as_str().unwrap().contains("no kubeconfig"), "{line}");
    }
}

#[test]
fn a_comment_on_many_apps_fits_and_begins_with_those_that_change() {
    let desk = Desk::new("comment");
    let long = |number| format!("{}-{number:0>20}", desk.name());
    let maps =
        |app: usize| (0..25).map(move |map| config_map(&format!("c{app}-{map}-{}", "x".repeat(40)), "1"));
    let mut project = "apps:\n  a-NS: {paths: [same.yaml]}\n".to_owned();
    desk.write("same.yaml", &config_map("same", "1"));
    desk.run("apply -f same.yaml --app a-NS").exits(0);
    for app in 0..100 {
        desk.write(
            &format!("{app}.yaml"),
            &maps(app).take(if app < 30 { 25 } else { 1 }).collect::<String>(),
        );
        project += &format!("  {}: {{paths: [{app}.yaml]}}\n", long(app));
    }
    desk.write("moorline.yaml", &project);
    let comment = desk.run("diff --project moorline.yaml -o markdown").exits(1).out;
    assert!(comment.len() <= 65_536, "{} bytes", comment.len());
    assert!(comment.starts_with(&format!("### `{}`", long(0))), "{}", &comment[..100]);
}
