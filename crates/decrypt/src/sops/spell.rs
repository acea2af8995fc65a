//! Writing a decrypted value into the place of its ciphertext.

use std::ops::Range;

use base64::{Engine, prelude::BASE64_STANDARD};
use moorline_manifest::go_yaml::{Quoting, escape, float_text, is_break, is_printable};

use super::{Edit, cipher::Kind};

/// SOPS indents YAML by this much.
const INDENT: usize = 4;

/// What kind of place a value has.
#[derive(Clone, Copy)]
pub(super) enum Slot {
    /// After a key of YAML that starts in this column.
    Field {
        column: usize,
    },
    /// After the dash of a list, which is at that byte of the file.
    Item {
        dash: usize,
        column: usize,
    },
    /// Within brackets.
    Json,
    Dotenv,
    Ini,
    LineComment,
    /// A comment behind a value, which ends at the byte `from` of the line that starts at the byte `line`.
    EndComment {
        line: usize,
        indent: usize,
        from: usize,
    },
}

impl Slot {
    pub(super) fn is_comment(self) -> bool {
        matches!(self, Self::LineComment | Self::EndComment { .. })
    }

    pub(super) fn fill(self, place: Range<usize>, kind: Kind, plain: &[u8]) -> Vec<Edit> {
        let text = String::from_utf8_lossy(plain);
        let (comment, both) = (text.replace(is_break, " "), |text: String| [text.clone(), text]);
        let spellings = match (self, kind) {
            (Self::LineComment, _) => [comment, String::new()],
            // SOPS prints it above its line, where it cannot get into a block of text.
            (Self::EndComment { line, indent, from }, _) => {
                let above = Edit(line..line, [format!("{:indent$}#{comment}\n", ""), String::new()]);
                return vec![above, Edit(from..place.end, both(String::new()))];
            }
            (Self::Item { dash, .. }, Kind::Comment) => {
                return vec![Edit(dash..place.end, [format!("#{comment}"), "#".into()])];
            }
            (Self::Dotenv, _) => both(text.replace('\n', "\\n")),
            (Self::Ini, _) if text.contains(['\n', '`']) => both(format!(r#""""{text}""""#)),
            (Self::Ini, _) if text.contains(['#', ';']) => both(format!("`{text}`")),
            (Self::Ini, _) if text.trim() != text => both(format!("\"{text}\"")),
            (Self::Ini, _) => both(text.into()),
            (_, Kind::Bool) => both(text.eq_ignore_ascii_case("true").to_string()),
            (_, Kind::Integer) if text.parse::<i64>().is_ok() => both(text.into()),
            (_, Kind::Float) if let Ok(number) = text.parse() => both(self.float(number)),
            (Self::Json, _) => [quoted(&text, |c| "<>&\u{2028}\u{2029}".contains(c)), on_one_line(&text)],
            _ if text.as_bytes() != plain => both(format!("!!binary {}", BASE64_STANDARD.encode(plain))),
            (_, Kind::Time) => [comment, on_one_line(&text)],
            _ => [self.yaml(&text), on_one_line(&text)],
        };
        vec![Edit(place, spellings)]
    }

    fn float(self, number: f64) -> String {
        match self {
            _ if number.is_nan() => ".nan".into(),
            _ if number.is_infinite() => if number > 0.0 { ".inf" } else { "-.inf" }.into(),
            Self::Json if number == 0.0 || (1e-6..1e21).contains(&number.abs()) => number.to_string(),
            Self::Json => float_text(number).replace("e-0", "e-"),
            _ => float_text(number),
        }
    }

    fn yaml(self, text: &str) -> String {
        let needs_hint = text.starts_with([' ', '\n']);
        let (indent, hint) = match self {
            Self::Field { column } => ((column / INDENT + 1) * INDENT, INDENT - column % INDENT),
            Self::Item { column, .. } => (column, 2),
            _ => (0, 0),
        };
        let is_escaped = |c| matches!(c, '"' | '\\' | '\t') || is_break(c) || !is_printable(c, true);
        match Quoting::of(text, true) {
            Quoting::Plain => text.to_owned(),
            Quoting::Single if !text.contains(is_break) => format!("'{}'", text.replace('\'', "''")),
            Quoting::Literal if !text.starts_with('\t') && !text.contains(|c| c != '\n' && is_break(c)) => {
                let (body, ending) = match text.strip_suffix('\n') {
                    None => (text, "-"),
                    Some(body) => (body, if body.is_empty() || body.ends_with('\n') { "+" } else { "" }),
                };
                let line = |line: &str| {
                    if line.is_empty() { "\n".to_owned() } else { format!("\n{:indent$}{line}", "") }
                };
                let hint = if needs_hint { hint.to_string() } else { String::new() };
                format!("|{hint}{ending}{}", body.split('\n').map(line).collect::<String>())
            }
            _ => format!(
                "\"{}\"",
                text.chars().map(|c| if is_escaped(c) { escape(c) } else { c.into() }).collect::<String>()
            ),
        }
    }
}

/// As both JSON and YAML read it.
fn on_one_line(text: &str) -> String {
    quoted(text, |c| c <= '\u{ffff}' && (is_break(c) || !is_printable(c, true)))
}

/// A string of JSON, in which also the `chosen` characters are escaped.
fn quoted(text: &str, chosen: impl Fn(char) -> bool) -> String {
    let json = serde_json::Value::from(text).to_string();
    json.chars().map(|c| if chosen(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() }).collect()
}
