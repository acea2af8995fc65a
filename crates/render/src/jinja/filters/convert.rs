//! Filters that change a value's type.

use minijinja::{Error, Value, value::ValueKind};
use moorline_manifest::Origin;

use crate::{
    jinja::{call::Call, error::invalid},
    vars::{Node, Strings, read_documents},
};

pub(in crate::jinja) fn to_bool(value: &Value) -> bool {
    match value.as_str() {
        Some(text) => matches!(text.to_lowercase().as_str(), "yes" | "on" | "true" | "1"),
        None => *value == Value::from(true) || *value == Value::from(1),
    }
}

fn to_number(value: &Value) -> Option<f64> {
    match value.kind() {
        ValueKind::String => value.as_str()?.trim().replace('_', "").parse().ok(),
        ValueKind::Bool => Some(u8::from(value.is_true()).into()),
        _ => f64::try_from(value.clone()).ok(),
    }
}

fn whole(number: i128) -> Value {
    i64::try_from(number).map_or_else(|_| number.into(), Value::from)
}

pub(super) fn int(call: &Call<'_>) -> Result<Value, Error> {
    let [default, base] = call.bind(["default", "base"])?;
    let (base, prefix) = match base.count_or(10)? {
        2 => (2, "0b"),
        8 => (8, "0o"),
        16 => (16, "0x"),
        base @ 3..=36 => (base as u32, ""),
        _ => return Err(invalid("`base` must be between 2 and 36")),
    };
    if call.input.is_integer() {
        return Ok(call.input.clone());
    }
    let exact = call.input.as_str().and_then(|text| {
        let digits = text.trim().to_lowercase().replace('_', "").replacen(prefix, "", 1);
        i128::from_str_radix(&digits, base).ok()
    });
    let truncated =
        || to_number(&call.input).filter(|number| number.is_finite()).map(|number| number as i128);
    Ok(exact.or_else(truncated).map(whole).or(default.value).unwrap_or_else(|| 0.into()))
}

pub(super) fn float(call: &Call<'_>) -> Result<Value, Error> {
    let [default] = call.bind(["default"])?;
    Ok(to_number(&call.input).map(Value::from).or(default.value).unwrap_or_else(|| 0.0.into()))
}

pub(super) fn pow(call: &Call<'_>) -> Result<Value, Error> {
    let [exponent] = call.bind(["y"])?;
    let numbers = to_number(&call.input).zip(to_number(exponent.required()?));
    numbers.map(|(base, exponent)| base.powf(exponent).into()).ok_or_else(|| invalid("expected numbers"))
}

/// `1.5 GB` and `1.5G` are both powers of 1024.
pub(super) fn human_to_bytes(call: &Call<'_>) -> Result<Value, Error> {
    let [default_unit] = call.bind(["default_unit"])?;
    let text = call.text();
    let digits = text.trim().trim_end_matches(char::is_alphabetic);
    let unit = text.trim().strip_prefix(digits).filter(|unit| !unit.is_empty());
    let unit = unit.map_or_else(|| default_unit.text_or("B"), Into::into);
    let letter = unit.strip_suffix('B').filter(|letter| !letter.is_empty()).unwrap_or(&unit).to_uppercase();
    let power = ["B", "K", "M", "G", "T", "P", "E"].iter().position(|known| *known == letter);
    match (digits.trim().parse::<f64>(), power) {
        (Ok(number), Some(power)) => {
            Ok(whole((number * 1024_f64.powi(power as i32)).round_ties_even() as i128))
        }
        _ => Err(invalid("expected a size such as 10M or 1.5 GB")),
    }
}

pub(super) fn type_debug(call: &Call<'_>) -> Result<Value, Error> {
    let name = match call.input.kind() {
        ValueKind::None => "NoneType",
        ValueKind::Bool => "bool",
        ValueKind::Number if call.input.is_integer() => "int",
        ValueKind::Number => "float",
        ValueKind::String => "str",
        ValueKind::Map => "dict",
        ValueKind::Seq => "list",
        _ => "object",
    };
    Ok(name.into())
}

fn documents(call: &Call<'_>, text: &str) -> Result<Vec<Value>, Error> {
    let documents = read_documents(text, &Origin::new("its input"), Strings::Data);
    let documents = documents.map_err(|error| invalid(error.to_string()))?;
    call.will_make(documents.iter().map(Node::count).sum())?;
    Ok(documents.iter().map(Node::to_data).collect())
}

pub(super) fn from_yaml(call: &Call<'_>) -> Result<Value, Error> {
    let Some(text) = call.input.as_str() else { return Ok(call.input.clone()) };
    match documents(call, text)?.as_slice() {
        [] => Ok(().into()),
        [only] => Ok(only.clone()),
        _ => Err(invalid("the input has several documents; use `from_yaml_all`")),
    }
}

pub(super) fn from_yaml_all(call: &Call<'_>) -> Result<Value, Error> {
    call.input.as_str().map_or_else(|| Ok(call.input.clone()), |text| documents(call, text).map(Value::from))
}
