//! Writing YAML that kubectl reads back as the same value.

use std::fmt::Write;

use serde_json::Value;

use crate::{parallel, read::Scalar};

/// YAML finds an implicit key only within 1,024 characters of its colon.
const MAX_IMPLICIT_KEY: usize = 1000;

/// One YAML document in kubectl's layout: sorted keys, and lists level with their key.
pub fn to_yaml(value: &Value) -> String {
    let mut out = String::new();
    node(&mut out, value, 0);
    out
}

/// Several YAML documents, separated by `---`.
pub fn to_yaml_stream<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    parallel::map(&Vec::from_iter(values), |value| to_yaml(value)).join("---\n")
}

/// Writes `value` from the cursor to the end of its last line. Further lines start at `indent`.
fn node(out: &mut String, value: &Value, indent: usize) {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            for (index, (key, field)) in fields.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                entry(out, key, field, indent);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                out.push_str("- ");
                node(out, item, indent + 2);
            }
        }
        Value::String(text) if fits_literal(text) => literal(out, text, indent.max(2)),
        Value::String(text) => {
            inline_string(out, text);
            out.push('\n');
        }
        // Writing to a `String` cannot fail.
        other => _ = writeln!(out, "{other}"),
    }
}

fn entry(out: &mut String, key: &str, value: &Value, indent: usize) {
    let start = out.len();
    inline_string(out, key);
    if out.len() - start > MAX_IMPLICIT_KEY {
        out.insert_str(start, "? ");
        out.push('\n');
        pad(out, indent);
    }
    let below = match value {
        Value::Object(fields) if !fields.is_empty() => Some(indent + 2),
        Value::Array(items) if !items.is_empty() => Some(indent),
        _ => None,
    };
    out.push_str(if below.is_some() { ":\n" } else { ": " });
    pad(out, below.unwrap_or(0));
    node(out, value, below.unwrap_or(indent + 2));
}

fn pad(out: &mut String, width: usize) {
    const SPACES: &str = "                                                                ";
    (0..width / SPACES.len()).for_each(|_| out.push_str(SPACES));
    out.push_str(&SPACES[..width % SPACES.len()]);
}

/// Whether a character may stand unescaped. YAML 1.1 takes U+2028 and U+2029 for line breaks.
fn is_printable(c: char) -> bool {
    !c.is_control() && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Whether `text` is all printable ASCII or `also`, as most is. With no early exit, many bytes are checked at once.
fn is_simple(text: &str, also: u8) -> bool {
    text.bytes().fold(true, |all, byte| all & (matches!(byte, b' '..=b'~') | (byte == also)))
}

fn fits_literal(text: &str) -> bool {
    text.contains('\n')
        && text.trim_start_matches('\n').starts_with(|c: char| !c.is_whitespace())
        && (is_simple(text, b'\n') || text.chars().all(|c| matches!(c, '\n' | '\t') || is_printable(c)))
}

fn literal(out: &mut String, text: &str, indent: usize) {
    out.push_str(match text.len() - text.trim_end_matches('\n').len() {
        0 => "|-\n",
        1 => "|\n",
        _ => "|+\n",
    });
    for line in text.split_terminator('\n') {
        pad(out, if line.is_empty() { 0 } else { indent });
        out.push_str(line);
        out.push('\n');
    }
}

fn fits_plain(text: &str) -> bool {
    let starts_well = match text.as_bytes() {
        [] | [b'-'] | [b'-', b' ', ..] | [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..] => false,
        [first, ..] => !b" ?:,[]{}#&*!|>'\"%@`".contains(first),
    };
    starts_well
        && !text.ends_with([' ', ':'])
        && (is_simple(text, b' ') || text.chars().all(is_printable))
        && !text.contains(": ")
        && !text.contains(" #")
        && matches!(Scalar::of(text), Scalar::Text)
        && !is_special_elsewhere(text)
}

/// Strings to kubectl that other YAML readers take for a date, a base-60 number or an operator.
fn is_special_elsewhere(text: &str) -> bool {
    let is_date =
        matches!(text.as_bytes(), [a, b, c, d, b'-', ..] if [a, b, c, d].iter().all(|n| n.is_ascii_digit()));
    let is_base_60 =
        || text.contains(':') && text.bytes().all(|b| b.is_ascii_digit() || b":._+-".contains(&b));
    is_date || is_base_60() || matches!(text, "<<" | "=")
}

fn inline_string(out: &mut String, text: &str) {
    if fits_plain(text) {
        return out.push_str(text);
    }
    out.push('"');
    for c in text.chars() {
        match c {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            c if is_printable(c) => out.push(c),
            c => _ = write!(out, "\\u{:04X}", u32::from(c)),
        }
    }
    out.push('"');
}
