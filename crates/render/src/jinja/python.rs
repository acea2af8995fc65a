//! Values as Python sees and prints them.

use std::{borrow::Cow, fmt::Write};

use minijinja::{Error, State, Value, value::ValueKind};

use super::{
    MAX_OUTPUT_BYTES,
    error::{invalid, output_limit},
};

const MAX_DEPTH: usize = 200;
/// For the filters and methods whose result can take far more memory than their input.
pub(super) const MAX_MEMBERS: usize = 1_000_000;

/// A copy of `value` that is safe to walk: expanded, defined throughout, of bounded depth, and paid for.
pub(super) fn plain(state: &State<'_, '_>, value: &Value) -> Result<Value, Error> {
    copy(state, value, 0)
}

fn copy(state: &State<'_, '_>, value: &Value, depth: usize) -> Result<Value, Error> {
    if depth > MAX_DEPTH {
        return Err(invalid(format!(
            "a value is nested more than {MAX_DEPTH} deep; look for one that contains itself"
        )));
    }
    let bytes = value.as_bytes().map_or(0, <[u8]>::len);
    check_size(bytes)?;
    state.consume_fuel(1 + bytes as u64 / 64)?;
    let member = |value: &Value| copy(state, value, depth + 1);
    match value.kind() {
        // Reading an attribute is the way to get the engine's own error, which names the variable.
        ValueKind::Undefined => value.get_attr(""),
        ValueKind::Invalid => Err(invalid("a value cannot be evaluated")),
        ValueKind::Seq | ValueKind::Iterable => value.try_iter()?.map(|item| member(&item)).collect(),
        ValueKind::Map => {
            let entries = value.try_iter()?.map(|key| Ok((member(&key)?, member(&value.get_item(&key)?)?)));
            Ok(Value::from_pairs(entries.collect::<Result<Vec<_>, Error>>()?))
        }
        _ => Ok(value.clone()),
    }
}

/// Refuses to build a text of `bytes` if that is past the limit.
pub(super) fn check_size(bytes: usize) -> Result<(), Error> {
    if bytes > MAX_OUTPUT_BYTES { Err(invalid(output_limit())) } else { Ok(()) }
}

/// Refuses to build a list or map of `members`, at any depth, if that is past the limit.
pub(super) fn check_members(members: usize) -> Result<(), Error> {
    if members > MAX_MEMBERS {
        return Err(invalid(format!(
            "a list has more than the limit of {MAX_MEMBERS} members; use less input"
        )));
    }
    Ok(())
}

pub(super) fn is_list(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
}

pub(super) fn is_map(value: &Value) -> bool {
    value.kind() == ValueKind::Map
}

pub(super) fn items(value: &Value) -> Result<Vec<Value>, Error> {
    if value.is_none() {
        return Err(invalid("expected a list, not none"));
    }
    let items: Vec<_> = value.try_iter()?.take(MAX_MEMBERS + 1).collect();
    check_members(items.len()).map(|()| items)
}

pub(super) fn entries(value: &Value) -> Result<Vec<(Value, Value)>, Error> {
    if !is_map(value) {
        return Err(invalid(format!("expected a map, not {}", value.kind())));
    }
    value.try_iter()?.map(|key| value.get_item(&key).map(|member| (key, member))).collect()
}

pub(super) fn as_float(value: &Value) -> Option<f64> {
    if value.is_number() && !value.is_integer() { f64::try_from(value.clone()).ok() } else { None }
}

/// Python's `str`, for a plain value.
pub(super) fn to_text(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(
        || {
            let mut text = String::new();
            write_repr(&mut text, value);
            text.into()
        },
        Cow::from,
    )
}

fn write_repr(out: &mut String, value: &Value) {
    if let Some(number) = as_float(value) {
        out.push_str(&float_to_text(number));
    } else if is_list(value) || is_map(value) {
        out.push(if is_map(value) { '{' } else { '[' });
        for (index, item) in value.try_iter().into_iter().flatten().enumerate() {
            out.push_str(if index == 0 { "" } else { ", " });
            write_repr(out, &item);
            if is_map(value) {
                out.push_str(": ");
                write_repr(out, &value.get_item(&item).unwrap_or_default());
            }
        }
        out.push(if is_map(value) { '}' } else { ']' });
    } else {
        // For the other scalars, the engine's debug form is Python's.
        let _ = write!(out, "{value:?}");
    }
}

/// Rust and Python change to an exponent at the same sizes, but Python gives it a sign and two digits.
pub(super) fn float_to_text(number: f64) -> String {
    let text = format!("{number:?}").to_lowercase();
    match text.split_once('e').map(|(mantissa, exponent)| (mantissa, exponent.parse::<i32>())) {
        Some((mantissa, Ok(exponent))) => format!("{mantissa}e{exponent:+03}"),
        _ => text,
    }
}
