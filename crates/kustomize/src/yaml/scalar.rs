//! Where kustomize reads a scalar otherwise than kubectl, and what writing it again does to it.

use std::sync::LazyLock;

use jiff::civil::DateTime;
use moorline_manifest::go_yaml::Scalar;
use regex::Regex;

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
    match Scalar::of(text) {
        Scalar::Null => Tag::Null,
        Scalar::Bool(_) => Tag::Bool,
        Scalar::Int(_) | Scalar::LargeInt(_) => Tag::Int,
        Scalar::Float(_) => Tag::Float,
        Scalar::Text if timestamp(text).is_some() => Tag::Timestamp,
        Scalar::Text | Scalar::OldBool(_) => Tag::Str,
    }
}

/// Whether YAML 1.1 would take `text`, unquoted, for something other than a string.
pub(super) fn is_ambiguous(text: &str) -> bool {
    !text.is_empty() && !matches!(Scalar::of(text), Scalar::Text)
}

/// The RFC 3339 form of a date, or of a date and time.
pub(super) fn timestamp(text: &str) -> Option<String> {
    static FORM: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let time = r"([Tt]| +)(\d\d?):(\d\d?):(\d\d?)(?:[.,](\d+))?(Z|[+-](?:[01]\d|2[0-3]):[0-5]\d)?";
        Regex::new(&format!(r"(?-u)^(\d{{4}})-(\d\d?)-(\d\d?)(?:{time})?$")).ok()
    });
    if !matches!(text.as_bytes(), [b'0'..=b'9', _, _, _, b'-', ..]) {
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
        || is_ambiguous(text)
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
            (
                Tag::Str,
                &["yes", "tRUE", "1:20", "_1", "._5", "1e400", "-inf", "2001-02-30", "2001-01-01T10:00:00"],
            ),
        ];
        for (tag, texts) in table {
            for text in texts {
                assert_eq!(resolve(text), tag, "{text}");
            }
        }
    }

    #[test]
    fn folding_again_adds_a_break_before_an_indented_line() {
        assert_eq!(refold("a\n b\nc\nd\n"), "a\n\n b\nc\nd\n");
        assert_eq!(refold("a\n\n"), "a\n\n\n");
    }
}
