//! What an unquoted scalar means in YAML 1.1, as Ansible reads it. kubectl's rules differ: there, `y` is a
//! boolean and `1e3` a number.

use std::sync::LazyLock;

use minijinja::Value;
use regex::Regex;

use crate::jinja::fixed_regex;

static INTEGER: LazyLock<Regex> =
    LazyLock::new(|| fixed_regex(r"^(0b[01_]+|0x[0-9a-fA-F_]+|0[0-7_]*|[1-9][0-9_]*(:[0-5]?[0-9])*)$"));
static FLOAT: LazyLock<Regex> = LazyLock::new(|| {
    fixed_regex(
        r"^(([-+]?[0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)([eE][-+][0-9]+)?|[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+\.[0-9_]*)$",
    )
});
static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
    fixed_regex(
        r"(?-u)^\d{4}-(\d\d-\d\d|\d\d?-\d\d?([Tt]|[ \t]+)\d\d?:\d\d:\d\d(\.\d*)?([ \t]*(Z|[-+]\d\d?(:\d\d)?))?)$",
    )
});

/// The null, boolean or number that `text` stands for, or nothing if it is a string.
pub(crate) fn resolve(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::from(())),
        "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Some(true.into()),
        "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Some(false.into()),
        ".nan" | ".NaN" | ".NAN" => Some(f64::NAN.into()),
        _ if text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) => number(text),
        _ => None,
    }
}

/// Whether YAML 1.1 reads `text` as a date or a time.
pub(crate) fn is_timestamp(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit()) && TIMESTAMP.is_match(text)
}

fn number(text: &str) -> Option<Value> {
    let sign: i8 = if text.starts_with('-') { -1 } else { 1 };
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let digits = unsigned.replace('_', "");
    if matches!(unsigned, ".inf" | ".Inf" | ".INF") {
        Some((f64::from(sign) * f64::INFINITY).into())
    } else if INTEGER.is_match(unsigned) {
        let value = i128::from(sign) * integer(&digits)?;
        Some(i64::try_from(value).map_or_else(|_| value.into(), Value::from))
    } else if FLOAT.is_match(text) {
        let value =
            digits.split(':').try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?))?;
        Some((f64::from(sign) * value).into())
    } else {
        None
    }
}

fn integer(digits: &str) -> Option<i128> {
    if let Some(binary) = digits.strip_prefix("0b") {
        i128::from_str_radix(binary, 2).ok()
    } else if let Some(hexadecimal) = digits.strip_prefix("0x") {
        i128::from_str_radix(hexadecimal, 16).ok()
    } else if digits.starts_with('0') {
        i128::from_str_radix(digits, 8).ok()
    } else {
        digits.split(':').try_fold(0_i128, |sum, part| sum.checked_mul(60)?.checked_add(part.parse().ok()?))
    }
}
