//! The write that moves one object to its CRD's storage version.

use moorline_manifest::Meta;
use serde_json::{Value, json};

use super::{has_conversion_webhook, readable_version, served_versions, storage_version, stored_versions};
use crate::{fields::set, kinds::items};

/// The merge patch that leaves `object` with no trace of the old versions of `crd`, if it may have any.
///
/// Any write encodes an object anew. But an entry of `managedFields` names a version too, and once that
/// version is gone, the server can no longer apply to the object.
pub fn migration_patch(crd: &Value, object: &Value) -> Option<Value> {
    let api_version = |version| format!("{}/{version}", crd["spec"]["group"].as_str().unwrap_or_default());
    let current = api_version(readable_version(crd)?);
    let is_served = |entry: &Value| served_versions(crd).any(|it| entry["apiVersion"] == api_version(it));

    let before = &object.metadata()["managedFields"];
    let mut entries: Vec<Value> = Vec::new();
    // A webhook may move fields, so an entry means something only at its own version, while that is served.
    for entry in items(before) {
        let mut entry = entry.clone();
        if !(has_conversion_webhook(crd) && is_served(&entry)) {
            entry["apiVersion"] = current.as_str().into();
        }
        let is_same = |other: &&mut Value| {
            ["manager", "operation", "subresource", "apiVersion"].iter().all(|key| other[key] == entry[key])
        };
        match entries.iter_mut().find(is_same) {
            Some(same) => set::merge(&mut same["fieldsV1"], entry["fieldsV1"].take()),
            None => entries.push(entry),
        }
    }
    if items(before).ne(&entries) {
        return Some(
            json!({"metadata": {"resourceVersion": object.resource_version(), "managedFields": entries}}),
        );
    }
    stored_versions(crd).any(|stored| Some(stored) != storage_version(crd)).then(|| json!({}))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn crd(stored: &[&str], strategy: &str) -> Value {
        let versions =
            json!([{"name": "v1", "served": true}, {"name": "v2", "served": true, "storage": true}]);
        json!({
            "spec": {"group": "a.dev", "versions": versions, "conversion": {"strategy": strategy}},
            "status": {"storedVersions": stored},
        })
    }

    fn entry(version: &str, fields: Value) -> Value {
        json!({"manager": "m", "operation": "Update", "apiVersion": format!("a.dev/{version}"), "fieldsV1": fields})
    }

    fn object(entries: &[Value]) -> Value {
        json!({"metadata": {"resourceVersion": "7", "managedFields": entries}})
    }

    #[test]
    fn an_object_is_written_only_if_it_may_be_stored_in_an_old_version() {
        let current = object(&[entry("v2", json!({"f:a": {}}))]);
        assert_eq!(migration_patch(&crd(&["v2"], "None"), &current), None);
        assert_eq!(migration_patch(&crd(&["v1", "v2"], "None"), &current), Some(json!({})));
    }

    #[test]
    fn a_manager_keeps_its_fields_under_the_new_version() {
        let old = object(&[entry("v1", json!({"f:a": {}})), entry("v2", json!({"f:b": {}}))]);
        let new = object(&[entry("v2", json!({"f:a": {}, "f:b": {}}))]);
        assert_eq!(migration_patch(&crd(&["v2"], "None"), &old), Some(new));
    }

    #[test]
    fn with_a_webhook_only_entries_of_unserved_versions_move() {
        let at = |version| object(&[entry(version, json!({"f:a": {}}))]);
        assert_eq!(migration_patch(&crd(&["v2"], "Webhook"), &at("v1")), None);
        assert_eq!(migration_patch(&crd(&["v2"], "Webhook"), &at("v0")), Some(at("v2")));
    }
}
