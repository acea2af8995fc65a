//! JSON as Python writes it, byte for byte, since templates hash it into annotations.

use std::fmt::Write;

use minijinja::{Error, Value, value::ValueKind};

use super::{
    call::Call,
    error::invalid,
    python::{self, check_size},
};

pub(super) fn to_json(call: &Call<'_>) -> Result<Value, Error> {
    dump(call, None, false).map(Value::from)
}

pub(super) fn to_nice_json(call: &Call<'_>) -> Result<Value, Error> {
    dump(call, Some(4), true).map(Value::from)
}

/// Jinja's own filter, whose result is safe in HTML.
pub(super) fn tojson(call: &Call<'_>) -> Result<Value, Error> {
    let escape = |text: String, c: char| text.replace(c, &format!("\\u{:04x}", u32::from(c)));
    Ok("<>&'".chars().fold(dump(call, None, true)?, escape).into())
}

pub(super) fn from_json(call: &Call<'_>) -> Result<Value, Error> {
    let text = call.text();
    // One of these comes before each member.
    call.will_make(text.bytes().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count())?;
    serde_json::from_str(&text)
        .map_err(|error| invalid(format!("invalid JSON at line {}, column {}", error.line(), error.column())))
}

fn dump(call: &Call<'_>, usual_indent: Option<usize>, usually_sorted: bool) -> Result<String, Error> {
    let [indent, sort_keys, ensure_ascii, separators] =
        call.bind(["indent", "sort_keys", "ensure_ascii", "separators"])?;
    let indent = if indent.value.is_some() { Some(indent.count_or(0)?) } else { usual_indent };
    let (comma, colon) = match separators.value {
        Some(pair) => (pair.get_item_by_index(0)?.to_string(), pair.get_item_by_index(1)?.to_string()),
        None => (if indent.is_some() { "," } else { ", " }.to_owned(), ": ".to_owned()),
    };
    let (sort_keys, ensure_ascii) = (sort_keys.flag_or(usually_sorted), ensure_ascii.flag_or(true));
    let mut writer = Writer { out: String::new(), indent, sort_keys, ensure_ascii, comma, colon };
    writer.value(&call.input, 0)?;
    Ok(writer.out)
}

struct Writer {
    out: String,
    indent: Option<usize>,
    sort_keys: bool,
    ensure_ascii: bool,
    comma: String,
    colon: String,
}

impl Writer {
    fn value(&mut self, value: &Value, depth: usize) -> Result<(), Error> {
        match value.kind() {
            ValueKind::Seq => {
                let members = python::items(value)?.into_iter().map(|item| (None, item));
                self.members(['[', ']'], members.collect(), depth)?;
            }
            ValueKind::Map => {
                let mut entries = python::entries(value)?;
                if self.sort_keys {
                    entries.sort();
                }
                self.members(
                    ['{', '}'],
                    entries.into_iter().map(|(key, item)| (Some(key), item)).collect(),
                    depth,
                )?;
            }
            ValueKind::String => self.string(&python::to_text(value)),
            _ => self.out.push_str(&literal(value)?),
        }
        check_size(self.out.len())
    }

    fn members(
        &mut self,
        brackets: [char; 2],
        members: Vec<(Option<Value>, Value)>,
        depth: usize,
    ) -> Result<(), Error> {
        self.out.push(brackets[0]);
        for (index, (key, value)) in members.iter().enumerate() {
            self.out.push_str(if index == 0 { "" } else { &self.comma });
            self.new_line(depth + 1)?;
            if let Some(key) = key {
                self.string(&key.as_str().map_or_else(|| literal(key), |text| Ok(text.to_owned()))?);
                self.out.push_str(&self.colon);
            }
            self.value(value, depth + 1)?;
        }
        if !members.is_empty() {
            self.new_line(depth)?;
        }
        self.out.push(brackets[1]);
        Ok(())
    }

    fn new_line(&mut self, depth: usize) -> Result<(), Error> {
        if let Some(width) = self.indent.map(|indent| indent.saturating_mul(depth)) {
            check_size(width)?;
            self.out.push('\n');
            self.out.extend(std::iter::repeat_n(' ', width));
        }
        Ok(())
    }

    fn string(&mut self, text: &str) {
        for c in serde_json::Value::from(text).to_string().chars() {
            if c > '~' && self.ensure_ascii {
                c.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(self.out, "\\u{unit:04x}"));
            } else {
                self.out.push(c);
            }
        }
    }
}

fn literal(value: &Value) -> Result<String, Error> {
    match value.kind() {
        ValueKind::None => Ok("null".to_owned()),
        ValueKind::Bool => Ok(value.is_true().to_string()),
        ValueKind::Number => Ok(python::to_text(value).replace("inf", "Infinity").replace("nan", "NaN")),
        kind => Err(invalid(format!("cannot write a {kind} as JSON"))),
    }
}
