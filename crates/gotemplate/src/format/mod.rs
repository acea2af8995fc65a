//! Go's `fmt`.

mod float;
mod printer;
mod printf;
mod scalar;

pub use self::float::shortest_float;
use self::printer::Printer;
pub(crate) use self::{printf::printf, scalar::quote};
use crate::{Meter, Result, Text, Value};

/// What stands between a `%` and its verb.
#[derive(Clone, Copy, Default)]
struct Flags {
    plus: bool,
    minus: bool,
    sharp: bool,
    space: bool,
    zero: bool,
    /// `%+v`
    names_fields: bool,
    /// `%#v`
    is_go_syntax: bool,
    width: Option<usize>,
    precision: Option<usize>,
}

/// `%v`.
pub(crate) fn plain(value: &Value, meter: &Meter) -> Result<Text> {
    match value {
        Value::Text(text) => Ok(text.clone()),
        _ => print([value], meter).map(Text::from),
    }
}

/// As an action prints it, which follows a pointer.
pub(crate) fn for_action(value: &Value, meter: &Meter) -> Result<Text> {
    match (value, value.of_type().stringer) {
        (_, Some(stringer)) => Ok(stringer(value).into()),
        (Value::Record(_), None) => {
            plain(value, meter).map(|text| text.strip_prefix(b"&").unwrap_or(&text).into())
        }
        _ => plain(value, meter),
    }
}

/// `Sprint`, which puts a space between two values if neither is a string.
pub(crate) fn print<'a>(values: impl IntoIterator<Item = &'a Value>, meter: &Meter) -> Result<Vec<u8>> {
    joined(&mut values.into_iter(), meter, |value| value.as_text().is_none())
}

/// With a space between any two values.
pub(crate) fn spaced<'a>(values: impl IntoIterator<Item = &'a Value>, meter: &Meter) -> Result<Vec<u8>> {
    joined(&mut values.into_iter(), meter, |_| true)
}

fn joined(
    values: &mut dyn Iterator<Item = &Value>,
    meter: &Meter,
    wants_space: fn(&Value) -> bool,
) -> Result<Vec<u8>> {
    let (mut printer, mut previous_wants_space) = (Printer::new(meter), false);
    for value in values {
        printer.out.extend((previous_wants_space && wants_space(value)).then_some(b' '));
        printer.value(value, 'v', 0)?;
        previous_wants_space = wants_space(value);
    }
    Ok(printer.out)
}
