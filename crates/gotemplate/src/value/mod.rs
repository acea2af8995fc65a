//! Go's values, as templates see them.

mod collections;
mod deep;
pub mod json;
mod text;
pub mod types;

use std::rc::Rc;

use jiff::Zoned;

pub(crate) use self::collections::WeakMap;
pub use self::{
    collections::{List, Map, Record},
    text::Text,
    types::{Element, Field, Type},
};

/// A value of Go. A clone shares what it holds. It has no `Debug` form, since values are often secret.
#[derive(Clone, Default)]
#[non_exhaustive]
pub enum Value {
    /// An `interface{}` that holds nothing.
    #[default]
    Nil,
    /// A `bool`.
    Bool(bool),
    /// An integer, of one of the types that Go keeps apart.
    Int(i64, &'static Type),
    /// A `float64`, as is every number from YAML or JSON.
    Float(f64),
    /// A `string`.
    Text(Text),
    /// A `[]byte`.
    Bytes(Text),
    /// Any other slice.
    List(List),
    /// A map with strings for keys.
    Map(Map),
    /// A struct, or a pointer to one.
    Record(Record),
    /// A `time.Time`.
    Time(Rc<Zoned>),
}

impl Value {
    /// An `int`, as a number in a template is.
    pub fn int(number: i64) -> Self {
        Self::Int(number, &types::INT)
    }

    /// An `int64`, as the result of arithmetic is.
    pub fn int64(number: i64) -> Self {
        Self::Int(number, &types::INT64)
    }

    /// Go's type of the value.
    pub fn of_type(&self) -> &'static Type {
        match self {
            Self::Nil => &types::NIL,
            Self::Bool(_) => &types::BOOL,
            Self::Int(_, of_type) => of_type,
            Self::Float(_) => &types::FLOAT,
            Self::Text(_) => &types::STRING,
            Self::Bytes(_) => &types::BYTES,
            Self::List(list) => list.of_type(),
            Self::Map(map) => map.of_type(),
            Self::Record(record) => record.of_type(),
            Self::Time(_) => &crate::sprig::TIME,
        }
    }

    /// Whether `if` takes it for true.
    pub fn is_true(&self) -> bool {
        match self {
            Self::Nil => false,
            Self::Bool(truth) => *truth,
            Self::Int(number, _) => *number != 0,
            Self::Float(number) => *number != 0.0,
            _ => self.length() != Some(0),
        }
    }

    /// Whether it is no value at all.
    pub fn is_nil(&self) -> bool {
        matches!(self, Self::Nil)
    }

    /// Whether it is nil, or a slice or map that was never made. Those are empty, but `null` in JSON.
    pub fn is_null(&self) -> bool {
        match self {
            Self::List(list) => list.is_nil(),
            Self::Map(map) => map.is_nil(),
            _ => self.is_nil(),
        }
    }

    pub(crate) fn length(&self) -> Option<usize> {
        match self {
            Self::Text(text) | Self::Bytes(text) => Some(text.len()),
            Self::List(list) => Some(list.items().len()),
            Self::Map(map) => Some(map.entries().len()),
            _ => None,
        }
    }

    /// The bytes of a string.
    pub fn as_text(&self) -> Option<&[u8]> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The map, if it is one.
    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    pub(crate) fn as_int(&self) -> Option<i64> {
        if let Self::Int(number, _) = self { Some(*number) } else { None }
    }
}

macro_rules! from {
    ($($variant:ident: $($source:ty),+;)+) => {$($(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                Self::$variant(source.into())
            }
        }
    )+)+};
}

from! {
    Bool: bool;
    Float: f64;
    Text: Text, &str, String, &[u8], Vec<u8>;
    List: List;
    Map: Map;
    Record: Record;
    Time: Zoned;
}
