//! Walks two structural schemas together, and notes where the new one takes less than the old.

use std::{collections::BTreeSet, sync::LazyLock};

use serde_json::{Value, json};

use super::narrowing::{Bound, Narrowing, Pattern, Rule, Step};

const KEEP_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
/// The server keeps these in every resource, whatever the schema says.
const RESOURCE_FIELDS: [&str; 3] = ["apiVersion", "kind", "metadata"];

static ANYTHING: LazyLock<Value> = LazyLock::new(|| json!({KEEP_UNKNOWN: true, "nullable": true}));

/// Compares two entries of `spec.versions`, each given with its CRD.
pub(super) fn versions((live, old): (&Value, &Value), (crd, new): (&Value, &Value)) -> Vec<Narrowing> {
    let mut walk = Walk { path: Vec::new(), found: Vec::new() };
    walk.node(Side::root(live, old), Side::root(crd, new));
    walk.found
}

/// A node of one of the two schemas.
#[derive(Clone, Copy)]
struct Side<'a> {
    schema: &'a Value,
    /// Whether undeclared fields are stored in this node.
    is_open: bool,
    /// Whether they are stored everywhere, as in a CRD that was made through `v1beta1`.
    never_prunes: bool,
}

impl<'a> Side<'a> {
    fn root(crd: &Value, version: &'a Value) -> Self {
        let never_prunes = crd["spec"]["preserveUnknownFields"] == true;
        Self { schema: &ANYTHING, is_open: true, never_prunes }.child(&version["schema"]["openAPIV3Schema"])
    }

    fn child(self, schema: &'a Value) -> Self {
        let schema = if schema.is_object() { schema } else { &ANYTHING };
        Self { schema, is_open: self.never_prunes || schema[KEEP_UNKNOWN] == true, ..self }
    }

    fn declared(self) -> impl Iterator<Item = &'a str> {
        self.schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str())
    }

    /// The schema of a field, or none if the field is pruned.
    fn field(self, name: &str) -> Option<Self> {
        self.schema["properties"].get(name).map(|field| self.child(field)).or_else(|| self.others())
    }

    fn others(self) -> Option<Self> {
        let values = &self.schema["additionalProperties"];
        (values.is_object() || *values == true || self.is_open).then(|| self.child(values))
    }

    fn items(self) -> Self {
        let items = self.child(&self.schema["items"]);
        Self { is_open: items.is_open || self.is_open, ..items }
    }

    fn types(self) -> &'static [&'static str] {
        match self.schema["type"].as_str() {
            _ if self.schema["x-kubernetes-int-or-string"] == true => &["integer", "string"],
            Some("object") => &["object"],
            Some("array") => &["array"],
            Some("string") => &["string"],
            Some("boolean") => &["boolean"],
            Some("integer") => &["integer"],
            Some("number") => &["number", "integer"],
            _ => &["object", "array", "string", "boolean", "number", "integer"],
        }
    }

    fn list(self, keyword: &str) -> &'a [Value] {
        self.schema[keyword].as_array().map_or(&[], Vec::as_slice)
    }
}

struct Walk {
    path: Vec<Step>,
    found: Vec<Narrowing>,
}

impl Walk {
    fn node(&mut self, old: Side, new: Side) {
        // Also what ends the descent through two free-form nodes.
        if *new.schema == *ANYTHING
            || (old.schema == new.schema
                && old.is_open <= new.is_open
                && old.never_prunes <= new.never_prunes)
        {
            return;
        }
        if !old.types().iter().all(|kind| new.types().contains(kind)) {
            self.note(Rule::Type(new.types()));
        }
        self.values(old, new);
        let both_take = |kind| old.types().contains(&kind) && new.types().contains(&kind);
        if both_take("object") {
            self.fields(old, new);
        }
        if both_take("array") {
            self.list_keys(old, new);
            self.at(Step::Items, |walk| walk.node(old.items(), new.items()));
        }
    }

    fn fields(&mut self, old: Side, new: Side) {
        let is_resource = self.path.is_empty() || new.schema["x-kubernetes-embedded-resource"] == true;
        let implied = RESOURCE_FIELDS.into_iter().filter(|_| is_resource);
        let names: BTreeSet<_> = old.declared().chain(new.declared()).chain(implied).collect();
        for name in names.iter().filter(|name| !(is_resource && RESOURCE_FIELDS.contains(name))) {
            self.at(Step::Field((*name).into()), |walk| match (old.field(name), new.field(name)) {
                (Some(old), Some(new)) => walk.node(old, new),
                (Some(old), None) => walk.note(Rule::Removed { default: old.schema["default"].clone() }),
                (None, _) => {}
            });
        }
        let others = Step::Others(names.into_iter().map(Into::into).collect());
        self.at(others, |walk| match (old.others(), new.others()) {
            (Some(old), Some(new)) => walk.node(old, new),
            (Some(_), None) => walk.note(Rule::Removed { default: Value::Null }),
            (None, _) => {}
        });
        let added = new.list("required").iter().filter(|name| !old.list("required").contains(name));
        for name in added.filter_map(Value::as_str) {
            if new.schema["properties"][name]["default"].is_null() {
                self.note(Rule::Required(name.into()));
            }
        }
    }

    fn values(&mut self, old: Side, new: Side) {
        let (was, now) = (old.list("enum"), new.list("enum"));
        if !now.is_empty() && (was.is_empty() || !was.iter().all(|value| now.contains(value))) {
            self.note(Rule::OneOf(now.to_vec()));
        }
        for bound in Bound::all_of(new.schema) {
            if !Bound::all_of(old.schema).any(|earlier| earlier.implies(&bound)) {
                self.note(Rule::Within(bound));
            }
        }
        if old.schema["pattern"] != new.schema["pattern"]
            && let Some(pattern) = new.schema["pattern"].as_str().and_then(Pattern::new)
        {
            self.note(Rule::Matches(pattern));
        }
    }

    fn list_keys(&mut self, old: Side, new: Side) {
        let (kind, keys) = ("x-kubernetes-list-type", "x-kubernetes-list-map-keys");
        let is_keyed = new.schema[kind] == "map" || new.schema[kind] == "set";
        if is_keyed && (old.schema[kind] != new.schema[kind] || old.list(keys) != new.list(keys)) {
            self.note(Rule::Unique(
                new.list(keys).iter().filter_map(Value::as_str).map(Into::into).collect(),
            ));
        }
    }

    fn at(&mut self, step: Step, visit: impl FnOnce(&mut Self)) {
        self.path.push(step);
        visit(self);
        self.path.pop();
    }

    fn note(&mut self, rule: Rule) {
        self.found.push(Narrowing { path: self.path.clone(), rule });
    }
}
