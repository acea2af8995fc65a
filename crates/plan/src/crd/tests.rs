use serde_json::json;

use super::*;

const KEEP: &str = "x-kubernetes-preserve-unknown-fields";

fn version(name: &str, storage: bool, spec: &Value) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    json!({"name": name, "served": true, "storage": storage, "schema": schema})
}

fn crd(versions: Value) -> Value {
    json!({
        "metadata": {"name": "boats.example.com"},
        "spec": {"scope": "Namespaced", "names": {"kind": "Boat"}, "versions": versions},
        "status": {"storedVersions": ["v1"], "conditions": [{"type": "Established", "status": "True"}]},
    })
}

fn with_spec(spec: &Value) -> Value {
    crd(json!([version("v1", true, spec)]))
}

fn map(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn harms(change: &CrdChange, spec: &Value) -> Vec<String> {
    let object = json!({"apiVersion": "example.com/v1", "kind": "Boat", "metadata": {}, "spec": spec});
    change.narrowings.values().flatten().filter(|it| it.harms(&object)).map(ToString::to_string).collect()
}

#[test]
fn a_narrowing_harms_only_the_objects_that_it_touches() {
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let list = |items: Value| json!({"type": "array", "items": items});
    for (old, new, spared, harmed, message) in [
        (
            list(map(json!({"a": text, "b": text}))),
            list(map(json!({"a": text}))),
            json!([{"a": "x"}]),
            json!([{"a": "x"}, {"b": "y"}]),
            "spec[*].b is removed, and its value would be lost",
        ),
        (
            map(json!({"a": {"type": "string", "default": "x"}})),
            map(json!({})),
            json!({"a": "x"}),
            json!({"a": "y"}),
            "spec.a is removed, and its value would be lost",
        ),
        (
            json!({"type": "object", KEEP: true}),
            map(json!({"a": text})),
            json!({"a": "x"}),
            json!({"b": "x"}),
            "undeclared fields (spec.*) are no longer kept, and would be lost",
        ),
        (
            json!({"type": "object", KEEP: true}),
            json!({"type": "object", KEEP: true, "properties": {"a": {"type": "object"}}}),
            json!({"a": {}, "b": {"c": 1}}),
            json!({"a": {"c": 1}}),
            "undeclared fields (spec.a.*) are no longer kept, and would be lost",
        ),
        (
            json!({"type": "object", "additionalProperties": {"x-kubernetes-int-or-string": true}}),
            json!({"type": "object", "additionalProperties": number}),
            json!({"a": 1}),
            json!({"a": "1"}),
            "spec.* must now be of type integer",
        ),
        (
            map(json!({"a": text})),
            json!({"type": "object", "properties": {"a": text}, "required": ["a"]}),
            json!({"a": "x"}),
            json!({}),
            "spec must now have the field a",
        ),
        (
            text.clone(),
            json!({"type": "string", "enum": ["x"]}),
            json!("x"),
            json!("y"),
            r#"spec must now be one of ["x"]"#,
        ),
        (
            text.clone(),
            json!({"type": "string", "pattern": "^x"}),
            json!("xy"),
            json!("yx"),
            "spec must now match ^x",
        ),
        (
            text.clone(),
            json!({"type": "string", "maxLength": 1}),
            json!("é"),
            json!("xy"),
            "spec now has maxLength 1",
        ),
        (
            json!({"type": "integer", "minimum": 1}),
            json!({"type": "integer", "minimum": 1, "exclusiveMinimum": true}),
            json!(2),
            json!(1),
            "spec now has minimum 1",
        ),
        (
            list(text.clone()),
            json!({"type": "array", "items": text, "x-kubernetes-list-type": "set"}),
            json!(["x", "y"]),
            json!(["x", "x"]),
            "spec may no longer hold duplicates",
        ),
    ] {
        let change = CrdChange::between(&with_spec(&old), &with_spec(&new));
        assert_eq!(harms(&change, &spared), [""; 0], "{message}");
        assert_eq!(harms(&change, &harmed), [message]);
    }
}

#[test]
fn a_wider_schema_needs_no_look_at_the_objects() {
    let text = json!({"type": "string"});
    let needs = |field: Value| json!({"type": "object", "required": ["a"], "properties": {"a": field}});
    for (old, new) in [
        (text.clone(), json!({"type": "string", "description": "new"})),
        (json!({KEEP: true}), json!({KEEP: true, "description": "new"})),
        (json!({"type": "integer", "maximum": 1}), json!({"type": "number", "maximum": 2})),
        (json!({"type": "string", "enum": ["x"]}), json!({"type": "string", "enum": ["x", "y"]})),
        (map(json!({"a": text})), json!({"type": "object", KEEP: true})),
        (map(json!({})), map(json!({"new": needs(text.clone())}))),
        (map(json!({})), needs(json!({"type": "string", "default": "x"}))),
    ] {
        let change = CrdChange::between(&with_spec(&old), &with_spec(&new));
        assert!(change.narrowings.is_empty() && change.rejections.is_empty(), "{new}: {change:?}");
    }
}

#[test]
fn turning_pruning_on_loses_what_was_undeclared() {
    let new = with_spec(&map(json!({"a": map(json!({}))})));
    let mut live = new.clone();
    live["spec"]["preserveUnknownFields"] = true.into();
    let change = CrdChange::between(&live, &new);
    assert_eq!(harms(&change, &json!({"a": {}})).len(), 0);
    assert_eq!(harms(&change, &json!({"a": {"b": 1}})).len(), 1);
}

#[test]
fn a_new_storage_version_must_hold_the_old_fields_unless_a_webhook_converts() {
    let (old, next) = (map(json!({"a": {"type": "string"}})), map(json!({"b": {"type": "string"}})));
    let mut new = crd(json!([version("v1", false, &old), version("v2", true, &next)]));
    assert_eq!(harms(&CrdChange::between(&with_spec(&old), &new), &json!({"a": "x"})).len(), 1);
    new["spec"]["conversion"] = json!({"strategy": "Webhook"});
    assert!(CrdChange::between(&with_spec(&old), &new).narrowings.is_empty());
}

#[test]
fn serving_no_version_strands_every_object() {
    let live = with_spec(&map(json!({})));
    let mut new = live.clone();
    new["spec"]["versions"][0]["served"] = false.into();
    assert_eq!(harms(&CrdChange::between(&live, &new), &json!({})), ["no version is served any more"]);
}

#[test]
fn what_the_server_rejects_comes_with_advice() {
    let spec = map(json!({}));
    let mut new = crd(json!([version("v2", true, &spec)]));
    new["spec"]["scope"] = "Cluster".into();
    let rejections = CrdChange::between(&with_spec(&spec), &new).rejections;
    assert_eq!(rejections.len(), 2);
    assert!(rejections[0].contains("scope cannot change from Namespaced to Cluster"));
    assert!(rejections[1].ends_with("stores another version, then run `moorline migrate boats.example.com`"));
}
