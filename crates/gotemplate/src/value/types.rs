//! Go's types. Templates can ask for their names, and functions take only the ones that they declare.

use crate::{Function, Value};

/// What a map or a slice holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Element {
    /// `interface{}`.
    Any,
    /// `string`.
    Text,
    /// `[]byte`.
    Bytes,
}

impl Element {
    /// What a map gives for a key that it lacks.
    pub(crate) fn zero(self) -> Value {
        match self {
            Self::Any => Value::Nil,
            Self::Text => "".into(),
            Self::Bytes => Value::Bytes("".into()),
        }
    }
}

/// A field of a struct.
pub struct Field {
    /// Its name in Go, and so in templates.
    pub name: &'static str,
    /// Its name in JSON. A field that has none is private.
    pub json: Option<&'static str>,
    /// Whether JSON leaves it out when it is empty.
    pub is_optional: bool,
}

impl Field {
    /// A field that JSON always has.
    pub const fn new(name: &'static str, json: &'static str) -> Self {
        Self { name, json: Some(json), is_optional: false }
    }

    /// A field that JSON has unless it is empty.
    pub const fn optional(name: &'static str, json: &'static str) -> Self {
        Self { is_optional: true, ..Self::new(name, json) }
    }

    /// A field that only methods read.
    pub const fn private(name: &'static str) -> Self {
        Self { name, json: None, is_optional: true }
    }
}

/// A type of Go.
pub struct Type {
    /// What `typeOf` says.
    pub name: &'static str,
    /// What `kindOf` says.
    pub kind: &'static str,
    /// For a map: what it holds.
    pub element: Element,
    /// For a struct: its fields.
    pub fields: &'static [Field],
    /// Its methods.
    pub methods: &'static [Function],
    /// The methods that it has in Go and lacks here, parted by spaces.
    pub missing_methods: &'static str,
    /// Its `String` method.
    pub stringer: Option<fn(&Value) -> String>,
    /// Whether that method needs a pointer. Then an action uses it, and a function, which gets a copy, does not.
    pub stringer_needs_pointer: bool,
}

impl Type {
    /// A type with no field and no method.
    pub const fn new(name: &'static str, kind: &'static str) -> Self {
        Self {
            name,
            kind,
            element: Element::Any,
            fields: &[],
            methods: &[],
            missing_methods: "",
            stringer: None,
            stringer_needs_pointer: false,
        }
    }
}

pub(crate) static NIL: Type = Type::new("<nil>", "invalid");
pub(crate) static BOOL: Type = Type::new("bool", "bool");
pub(crate) static INT: Type = Type::new("int", "int");
pub(crate) static INT64: Type = Type::new("int64", "int64");
pub(crate) static UINT8: Type = Type::new("uint8", "uint8");
pub(crate) static UINT32: Type = Type::new("uint32", "uint32");
pub(crate) static UINT64: Type = Type::new("uint64", "uint64");
pub(crate) static FLOAT: Type = Type::new("float64", "float64");
pub(crate) static STRING: Type = Type::new("string", "string");
pub(crate) static BYTES: Type = Type::new("[]uint8", "slice");
pub(crate) static INTS: Type = Type::new("[]int", "slice");
pub(crate) static LISTS: Type = Type::new("[][]interface {}", "slice");
/// `[]interface{}`.
pub static LIST: Type = Type::new("[]interface {}", "slice");
/// `[]string`.
pub static STRINGS: Type = Type::new("[]string", "slice");
/// `map[string]interface{}`.
pub static MAP: Type = Type::new("map[string]interface {}", "map");
/// `map[string]string`.
pub static STRING_MAP: Type = Type { element: Element::Text, ..Type::new("map[string]string", "map") };
