//! What a scalar means. YAML readers agree on the syntax, and differ here.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

/// The rules by which one program reads YAML. The provided methods are kubectl's.
///
/// An error is a message for the user, and must not quote the scalar: it may be a secret.
pub trait Dialect: Send + Sync {
    /// The value of an unquoted scalar without a tag.
    fn plain(&self, text: &str) -> Result<Value, String>;

    /// The name that an unquoted scalar gives as a map key.
    fn key(&self, text: &str) -> Result<String, String> {
        match self.plain(text)? {
            Value::String(key) => Ok(key),
            Value::Null => Err("a key may not be empty or null; put it in quotes".into()),
            other => Ok(other.to_string()),
        }
    }

    /// The value of a scalar with a tag, such as `!!str` or `!vault`.
    fn tagged(&self, tag: &str, text: &str) -> Result<Value, String> {
        let fits: fn(&Value) -> bool = match tag {
            "!!null" => Value::is_null,
            "!!bool" => Value::is_boolean,
            "!!int" => Value::is_i64,
            "!!float" => Value::is_number,
            "!!binary" => {
                let bytes = BASE64_STANDARD.decode(text.replace(['\r', '\n'], ""));
                let bytes = bytes.map_err(|_| "the !!binary value is not base64")?;
                return Ok(String::from_utf8_lossy(&bytes).into());
            }
            _ => return Ok(text.into()),
        };
        Some(self.plain(text)?).filter(fits).ok_or_else(|| format!("the value is not a {tag}"))
    }

    /// The value of a JSON number that is not a 64-bit integer.
    fn float(&self, number: f64) -> Value {
        whole_if_possible(number)
    }

    /// Whether `<<` replaces keys that stand before it. The YAML specification says no.
    fn merge_overrides(&self) -> bool {
        true
    }

    /// Whether a block scalar that ends the file without a line break gets one.
    fn ends_last_line(&self) -> bool {
        true
    }
}

/// YAML as kubectl reads it: go-yaml v2, and then a round trip through JSON.
#[derive(Clone, Copy, Debug)]
pub struct Kubectl;

impl Dialect for Kubectl {
    fn plain(&self, text: &str) -> Result<Value, String> {
        Ok(match resolve(text) {
            Scalar::Null => Value::Null,
            Scalar::Bool(value) => value.into(),
            Scalar::Int(value) => value.into(),
            Scalar::Float(value) if value.is_finite() => whole_if_possible(value),
            Scalar::Float(_) => return Err("JSON has no infinity and no NaN; put the value in quotes".into()),
            Scalar::Text => text.into(),
        })
    }

    fn key(&self, text: &str) -> Result<String, String> {
        Ok(match resolve(text) {
            Scalar::Null => return Err("a key may not be empty or null; put it in quotes".into()),
            Scalar::Bool(value) => value.to_string(),
            Scalar::Int(value) => value.to_string(),
            Scalar::Float(value) => float_key(value as f32),
            Scalar::Text => text.into(),
        })
    }
}

/// Whether kubectl reads `text`, unquoted, as a string.
pub(crate) fn is_plain_string(text: &str) -> bool {
    matches!(resolve(text), Scalar::Text)
}

enum Scalar {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text,
}

fn resolve(text: &str) -> Scalar {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Scalar::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Scalar::Bool(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Scalar::Bool(false)
        }
        _ if !text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) => Scalar::Text,
        ".nan" | ".NaN" | ".NAN" => Scalar::Float(f64::NAN),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Scalar::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Scalar::Float(f64::NEG_INFINITY),
        _ if !text.contains('_') => number(text),
        // After a leading point Go's own rule holds: an underscore stands between two digits.
        _ if text.starts_with('.') && !underscores_separate_digits(text) => Scalar::Text,
        _ => number(&text.replace('_', "")),
    }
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
        Err(_) => (unsigned == text).then_some(Scalar::Float(magnitude as f64)),
    }
}

/// Go prints `1.0` as `1`, which is then read as an integer.
fn whole_if_possible(number: f64) -> Value {
    let whole = (number.fract() == 0.0).then(|| number.to_string().parse::<i64>().ok()).flatten();
    whole.map_or_else(|| number.into(), Value::from)
}

/// Go's `%g`, in single precision.
fn float_key(number: f32) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((_, -4..6)) => number.to_string(),
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None if number.is_nan() => ".nan".into(),
        None => if number > 0.0 { ".inf" } else { "-.inf" }.into(),
    }
}
