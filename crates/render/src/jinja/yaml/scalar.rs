//! How a scalar is quoted and folded.

use minijinja::{Error, Value, value::ValueKind};

use super::Page;
use crate::{
    jinja::{
        error::invalid,
        python::{self, check_size},
    },
    vars::{is_timestamp, resolve_scalar},
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Block,
    BlockKey,
    Flow,
    FlowKey,
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Plain,
    Single,
    Double,
}

pub(super) struct Scalar {
    text: String,
    is_string: bool,
}

impl Scalar {
    pub(super) fn new(value: &Value) -> Result<Self, Error> {
        let text = python::to_text(value);
        let text = match value.kind() {
            ValueKind::String => text.into_owned(),
            ValueKind::None => "null".to_owned(),
            ValueKind::Bool => text.to_lowercase(),
            // YAML 1.1 wants a point in every float.
            ValueKind::Number if !text.contains('.') => {
                text.replace('e', ".0e").replace("inf", ".inf").replace("nan", ".nan")
            }
            ValueKind::Number => text.into_owned(),
            kind => return Err(invalid(format!("cannot write a {kind} here"))),
        };
        Ok(Self { text, is_string: value.kind() == ValueKind::String })
    }

    pub(super) fn is_simple_key(&self) -> bool {
        self.text.len() <= 128 && !self.text.contains(is_break)
    }

    fn style(&self, place: Place) -> Style {
        let text = self.text.as_str();
        if !self.is_string {
            Style::Plain
        } else if text.contains(|c| c != '\n' && needs_escape(c))
            || text.contains(" \n")
            || text.contains("\n ")
        {
            Style::Double
        } else if resolve_scalar(text).is_some()
            || is_timestamp(text)
            || matches!(text, "<<" | "=")
            || looks_like_syntax(text)
            || (matches!(place, Place::Flow | Place::FlowKey)
                && text.contains([',', '?', '[', ']', '{', '}', ':']))
        {
            Style::Single
        } else {
            Style::Plain
        }
    }

    /// Writes the scalar. Lines after the first start at column `indent`.
    pub(super) fn write(&self, page: &mut Page, indent: usize, place: Place) -> Result<(), Error> {
        let style = self.style(place);
        let quote = match style {
            Style::Plain => "",
            Style::Single => "'",
            Style::Double => "\"",
        };
        let may_fold = matches!(place, Place::Block | Place::Flow);
        page.word(quote);
        let (mut previous, mut chars) = (None, self.text.chars().peekable());
        while let Some(c) = chars.next() {
            let next = chars.peek().copied();
            let is_inner_space =
                c == ' ' && previous.is_some_and(|previous| previous != ' ') && next.is_some();
            if is_inner_space && may_fold && page.is_full() && (style == Style::Double || next != Some(' ')) {
                page.indent(indent);
                page.put(if next == Some(' ') { "\\" } else { "" });
            } else if style == Style::Double {
                page.put(&escaped(c));
            } else if c == '\n' {
                // A single line break would be read back as a space.
                if previous != Some('\n') {
                    page.new_line();
                }
                page.new_line();
                if next != Some('\n') {
                    page.indent(indent);
                }
            } else if c == '\'' && style == Style::Single {
                page.put("''");
            } else {
                page.put(c.encode_utf8(&mut [0; 4]));
            }
            check_size(page.text.len())?;
            previous = Some(c);
        }
        page.put(quote);
        Ok(())
    }
}

fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn needs_escape(c: char) -> bool {
    is_break(c) || c == '\u{feff}' || !matches!(c, ' '..='~' | '\u{a0}'..='\u{fffd}')
}

fn looks_like_syntax(text: &str) -> bool {
    text.starts_with(|first| " #,[]{}&*!|>'\"%@`".contains(first))
        || ["---", "...", "- ", "? "].iter().any(|start| text.starts_with(start))
        || matches!(text, "-" | "?")
        || text.ends_with([' ', ':'])
        || ["\n", ": ", " #"].iter().any(|part| text.contains(part))
}

fn escaped(c: char) -> String {
    const SHORT: [(char, char); 14] = [
        ('\0', '0'),
        ('\x07', 'a'),
        ('\x08', 'b'),
        ('\t', 't'),
        ('\n', 'n'),
        ('\x0b', 'v'),
        ('\x0c', 'f'),
        ('\r', 'r'),
        ('\x1b', 'e'),
        ('"', '"'),
        ('\\', '\\'),
        ('\u{85}', 'N'),
        ('\u{2028}', 'L'),
        ('\u{2029}', 'P'),
    ];
    match (SHORT.iter().find(|(special, _)| *special == c), u32::from(c)) {
        (Some((_, letter)), _) => format!("\\{letter}"),
        _ if !needs_escape(c) => c.to_string(),
        (None, code @ ..=0xff) => format!("\\x{code:02X}"),
        (None, code @ ..=0xffff) => format!("\\u{code:04X}"),
        (None, code) => format!("\\U{code:08X}"),
    }
}
