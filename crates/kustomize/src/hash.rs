//! The suffix that ties a generated name to its content.

use std::collections::BTreeMap;

use ring::digest::{SHA256, digest};
use serde_json::Value;

use crate::{
    error::{Error, Result},
    resource::Resource,
    yaml::Node,
};

pub(crate) fn append(resource: &mut Resource) -> Result<()> {
    if resource.past.needs_hash {
        let name = format!("{}-{}", resource.name(), suffix(resource)?);
        resource.remember_id()?;
        let spot = &resource.metadata("name").unwrap_or(&resource.node).spot;
        resource.set_metadata("name", Node::untyped(name, spot));
    }
    Ok(())
}

fn suffix(resource: &Resource) -> Result<String> {
    let (always, if_map): (&[&str], _) = match resource.kind() {
        "ConfigMap" => (&["data"], "binaryData"),
        "Secret" => (&["data", "type"], "stringData"),
        kind => return Err(Error::unsupported(&resource.node, format_args!("a hash suffix for a {kind}"))),
    };
    // The name has a place in what is hashed, but kustomize leaves it empty.
    let mut content = BTreeMap::from([("kind", Value::from(resource.kind())), ("name", "".into())]);
    for field in
        always.iter().copied().chain(resource.node.get(if_map).filter(|map| map.is_map()).map(|_| if_map))
    {
        content.insert(field, resource.node.get(field).map_or(Ok("".into()), hashed_form)?);
    }
    let json =
        serde_json::to_string(&content).map_err(|error| Error::invalid(&resource.node, error.to_string()))?;
    let hex = hex::encode(digest(&SHA256, escape_as_go(&json).as_bytes()));
    // Without vowels and their look-alikes, no suffix spells a word.
    let letter = |digit| "013ae".find(digit).and_then(|place| "ghkmt".chars().nth(place)).unwrap_or(digit);
    Ok(hex.chars().take(10).map(letter).collect())
}

fn hashed_form(field: &Node) -> Result<Value> {
    if field.is_scalar() {
        return Ok(if field.is_null() { "" } else { field.text() }.into());
    }
    let mut value = field.to_json()?;
    let is_simple = |value: &Value| {
        !value.is_object()
            && !value.is_array()
            && (!value.is_number() || value.as_i64().is_some_and(|n| n.unsigned_abs() < 1 << 53))
    };
    if !value.as_object().is_some_and(|map| map.values().all(is_simple)) {
        return Err(Error::unsupported(field, "a hash suffix for data that is not text"));
    }
    value.sort_all_objects();
    Ok(value)
}

fn escape_as_go(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        match c {
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                escaped.push_str(&format!("\\u{:04x}", u32::from(c)))
            }
            _ => escaped.push(c),
        }
    }
    escaped
}
