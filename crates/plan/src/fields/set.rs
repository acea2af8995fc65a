//! Sets of fields, as `managedFields` writes them: `f:name` for a field, `k:{...}` for a keyed item.

use moorline_manifest::field::items;
use serde_json::{Map, Value, json};

pub(crate) fn children(set: &Value) -> impl Iterator<Item = (&String, &Value)> {
    set.as_object().into_iter().flatten().filter(|(key, _)| *key != ".")
}

pub(crate) fn is_empty(set: &Value) -> bool {
    set.as_object().is_none_or(Map::is_empty)
}

pub(crate) fn get<'a>(set: &'a Value, path: &[impl AsRef<str>]) -> Option<&'a Value> {
    path.iter().try_fold(set, |set, key| set.get(key.as_ref()))
}

/// The set that holds `subset` at `path`, and nothing else.
pub(crate) fn nest(path: &[impl AsRef<str>], subset: Value) -> Value {
    path.iter().rev().fold(subset, |inner, key| json!({ key.as_ref(): inner }))
}

pub(crate) fn merge(set: &mut Value, more: Value) {
    if let (Some(set), Value::Object(more)) = (set.as_object_mut(), more) {
        for (key, subset) in more {
            merge(set.entry(key).or_insert_with(|| json!({})), subset);
        }
    }
}

/// Takes out what is at `path`. Emptied parents go too, since an empty set would name the parent itself.
pub(crate) fn take(set: &mut Value, path: &[impl AsRef<str>]) -> Option<Value> {
    let (key, rest) = path.split_first()?;
    let (set, key) = (set.as_object_mut()?, key.as_ref());
    if rest.is_empty() {
        return set.remove(key);
    }
    let parent = set.get_mut(key)?;
    let taken = take(parent, rest)?;
    if is_empty(parent) {
        set.remove(key);
    }
    Some(taken)
}

/// Takes out of `set` what is in `other` too. Says whether there was any.
pub(crate) fn subtract(set: &mut Value, other: &Value) -> bool {
    let Some(set) = set.as_object_mut() else { return false };
    let mut changed = false;
    set.retain(|key, subset| {
        let Some(other) = other.get(key) else { return true };
        let is_shared = if is_empty(subset) { is_empty(other) } else { subtract(subset, other) };
        changed |= is_shared;
        !(is_shared && is_empty(subset))
    });
    changed
}

/// Whether `key` names this item of a list. A key that the item leaves to its default matches.
pub(crate) fn names_item(key: &str, item: &Value) -> bool {
    match (key.split_at_checked(2), key.get(2..).and_then(|json| serde_json::from_str(json).ok())) {
        (Some(("k:", _)), Some(Value::Object(fields))) => {
            fields.iter().all(|(name, value)| item.get(name).is_none_or(|held| held == value))
                && fields.keys().any(|name| item.get(name).is_some())
        }
        (Some(("v:", _)), Some(value)) => *item == value,
        _ => false,
    }
}

/// The field or item of `parent` that `key` names.
pub(crate) fn select<'a>(parent: &'a Value, key: &str) -> Option<&'a Value> {
    match key.strip_prefix("f:") {
        Some(name) => parent.get(name),
        None => items(parent).iter().find(|item| names_item(key, item)),
    }
}

/// Removes from `object` what is in `dropped` and in none of the `kept` sets, as an apply would.
pub(crate) fn remove_from(object: &mut Value, dropped: &Value, kept: &[&Value]) {
    for (key, subset) in children(dropped) {
        let kept: Vec<_> = kept.iter().filter_map(|set| set.get(key)).collect();
        let names_itself = |set: &Value| is_empty(set) || set.get(".").is_some();
        // An item goes with its owner, even if others own fields in it.
        let is_kept = kept.iter().any(|set| key.starts_with("f:") || names_itself(set));
        let whole = names_itself(subset) && !is_kept;
        let child = match (&mut *object, key.strip_prefix("f:")) {
            (Value::Object(fields), Some(name)) if whole => fields.remove(name).and(None),
            (Value::Object(fields), Some(name)) => fields.get_mut(name),
            (Value::Array(list), None) => {
                list.retain(|item| !(whole && names_item(key, item)));
                list.iter_mut().find(|item| names_item(key, item))
            }
            _ => None,
        };
        if let Some(child) = child {
            remove_from(child, subset, &kept);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn taking_the_last_field_takes_its_parents() {
        let mut set = json!({"f:spec": {"f:replicas": {}}, "f:data": {"f:a": {}, "f:b": {}}});
        assert_eq!(take(&mut set, &["f:spec", "f:replicas"]), Some(json!({})));
        assert_eq!(take(&mut set, &["f:data", "f:a"]), Some(json!({})));
        assert_eq!(take(&mut set, &["f:data", "f:missing"]), None);
        assert_eq!(set, json!({"f:data": {"f:b": {}}}));
    }

    #[test]
    fn only_what_nobody_keeps_is_removed() {
        let mut object = json!({"data": {"a": 1, "b": 2, "c": 3}, "env": [{"name": "x"}, {"name": "y"}]});
        let item = json!({".": {}, "f:name": {}});
        let dropped =
            json!({"f:data": {".": {}, "f:a": {}, "f:b": {}}, "f:env": {r#"k:{"name":"x"}"#: item}});
        remove_from(&mut object, &dropped, &[&json!({"f:data": {"f:a": {}}})]);
        assert_eq!(object, json!({"data": {"a": 1, "c": 3}, "env": [{"name": "y"}]}));
    }
}
