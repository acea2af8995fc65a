//! Bounding a validation before it starts, since it cannot be stopped.
//!
//! A few references that each lead to two more make it endless. So every way that the validator could take through
//! the schema and the values is walked first, under a meter.

use std::collections::HashMap;

use moorline_gotemplate::{Error, Meter};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::Outcome;

const MAX_DEPTH: usize = 150;
/// The validator takes about so many times the work of the walk, and keeps what it finds.
const STEPS_PER_VISIT: usize = 50;

pub(super) struct Walk<'a> {
    /// The schemas with an `$id` or an anchor, by the last word of that, and the roots of the documents.
    named: HashMap<&'a str, Vec<&'a Value>>,
    resources: Vec<&'a Value>,
    meter: &'a Meter,
}

/// Every map in a document, however deep.
pub(super) fn maps(value: &Value) -> Vec<&Value> {
    match value {
        Value::Object(fields) => std::iter::once(value).chain(fields.values().flat_map(maps)).collect(),
        Value::Array(items) => items.iter().flat_map(maps).collect(),
        _ => Vec::new(),
    }
}

fn last_word(reference: &str) -> &str {
    reference.trim_end_matches('#').rsplit(['/', '#', ':']).next().unwrap_or_default()
}

impl<'a> Walk<'a> {
    pub(super) fn new(root: &'a Value, meter: &'a Meter) -> Self {
        let mut walk = Self { named: HashMap::new(), resources: vec![root], meter };
        for schema in maps(root) {
            let names =
                ["$id", "id", "$anchor", "$dynamicAnchor"].into_iter().filter_map(|key| schema[key].as_str());
            names.for_each(|name| walk.named.entry(last_word(name)).or_default().push(schema));
            let is_resource =
                ["$id", "id"].iter().any(|key| schema[key].as_str().is_some_and(|id| !id.starts_with('#')));
            walk.resources.extend((is_resource && !std::ptr::eq(schema, root)).then_some(schema));
        }
        walk
    }

    /// Whatever a reference might mean. `resource` is the nearest schema around it that has an `$id`.
    fn targets(&self, reference: &str, resource: &'a Value) -> Vec<(&'a Value, &'a Value)> {
        let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let fragment = percent_decode_str(fragment).decode_utf8_lossy();
        let named = |name: &str| self.named.get(name).cloned().unwrap_or_default();
        if !fragment.is_empty() && !fragment.starts_with('/') {
            return named(&fragment).into_iter().map(|schema| (schema, resource)).collect();
        }
        let bases = match last_word(address) {
            "" => vec![resource],
            "values.schema.json" => self.resources.iter().take(1).copied().collect(),
            name => named(name),
        };
        bases.into_iter().filter_map(|base| Some((base.pointer(&fragment)?, base))).collect()
    }

    pub(super) fn visit(
        &self,
        schema: &'a Value,
        resource: &'a Value,
        value: &Value,
        depth: usize,
    ) -> Outcome<()> {
        self.meter.spend(STEPS_PER_VISIT)?;
        if depth > MAX_DEPTH {
            return Err(Error::invalid(format!(
                "the schema nests deeper than the limit of {MAX_DEPTH} levels"
            )));
        }
        let has_id = schema["$id"].is_string() || schema["id"].is_string();
        let resource = if has_id && self.resources.iter().any(|it| std::ptr::eq(*it, schema)) {
            schema
        } else {
            resource
        };
        let visit = |schema, value| self.visit(schema, resource, value, depth + 1);
        let (fields, items) =
            (|| value.as_object().into_iter().flatten(), || value.as_array().into_iter().flatten());
        for (keyword, inner) in schema.as_object().into_iter().flatten() {
            let (listed, keyed) =
                (inner.as_array().into_iter().flatten(), inner.as_object().into_iter().flatten());
            let is_other = |key: &str| schema["properties"].get(key).is_none();
            match keyword.as_str() {
                "$ref" | "$dynamicRef" | "$recursiveRef" => {
                    for (target, resource) in self.targets(inner.as_str().unwrap_or("#none"), resource) {
                        self.visit(target, resource, value, depth + 1)?;
                    }
                }
                "not" | "if" | "then" | "else" => visit(inner, value)?,
                "allOf" | "anyOf" | "oneOf" => listed.into_iter().try_for_each(|it| visit(it, value))?,
                "dependencies" | "dependentSchemas" => {
                    keyed.into_iter().try_for_each(|(_, it)| visit(it, value))?
                }
                "properties" => fields()
                    .try_for_each(|(key, field)| inner.get(key).map_or(Ok(()), |it| visit(it, field)))?,
                "patternProperties" => keyed
                    .into_iter()
                    .try_for_each(|(_, it)| fields().try_for_each(|(_, field)| visit(it, field)))?,
                "additionalProperties" | "unevaluatedProperties" => {
                    fields()
                        .filter(|(key, _)| is_other(key))
                        .try_for_each(|(_, field)| visit(inner, field))?;
                }
                "propertyNames" => fields().try_for_each(|_| visit(inner, &Value::Null))?,
                "items" | "prefixItems" if inner.is_array() => {
                    listed.zip(items()).try_for_each(|(it, item)| visit(it, item))?
                }
                "items" | "additionalItems" | "unevaluatedItems" | "contains" => {
                    items().try_for_each(|item| visit(inner, item))?
                }
                _ => {}
            }
        }
        Ok(())
    }
}
