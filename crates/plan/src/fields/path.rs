//! Paths to fields, as the server and people write them: `.spec.containers[name="web"].ports[0]`.

use moorline_manifest::{field::items, pointer_token};
use serde_json::Value;

/// One step of a JSON pointer.
pub(crate) fn escape(key: &str) -> String {
    pointer_token(key).into_owned()
}

/// The entries of an annotation that lists them by commas or lines. A comma in brackets does not count.
pub(crate) fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let mut in_brackets = false;
    let separator = move |character| {
        in_brackets = character == '[' || in_brackets && character != ']';
        character == '\n' || character == ',' && !in_brackets
    };
    list.split(separator).map(str::trim).filter(|entry| !entry.is_empty())
}

/// The JSON pointer of the field at `path` in `object`, if it is there. `path` may be a pointer itself.
pub(crate) fn resolve(object: &Value, path: &str) -> Option<String> {
    if path.starts_with('/') {
        return object.pointer(path).map(|_| path.to_owned());
    }
    let (pointer, rest) = follow(object, path);
    rest.is_empty().then_some(pointer)
}

/// The JSON pointer of the field at `path` in `object`, or of the nearest thing around it.
pub fn locate(object: &Value, path: &str) -> String {
    follow(object, path).0
}

fn follow<'a>(mut value: &Value, mut path: &'a str) -> (String, &'a str) {
    let mut pointer = String::new();
    while let Some((step, child, rest)) = step(value, path) {
        pointer = format!("{pointer}/{step}");
        (value, path) = (child, rest);
    }
    (pointer, path)
}

fn step<'v, 'p>(value: &'v Value, path: &'p str) -> Option<(String, &'v Value, &'p str)> {
    if let Some((inside, rest)) = path.strip_prefix('[').and_then(|path| path.split_once(']')) {
        let key = unquote(inside);
        if let Some(field) = value.get(key) {
            return Some((escape(key), field, rest));
        }
        let index =
            inside.parse().ok().or_else(|| items(value).iter().position(|item| has_keys(item, inside)))?;
        return Some((usize::to_string(&index), value.get(index)?, rest));
    }
    // Keys hold dots too, so the object has to say where one ends.
    let path = path.strip_prefix('.').unwrap_or(path);
    let candidates = value.as_object()?.iter().filter_map(|(key, field)| {
        let rest = path.strip_prefix(key.as_str()).filter(|_| !key.is_empty())?;
        (rest.is_empty() || rest.starts_with(['.', '['])).then(|| (escape(key), field, rest))
    });
    candidates.min_by_key(|(.., rest)| rest.len())
}

/// Whether `item` has the keys `port=80,protocol="TCP"`, or leaves some of them to their defaults.
fn has_keys(item: &Value, keys: &str) -> bool {
    let mut held = keys.split(',').filter_map(|pair| {
        let (name, wanted) = pair.split_once('=')?;
        Some(unquote(&item.get(name.trim())?.to_string()) == unquote(wanted.trim()))
    });
    held.next().is_some_and(|first| first && held.all(|matches| matches))
}

fn unquote(text: &str) -> &str {
    text.trim_matches(['"', '\''])
}

/// Whether the two JSON pointers name the same field, or one lies within the other.
pub(crate) fn overlap(left: &str, right: &str) -> bool {
    left.split('/').zip(right.split('/')).all(|(left, right)| left == right)
}

/// Removes the field of a map at a JSON pointer.
pub(crate) fn remove(object: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, key) = pointer.rsplit_once('/')?;
    object.pointer_mut(parent)?.as_object_mut()?.remove(&key.replace("~1", "/").replace("~0", "~"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn service() -> Value {
        json!({"metadata": {"labels": {"a": "1", "a.b/c": "2"}},
               "spec": {"ports": [{"port": 80}, {"port": 53, "protocol": "UDP", "name": "dns"}]}})
    }

    #[test]
    fn paths_resolve_in_each_spelling() {
        let cases = [
            (".metadata.labels.a.b/c", Some("/metadata/labels/a.b~1c")),
            ("metadata.labels[a.b/c]", Some("/metadata/labels/a.b~1c")),
            ("metadata.labels.a", Some("/metadata/labels/a")),
            (r#".spec.ports[port=80,protocol="TCP"].port"#, Some("/spec/ports/0/port")),
            ("spec.ports[name=dns]", Some("/spec/ports/1")),
            ("spec.ports[1].name", Some("/spec/ports/1/name")),
            ("/spec/ports", Some("/spec/ports")),
            (r#".spec.ports[port=53,protocol="TCP"]"#, None),
            ("spec.portsx", None),
            ("spec.ports[7]", None),
        ];
        for (path, pointer) in cases {
            assert_eq!(resolve(&service(), path).as_deref(), pointer, "{path}");
        }
        assert_eq!(locate(&service(), "spec.ports[0].name"), "/spec/ports/0");
    }

    #[test]
    fn lists_split_outside_brackets() {
        let entries: Vec<_> = split_list("a.b, c[x=1,y=2].d\n e,").collect();
        assert_eq!(entries, ["a.b", "c[x=1,y=2].d", "e"]);
    }

    #[test]
    fn whatever_is_located_exists() {
        let pieces =
            ["spec", "ports", ".", "[", "]", "0", "port=80", "=", ",", "\"", "é", "metadata", "labels", "a"];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..5_000 {
            let path: String = (0..random.usize(..9)).filter_map(|_| random.choice(pieces)).collect();
            assert!(service().pointer(&locate(&service(), &path)).is_some(), "{path}");
        }
    }
}
