//! The arguments of a filter or test, which Python lets a caller give by position or by name.

use std::{borrow::Cow, cell::Cell};

use minijinja::{
    Error, ErrorKind, State, Value,
    value::{Kwargs, Rest},
};

use super::{error::invalid, python};

/// A filter or a test.
pub(super) type Function<T> = fn(&Call<'_>) -> Result<T, Error>;

/// One use of a filter or test. Every value in it is [`python::plain`].
pub(super) struct Call<'a> {
    pub(super) input: Value,
    pub(super) positional: Vec<Value>,
    named: Vec<(&'a str, Value)>,
    members: Cell<usize>,
}

/// An argument that may be absent. None counts as absent.
pub(super) struct Argument {
    name: &'static str,
    pub(super) value: Option<Value>,
}

/// Adapts `function` to the engine, and puts its name in its errors.
pub(super) fn adapt<T: Clone + Into<Value>>(
    name: &'static str,
    function: Function<T>,
) -> impl Fn(&State<'_, '_>, Value, Rest<Value>, Kwargs) -> Result<T, Error> + Clone {
    move |state, input, positional, named| {
        let plain = |value: &Value| python::plain(state, value);
        let call = Call {
            input: plain(&input)?,
            positional: positional.iter().map(plain).collect::<Result<_, _>>()?,
            named: named
                .args()
                .map(|key| Ok((key, plain(&named.peek(key)?)?)))
                .collect::<Result<_, Error>>()?,
            members: Cell::new(0),
        };
        let result = function(&call).and_then(|result| {
            python::check_size(result.clone().into().as_bytes().map_or(0, <[u8]>::len)).map(|()| result)
        });
        state.consume_fuel(call.members.get() as u64)?;
        result.map_err(|error| match (error.kind(), error.detail()) {
            (ErrorKind::InvalidOperation, Some(detail)) => invalid(format!("`{name}`: {detail}")),
            _ => error,
        })
    }
}

impl Call<'_> {
    /// The input as text.
    pub(super) fn text(&self) -> Cow<'_, str> {
        python::to_text(&self.input)
    }

    /// Announces a nested result of so many members, of which the engine would charge only the top level.
    pub(super) fn will_make(&self, members: usize) -> Result<(), Error> {
        python::check_members(members).map(|()| self.members.set(members))
    }

    /// Matches the arguments to the parameters `names`.
    pub(super) fn bind<const N: usize>(&self, names: [&'static str; N]) -> Result<[Argument; N], Error> {
        if self.positional.len() > N {
            return Err(invalid("too many arguments"));
        }
        let mut arguments = self.bind_named(names)?;
        for (argument, value) in arguments.iter_mut().zip(&self.positional) {
            argument.value = Some(value.clone()).filter(|value| !value.is_none());
        }
        Ok(arguments)
    }

    /// The same for parameters that can only be given by name.
    pub(super) fn bind_named<const N: usize>(
        &self,
        names: [&'static str; N],
    ) -> Result<[Argument; N], Error> {
        if let Some((unknown, _)) = self.named.iter().find(|(name, _)| !names.contains(name)) {
            return Err(invalid(format!("unsupported argument `{unknown}`")));
        }
        Ok(names.map(|name| {
            let given = self.named.iter().find(|(key, value)| *key == name && !value.is_none());
            Argument { name, value: given.map(|(_, value)| value.clone()) }
        }))
    }
}

impl Argument {
    pub(super) fn required(&self) -> Result<&Value, Error> {
        self.value.as_ref().ok_or_else(|| invalid(format!("the argument `{}` is missing", self.name)))
    }

    pub(super) fn text(&self) -> Result<Cow<'_, str>, Error> {
        self.required().map(python::to_text)
    }

    pub(super) fn text_or<'a>(&'a self, default: &'a str) -> Cow<'a, str> {
        self.value.as_ref().map_or(default.into(), python::to_text)
    }

    pub(super) fn flag_or(&self, default: bool) -> bool {
        self.value.as_ref().map_or(default, Value::is_true)
    }

    pub(super) fn count_or(&self, default: usize) -> Result<usize, Error> {
        let count = self.value.as_ref().map_or(Some(default), Value::as_usize);
        count.ok_or_else(|| invalid(format!("`{}` must be a whole number, not below zero", self.name)))
    }
}
