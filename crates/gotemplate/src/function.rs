//! The functions that templates call, and Go's rules for their arguments.

use std::collections::HashMap;

use crate::{Element, Error, Map, Meter, Result, Run, Text, Value, builtins, sprig, types};

/// The type of a parameter. Go converts nothing, so a `float64` or an `int64` is no `int`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Param {
    /// `interface{}`.
    Any,
    /// `string`.
    Text,
    /// `int`.
    Int,
    /// `float64`.
    Float,
    /// `bool`.
    Bool,
    /// `map[string]interface{}`.
    Map,
    /// `[]interface{}`.
    List,
    /// The type of this name.
    Named(&'static str),
}

impl Param {
    pub(crate) fn takes(self, value: &Value) -> bool {
        match (self, value) {
            (Self::Any, _) | (Self::Text, Value::Text(_)) => true,
            (Self::Map, Value::Map(map)) => map.of_type().element == Element::Any,
            _ => value.of_type().name == self.name(),
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Any => "interface {}",
            Self::Text => types::STRING.name,
            Self::Int => types::INT.name,
            Self::Float => types::FLOAT.name,
            Self::Bool => types::BOOL.name,
            Self::Map => types::MAP.name,
            Self::List => types::LIST.name,
            Self::Named(name) => name,
        }
    }
}

type Body = fn(Call<'_>) -> Result<Value>;

/// A function or a method. Its body runs only with arguments of the types that it declares.
pub struct Function {
    pub(crate) names: &'static str,
    params: &'static [Param],
    is_variadic: bool,
    /// For `and` and `or`: the truth of the argument after which no other is evaluated.
    pub(crate) stops_at: Option<bool>,
    pub(crate) body: Body,
}

impl Function {
    /// A function that goes by each of `names`, with spaces between them. A method also gets its receiver, as argument 0.
    pub const fn new(names: &'static str, params: &'static [Param], body: Body) -> Self {
        Self { names, params, is_variadic: false, stops_at: None, body }
    }

    /// A function whose last parameter stands for any number of arguments.
    pub const fn variadic(names: &'static str, params: &'static [Param], body: Body) -> Self {
        Self { is_variadic: true, ..Self::new(names, params, body) }
    }

    /// A function whose body is in [`Host::call`](crate::Host::call).
    pub const fn hosted(name: &'static str, params: &'static [Param]) -> Self {
        Self::new(name, params, |call| call.run.call_host(call))
    }

    pub(crate) const fn stopping_at(self, truth: bool) -> Self {
        Self { stops_at: Some(truth), ..self }
    }

    pub(crate) fn param(&self, index: usize) -> Param {
        self.params.get(index).or(self.params.last()).copied().unwrap_or(Param::Any)
    }

    pub(crate) fn check_count(&self, given: usize) -> Result<()> {
        let (least, more) = (self.params.len() - usize::from(self.is_variadic), self.is_variadic);
        if given == least || more && given > least {
            return Ok(());
        }
        let more = if more { " or more" } else { "" };
        Err(Error::invalid(format!("the number of arguments has to be {least}{more}, but is {given}")))
    }
}

/// The functions that templates may name.
pub struct Functions(HashMap<&'static [u8], &'static Function>);

impl Functions {
    /// Go's own and Sprig's, but for those that read the environment.
    pub fn with_sprig() -> Self {
        sprig::ALL.into_iter().fold(Self(HashMap::with_capacity(256)).and(builtins::FUNCTIONS), Self::and)
    }

    /// Adds functions, in place of any with the same names.
    #[must_use]
    pub fn and(mut self, functions: &'static [Function]) -> Self {
        for function in functions {
            self.0.extend(function.names.split(' ').map(|name| (name.as_bytes(), function)));
        }
        self
    }

    /// Every name, in no order.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.0.keys().filter_map(|name| str::from_utf8(name).ok())
    }

    pub(crate) fn get(&self, name: &[u8]) -> Option<&'static Function> {
        self.0.get(name).copied()
    }
}

/// One call of a [`Function`]. An argument that is asked for as another type than was declared is empty.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub(crate) function: &'static Function,
    pub(crate) arguments: &'a [Value],
    /// The run in which the call is made.
    pub run: &'a Run<'a>,
}

impl<'a> Call<'a> {
    /// The name of a [hosted](Function::hosted) function.
    pub fn name(self) -> &'static str {
        self.function.names
    }

    /// The limits of the run.
    pub fn meter(self) -> &'a Meter {
        self.run.meter
    }

    /// An argument of any type.
    pub fn any(self, index: usize) -> &'a Value {
        self.arguments.get(index).unwrap_or(&Value::Nil)
    }

    /// The arguments from this one on.
    pub fn rest(self, index: usize) -> &'a [Value] {
        self.arguments.get(index..).unwrap_or_default()
    }

    /// A string.
    pub fn text(self, index: usize) -> &'a [u8] {
        self.any(index).as_text().unwrap_or_default()
    }

    /// A string that is shared and not copied.
    pub(crate) fn key(self, index: usize) -> Text {
        match self.any(index) {
            Value::Text(text) => text.clone(),
            _ => Text::default(),
        }
    }

    pub(crate) fn int(self, index: usize) -> i64 {
        self.any(index).as_int().unwrap_or_default()
    }

    /// A map.
    pub fn map(self, index: usize) -> Map {
        self.any(index).as_map().cloned().unwrap_or_else(Map::nil)
    }
}
