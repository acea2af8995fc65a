//! What a scalar means to kubectl, which reads it with go-yaml and then takes it through JSON.
//!
//! An error is a message for the user, and never quotes the scalar: it may be a secret.

use std::fmt::{Display, LowerExp};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

/// The type of an unquoted scalar without a tag, in YAML 1.1 as Go reads it.
#[derive(Clone, Copy, Debug)]
pub enum Scalar {
    /// `null`, `~` or nothing.
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A boolean that only YAML 1.1 has, such as `yes` or `off`.
    OldBool(bool),
    /// An integer in any base.
    Int(i64),
    /// An integer that needs all 64 bits, and so comes back from JSON as a float.
    LargeInt(u64),
    /// Any other number, finite or not.
    Float(f64),
    /// A string.
    Text,
}

impl Scalar {
    /// The type that `text` has.
    pub fn of(text: &str) -> Self {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "true" | "True" | "TRUE" => Self::Bool(true),
            "false" | "False" | "FALSE" => Self::Bool(false),
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Self::OldBool(true),
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Self::OldBool(false),
            _ if !text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) => {
                Self::Text
            }
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY),
            _ if !text.contains('_') => number(text),
            // After a leading point Go's own rule holds: an underscore stands between two digits.
            _ if text.starts_with('.') && !underscores_separate_digits(text) => Self::Text,
            _ => number(&text.replace('_', "")),
        }
    }

    /// The JSON value of an unquoted scalar without a tag.
    pub fn value_of(text: &str) -> Result<Value, &'static str> {
        Ok(match Self::of(text) {
            Self::Null => Value::Null,
            Self::Bool(value) | Self::OldBool(value) => value.into(),
            Self::Int(value) => value.into(),
            Self::LargeInt(value) => float(value as f64),
            Self::Float(value) if value.is_finite() => float(value),
            Self::Float(_) => return Err("JSON has no infinity and no NaN; put the value in quotes"),
            Self::Text => text.into(),
        })
    }
}

/// The name that an unquoted scalar gives as a map key.
pub(super) fn key(text: &str) -> Result<String, &'static str> {
    Ok(match Scalar::of(text) {
        Scalar::Null => return Err("a key may not be empty or null; put it in quotes"),
        Scalar::Bool(value) | Scalar::OldBool(value) => value.to_string(),
        Scalar::Int(value) => value.to_string(),
        Scalar::LargeInt(value) => float_key(value as f32),
        Scalar::Float(value) => float_key(value as f32),
        Scalar::Text => text.into(),
    })
}

/// The value of a scalar with one of YAML's own tags, such as `!!str`, given without its `!!`.
pub(super) fn tagged(tag: &str, text: &str) -> Result<Value, String> {
    let fits: fn(&Value) -> bool = match tag {
        "null" => Value::is_null,
        "bool" => Value::is_boolean,
        "int" => Value::is_i64,
        "float" => Value::is_number,
        "binary" => {
            let bytes = BASE64_STANDARD.decode(text.replace(['\r', '\n'], ""));
            let bytes = bytes.map_err(|_| "the !!binary value is not base64")?;
            return Ok(String::from_utf8_lossy(&bytes).into());
        }
        _ => return Ok(text.into()),
    };
    Some(Scalar::value_of(text)?).filter(fits).ok_or_else(|| format!("the value is not a !!{tag}"))
}

fn underscores_separate_digits(text: &str) -> bool {
    let digit = |c: char| c.is_ascii_digit();
    text.split('_')
        .zip(text.split('_').skip(1))
        .all(|(left, right)| left.ends_with(digit) && right.starts_with(digit))
}

fn number(text: &str) -> Scalar {
    // Rust parses the same decimal floats as go-yaml, and also `inf` and `nan`, which are not finite.
    let float = || text.parse().ok().filter(|value: &f64| value.is_finite()).map(Scalar::Float);
    integer(text).or_else(float).unwrap_or(Scalar::Text)
}

fn integer(text: &str) -> Option<Scalar> {
    if let Some(bits) = text.strip_prefix("0b").filter(|bits| bits.starts_with(['+', '-'])) {
        return i64::from_str_radix(bits, 2).ok().map(Scalar::Int);
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    let magnitude = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    let value = if text.starts_with('-') { -i128::from(magnitude) } else { magnitude.into() };
    match i64::try_from(value) {
        Ok(value) => Some(Scalar::Int(value)),
        Err(_) => (unsigned == text).then_some(Scalar::LargeInt(magnitude)),
    }
}

/// Go prints `1.0` as `1`, which is then read as an integer.
pub(super) fn float(number: f64) -> Value {
    let whole = (number.fract() == 0.0).then(|| number.to_string().parse::<i64>().ok()).flatten();
    whole.map_or_else(|| number.into(), Value::from)
}

/// Go prints a key in single precision.
fn float_key(number: f32) -> String {
    match number {
        f32::INFINITY => ".inf".into(),
        f32::NEG_INFINITY => "-.inf".into(),
        _ if number.is_nan() => ".nan".into(),
        _ => float_text(number),
    }
}

/// A finite float as Go writes it in YAML: with an exponent from a million on.
pub fn float_text(number: impl Display + LowerExp) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) if !(-4..6).contains(&power) => format!("{digits}e{power:+03}"),
        _ => number.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_and_small_floats_get_an_exponent() {
        for (value, text) in [(999_999.0, "999999"), (1e6, "1e+06"), (0.000_012, "1.2e-05"), (0.5, "0.5")] {
            assert_eq!(float_text(value), text);
        }
    }
}
