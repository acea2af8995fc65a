//! From one type to another. What is no number counts as zero.

use std::num::IntErrorKind;

use super::DURATION;
use crate::{
    Function, List, Meter,
    Param::{Any, Text as String},
    Result, Text, Value, format, numbers, unicode,
};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("int", &[Any], |call| Ok(Value::int(to_int(call.any(0))))),
    Function::new("int64", &[Any], |call| Ok(Value::int64(to_int(call.any(0))))),
    Function::new("float64", &[Any], |call| Ok(to_float(call.any(0)).into())),
    Function::new("atoi", &[String], |call| Ok(Value::int(nearest_int(call.text(0))))),
    Function::new("toDecimal", &[Any], |call| {
        let digits = format::plain(call.any(0), call.meter())?;
        Ok(Value::int64(i64::from_str_radix(&unicode::lossy(&digits), 8).unwrap_or_default()))
    }),
    Function::new("toString", &[Any], |call| Ok(to_text(call.any(0), call.meter())?.into())),
    Function::new("toStrings", &[Any], |call| Ok(to_strings(call.any(0), call.meter())?.into())),
];

pub(super) fn to_int(value: &Value) -> i64 {
    match value {
        Value::Int(number, of_type) if of_type.name != DURATION.name => *number,
        Value::Float(number) => numbers::truncate(*number),
        Value::Bool(truth) => (*truth).into(),
        Value::Text(text) => {
            let text = unicode::lossy(text);
            let whole = text.trim_end_matches('0').strip_suffix('.').filter(|_| text.ends_with('0'));
            numbers::parse_int(whole.unwrap_or(&text)).and_then(|int| int.try_into().ok()).unwrap_or_default()
        }
        _ => 0,
    }
}

pub(super) fn to_float(value: &Value) -> f64 {
    match value {
        Value::Float(number) => *number,
        Value::Text(text) => numbers::parse_float(&unicode::lossy(text)).unwrap_or_default(),
        _ => to_int(value) as f64,
    }
}

/// A decimal integer. One that is too large gives the nearest that is not.
pub(super) fn nearest_int(text: &[u8]) -> i64 {
    unicode::lossy(text).parse().unwrap_or_else(|error: std::num::ParseIntError| match error.kind() {
        IntErrorKind::PosOverflow => i64::MAX,
        IntErrorKind::NegOverflow => i64::MIN,
        _ => 0,
    })
}

pub(super) fn to_text(value: &Value, meter: &Meter) -> Result<Text> {
    match value {
        Value::Bytes(bytes) => Ok(bytes.clone()),
        _ => format::plain(value, meter),
    }
}

/// A `[]string` is given back itself, and not a copy. Nils are left out.
pub(super) fn to_strings(value: &Value, meter: &Meter) -> Result<List> {
    let items = match value {
        Value::List(list) if list.of_type().name == crate::types::STRINGS.name => return Ok(list.clone()),
        Value::List(_) | Value::Bytes(_) => super::lists::items(value, meter)?,
        _ => vec![value.clone()],
    };
    let texts = items.iter().filter(|item| !item.is_nil()).map(|item| to_text(item, meter));
    texts.collect::<Result<Vec<_>>>().map(List::of_strings)
}
