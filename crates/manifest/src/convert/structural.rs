//! Makes a `v1beta1` schema structural, as `v1` demands, without refusing or dropping what it took.

use serde_json::{Map, Value, json};

use super::{ConvertError, take};

type Schema = Map<String, Value>;

const KEEP_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
const EMBEDDED: &str = "x-kubernetes-embedded-resource";
const COMBINATORS: [&str; 4] = ["allOf", "anyOf", "oneOf", "not"];
const UNSUPPORTED: [&str; 6] =
    ["$ref", "id", "definitions", "dependencies", "patternProperties", "additionalItems"];

pub(super) struct Repair<'a> {
    /// Whether the old CRD stored fields that its schema does not declare.
    pub(super) keep_unknown: bool,
    pub(super) notices: &'a mut Vec<String>,
}

impl Repair<'_> {
    pub(super) fn root(&mut self, schema: &mut Schema, pointer: &str) -> Result<(), ConvertError> {
        schema.insert("type".into(), "object".into());
        schema.remove("nullable");
        schema.remove("additionalProperties");
        let metadata = properties_mut(schema).and_then(|properties| properties.remove("metadata"));
        self.node(schema, pointer)?;
        if let (Some(properties), Some(metadata)) = (properties_mut(schema), metadata) {
            properties.insert("metadata".into(), root_metadata(&metadata));
        }
        type_resource_fields(schema);
        Ok(())
    }

    fn node(&mut self, schema: &mut Schema, pointer: &str) -> Result<(), ConvertError> {
        if let Some(key) = UNSUPPORTED.iter().find(|key| schema.contains_key(**key)) {
            return Err(ConvertError::invalid(format!("{pointer}/{key}"), "is not supported in a CRD"));
        }
        if schema.get("items").is_some_and(Value::is_array) {
            return Err(ConvertError::invalid(format!("{pointer}/items"), "must be one schema, not a list"));
        }
        schema.retain(|key, value| !value.is_null() && (key != KEEP_UNKNOWN || *value == true));
        fold_int_or_string(schema);
        if is_set(schema, EMBEDDED) {
            schema.insert("type".into(), "object".into());
            schema.remove("additionalProperties");
            type_resource_fields(schema);
        }
        for combinator in COMBINATORS {
            self.combinator(schema, combinator, pointer);
        }
        self.keep_contents(schema);
        self.list_type(schema, pointer);
        for (step, child) in children(schema) {
            self.node(child, &format!("{pointer}/{step}"))?;
        }
        Ok(())
    }

    /// Pruning resumes inside every declared field, so each node needs a marker of its own.
    fn keep_contents(&self, schema: &mut Schema) {
        let kind = take(schema, "type");
        let is_open = schema.get("additionalProperties") == Some(&Value::Bool(true));
        if is_open && self.keep_unknown {
            // It would keep the keys, but empty their values.
            schema.remove("additionalProperties");
        }
        let needs_marker = match kind.as_ref().and_then(Value::as_str) {
            None if is_set(schema, INT_OR_STRING) => false,
            None => {
                if self.keep_unknown {
                    schema.insert("nullable".into(), true.into());
                }
                true
            }
            Some("object") => self.keep_unknown && !schema.contains_key("additionalProperties"),
            Some("array") => {
                schema.entry("items").or_insert_with(|| json!({}));
                false
            }
            Some(_) => false,
        };
        if needs_marker {
            schema.insert(KEEP_UNKNOWN.into(), true.into());
        }
        schema.extend(kind.map(|kind| ("type".into(), kind)));
    }

    /// A combinator may only constrain values: the shape is declared outside it.
    fn combinator(&mut self, schema: &mut Schema, combinator: &str, pointer: &str) {
        let Some(mut branches) = schema.remove(combinator) else { return };
        if combinator != "not" {
            lift_shared_type(&mut branches, schema);
        }
        if each_branch(&mut branches).all(only_constrains) {
            each_branch(&mut branches).for_each(|branch| declare_outside(branch, schema));
            schema.insert(combinator.into(), branches);
        } else {
            self.notices.push(format!("{pointer}/{combinator} is left out, since v1 cannot express it"));
        }
    }

    fn list_type(&mut self, schema: &mut Schema, pointer: &str) {
        let items = schema.get("items").unwrap_or(&Value::Null);
        let is_always_there = |key: &Value| {
            let field = &items["properties"][key.as_str().unwrap_or_default()];
            let is_required = items["required"].as_array().is_some_and(|required| required.contains(key));
            (is_required || !field["default"].is_null()) && field["nullable"] != true
        };
        let keys = schema.get("x-kubernetes-list-map-keys").and_then(Value::as_array);
        if keys.is_some_and(|keys| !keys.iter().all(is_always_there)) {
            schema.remove("x-kubernetes-list-map-keys");
            schema.remove("x-kubernetes-list-type");
            self.notices.push(format!("{pointer} becomes an atomic list, since v1 allows no optional keys"));
        }
    }
}

fn is_set(schema: &Schema, flag: &str) -> bool {
    schema.get(flag) == Some(&Value::Bool(true))
}

fn properties_mut(schema: &mut Schema) -> Option<&mut Schema> {
    schema.get_mut("properties")?.as_object_mut()
}

/// The schemas of a node's fields, items and values, each with the way to it.
fn children(schema: &mut Schema) -> Vec<(String, &mut Schema)> {
    let mut found = Vec::new();
    for (key, value) in schema {
        match (key.as_str(), value) {
            ("items" | "additionalProperties", Value::Object(child)) => found.push((key.clone(), child)),
            ("properties", Value::Object(properties)) => {
                for (name, property) in properties {
                    if property.is_null() {
                        *property = json!({});
                    }
                    let step = format!("properties/{}", crate::pointer_token(name));
                    found.extend(property.as_object_mut().map(|child| (step, child)));
                }
            }
            _ => {}
        }
    }
    found
}

/// Of an object's own metadata, a schema may restrict the name and nothing else.
fn root_metadata(old: &Value) -> Value {
    let names = ["name", "generateName"].into_iter().filter_map(|name| {
        let mut schema = old["properties"][name].as_object()?.clone();
        schema.insert("type".into(), "string".into());
        Some((name.to_owned(), schema.into()))
    });
    match names.collect::<Schema>() {
        names if names.is_empty() => json!({"type": "object"}),
        names => json!({"type": "object", "properties": names}),
    }
}

fn type_resource_fields(resource: &mut Schema) {
    for (name, kind) in [("apiVersion", "string"), ("kind", "string"), ("metadata", "object")] {
        if let Some(Value::Object(field)) = properties_mut(resource).and_then(|fields| fields.get_mut(name)) {
            field.insert("type".into(), kind.into());
            field.retain(|key, _| !["default", "nullable", KEEP_UNKNOWN].contains(&key.as_str()));
        }
    }
}

fn fold_int_or_string(schema: &mut Schema) {
    let (integer, string) = (json!({"type": "integer"}), json!({"type": "string"}));
    let is_union = |branches: &Value| {
        branches
            .as_array()
            .is_some_and(|all| all.len() == 2 && all.contains(&integer) && all.contains(&string))
    };
    let before = schema.len();
    if !schema.contains_key("type") {
        schema.retain(|key, value| !(matches!(key.as_str(), "anyOf" | "oneOf") && is_union(value)));
    }
    if schema.len() < before || is_set(schema, INT_OR_STRING) {
        schema.insert(INT_OR_STRING.into(), true.into());
        schema.remove("type");
        schema.remove(KEEP_UNKNOWN);
    }
}

fn each_branch(branches: &mut Value) -> impl Iterator<Item = &mut Schema> {
    let branches = match branches {
        Value::Array(all) => all.as_mut_slice(),
        one => std::slice::from_mut(one),
    };
    branches.iter_mut().filter_map(Value::as_object_mut)
}

fn lift_shared_type(branches: &mut Value, outer: &mut Schema) {
    let Some(kind) = outer.get("type").or(branches[0].get("type")).cloned() else { return };
    let is_implied = outer.contains_key("type");
    if each_branch(branches).all(|branch| branch.get("type").map_or(is_implied, |own| *own == kind)) {
        each_branch(branches).for_each(|branch| drop(branch.remove("type")));
        outer.insert("type".into(), kind);
    }
}

/// Strips a branch of its prose, and says whether the rest is allowed in a combinator.
fn only_constrains(branch: &mut Schema) -> bool {
    branch.remove("description");
    branch.remove("title");
    let shapes = |key: &String| {
        ["type", "default", "nullable", "additionalProperties"].contains(&key.as_str())
            || key.starts_with("x-kubernetes-")
    };
    !branch.keys().any(shapes)
        && properties_mut(branch).is_none_or(|properties| !properties.contains_key("metadata"))
        && children(branch).into_iter().all(|(_, child)| only_constrains(child))
        && COMBINATORS
            .iter()
            .all(|key| branch.get_mut(*key).is_none_or(|nested| each_branch(nested).all(only_constrains)))
}

/// Declares in `outer`, without a type, the fields and items that only `branch` names.
fn declare_outside(branch: &mut Schema, outer: &mut Schema) {
    fn entry<'a>(schema: &'a mut Schema, key: &str) -> Option<&'a mut Schema> {
        schema.entry(key).or_insert_with(|| json!({})).as_object_mut()
    }
    for (key, value) in branch {
        match (key.as_str(), value) {
            ("items", Value::Object(items)) => {
                if let Some(declared) = entry(outer, "items") {
                    declare_outside(items, declared);
                }
            }
            ("properties", Value::Object(properties)) => {
                for (name, property) in properties {
                    let declared = entry(outer, "properties").and_then(|declared| entry(declared, name));
                    if let (Some(property), Some(declared)) = (property.as_object_mut(), declared) {
                        declare_outside(property, declared);
                    }
                }
            }
            (key, nested) if COMBINATORS.contains(&key) => {
                each_branch(nested).for_each(|nested| declare_outside(nested, outer));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repaired(mut root: Value) -> Result<(Value, Vec<String>), ConvertError> {
        let mut notices = vec![];
        Repair { keep_unknown: true, notices: &mut notices }.root(root.as_object_mut().unwrap(), "")?;
        Ok((root, notices))
    }

    #[test]
    fn each_kind_of_node_keeps_what_it_held() {
        let anything = json!({KEEP_UNKNOWN: true, "nullable": true});
        let free_form = json!({"type": "object", KEEP_UNKNOWN: true});
        let at_least_one = json!([{"properties": {"a": {"minimum": 1}}}, {"required": ["b"]}]);
        for (old, new, notice_count) in [
            (json!({"type": "string"}), json!({"type": "string"}), 0),
            (json!({"type": "object"}), free_form.clone(), 0),
            (json!({"type": "object", "additionalProperties": true}), free_form.clone(), 0),
            (
                json!({"type": "object", "additionalProperties": {"type": "object"}}),
                json!({"type": "object", "additionalProperties": free_form}),
                0,
            ),
            (
                json!({"type": "object", "properties": {"metadata": {"type": "object"}}}),
                json!({"type": "object", KEEP_UNKNOWN: true, "properties": {"metadata": free_form}}),
                0,
            ),
            (json!({"type": "array"}), json!({"type": "array", "items": anything}), 0),
            (json!({}), anything.clone(), 0),
            (json!({"oneOf": [{"type": "string"}, {"type": "integer"}]}), json!({INT_OR_STRING: true}), 0),
            (
                json!({"anyOf": [{"type": "string", "minLength": 1}, {"type": "string", "title": "t"}]}),
                json!({"type": "string", "anyOf": [{"minLength": 1}, {}]}),
                0,
            ),
            (json!({"oneOf": [{"type": "string"}, {"type": "array"}]}), anything.clone(), 1),
            (
                json!({"type": "object", "oneOf": at_least_one}),
                json!({"type": "object", KEEP_UNKNOWN: true, "oneOf": at_least_one, "properties": {"a": anything}}),
                0,
            ),
            (
                json!({"type": "array", "items": {"type": "object"},
                    "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["optional"]}),
                json!({"type": "array", "items": free_form}),
                1,
            ),
        ] {
            let (root, notices) = repaired(json!({"properties": {"spec": old}})).unwrap();
            assert_eq!(root["properties"]["spec"], new, "{old}");
            assert_eq!(notices.len(), notice_count, "{old}");
        }
    }

    #[test]
    fn the_root_declares_no_more_of_its_metadata_than_the_name() {
        let metadata = json!({"description": "d", "properties": {"name": {"maxLength": 9}, "labels": {}}});
        let (root, _) = repaired(json!({"properties": {"kind": {}, "metadata": metadata}})).unwrap();
        let expected = json!({"type": "object", KEEP_UNKNOWN: true, "properties": {
            "kind": {"type": "string"},
            "metadata": {"type": "object", "properties": {"name": {"type": "string", "maxLength": 9}}},
        }});
        assert_eq!(root, expected);
    }

    #[test]
    fn a_reference_is_refused_where_it_stands() {
        let error = repaired(json!({"properties": {"a/b": {"items": {"$ref": "#/c"}}}})).unwrap_err();
        assert_eq!(error.pointer(), "/properties/a~1b/items/$ref");
    }
}
