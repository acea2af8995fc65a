//! The write that moves one object to its CRD's storage version.

use moorline_manifest::{Meta, field::items};
use serde_json::{Value, json};

use super::{readable_version, storage_version, stored_versions};
use crate::fields::set;

/// The merge patch that leaves `object` with no trace of the old versions of `crd`, if it may have any.
///
/// Any write encodes an object anew, so the patch may be empty.
pub fn migration_patch(crd: &Value, object: &Value) -> Option<Value> {
    let current = format!("{}/{}", crd["spec"]["group"].as_str()?, readable_version(crd)?);
    let may_be_old = stored_versions(crd).any(|stored| Some(stored) != storage_version(crd));
    managers_patch(object, &current, |_| true).or_else(|| may_be_old.then(|| json!({})))
}

/// The merge patch that moves to `current` the `managedFields` entries whose API version `is_old`.
///
/// The server cannot apply to an object with an entry of a version that its CRD has dropped. A field that
/// the two versions name differently is left without a manager, which removes nothing.
pub fn managers_patch(object: &Value, current: &str, is_old: impl Fn(&str) -> bool) -> Option<Value> {
    let before = &object.metadata()["managedFields"];
    let mut entries: Vec<Value> = Vec::new();
    for mut entry in items(before).iter().cloned() {
        if entry["apiVersion"].as_str().is_some_and(&is_old) {
            entry["apiVersion"] = current.into();
        }
        let is_same = |other: &&mut Value| {
            ["manager", "operation", "subresource", "apiVersion"].iter().all(|key| other[key] == entry[key])
        };
        match (
            entries.iter_mut().find(is_same).and_then(|same| same.get_mut("fieldsV1")),
            entry.get_mut("fieldsV1"),
        ) {
            (Some(fields), Some(more)) => set::merge(fields, more.take()),
            _ => entries.push(entry),
        }
    }
    items(before).iter().ne(&entries).then(
        || json!({"metadata": {"resourceVersion": object.resource_version(), "managedFields": entries}}),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn crd(stored: &[&str]) -> Value {
        let versions =
            json!([{"name": "v1", "served": true}, {"name": "v2", "served": true, "storage": true}]);
        json!({
            "spec": {"group": "a.dev", "versions": versions},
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
        assert_eq!(migration_patch(&crd(&["v2"]), &current), None);
        assert_eq!(migration_patch(&crd(&["v1", "v2"]), &current), Some(json!({})));
    }

    #[test]
    fn a_manager_keeps_its_fields_under_the_new_version() {
        let old = object(&[entry("v1", json!({"f:a": {}})), entry("v2", json!({"f:b": {}}))]);
        let new = object(&[entry("v2", json!({"f:a": {}, "f:b": {}}))]);
        assert_eq!(migration_patch(&crd(&["v2"]), &old), Some(new));
    }

    #[test]
    fn entries_of_other_versions_stay() {
        let with = |version| object(&[entry(version, json!({"f:a": {}})), entry("v1", json!({"f:b": {}}))]);
        assert_eq!(managers_patch(&with("v0"), "a.dev/v2", |it| it == "a.dev/v0"), Some(with("v2")));
    }
}
