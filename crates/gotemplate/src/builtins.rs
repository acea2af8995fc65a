//! The functions of `text/template` itself. Its `slice` is left out, since Sprig's takes its place.

use std::{cmp::Ordering, io::Write};

use crate::{
    Call, Error, Function,
    Param::{Any, Text},
    Result, Value, format, sprig, types, unicode,
};

pub(crate) static FUNCTIONS: &[Function] = &[
    Function::variadic("and", &[Any, Any], last).stopping_at(false),
    Function::variadic("or", &[Any, Any], last).stopping_at(true),
    Function::new("not", &[Any], |call| Ok((!call.any(0).is_true()).into())),
    Function::variadic("eq", &[Any, Any], equals_any),
    Function::new("ne", &[Any, Any], |call| Ok((!equal(call.any(0), call.any(1))?).into())),
    // Go derives the last two from the first two, which shows with NaN.
    Function::new("lt", &[Any, Any], |call| Ok(order(call)?.is_some_and(Ordering::is_lt).into())),
    Function::new("le", &[Any, Any], |call| Ok(order(call)?.is_some_and(Ordering::is_le).into())),
    Function::new("gt", &[Any, Any], |call| Ok(order(call)?.is_none_or(Ordering::is_gt).into())),
    Function::new("ge", &[Any, Any], |call| Ok(order(call)?.is_none_or(Ordering::is_ge).into())),
    Function::new("len", &[Any], |call| {
        Ok(Value::int(call.any(0).length().ok_or_else(|| wrong_type("has no length", call.any(0)))? as i64))
    }),
    Function::variadic("index", &[Any, Any], |call| match call.any(0) {
        Value::Nil => Err(wrong_type("has no items", &Value::Nil)),
        whole => call.rest(1).iter().try_fold(whole.clone(), |whole, key| item(&whole, key)),
    }),
    Function::variadic("call", &[Any, Any], |call| Err(wrong_type("is no function", call.any(0)))),
    Function::variadic("print", &[Any], |call| Ok(format::print(call.rest(0), call.meter())?.into())),
    Function::variadic("println", &[Any], |call| {
        Ok([&*format::spaced(call.rest(0), call.meter())?, b"\n"].concat().into())
    }),
    Function::variadic("printf", &[Text, Any], |call| {
        Ok(format::printf(call.text(0), call.rest(1), call.meter())?.into())
    }),
    Function::variadic("html", &[Any], |call| escaped(call, for_html)),
    Function::variadic("js", &[Any], |call| escaped(call, for_javascript)),
    Function::variadic("urlquery", &[Any], |call| Ok(sprig::escape_query(&printed(call)?).into())),
];

fn last(call: Call<'_>) -> Result<Value> {
    Ok(call.rest(0).last().cloned().unwrap_or_default())
}

pub(crate) fn wrong_type(complaint: &str, value: &Value) -> Error {
    match value {
        Value::Nil => Error::invalid(format!("a value that is not set {complaint}")),
        _ => Error::invalid(format!("a value of the type {} {complaint}", value.of_type().name)),
    }
}

fn incomparable(left: &Value, right: &Value) -> Error {
    let advice = match (left, right) {
        (Value::Float(_), Value::Int(..)) | (Value::Int(..), Value::Float(_)) => {
            "; convert one with int or float64"
        }
        _ => "",
    };
    let (left, right) = (left.of_type().name, right.of_type().name);
    Error::invalid(format!("the types {left} and {right} cannot be compared{advice}"))
}

fn equals_any(call: Call<'_>) -> Result<Value> {
    if call.rest(1).is_empty() {
        return Err(Error::invalid("there is nothing to compare with"));
    }
    for other in call.rest(1) {
        if equal(call.any(0), other)? {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}

fn equal(left: &Value, right: &Value) -> Result<bool> {
    Ok(match (left, right) {
        (Value::Text(left), Value::Text(right)) => left == right,
        (Value::Int(left, _), Value::Int(right, _)) => left == right,
        (Value::Float(left), Value::Float(right)) => left == right,
        (Value::Bool(left), Value::Bool(right)) => left == right,
        (Value::Nil, other) | (other, Value::Nil) => other.is_null(),
        _ if left.of_type().kind != right.of_type().kind => return Err(incomparable(left, right)),
        _ if left.is_null() || right.is_null() => left.is_null() == right.is_null(),
        (Value::Record(ours), Value::Record(theirs)) if left.of_type().kind == "ptr" => ours.is(theirs),
        (Value::Record(_) | Value::Time(_), _) => return Err(Error::unsupported("a comparison of structs")),
        _ => return Err(incomparable(left, right)),
    })
}

fn order(call: Call<'_>) -> Result<Option<Ordering>> {
    match (call.any(0), call.any(1)) {
        (Value::Text(left), Value::Text(right)) => Ok(left.partial_cmp(right)),
        (Value::Int(left, _), Value::Int(right, _)) => Ok(left.partial_cmp(right)),
        (Value::Float(left), Value::Float(right)) => Ok(left.partial_cmp(right)),
        (left, right) => Err(incomparable(left, right)),
    }
}

fn item(whole: &Value, key: &Value) -> Result<Value> {
    let position = || key.as_int().ok_or_else(|| wrong_type("is no position in a list", key));
    let found = match whole {
        Value::Map(map) => {
            let key = key.as_text().ok_or_else(|| wrong_type("is no key of a map", key))?;
            Some(map.get(key).unwrap_or_else(|| map.of_type().element.zero()))
        }
        Value::List(list) => list.items().get(position()? as usize).cloned(),
        Value::Text(text) | Value::Bytes(text) => {
            text.get(position()? as usize).map(|byte| Value::Int((*byte).into(), &types::UINT8))
        }
        _ => return Err(wrong_type("has no items", whole)),
    };
    found.ok_or_else(|| Error::invalid("the position is outside the list"))
}

/// The arguments as one text, for a function that escapes it.
fn printed(call: Call<'_>) -> Result<Vec<u8>> {
    let printable = |value: &Value| match value {
        Value::Nil => Ok("<no value>".into()),
        Value::Record(_) => format::for_action(value, call.meter()).map(Value::Text),
        _ => Ok(value.clone()),
    };
    format::print(&call.rest(0).iter().map(printable).collect::<Result<Vec<_>>>()?, call.meter())
}

fn escaped(call: Call<'_>, escape: fn(&mut Vec<u8>, char, &[u8])) -> Result<Value> {
    let mut out = Vec::new();
    for (character, bytes) in unicode::characters(&printed(call)?) {
        escape(&mut out, character, bytes);
        call.meter().fit(out.len())?;
    }
    Ok(out.into())
}

fn for_html(out: &mut Vec<u8>, character: char, bytes: &[u8]) {
    out.extend_from_slice(match character {
        '\0' => "\u{fffd}".as_bytes(),
        '"' => b"&#34;",
        '\'' => b"&#39;",
        '&' => b"&amp;",
        '<' => b"&lt;",
        '>' => b"&gt;",
        _ => bytes,
    });
}

fn for_javascript(out: &mut Vec<u8>, character: char, bytes: &[u8]) {
    let is_plain = unicode::is_printable(character) || character == '\x7f';
    match character {
        '\\' | '\'' | '"' => out.extend([b'\\', character as u8]),
        _ if is_plain && !matches!(character, '<' | '>' | '&' | '=') => out.extend_from_slice(bytes),
        _ => _ = write!(out, "\\u{:04X}", u32::from(character)),
    }
}
