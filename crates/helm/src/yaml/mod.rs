//! YAML with the same bytes as Helm writes, since charts take checksums of it.

mod order;
mod scalar;

use moorline_gotemplate::{Error, Meter, Result, Text, Value, json, shortest_float, unicode};
use moorline_manifest::go_yaml::{Quoting, is_break};

/// A longer key is written after a `?`.
const MAX_SIMPLE_KEY: usize = 128;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    /// `toYaml`, which takes the value through JSON, folds long lines and does not indent lists.
    Usual,
    /// `toYamlPretty`, which does none of that.
    Pretty,
}

pub(crate) fn write(value: &Value, style: Style, meter: &Meter) -> Result<String> {
    let mut writer =
        Writer { out: String::new(), style, meter, column: 0, follows_space: true, is_in_indent: true };
    writer.node(value, None, false)?;
    writer.indent(0);
    Ok(writer.out)
}

struct Writer<'a> {
    out: String,
    style: Style,
    meter: &'a Meter,
    column: usize,
    follows_space: bool,
    /// Whether the line has only spaces, and marks such as `-` after which a block may start.
    is_in_indent: bool,
}

impl Writer<'_> {
    fn put(&mut self, text: &str) {
        self.out.push_str(text);
        self.column += text.chars().count();
        (self.follows_space, self.is_in_indent) = (false, false);
    }

    fn word(&mut self, text: &str) {
        self.put(if self.follows_space { "" } else { " " });
        self.put(text);
    }

    /// Starts a line with one of `-`, `?` and `:`.
    fn mark(&mut self, mark: &str, indent: usize) {
        self.indent(indent);
        self.put(mark);
        self.is_in_indent = true;
    }

    fn end_line(&mut self, line_break: char) {
        self.out.push(line_break);
        (self.column, self.follows_space, self.is_in_indent) = (0, true, true);
    }

    /// Goes to a column, on a new line unless it is still free on this one.
    fn indent(&mut self, indent: usize) {
        if !self.is_in_indent || self.column > indent || self.column == indent && !self.follows_space {
            self.end_line('\n');
        }
        self.out.extend(std::iter::repeat_n(' ', indent - self.column));
        (self.column, self.follows_space) = (indent, true);
    }

    /// `outer` is the indent of the map or list around the value.
    fn node(&mut self, value: &Value, outer: Option<usize>, is_in_map: bool) -> Result<()> {
        self.meter.spend(1).and_then(|()| self.meter.fit(self.out.len()))?;
        let (indent, is_usual) = (outer.map_or(0, |outer| outer + 2), self.style == Style::Usual);
        match value {
            _ if value.is_nil() || value.is_null() && is_usual => self.word("null"),
            Value::Bool(truth) => self.word(&truth.to_string()),
            Value::Int(number, of_type) if is_usual || of_type.stringer.is_none() => {
                self.word(&number.to_string())
            }
            Value::Float(number) => self.word(&float(*number, self.style)?),
            Value::Text(text) => self.string(text, indent.max(2), false)?,
            Value::List(_) if !value.is_true() => self.word("[]"),
            Value::Map(_) if !value.is_true() => self.word("{}"),
            Value::List(list) => {
                let indent = outer.filter(|_| is_usual && is_in_map && !self.is_in_indent).unwrap_or(indent);
                self.meter.descend(|| {
                    list.items().iter().try_for_each(|item| {
                        self.mark("-", indent);
                        self.node(item, Some(indent), false)
                    })
                })?;
            }
            Value::Map(map) => {
                self.entries(&order::sorted(map.snapshot(), self.style, self.meter)?, indent)?
            }
            _ if is_usual => self.node(&json::plain(value).unwrap_or_default(), outer, is_in_map)?,
            _ => return Err(Error::unsupported(format_args!("pretty YAML of a {}", value.of_type().name))),
        }
        Ok(())
    }

    fn entries(&mut self, entries: &[(Text, Value)], indent: usize) -> Result<()> {
        self.meter.descend(|| {
            for (key, value) in entries {
                if key.len() <= MAX_SIMPLE_KEY && !unicode::lossy(key).contains(is_break) {
                    self.indent(indent);
                    self.string(key, indent + 2, true)?;
                    self.put(":");
                } else if key.len() > 1000 {
                    return Err(Error::unsupported("YAML with a key of more than 1000 bytes"));
                } else {
                    self.mark("?", indent);
                    self.string(key, indent + 2, false)?;
                    self.mark(":", indent);
                }
                self.node(value, Some(indent), true)?;
            }
            Ok(())
        })
    }

    fn string(&mut self, bytes: &[u8], indent: usize, is_key: bool) -> Result<()> {
        // Each line takes the indent, and so does each piece of a folded one.
        let lines = 1 + bytes.iter().filter(|byte| **byte == b'\n' || **byte == b' ' && indent > 40).count();
        self.meter
            .scan(bytes.len())
            .and_then(|()| self.meter.fit(self.out.len() + bytes.len() + lines * indent))?;
        let text = unicode::lossy(bytes);
        match self.style {
            Style::Pretty if text.as_bytes() != bytes => {
                return Err(Error::unsupported("pretty YAML of what is not UTF-8"));
            }
            Style::Usual if text.contains('\u{85}') => {
                return Err(Error::unsupported("YAML with the character U+0085"));
            }
            // JSON leaves these as they are, and Helm then reads its own JSON as YAML.
            Style::Usual if text.contains(|c| matches!(c, '\u{7f}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}')) => {
                return Err(Error::invalid("a string has a control character that YAML does not allow"));
            }
            _ => {}
        }
        let folds = self.style == Style::Usual && !is_key;
        match Quoting::of(&text, self.style == Style::Pretty) {
            Quoting::Literal => self.literal(&text, indent),
            quoting => self.flowing(&text, quoting, indent, folds),
        }
        Ok(())
    }
}

fn float(number: f64, style: Style) -> Result<String> {
    if style == Style::Pretty {
        return Ok(shortest_float(number)
            .replace("+Inf", ".inf")
            .replace("Inf", ".inf")
            .replace("NaN", ".nan"));
    }
    // On the way through JSON, a whole number becomes an integer.
    let digits = json::number(number)?;
    let whole =
        digits.parse::<i128>().ok().filter(|whole| (i64::MIN.into()..=u64::MAX.into()).contains(whole));
    Ok(whole.map_or_else(|| shortest_float(number), |whole| whole.to_string()))
}
