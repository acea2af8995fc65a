//! One way in which a new schema takes less than the old, and the test of an object against it.

use std::{
    collections::{BTreeSet, HashSet},
    fmt,
};

use moorline_manifest::field::items;
use regex::Regex;
use serde_json::Value;

/// A place in the objects of a CRD, and what the new definition no longer takes there.
#[derive(Clone, Debug, PartialEq)]
pub struct Narrowing {
    pub(super) path: Vec<Step>,
    pub(super) rule: Rule,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Step {
    Field(String),
    /// Every field but these.
    Others(BTreeSet<String>),
    Items,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Rule {
    Unserved,
    /// A value equal to the old default says nothing, so nothing is lost with it.
    Removed {
        default: Value,
    },
    Type(&'static [&'static str]),
    Required(String),
    OneOf(Vec<Value>),
    Within(Bound),
    Matches(Pattern),
    /// By these keys, or by the whole item if there are none.
    Unique(Vec<String>),
}

impl Narrowing {
    pub(super) fn unserved() -> Self {
        Self { path: Vec::new(), rule: Rule::Unserved }
    }

    /// Whether `object` would lose data, or could no longer be read or updated.
    pub fn harms(&self, object: &Value) -> bool {
        any_at(object, &self.path, &|value| !value.is_null() && self.rule.is_broken_by(value))
    }
}

fn any_at(value: &Value, path: &[Step], test: &dyn Fn(&Value) -> bool) -> bool {
    let Some((step, rest)) = path.split_first() else { return test(value) };
    let descend = |child| any_at(child, rest, test);
    match (step, value) {
        (Step::Field(name), Value::Object(fields)) => fields.get(name).is_some_and(descend),
        (Step::Others(known), Value::Object(fields)) => {
            fields.iter().any(|(name, field)| !known.contains(name) && descend(field))
        }
        (Step::Items, Value::Array(items)) => items.iter().any(descend),
        _ => false,
    }
}

impl Rule {
    fn is_broken_by(&self, value: &Value) -> bool {
        match self {
            Self::Unserved => true,
            Self::Removed { default } => value != default,
            Self::Type(types) => !types.contains(&type_of(value)),
            Self::Required(name) => value.as_object().is_some_and(|fields| !fields.contains_key(name)),
            Self::OneOf(values) => !values.contains(value),
            Self::Within(bound) => bound.excludes(value),
            Self::Matches(Pattern(regex)) => value.as_str().is_some_and(|text| !regex.is_match(text)),
            Self::Unique(keys) => {
                let mut seen = HashSet::new();
                !items(value).iter().all(|item| match keys.as_slice() {
                    [] => seen.insert(vec![item]),
                    keys => seen.insert(keys.iter().map(|key| &item[key]).collect()),
                })
            }
        }
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) if value.as_f64().is_some_and(|number| number.fract() == 0.0) => "integer",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// A limit on a number, or on the size of a string, list or map.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Bound {
    keyword: &'static str,
    limit: f64,
    is_exclusive: bool,
}

impl Bound {
    pub(super) fn all_of(schema: &Value) -> impl Iterator<Item = Self> {
        let keywords = [
            ("minimum", "exclusiveMinimum"),
            ("maximum", "exclusiveMaximum"),
            ("minLength", ""),
            ("maxLength", ""),
            ("minItems", ""),
            ("maxItems", ""),
            ("minProperties", ""),
            ("maxProperties", ""),
        ];
        keywords.into_iter().filter_map(|(keyword, exclusive)| {
            Some(Self { keyword, limit: schema[keyword].as_f64()?, is_exclusive: schema[exclusive] == true })
        })
    }

    pub(super) fn implies(&self, other: &Self) -> bool {
        self.keyword == other.keyword && (self == other || other.admits(self.limit))
    }

    fn admits(&self, measure: f64) -> bool {
        let is_inside =
            if self.keyword.starts_with("min") { measure > self.limit } else { measure < self.limit };
        is_inside || (measure == self.limit && !self.is_exclusive)
    }

    fn excludes(&self, value: &Value) -> bool {
        let measure = match (self.keyword, value) {
            ("minimum" | "maximum", _) => value.as_f64(),
            ("minLength" | "maxLength", Value::String(text)) => Some(text.chars().count() as f64),
            ("minItems" | "maxItems", Value::Array(items)) => Some(items.len() as f64),
            ("minProperties" | "maxProperties", Value::Object(fields)) => Some(fields.len() as f64),
            _ => None,
        };
        measure.is_some_and(|measure| !self.admits(measure))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Pattern(Regex);

impl Pattern {
    pub(super) fn new(pattern: &str) -> Option<Self> {
        Regex::new(pattern).ok().map(Self)
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

/// Such as `spec.size is removed, and its value would be lost`.
impl fmt::Display for Narrowing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = self.path.iter().map(|step| match step {
            Step::Field(name) => format!(".{name}"),
            Step::Others(_) => ".*".into(),
            Step::Items => "[*]".into(),
        });
        let path: String = steps.collect();
        let field = path.strip_prefix('.').unwrap_or("the object");
        match &self.rule {
            Rule::Unserved => f.write_str("no version is served any more"),
            Rule::Removed { .. } if matches!(self.path.last(), Some(Step::Others(_))) => {
                write!(f, "undeclared fields ({field}) are no longer kept, and would be lost")
            }
            Rule::Removed { .. } => write!(f, "{field} is removed, and its value would be lost"),
            Rule::Type(types) => write!(f, "{field} must now be of type {}", types.join(" or ")),
            Rule::Required(name) => write!(f, "{field} must now have the field {name}"),
            Rule::OneOf(values) => write!(f, "{field} must now be one of {}", Value::from(values.as_slice())),
            Rule::Within(Bound { keyword, limit, .. }) => write!(f, "{field} now has {keyword} {limit}"),
            Rule::Matches(Pattern(regex)) => write!(f, "{field} must now match {regex}"),
            Rule::Unique(_) => write!(f, "{field} may no longer hold duplicates"),
        }
    }
}
