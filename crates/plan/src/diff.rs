//! What differs between two states of an object, field by field.

use std::collections::BTreeSet;

use moorline_manifest::ObjectId;
use serde::Serialize;
use serde_json::Value;

use crate::{
    App, Live, MADE_FROM, Redactor,
    fields::{BOOKKEEPING, path, set},
    redact::HIDDEN,
};

/// What the server keeps for itself.
const UNCOMPARED: [&str; 6] = [
    "/status",
    "/metadata/managedFields",
    "/metadata/resourceVersion",
    "/metadata/generation",
    "/metadata/uid",
    "/metadata/creationTimestamp",
];

/// Fields by which the items of built-in lists are told apart, in the order in which they are tried.
const ITEM_KEYS: [&str; 5] = ["name", "mountPath", "containerPort", "port", "key"];

/// The changes to one object. It never holds a Secret's value.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Diff {
    /// The object.
    pub object: ObjectId,
    /// The fields that change. A new object is one change, with an empty path.
    pub fields: Vec<FieldChange>,
}

/// One field that is added, removed or changed.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FieldChange {
    /// Such as `spec.template.spec.containers[name=web].image`.
    pub path: String,
    /// The live value, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    /// The value after the run, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
    /// The change undoes something that was done in the cluster.
    pub drift: bool,
    /// The field manager that set the live value. The server keeps no record of who removed a field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
}

impl Diff {
    /// The difference of a new object from nothing.
    pub fn of_new(id: &ObjectId, object: &Value) -> Self {
        let mut shown = comparable(object);
        if id.is_secret() {
            for pointer in ["/data", "/stringData", "/metadata/annotations"] {
                shown.pointer_mut(pointer).map(hide);
            }
        }
        let whole =
            FieldChange { path: String::new(), before: None, after: Some(shown), drift: false, by: None };
        Self { object: id.clone(), fields: vec![whole] }
    }

    /// The difference between two whole objects. With `same_manifest`, all of it is drift.
    pub fn between(app: &App, id: &ObjectId, before: &Value, after: &Value, same_manifest: bool) -> Self {
        let live = Live::from_value(before).ok().filter(|live| same_manifest || live.entry_of(app).is_some());
        let managers: Vec<_> = (live.iter().flat_map(|live| &live.metadata.managed_fields))
            .filter(|entry| entry.manager != app.field_manager() || entry.is_applied_by(app))
            .map(|entry| ((!entry.is_applied_by(app)).then_some(entry.manager.as_str()), entry.fields()))
            .collect();
        let owners: Vec<_> = managers.iter().map(|(manager, fields)| (*manager, fields)).collect();
        let mut fields = Vec::new();
        compare("", Some(&comparable(before)), Some(&comparable(after)), &owners, &mut fields);
        for change in &mut fields {
            change.drift |= same_manifest;
            if id.is_secret() {
                change.before.iter_mut().chain(&mut change.after).for_each(hide);
            }
        }
        Self { object: id.clone(), fields }
    }

    /// Hides values that came from a Secret, and are now in an object of another kind.
    pub fn scrub(&mut self, redactor: &Redactor) {
        for FieldChange { path, before, after, .. } in &mut self.fields {
            *path = redactor.scrub(path);
            let has_secret = after.as_mut().is_some_and(|after| scrub(after, redactor));
            match before {
                // What it replaces is likely the Secret's former value, which nobody knows any more.
                Some(before) if has_secret => hide(before),
                Some(before) => drop(scrub(before, redactor)),
                None => {}
            }
        }
    }
}

/// Gives whether there was anything to hide.
fn scrub(value: &mut Value, redactor: &Redactor) -> bool {
    // A new CRD has thousands of texts, and one search through all of them is far quicker.
    let (mut open, mut all) = (vec![&*value], String::new());
    while let Some(value) = open.pop() {
        match value {
            Value::String(text) => all.extend([text, "\0"]),
            Value::Number(number) => all.extend([&number.to_string(), "\0"]),
            Value::Array(items) => open.extend(items),
            Value::Object(fields) => {
                fields.keys().for_each(|key| all.extend([key, "\0"]));
                open.extend(fields.values());
            }
            _ => {}
        }
    }
    let has_secret = redactor.scrub(&all) != all;
    let mut open = Vec::from_iter(has_secret.then_some(value));
    while let Some(value) = open.pop() {
        match value {
            Value::String(text) => *text = redactor.scrub(text),
            Value::Number(number) if redactor.scrub(&number.to_string()) != number.to_string() => {
                *value = crate::redact::HIDDEN.into();
            }
            Value::Array(items) => open.extend(items),
            Value::Object(fields) => {
                *fields = std::mem::take(fields)
                    .into_iter()
                    .map(|(key, field)| (redactor.scrub(&key), field))
                    .collect();
                open.extend(fields.values_mut());
            }
            _ => {}
        }
    }
    has_secret
}

fn comparable(object: &Value) -> Value {
    let mut object = object.clone();
    let bookkeeping = BOOKKEEPING.into_iter().chain([MADE_FROM]);
    let bookkeeping = bookkeeping.map(|key| format!("/metadata/annotations/{}", path::escape(key)));
    for pointer in UNCOMPARED.into_iter().map(String::from).chain(bookkeeping) {
        path::remove(&mut object, &pointer);
    }
    object
}

fn hide(value: &mut Value) {
    match value {
        Value::Object(entries) => entries.values_mut().for_each(hide),
        _ => *value = HIDDEN.into(),
    }
}

/// The managers, each with its fields at and below the place that is being compared. The app has no name here.
type Owners<'a> = [(Option<&'a str>, &'a Value)];

/// The owners one step further down. Whoever owns an atomic value owns all of it.
fn descend<'a>(owners: &Owners<'a>, names_child: impl Fn(&str) -> bool) -> Vec<(Option<&'a str>, &'a Value)> {
    // An empty map in a manifest looks like an atomic one, but then others list what they have put in it.
    let is_atomic = owners.iter().all(|(_, fields)| set::is_empty(fields));
    let child = |fields: &'a Value| match is_atomic {
        true => Some(fields),
        false => set::children(fields).find(|(key, _)| names_child(key)).map(|(_, subset)| subset),
    };
    owners.iter().filter_map(|(manager, fields)| Some((*manager, child(fields)?))).collect()
}

fn compare(
    at: &str,
    before: Option<&Value>,
    after: Option<&Value>,
    owners: &Owners,
    changes: &mut Vec<FieldChange>,
) {
    match (before, after) {
        _ if before == after => {}
        (Some(Value::Array(before)), Some(Value::Array(after)))
            if compare_items(at, before, after, owners, changes) => {}
        _ if is_map(at, before, after) => {
            let keys =
                before.into_iter().chain(after).filter_map(Value::as_object).flat_map(|fields| fields.keys());
            for key in keys.collect::<BTreeSet<_>>() {
                let owners = descend(owners, |name| name.strip_prefix("f:") == Some(key));
                let [before, after] = [before, after].map(|side| side.and_then(|fields| fields.get(key)));
                compare(&join(at, key), before, after, &owners, changes);
            }
        }
        _ => {
            // A value that the app applied is no drift, even if someone else had set it first.
            let is_ours = owners.iter().any(|(manager, _)| manager.is_none());
            let by = owners.iter().find_map(|(manager, _)| *manager);
            let by = by.filter(|_| before.is_some() && !is_ours).map(str::to_owned);
            let (before, after) = (before.cloned(), after.cloned());
            changes.push(FieldChange { path: at.to_owned(), before, after, drift: by.is_some(), by });
        }
    }
}

/// Labels, annotations and data are compared key by key even when one side has none.
fn is_map(at: &str, before: Option<&Value>, after: Option<&Value>) -> bool {
    match (before, after) {
        (Some(before), Some(after)) => before.is_object() && after.is_object(),
        (Some(only), None) | (None, Some(only)) => {
            only.is_object() && (at == "data" || at.ends_with(".labels") || at.ends_with(".annotations"))
        }
        (None, None) => false,
    }
}

fn join(parent: &str, key: &str) -> String {
    match (parent, key.contains(['.', '[', ' '])) {
        (_, true) => format!("{parent}[{key:?}]"),
        ("", false) => key.to_owned(),
        (_, false) => format!("{parent}.{key}"),
    }
}

/// Compares two lists item by item, if their items can be paired.
fn compare_items(
    at: &str,
    before: &[Value],
    after: &[Value],
    owners: &Owners,
    changes: &mut Vec<FieldChange>,
) -> bool {
    let of_item =
        |item: Option<&Value>| descend(owners, |key| item.is_some_and(|item| set::names_item(key, item)));
    let Some((key, [old, new])) =
        ITEM_KEYS.iter().find_map(|key| Some((key, [names(before, key)?, names(after, key)?])))
    else {
        let by_position = before.len() == after.len() && before.iter().all(Value::is_object);
        for (index, (before, after)) in before.iter().zip(after).enumerate().filter(|_| by_position) {
            compare(&format!("{at}[{index}]"), Some(before), Some(after), &of_item(Some(before)), changes);
        }
        return by_position;
    };
    for name in old.iter().chain(new.iter().filter(|name| !old.contains(name))) {
        let [before, after] = [(&old, before), (&new, after)].map(|(names, items)| {
            names.iter().zip(items).find(|(other, _)| *other == name).map(|(_, item)| item)
        });
        compare(&format!("{at}[{key}={name}]"), before, after, &of_item(before), changes);
    }
    let order = |names: &[String], others: &[String]| {
        names.iter().filter(|name| others.contains(name)).cloned().collect()
    };
    compare(&format!("{at} (order)"), Some(&order(&old, &new)), Some(&order(&new, &old)), &[], changes);
    true
}

/// The value of `key` in each item, if every item has one of its own.
fn names(items: &[Value], key: &str) -> Option<Vec<String>> {
    let name = |item: &Value| {
        item.get(key).map(|name| name.as_str().map_or_else(|| name.to_string(), str::to_owned))
    };
    let names: Vec<_> = items.iter().map(name).collect::<Option<_>>()?;
    (names.iter().collect::<BTreeSet<_>>().len() == names.len()).then_some(names)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{app, applied_by, updated_by};

    fn lines(kind: &str, before: &Value, after: &Value) -> Vec<String> {
        let diff = Diff::between(&app(), &ObjectId::new("", kind, "n", "x"), before, after, false);
        let side = |value: &Option<Value>| value.as_ref().map_or("none".to_owned(), Value::to_string);
        let by = |change: &FieldChange| change.by.as_ref().map(|by| format!(" by {by}")).unwrap_or_default();
        diff.fields
            .iter()
            .map(|c| format!("{}: {} > {}{}", c.path, side(&c.before), side(&c.after), by(c)))
            .collect()
    }

    #[test]
    fn items_are_paired_by_name_and_drift_names_its_maker() {
        let edited = json!({"f:env": {r#"k:{"name":"b"}"#: {"f:value": {}}}});
        let managers =
            [applied_by("moorline:inv.shop", json!({"f:env": {}})), updated_by("kubectl-edit", edited)];
        let var = |name, value| json!({"name": name, "value": value});
        let before = json!({"metadata": {"managedFields": managers, "generation": 1}, "env": [var("a", 1), var("b", 2)], "status": 1});
        let after = json!({"metadata": {"generation": 2}, "env": [var("c", 0), var("a", 5), var("b", 3)], "status": 2});
        let expected = [
            "env[name=a].value: 1 > 5",
            "env[name=b].value: 2 > 3 by kubectl-edit",
            r#"env[name=c]: none > {"name":"c","value":0}"#,
        ];
        assert_eq!(lines("Pod", &before, &after), expected);
    }

    #[test]
    fn a_value_that_the_app_shares_with_someone_is_no_drift() {
        let managers = [
            applied_by("moorline:inv.shop", json!({"f:image": {}, "f:limits": {}})),
            updated_by("kubectl-set", json!({"f:image": {}, "f:limits": {"f:cpu": {}}})),
        ];
        let before = json!({"metadata": {"managedFields": managers}, "image": 2, "limits": {"cpu": 1}});
        let after = json!({"metadata": {}, "image": 3, "limits": {"cpu": 2}});
        assert_eq!(lines("Pod", &before, &after), ["image: 2 > 3", "limits.cpu: 1 > 2 by kubectl-set"]);
    }

    #[test]
    fn a_reordered_list_is_a_change() {
        let [a, b] = ["a", "b"].map(|name| json!({ "name": name }));
        assert_eq!(
            lines("Pod", &json!({"env": [b, a]}), &json!({"env": [a, b]})),
            [r#"env (order): ["b","a"] > ["a","b"]"#]
        );
    }

    #[test]
    fn a_secret_shows_keys_alone() {
        let before = json!({"metadata": {"annotations": {BOOKKEEPING[0]: "canary"}}, "data": {"a": "canary", "same": "canary"}});
        let after = json!({"metadata": {}, "data": {"a": "canary2", "tls.key": "canary", "same": "canary"}});
        let expected = [r#"data.a: "(hidden)" > "(hidden)""#, r#"data["tls.key"]: none > "(hidden)""#];
        assert_eq!(lines("Secret", &before, &after), expected);
        let new = Diff::of_new(&ObjectId::new("", "Secret", "n", "x"), &before);
        assert!(!format!("{new:?}").contains("canary"));
    }
}
