//! One object of the input.

use std::fmt;

use serde_json::Value;

use crate::{InvalidObject, Locator, Meta, ObjectId, Origin, Problem, Problems, field::text, hook, shape};

/// A Kubernetes object of any kind that has a type and a name, with the place where it was written.
#[derive(Clone)]
pub struct Object {
    id: ObjectId,
    value: Value,
    locator: Locator,
}

impl Object {
    /// Checks that `value` has the type and the metadata of a Kubernetes object.
    ///
    /// A hook with a `generateName` gets a name.
    pub fn new(mut value: Value, origin: Origin) -> Result<Self, InvalidObject> {
        hook::give_name(&mut value);
        match shape::faults(&value).into_iter().next() {
            Some(fault) => Err(fault),
            None => Ok(Self { id: ObjectId::of(&value), value, locator: origin.into() }),
        }
    }

    /// Like [`Object::new`], for a value whose fields have known lines. Reports every fault.
    pub fn located(mut value: Value, locator: Locator) -> Result<Self, Problems> {
        hook::give_name(&mut value);
        let faults = shape::faults(&value);
        if faults.is_empty() {
            return Ok(Self { id: ObjectId::of(&value), value, locator });
        }
        let problem = |fault: &InvalidObject| Problem::new(locator.origin_of(fault.pointer()), fault);
        Err(Problems(faults.iter().map(problem).collect()))
    }

    /// The object's identity.
    pub fn id(&self) -> &ObjectId {
        &self.id
    }

    /// The `apiVersion` field, such as `apps/v1`.
    pub fn api_version(&self) -> &str {
        text(&self.value["apiVersion"])
    }

    /// The version alone, such as `v1`.
    pub fn version(&self) -> &str {
        self.api_version().rsplit('/').next().unwrap_or_default()
    }

    /// The whole object.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// Gives up the whole object.
    pub fn into_value(self) -> Value {
        self.value
    }

    /// Where the object begins.
    pub fn origin(&self) -> &Origin {
        self.locator.origin()
    }

    /// Where the field at a JSON pointer was written, or else the nearest thing around it.
    pub fn origin_of(&self, pointer: &str) -> Origin {
        // The clean-up moves a Secret's `stringData` into `data`.
        let key = pointer.strip_prefix("/data/").filter(|_| self.id.is_secret());
        key.and_then(|key| self.locator.find(&format!("/stringData/{key}")))
            .unwrap_or_else(|| self.locator.origin_of(pointer))
    }

    /// Where the object and its fields were written.
    pub fn locator(&self) -> &Locator {
        &self.locator
    }

    /// Changes where the object is said to be written, as after a second reading.
    pub fn locator_mut(&mut self) -> &mut Locator {
        &mut self.locator
    }

    /// Changes the object in place. Its identity follows the change.
    pub fn edit<T>(&mut self, change: impl FnOnce(&mut Value) -> T) -> T {
        let outcome = change(&mut self.value);
        self.id = ObjectId::of(&self.value);
        outcome
    }

    /// Sets the namespace; an empty one removes it.
    pub fn set_namespace(&mut self, namespace: &str) {
        if let Some(metadata) = self.value.get_mut("metadata").and_then(Value::as_object_mut) {
            match namespace {
                "" => metadata.remove("namespace"),
                _ => metadata.insert("namespace".into(), namespace.into()),
            };
            namespace.clone_into(&mut self.id.namespace);
        }
    }

    /// Sets a label.
    pub fn set_label(&mut self, key: &str, value: &str) {
        self.set_entry("labels", key, value);
    }

    /// Sets an annotation.
    pub fn set_annotation(&mut self, key: &str, value: &str) {
        self.set_entry("annotations", key, value);
    }

    fn set_entry(&mut self, map: &str, key: &str, value: &str) {
        if let Some(metadata) = self.value.get_mut("metadata").and_then(Value::as_object_mut) {
            match metadata.entry(map).or_insert(Value::Null) {
                Value::Object(entries) => drop(entries.insert(key.into(), value.into())),
                absent => *absent = serde_json::json!({ key: value }),
            }
        }
    }
}

impl Meta for Object {
    fn metadata(&self) -> &Value {
        self.value.metadata()
    }
}

/// Leaves the content out, since it may be a Secret's.
impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.id, self.origin())
    }
}
