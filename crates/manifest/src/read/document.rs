//! One document of a stream, and the objects in it.

use std::fmt;

use serde_json::Value;

use super::MAX_DOCUMENTS;
use crate::{Findings, Locator, Object, Origin, Problem, field::text, is_left_out, shape::type_name};

/// A group of 253 characters with a version of 63. Each item of a typed List gets a copy of its type.
const LONGEST_TYPE: usize = 317;

/// A YAML or JSON document of any shape.
#[derive(Clone)]
pub struct Document {
    /// The content.
    pub value: Value,
    /// Where the document and its fields were written.
    pub locator: Locator,
}

impl Document {
    /// Where the document begins.
    pub fn origin(&self) -> &Origin {
        self.locator.origin()
    }

    /// Where the field at a JSON pointer was written, or else the nearest thing around it.
    pub fn origin_of(&self, pointer: &str) -> Origin {
        self.locator.origin_of(pointer)
    }

    /// The document as one object or, if it is a List, the objects in it.
    pub fn into_objects(self) -> Findings<Object> {
        let mut found = Findings::default();
        for Self { value, locator } in found.absorb(self.flatten()) {
            // A tool's own settings often have no name, and need none.
            let is_optional = value["metadata"]["name"].is_null() && is_left_out(&value);
            match Object::located(value, locator) {
                Ok(object) => found.items.push(object),
                Err(_) if is_optional => {}
                Err(problems) => found.errors.extend(problems.0),
            }
        }
        found
    }

    /// The document itself or, if it is a List, the documents in it, at any depth.
    pub fn flatten(mut self) -> Findings<Self> {
        let item_kind = self.value["kind"].as_str().and_then(|kind| kind.strip_suffix("List"));
        let Some(item_kind) = item_kind.map(str::to_owned) else { return vec![self].into() };
        let items = match self.value.get_mut("items").map(Value::take) {
            Some(Value::Array(items)) if items.len() > MAX_DOCUMENTS => {
                let message =
                    format!("the List has more than the limit of {MAX_DOCUMENTS} items; split the app");
                return Problem::new(self.origin().clone(), message).into();
            }
            Some(Value::Array(items)) => items,
            Some(Value::Null) => Vec::new(),
            Some(other) => {
                let message = format!("items must be a list, but is {}", type_name(&other));
                return Problem::new(self.origin_of("/items"), message).into();
            }
            None if item_kind.is_empty() => {
                return Problem::new(self.origin().clone(), "the List has no items").into();
            }
            // A custom kind, such as `AllowList`.
            None => return vec![self].into(),
        };
        let api_version = text(&self.value["apiVersion"]);
        if api_version.len().max(item_kind.len()) > LONGEST_TYPE {
            let message =
                format!("the List's apiVersion or kind is longer than the limit of {LONGEST_TYPE} bytes");
            return Problem::new(self.origin().clone(), message).into();
        }
        let locators = self.locator.items(items.len());
        let flatten = |(mut value, locator): (Value, Locator)| {
            // The server leaves the type out of the items of a typed List.
            if let Some(fields) = value.as_object_mut().filter(|_| !item_kind.is_empty()) {
                fields.entry("kind").or_insert_with(|| item_kind.as_str().into());
                fields.entry("apiVersion").or_insert_with(|| api_version.into());
            }
            Self { value, locator }.flatten()
        };
        items.into_iter().zip(locators).map(flatten).collect()
    }
}

/// Leaves the content out, since it may be a Secret's.
impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "document at {}", self.origin())
    }
}
