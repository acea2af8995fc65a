//! CustomResourceDefinitions: `v1` states per version what `v1beta1` could state once for all.

use serde_json::{Map, Value, json};

use super::{ConvertError, maps_in, set_default, structural::Repair, take};
use crate::field::items;

type Fields = Map<String, Value>;

/// The fields of `spec` that move into each version, with their names there.
const SHARED: [(&str, &str); 3] = [
    ("validation", "schema"),
    ("subresources", "subresources"),
    ("additionalPrinterColumns", "additionalPrinterColumns"),
];
/// Each version gets a copy of those fields, and the largest CRDs have about ten.
const MAX_VERSIONS: usize = 32;
const APPROVAL: &str = "api-approved.kubernetes.io";

pub(super) fn to_v1(crd: &mut Fields, notices: &mut Vec<String>) -> Result<(), ConvertError> {
    crd.remove("status");
    let Some(Value::Object(mut spec)) = crd.remove("spec") else {
        return Err(ConvertError::invalid("/spec", "is missing"));
    };
    set_default(&mut spec, "scope", "Namespaced");
    list_versions(&mut spec)?;
    repair_schemas(&mut spec, notices)?;
    share_among_versions(&mut spec)?;
    maps_in(&mut spec, "versions").for_each(finish_version);
    if let Some(Value::Object(conversion)) = spec.get_mut("conversion") {
        nest_webhook(conversion);
    }
    if let (Some(Value::String(group)), Some(Value::Object(metadata))) =
        (spec.get("group"), crd.get_mut("metadata"))
    {
        mark_unapproved(group, metadata, notices);
    }
    crd.insert("spec".into(), spec.into());
    Ok(())
}

fn list_versions(spec: &mut Fields) -> Result<(), ConvertError> {
    let versions = match (take(spec, "version"), take(spec, "versions")) {
        (None, None) => return Err(ConvertError::invalid("/spec", "has neither version nor versions")),
        (Some(name), None) => json!([{"name": name, "served": true, "storage": true}]),
        (Some(name), Some(versions)) if versions[0]["name"] != name => {
            return Err(ConvertError::invalid("/spec/version", "must name the first of spec.versions"));
        }
        (_, Some(versions)) if items(&versions).len() > MAX_VERSIONS => {
            let problem = format!("has more than the limit of {MAX_VERSIONS} versions; write the CRD as v1");
            return Err(ConvertError::invalid("/spec/versions", problem));
        }
        (_, Some(versions)) => versions,
    };
    spec.insert("versions".into(), versions);
    Ok(())
}

/// Works on the schemas where they were written, so that messages point there.
fn repair_schemas(spec: &mut Fields, notices: &mut Vec<String>) -> Result<(), ConvertError> {
    // Sent as false, since a CRD first made through `v1beta1` has true stored, and would keep it.
    let was_pruning = spec.insert("preserveUnknownFields".into(), false.into()) == Some(false.into());
    let mut repair = Repair { keep_unknown: !was_pruning, notices };
    if let Some(Value::Object(schema)) = spec.get_mut("validation").and_then(|v| v.get_mut("openAPIV3Schema"))
    {
        repair.root(schema, "/spec/validation/openAPIV3Schema")?;
    }
    for (index, version) in maps_in(spec, "versions").enumerate() {
        if let Some(Value::Object(schema)) =
            version.get_mut("schema").and_then(|s| s.get_mut("openAPIV3Schema"))
        {
            repair.root(schema, &format!("/spec/versions/{index}/schema/openAPIV3Schema"))?;
        }
    }
    Ok(())
}

fn share_among_versions(spec: &mut Fields) -> Result<(), ConvertError> {
    for (shared, own) in SHARED {
        let Some(value) = take(spec, shared) else { continue };
        for (index, version) in maps_in(spec, "versions").enumerate() {
            if take(version, own).is_some() {
                let problem = format!("cannot be set together with spec.{shared}; keep one of them");
                return Err(ConvertError::invalid(format!("/spec/versions/{index}/{own}"), problem));
            }
            version.insert(own.into(), value.clone());
        }
    }
    Ok(())
}

fn finish_version(version: &mut Fields) {
    set_default(version, "served", false);
    set_default(version, "storage", false);
    if !version.get("schema").is_some_and(|schema| schema["openAPIV3Schema"].is_object()) {
        let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        version.insert("schema".into(), json!({"openAPIV3Schema": anything}));
    }
    for column in maps_in(version, "additionalPrinterColumns") {
        if let Some(path) = column.remove("JSONPath") {
            column.insert("jsonPath".into(), path);
        }
    }
}

fn nest_webhook(conversion: &mut Fields) {
    let client = take(conversion, "webhookClientConfig");
    // Offering `v1` too could break a webhook that predates it.
    let reviews = take(conversion, "conversionReviewVersions").unwrap_or_else(|| json!(["v1beta1"]));
    if let Some(client) = client {
        conversion
            .insert("webhook".into(), json!({"clientConfig": client, "conversionReviewVersions": reviews}));
    }
}

/// `v1` takes a CRD in one of the Kubernetes project's own groups only with a word on its approval.
fn mark_unapproved(group: &str, metadata: &mut Fields, notices: &mut Vec<String>) {
    let is_reserved = ["k8s.io", "kubernetes.io"]
        .iter()
        .any(|domain| group.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.')));
    if !is_reserved {
        return;
    }
    set_default(metadata, "annotations", json!({}));
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations")
        && !annotations.contains_key(APPROVAL)
    {
        annotations.insert(APPROVAL.into(), "unapproved, converted from v1beta1".into());
        notices.push(format!("annotated {APPROVAL}: unapproved, which the group {group} requires"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn converted(spec: Value) -> Result<Value, ConvertError> {
        let mut crd = json!({"metadata": {"name": "a"}, "spec": spec, "status": {"conditions": []}});
        to_v1(crd.as_object_mut().unwrap(), &mut vec![])?;
        Ok(crd)
    }

    #[test]
    fn the_smallest_crd_keeps_every_field_of_its_objects() {
        let expected = json!({"metadata": {"name": "a"}, "spec": {
            "group": "example.com", "scope": "Namespaced", "preserveUnknownFields": false,
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {
                "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
            }}],
        }});
        assert_eq!(converted(json!({"group": "example.com", "scope": "", "version": "v1"})), Ok(expected));
    }

    #[test]
    fn shared_fields_move_into_every_version() {
        let crd = converted(json!({
            "version": "v1",
            "versions": [{"name": "v1", "served": true, "storage": true}, {"name": "v2"}],
            "preserveUnknownFields": false,
            "validation": {"openAPIV3Schema": {"type": "object"}},
            "subresources": {"status": {}},
            "additionalPrinterColumns": [{"name": "A", "JSONPath": ".a"}],
        }));
        let spec = &crd.unwrap()["spec"];
        let expected = json!({
            "name": "v2", "served": false, "storage": false,
            "schema": {"openAPIV3Schema": {"type": "object"}},
            "subresources": {"status": {}},
            "additionalPrinterColumns": [{"name": "A", "jsonPath": ".a"}],
        });
        assert_eq!(spec["versions"][1], expected);
        let keys: Vec<_> = spec.as_object().unwrap().keys().collect();
        assert_eq!(keys, ["preserveUnknownFields", "scope", "versions"]);
    }

    #[test]
    fn a_conversion_webhook_keeps_its_review_version() {
        let conversion = json!({"strategy": "Webhook", "webhookClientConfig": {"service": {"name": "s"}}});
        let crd = converted(json!({"version": "v1", "conversion": conversion})).unwrap();
        let webhook =
            json!({"clientConfig": {"service": {"name": "s"}}, "conversionReviewVersions": ["v1beta1"]});
        assert_eq!(crd["spec"]["conversion"], json!({"strategy": "Webhook", "webhook": webhook}));
    }

    #[test]
    fn only_reserved_groups_are_marked_unapproved() {
        for (group, marked) in [("k8s.io", true), ("a.kubernetes.io", true), ("cluster.x-k8s.io", false)] {
            let crd = converted(json!({"group": group, "version": "v1"})).unwrap();
            assert_eq!(crd["metadata"]["annotations"][APPROVAL].is_string(), marked, "{group}");
        }
    }

    #[test]
    fn contradictions_point_at_their_field() {
        let status = json!({"status": {}});
        for (spec, pointer) in [
            (json!({}), "/spec"),
            (json!({"version": "v2", "versions": [{"name": "v1"}]}), "/spec/version"),
            (
                json!({"subresources": status, "versions": [{"name": "v1", "subresources": status}]}),
                "/spec/versions/0/subresources",
            ),
        ] {
            assert_eq!(converted(spec).unwrap_err().pointer(), pointer);
        }
    }
}
