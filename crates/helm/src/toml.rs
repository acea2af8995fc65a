//! TOML, written with the same bytes as by Helm.

use std::fmt::Write;

use moorline_gotemplate::{
    Error, List, Map, Meter, Result, Text, Type, Value, shortest_float, types, unicode,
};

use crate::Major;

static TABLES: Type = Type::new("[]map[string]interface {}", "slice");

/// Nothing if the text is no TOML.
pub(crate) fn read(text: &[u8], meter: &Meter) -> Result<Option<Value>> {
    meter.reserve(text.len() * 64).and_then(|()| meter.spend(text.len() / 8))?;
    let table = str::from_utf8(text).ok().and_then(|text| text.parse::<::toml::Table>().ok());
    table.map(|table| import(&table.into())).transpose()
}

fn import(value: &::toml::Value) -> Result<Value> {
    use ::toml::Value as Toml;
    Ok(match value {
        Toml::String(text) => text.as_str().into(),
        Toml::Integer(number) => Value::int64(*number),
        Toml::Float(number) => (*number).into(),
        Toml::Boolean(truth) => (*truth).into(),
        Toml::Datetime(_) => return Err(Error::unsupported("a date in TOML")),
        Toml::Array(items) => {
            let of_type =
                if !items.is_empty() && items.iter().all(Toml::is_table) { &TABLES } else { &types::LIST };
            List::new(of_type, items.iter().map(import).collect::<Result<_>>()?).into()
        }
        Toml::Table(table) => {
            table.iter().map(|(key, it)| Ok((key.as_str(), import(it)?))).collect::<Result<Map>>()?.into()
        }
    })
}

/// The message of an error that Helm would have too is Helm's own, since `toToml` gives it as its result.
pub(crate) fn write(value: &Value, helm: Major, meter: &Meter) -> Result<String> {
    let mut writer = Writer { out: String::new(), helm, meter };
    match value {
        Value::Map(map) => writer.table(map, &[])?,
        Value::Nil => return Err(Error::unsupported("TOML of a value that is not set")),
        _ if is_section(value)? => {
            return Err(Error::invalid("toml: top-level values must be Go maps or structs"));
        }
        _ => writer.inline(value)?,
    }
    Ok(writer.out)
}

/// Whether it is written under a heading of its own.
fn is_section(value: &Value) -> Result<bool> {
    match value {
        Value::List(list) if list.items().iter().any(Value::is_null) => {
            Err(Error::invalid("toml: cannot encode array with nil element"))
        }
        Value::List(list) => Ok(value.is_true() && list.items().iter().all(|item| item.as_map().is_some())),
        _ => Ok(value.as_map().is_some() && !value.is_null()),
    }
}

/// Plain values come before sections.
fn entries(map: &Map) -> Result<Vec<(bool, Text, Value)>> {
    let entries = map.snapshot().into_iter().map(|(key, value)| Ok((is_section(&value)?, key, value)));
    entries.collect::<Result<Vec<_>>>().map(|mut all| {
        all.sort_by_key(|(is_section, ..)| *is_section);
        all
    })
}

fn quoted(text: &[u8]) -> String {
    let escape = |character| match character {
        '"' | '\\' => format!("\\{character}"),
        '\u{8}' => r"\b".into(),
        '\u{c}' => r"\f".into(),
        '\t' | '\n' | '\r' => character.escape_default().to_string(),
        ..' ' | '\u{7f}' => format!("\\u{:04x}", u32::from(character)),
        _ => character.into(),
    };
    format!("\"{}\"", unicode::lossy(text).chars().map(escape).collect::<String>())
}

fn key_text(key: &[u8]) -> String {
    let is_bare =
        !key.is_empty() && key.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte));
    if is_bare { unicode::lossy(key).into() } else { quoted(key) }
}

struct Writer<'a> {
    out: String,
    helm: Major,
    meter: &'a Meter,
}

impl Writer<'_> {
    fn table(&mut self, map: &Map, path: &[String]) -> Result<()> {
        self.meter.descend(|| {
            for (is_section, key, value) in entries(map)?.into_iter().filter(|(.., value)| !value.is_null()) {
                let (indent, key) = ("  ".repeat(path.len()), key_text(&key));
                if !is_section {
                    _ = write!(self.out, "{indent}{key} = ");
                    self.inline(&value)?;
                    self.out.push('\n');
                    continue;
                }
                let (tables, [open, close]) = match &value {
                    Value::List(list) => (list.items().clone(), ["[[", "]]"]),
                    _ => (vec![value.clone()], ["[", "]"]),
                };
                let (is_spaced, path) = (path.is_empty() || open == "[[", [path, &[key]].concat());
                for table in tables.iter().filter_map(Value::as_map) {
                    let gap = if is_spaced && !self.out.is_empty() { "\n" } else { "" };
                    _ = writeln!(self.out, "{gap}{indent}{open}{}{close}", path.join("."));
                    self.meter.fit(self.out.len())?;
                    self.table(table, &path)?;
                }
            }
            Ok(())
        })
    }

    fn inline(&mut self, value: &Value) -> Result<()> {
        self.meter.scan(value.as_text().map_or(0, <[u8]>::len))?;
        let text = match value {
            Value::Bool(truth) => truth.to_string(),
            Value::Int(number, of_type) if of_type.stringer.is_none() => number.to_string(),
            Value::Float(number) if !number.is_finite() => number.to_string().to_lowercase(),
            Value::Float(number) => {
                let digits = self.helm.choose(number.to_string(), shortest_float(*number));
                if digits.contains(['.', 'e']) { digits } else { digits + ".0" }
            }
            Value::Text(text) => quoted(text),
            Value::List(list) => {
                is_section(value)?;
                return self.group("[]", list.items().iter().map(|item| (None, item.clone())).collect());
            }
            Value::Map(map) => {
                return self
                    .group("{}", entries(map)?.into_iter().map(|(_, key, it)| (Some(key), it)).collect());
            }
            _ => return Err(Error::unsupported(format_args!("TOML of a {}", value.of_type().name))),
        };
        self.out.push_str(&text);
        self.meter.fit(self.out.len())
    }

    fn group(&mut self, brackets: &str, members: Vec<(Option<Text>, Value)>) -> Result<()> {
        self.meter.descend(|| {
            self.out.push_str(&brackets[..1]);
            // A nil is skipped, but the comma before it stays.
            for (index, (key, value)) in members.iter().enumerate().filter(|(_, (_, value))| !value.is_null())
            {
                self.out.extend(key.as_ref().map(|key| key_text(key) + " = "));
                self.inline(value)?;
                self.out.push_str(if index + 1 < members.len() { ", " } else { "" });
            }
            self.out.push_str(&brackets[1..]);
            Ok(())
        })
    }
}
