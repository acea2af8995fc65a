//! The CRDs of definitions, and what the controller needs of the CRD of a claim.

use moorline_manifest::Object;
use serde_json::{Value, json};

use crate::definition::{KIND, PLURAL, VERSION};

const FREE_FORM: &str = "x-kubernetes-preserve-unknown-fields";

/// The StackDefinition CRD of one group. The controller checks definitions, and says more than a schema would.
pub(super) fn of_definitions(group: &str) -> Value {
    let text = |name, path| json!({"name": name, "type": "string", "jsonPath": path});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{PLURAL}.{group}")},
        "spec": {
            "group": group,
            "names": {"kind": KIND, "plural": PLURAL},
            "scope": "Namespaced",
            "versions": [{
                "name": VERSION,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "description": "Renders each object of one type into other objects, from templates.",
                    "properties": {"spec": free_form(), "status": free_form()},
                }},
                "additionalPrinterColumns": [
                    text("Claims", ".spec.behavior.crd.kind"),
                    text("Engine", ".spec.behavior.engine.type"),
                    condition_column("Synced"),
                    age_column(),
                ],
            }],
        },
    })
}

fn free_form() -> Value {
    json!({"type": "object", FREE_FORM: true})
}

fn condition_column(name: &str) -> Value {
    json!({"name": name, "type": "string", "jsonPath": format!(".status.conditions[?(@.type==\"{name}\")].status")})
}

fn age_column() -> Value {
    json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"})
}

/// Gives each version of a `v1` CRD the status that the controller writes. Says what it changed.
pub(super) fn prepare_for_claims(crd: &mut Value, claimed: &str) -> Result<Vec<String>, String> {
    let versions = crd.pointer_mut("/spec/versions").and_then(Value::as_array_mut);
    let versions = versions.filter(|versions| {
        versions.iter().any(|version| version["name"] == claimed && version["served"] == true)
    });
    let versions =
        versions.ok_or_else(|| format!("does not serve {claimed}, which behavior.crd.apiVersion names"))?;
    let mut changes = Vec::new();
    for version in versions.iter_mut().filter(|version| version.is_object()) {
        changes.extend(add_status(version).then(|| "given a status subresource".to_owned()));
        changes.extend(add_columns(version).then(|| "given the columns Ready and Synced".to_owned()));
    }
    changes.sort();
    changes.dedup();
    Ok(changes)
}

/// The map at a path of keys. What is no map on the way is replaced.
fn map_at<'a>(root: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(root, |value, key| {
        if !value[key].is_object() {
            value[key] = json!({});
        }
        &mut value[key]
    })
}

fn add_status(version: &mut Value) -> bool {
    let is_missing = !version["subresources"]["status"].is_object();
    map_at(version, &["subresources", "status"]);
    if !version["schema"]["openAPIV3Schema"].is_object() {
        version["schema"] = json!({"openAPIV3Schema": free_form()});
    }
    let status = map_at(version, &["schema", "openAPIV3Schema", "properties", "status"]);
    status["type"] = "object".into();
    status.as_object_mut().map(|status| status.remove("required"));
    let fields = map_at(status, &["properties"]);
    fields["observedGeneration"] = json!({"type": "integer", "format": "int64"});
    fields["conditions"] = json!({"type": "array", "items": free_form()});
    fields["children"] = json!({"type": "array", "items": free_form()});
    is_missing
}

fn add_columns(version: &mut Value) -> bool {
    let mut columns = version["additionalPrinterColumns"].as_array().cloned().unwrap_or_default();
    let is_named = |column: &Value, name: &str| {
        column["name"].as_str().is_some_and(|own| own.eq_ignore_ascii_case(name))
    };
    let missing: Vec<_> = ["Ready", "Synced"]
        .into_iter()
        .filter(|name| !columns.iter().any(|column| is_named(column, name)))
        .collect();
    // The server shows the age by itself only while there are no columns.
    if columns.is_empty() {
        columns.push(age_column());
    }
    columns.splice(0..0, missing.iter().copied().map(condition_column));
    version["additionalPrinterColumns"] = columns.into();
    !missing.is_empty()
}

/// The entry of a CRD in a definition's `customresourcedefinitions`.
pub(super) fn stored_type(crd: &Object) -> Option<Value> {
    let spec = &crd.value()["spec"];
    let version = spec["versions"].as_array()?.iter().find(|version| version["storage"] == true)?;
    let api_version = format!("{}/{}", spec["group"].as_str()?, version["name"].as_str()?);
    Some(json!({"apiVersion": api_version, "kind": spec["names"]["kind"]}))
}
