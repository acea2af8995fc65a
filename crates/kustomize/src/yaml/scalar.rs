//! The type of a plain scalar, by the rules of Go's YAML libraries.

use jiff::civil::DateTime;
use regex::Regex;
use serde_json::Number;
use std::sync::LazyLock;

/// The type that a scalar was read or made with. Edits of its text leave the type behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tag {
    Untyped,
    Str,
    Null,
    Bool,
    Int,
    Float,
    Timestamp,
}

/// The type of `text` in an object, where `yes` is a string and a date is not.
pub(super) fn resolve(text: &str) -> Tag {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Tag::Null,
        "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => Tag::Bool,
        _ if !text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) => Tag::Str,
        _ if timestamp(text).is_some() => Tag::Timestamp,
        _ if integer(text).is_some() => Tag::Int,
        _ if float(text).is_some() => Tag::Float,
        _ => Tag::Str,
    }
}

/// The booleans that only YAML 1.1 has.
pub(super) fn old_boolean(text: &str) -> Option<bool> {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

/// Whether YAML 1.1 would take `text`, unquoted, for something other than a string.
pub(super) fn is_ambiguous(text: &str) -> bool {
    !text.is_empty() && (!matches!(resolve(text), Tag::Str | Tag::Timestamp) || old_boolean(text).is_some())
}

pub(super) fn integer(text: &str) -> Option<Number> {
    let text = text.replace('_', "");
    let digits = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let (radix, digits) = match digits.split_at_checked(2) {
        Some(("0x" | "0X", rest)) => (16, rest),
        Some(("0o" | "0O", rest)) => (8, rest),
        Some(("0b" | "0B", rest)) => (2, rest),
        _ if digits.starts_with('0') => (8, digits),
        _ => (10, digits),
    };
    let size = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    match text.chars().next() {
        Some('-') => 0i64.checked_sub_unsigned(size).map(Number::from),
        Some('+') => i64::try_from(size).ok().map(Number::from),
        _ => Some(size.into()),
    }
}

pub(super) fn float(text: &str) -> Option<f64> {
    match text.strip_prefix(['+', '-']).unwrap_or(text) {
        ".inf" | ".Inf" | ".INF" => Some(f64::INFINITY),
        _ if matches!(text, ".nan" | ".NaN" | ".NAN") => Some(f64::NAN),
        _ => text.replace('_', "").parse().ok().filter(|value: &f64| value.is_finite()),
    }
}

/// A float after Go has written it as JSON, which drops a fraction of zero.
pub(super) fn float_number(value: f64) -> Option<Number> {
    let whole = (value.fract() == 0.0 && value.abs() < 1e21).then(|| integer(&value.to_string()));
    whole.flatten().filter(Number::is_i64).or_else(|| Number::from_f64(value))
}

/// A float as Go writes it in YAML: with an exponent from a million on.
pub(super) fn float_text(value: f64) -> String {
    let scientific = format!("{value:e}");
    match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) if !(-4..6).contains(&power) => format!("{digits}e{power:+03}"),
        _ => value.to_string(),
    }
}

/// The RFC 3339 form of a date, or of a date and time.
pub(super) fn timestamp(text: &str) -> Option<String> {
    static FORM: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let time = r"([Tt]| +)(\d\d?):(\d\d?):(\d\d?)(?:[.,](\d+))?(Z|[+-](?:[01]\d|2[0-3]):[0-5]\d)?";
        Regex::new(&format!(r"(?-u)^(\d{{4}})-(\d\d?)-(\d\d?)(?:{time})?$")).ok()
    });
    if text.as_bytes().get(4) != Some(&b'-') {
        return None;
    }
    let parts = FORM.as_ref()?.captures(text)?;
    let part = |index| parts.get(index).map_or("", |found| found.as_str());
    let number = |index| part(index).parse().unwrap_or(0);
    // A `T` demands a zone, and a space forbids one.
    if matches!(part(4), "T" | "t") == part(9).is_empty() {
        return None;
    }
    let time = DateTime::new(part(1).parse().ok()?, number(2), number(3), number(5), number(6), number(7), 0);
    let fraction = part(8).get(..9).unwrap_or(part(8)).trim_end_matches('0');
    let point = if fraction.is_empty() { "" } else { "." };
    let zone = if matches!(part(9), "" | "+00:00" | "-00:00") { "Z" } else { part(9) };
    Some(format!("{}{point}{fraction}{zone}", time.ok()?))
}

/// What a `>` scalar reads as once kustomize has written it again, which moves some line breaks.
pub(super) fn refold(text: &str) -> String {
    let flush = |line: &str| !line.starts_with([' ', '\t']);
    let mut rest = text.trim_start_matches('\n');
    let mut out = "\n".repeat(text.len() - rest.len());
    let pads = flush(rest);
    while let Some((line, after)) = rest.split_once('\n') {
        rest = after.trim_start_matches('\n');
        let breaks = 1 + after.len() - rest.len();
        let written = breaks + usize::from(pads && flush(line));
        out.push_str(line);
        match (rest.is_empty(), flush(line) && flush(rest)) {
            (true, _) if breaks == 1 => out.push('\n'),
            (false, true) if written == 1 => out.push(' '),
            (false, true) => out.push_str(&"\n".repeat(written - 1)),
            _ => out.push_str(&"\n".repeat(written)),
        }
    }
    out + rest
}

/// Whether Go's writer keeps `text` in a block, and does not turn to double quotes.
pub(super) fn fits_block(text: &str) -> bool {
    let printable =
        |c: char| matches!(c, '\t' | '\n' | ' '..='~' | '\u{a0}'..='\u{fefe}' | '\u{ff00}'..='\u{fffd}');
    !text.ends_with(' ') && !text.contains(" \n") && text.chars().all(printable)
}

/// Whether Go's writer puts the string `text` in quotes of its own accord.
pub(crate) fn needs_quotes(text: &str) -> bool {
    let alone =
        |mark: &str| text.strip_prefix(mark).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '));
    resolve(text) != Tag::Str
        || old_boolean(text).is_some()
        || text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || ["-", "?"].into_iter().any(alone)
        || ["---", "..."].iter().any(|mark| text.starts_with(mark))
        || text.ends_with(':')
        || [": ", " #", "\t"].iter().any(|mark| text.contains(mark))
        || !fits_block(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_scalars_have_the_types_of_go_yaml() {
        let table: [(Tag, &[&str]); 4] = [
            (Tag::Int, &["0644", "0o17", "1_000", "0X1f", "-0b11", "+1", "18446744073709551615"]),
            (Tag::Float, &["089", "1e3", ".5", "1.", "18446744073709551616", "-.inf"]),
            (Tag::Timestamp, &["2001-01-01", "2001-1-1 1:2:3", "2001-01-01t10:00:00+00:00"]),
            (Tag::Str, &["yes", "tRUE", "1:20", "_1", "1e400", "-inf", "2001-02-30", "2001-01-01T10:00:00"]),
        ];
        for (tag, texts) in table {
            for text in texts {
                assert_eq!(resolve(text), tag, "{text}");
            }
        }
    }

    #[test]
    fn large_and_small_floats_get_an_exponent() {
        for (value, text) in [(999_999.0, "999999"), (1e6, "1e+06"), (0.000_012, "1.2e-05"), (0.5, "0.5")] {
            assert_eq!(float_text(value), text);
        }
    }

    #[test]
    fn folding_again_adds_a_break_before_an_indented_line() {
        assert_eq!(refold("a\n b\nc\nd\n"), "a\n\n b\nc\nd\n");
        assert_eq!(refold("a\n\n"), "a\n\n\n");
    }
}
