use moorline_manifest::GroupKind;
use moorline_status::{FAILED_WHEN, READY_WHEN, Readiness, Rule, Rules};
use serde_json::{Value, json};

use crate::{UNSEEN, check, custom::crd, object};

fn rules(given: Value) -> Result<Rules, String> {
    serde_json::from_value(given).map_err(|error| error.to_string())
}

fn judge(ready: &str, status: Value) -> Readiness {
    let mut widget = object("example.com/v1", "Widget", json!({"size": 2}), status);
    widget["metadata"]["annotations"] = json!({READY_WHEN: ready});
    Rules::default().judge(&widget)
}

#[test]
fn a_rule_for_a_kind_decides() {
    let rule = json!({"ready": "status.size + 1 > spec.size", "failed": "status.phase == 'Error'"});
    let rules = rules(json!({"Widget.example.com": rule})).unwrap();
    let rows = [
        (Value::Null, "pending: `status.size + 1 > spec.size` has no answer yet: no field size"),
        (json!({"size": 1}), "pending: `status.size + 1 > spec.size` is false"),
        (json!({"size": 2, "observedGeneration": 1}), UNSEEN),
        (json!({"size": 2, "phase": "Error"}), "failed: `status.phase == 'Error'` is true"),
        (json!({"size": 2}), "ready"),
    ];
    check(&rules, "example.com/v1", "Widget", json!({"size": 2}), rows);
    check(&rules, "other.io/v1", "Widget", json!({}), [(Value::Null, "accepted")]);
}

#[test]
fn the_usual_idioms_work() {
    let status = json!({"conditions": [{"type": "Synced", "status": "True"}]});
    for ready in [
        "status.conditions.exists(c, c.type == 'Synced' && c.status == 'True')",
        "status.conditions.filter(c, c.type == 'Synced').all(c, c.status == 'True')",
        "has(self.status.conditions) && !has(status.error) && size(status.conditions) == 1",
        "status.?phase.orValue('Up') == 'Up' && type(spec.size) == int",
        "metadata.name.matches('^w') && status.conditions[0]['type'] in ['Synced']",
    ] {
        assert_eq!(judge(ready, status.clone()), Readiness::Ready, "{ready}");
    }
}

#[test]
fn the_object_beats_the_project_which_beats_the_crd() {
    let mut definition = crd("example.com", json!({}), "");
    definition["metadata"]["annotations"] = json!({READY_WHEN: "1 == 2", FAILED_WHEN: "has(status.error)"});
    definition["status"] = json!({"conditions": [{"type": "Established", "status": "True"}]});
    let mut widget = object("example.com/v1", "Widget", json!({}), json!({}));
    let mut known = Rules::default();
    known.learn(&definition);
    assert_eq!(known.judge(&definition), Readiness::Ready);
    assert_eq!(known.judge(&widget).reason(), Some("`1 == 2` is false"));

    known.extend(rules(json!({"Widget": {"ready": false}})).unwrap());
    assert_eq!(known.judge(&widget).reason(), Some("`false` is false"));
    widget["metadata"]["annotations"] = json!({READY_WHEN: "true"});
    assert_eq!(known.judge(&widget), Readiness::Ready);
    widget["status"] = json!({"error": "x"});
    assert!(known.judge(&widget).is_failed());
}

#[test]
fn a_rule_makes_a_plain_kind_worth_reading() {
    let rules = rules(json!({"Service": {"ready": "has(status.loadBalancer.ingress)"}})).unwrap();
    assert!(rules.needs_status(&GroupKind::new("", "Service")));
    assert!(!rules.needs_status(&GroupKind::new("", "ConfigMap")));
}

#[test]
fn mistakes_are_named() {
    for (given, expected) in [
        (json!({"Widget": {"ready": "status.a =="}}), "ready is not a valid CEL rule"),
        (json!({"Widget": {"failed": "staus.a"}}), "`staus` is not defined"),
        (json!({"Widget": {"raedy": "true"}}), "unknown field `raedy`"),
        (json!({"widgets.example.com": {}}), "is not a kind"),
    ] {
        let error = rules(given).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    assert_eq!(
        judge("spec.size", json!({})).to_string(),
        "failed: the rule `spec.size` cannot be evaluated: it gives a int, not a bool"
    );
}

#[test]
fn limits_hold() {
    let refusal = |source: String| Rule::new(Some(&source), None).unwrap_err().to_string();
    assert!(refusal(" ".repeat(2049)).contains("longer than 2048"));
    assert!(refusal(format!("{}1{}", "(".repeat(1000), ")".repeat(1000))).contains("not a valid"));
    assert!(refusal(format!("1{}", "+1".repeat(1000))).contains("not a valid"));
    assert!(refusal(format!("spec{}", ".a".repeat(1000))).contains("not a valid"));

    for depth in 1..30 {
        for (open, close) in [("[", "][0]"), ("[1].all(a, ", ")"), ("!(", ")"), ("", " == true")] {
            let verdict = judge(&format!("{}true{}", open.repeat(depth), close.repeat(depth)), json!({}));
            assert!(!verdict.is_failed() || depth > 8, "{verdict}");
        }
    }

    let status = json!({"a": (0..200).collect::<Vec<_>>()});
    let nested = "status.a.all(a, status.a.all(b, status.a.all(c, status.a.all(d, true))))".to_owned();
    let doubling = format!("size(['x']{}[0]) > 0", ".map(a, a+a+a+a+a+a+a+a)".repeat(12));
    for costly in [nested, doubling] {
        let verdict = judge(&costly, status.clone());
        assert!(verdict.is_failed() && verdict.to_string().ends_with("reads more than 4 MiB"), "{verdict}");
    }
}

#[test]
fn a_rule_never_quotes_a_secret() {
    for ready in ["self.data.key + 1 > 0", "{}[self.data.key]", "int(self.data.key) > 0"] {
        let secret = json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"annotations": {READY_WHEN: ready}},
            "data": {"key": "canary"},
        });
        let verdict = Rules::default().judge(&secret);
        assert!(!verdict.is_done() && !verdict.to_string().contains("canary"), "{verdict}");
    }
}
