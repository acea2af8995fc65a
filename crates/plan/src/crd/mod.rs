//! Whether a change to a CRD loses or strands the objects that are stored under it.
//!
//! Comparing the two definitions gives the ways in which the new one is narrower. Most of them harm
//! nobody, so each is then tried on the stored objects.

mod compare;
mod migration;
mod narrowing;

use std::collections::BTreeMap;

use serde_json::Value;

pub use migration::{managers_patch, migration_patch};
use moorline_manifest::{
    Meta,
    field::{items, text},
};
pub use narrowing::Narrowing;

/// The difference between a live CRD and the one about to replace it.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct CrdChange {
    /// What the server will refuse whatever is stored, each with what to do instead.
    pub rejections: Vec<String>,
    /// What harms some objects, by the version at which to read them. Empty if there is no need to look.
    pub narrowings: BTreeMap<String, Vec<Narrowing>>,
}

impl CrdChange {
    /// Compares two `v1` CRDs of the same name. `live` has its status.
    pub fn between(live: &Value, new: &Value) -> Self {
        let mut change = Self { rejections: rejections(live, new), ..Self::default() };
        let Some(readable) = readable_version(live) else { return change };
        if readable_version(new).is_none() {
            change.add(readable, vec![Narrowing::unserved()]);
        }
        let compare = |old, next| compare::versions((live, old), (new, next));
        for old in versions(live) {
            let Some(next) = versions(new).find(|next| next["name"] == old["name"]) else { continue };
            if old["served"] == true && (next["served"] == true || next["storage"] == true) {
                change.add(name_of(old), compare(old, next));
            } else if old["storage"] == true && !has_conversion_webhook(live) {
                change.add(readable, compare(old, next));
            }
        }
        // Without a webhook, an object moves to the new storage version as it is, and is pruned there.
        if let (Some(old), Some(next)) = (storage(live), storage(new))
            && old["name"] != next["name"]
            && !has_conversion_webhook(new)
        {
            change.add(readable, compare(old, next));
        }
        change
    }

    /// What rewriting the objects of a live CRD in its storage version would do to them.
    pub fn of_migration(live: &Value) -> Self {
        let mut change = Self::default();
        let Some(next) = storage(live).filter(|_| !has_conversion_webhook(live)) else { return change };
        for old in versions(live).filter(|old| stored_versions(live).any(|stored| old["name"] == stored)) {
            change.add(name_of(old), compare::versions((live, old), (live, next)));
        }
        change
    }

    fn add(&mut self, version: &str, narrowings: Vec<Narrowing>) {
        for narrowing in narrowings {
            let known = self.narrowings.entry(version.into()).or_default();
            if !known.contains(&narrowing) {
                known.push(narrowing);
            }
        }
    }
}

/// The version in which a CRD's objects are written to storage.
pub fn storage_version(crd: &Value) -> Option<&str> {
    storage(crd).map(name_of)
}

/// The versions at which a CRD's objects can be read and written.
fn served_versions(crd: &Value) -> impl Iterator<Item = &str> {
    versions(crd).filter(|version| version["served"] == true).map(name_of)
}

/// The versions in which a live CRD's objects may still be stored.
pub fn stored_versions(crd: &Value) -> impl Iterator<Item = &str> {
    items(&crd["status"]["storedVersions"]).iter().filter_map(Value::as_str)
}

/// The served version that takes the least conversion to read.
pub fn readable_version(crd: &Value) -> Option<&str> {
    served_versions(crd).min_by_key(|version| Some(*version) != storage_version(crd))
}

/// Whether the server has accepted a live CRD, so that it may have objects.
pub fn is_established(crd: &Value) -> bool {
    let mut conditions = items(&crd["status"]["conditions"]).iter();
    conditions.any(|it| it["type"] == "Established" && it["status"] == "True")
}

fn rejections(live: &Value, new: &Value) -> Vec<String> {
    let mut found = Vec::new();
    for (what, pointer) in [("scope", "/spec/scope"), ("kind", "/spec/names/kind")] {
        if let (Some(Value::String(old)), Some(Value::String(next))) =
            (live.pointer(pointer), new.pointer(pointer))
            && old != next
            && is_established(live)
        {
            found.push(format!(
                "its {what} cannot change from {old} to {next} unless it is deleted, with all its objects"
            ));
        }
    }
    let is_dropped = |stored: &&str| versions(new).all(|version| version["name"] != *stored);
    found.extend(stored_versions(live).filter(is_dropped).map(|stored| {
        let first = match storage_version(live) == Some(stored) {
            true => "apply a definition that keeps it but stores another version, then ",
            false => "",
        };
        let name = live.name();
        format!("version {stored} is dropped while in status.storedVersions, which the server rejects; first {first}run `moorline migrate {name}`")
    }));
    found
}

fn versions(crd: &Value) -> impl Iterator<Item = &Value> {
    items(&crd["spec"]["versions"]).iter()
}

fn storage(crd: &Value) -> Option<&Value> {
    versions(crd).find(|version| version["storage"] == true)
}

fn name_of(version: &Value) -> &str {
    text(&version["name"])
}

/// Whether a webhook converts a CRD's objects. Without one, only their `apiVersion` changes.
fn has_conversion_webhook(crd: &Value) -> bool {
    crd["spec"]["conversion"]["strategy"] == "Webhook"
}

#[cfg(test)]
mod tests;
