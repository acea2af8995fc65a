//! Values from and to JSON, as Go's `encoding/json` has them.

use std::{fmt, io::Write};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::de::{DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor};

use super::{List, Map, Text, Value};
use crate::{Error, Meter, Result, sprig, unicode};

/// Reads JSON. The outer error is a limit, and the inner one says that the text is no JSON.
pub fn parse(text: &[u8], meter: &Meter) -> Result<Result<Value, serde_json::Error>> {
    let text = unicode::lossy(text);
    let mut input = serde_json::Deserializer::from_str(&text);
    let parsed = Builder(meter).deserialize(&mut input).and_then(|value| input.end().map(|()| value));
    match parsed {
        Err(error) if error.is_data() => Err(crate::meter::limit(error.to_string())),
        // Go reads both, the one to a depth of 10,000 and the other as a replacement character.
        Err(error)
            if ["recursion", "surrogate", "hex escape"].iter().any(|it| error.to_string().contains(it)) =>
        {
            Err(Error::unsupported("JSON with more than 127 levels, or with half a surrogate pair,"))
        }
        parsed => Ok(parsed),
    }
}

/// The value that Go would read from this JSON: every number is a `float64`.
pub fn import(json: &serde_json::Value, meter: &Meter) -> Result<Value> {
    Builder(meter).deserialize(json).map_err(|error| crate::meter::limit(error.to_string()))
}

/// The value that a Kubernetes client would read from this JSON: a whole number is an `int64`.
pub fn import_object(json: &serde_json::Value, meter: &Meter) -> Result<Value> {
    meter.spend(1)?;
    meter.descend(|| match json {
        serde_json::Value::Array(items) => {
            let items = items.iter().map(|item| import_object(item, meter));
            Ok(items.collect::<Result<List>>()?.into())
        }
        serde_json::Value::Object(fields) => {
            let fields = fields.iter().map(|(key, field)| Ok((key.as_str(), import_object(field, meter)?)));
            Ok(fields.collect::<Result<Map>>()?.into())
        }
        _ => json.as_i64().map_or_else(|| import(json, meter), |number| Ok(Value::int64(number))),
    })
}

#[derive(Clone, Copy)]
struct Builder<'a>(&'a Meter);

impl<'de> DeserializeSeed<'de> for Builder<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        self.0.spend(1).map_err(D::Error::custom)?;
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Builder<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Nil)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Value, E> {
        Ok(truth.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok((number as f64).into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok((number as f64).into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = input.next_element_seed(self)? {
            self.0.reserve(size_of_val(items.as_slice())).map_err(A::Error::custom)?;
            items.push(item);
        }
        Ok(List::from_iter(items).into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let map = Map::default();
        while let Some((key, value)) = input.next_entry_seed(self, self)? {
            if let Value::Text(key) = key {
                map.insert(key, value);
            }
        }
        Ok(map.into())
    }
}

/// What JSON makes of a struct or of another value that is none of its own. Nothing for its own.
pub fn plain(value: &Value) -> Option<Value> {
    Some(match value {
        Value::Bytes(bytes) => BASE64_STANDARD.encode(&**bytes).into(),
        Value::Time(time) => sprig::format_time(time, b"2006-01-02T15:04:05.999999999Z07:00").into(),
        Value::Record(record) => match value.of_type().stringer {
            // A version, the one struct here with nothing public, is written as its text.
            Some(stringer) if record.fields().all(|(field, _)| field.json.is_none()) => {
                stringer(value).into()
            }
            _ => Map::from_iter(members(value)).into(),
        },
        _ => return None,
    })
}

/// The members of an object, in the order in which Go writes them.
fn members(value: &Value) -> Vec<(Text, Value)> {
    match value {
        Value::Record(record) => (record.fields())
            .filter(|(field, value)| !field.is_optional || value.is_true())
            .filter_map(|(field, value)| Some((field.json?.into(), value.clone())))
            .collect(),
        _ => value.as_map().map(Map::snapshot).unwrap_or_default(),
    }
}

/// How JSON is written.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Style {
    /// On one line, with `<`, `>` and `&` escaped.
    Compact,
    /// The same, but indented.
    Pretty,
    /// On one line, with those three as they are.
    Raw,
}

/// Writes JSON.
pub fn write(value: &Value, style: Style, meter: &Meter) -> Result<Vec<u8>> {
    let mut writer = Writer { out: Vec::new(), style, meter };
    writer.value(value, 0)?;
    Ok(writer.out)
}

/// A number as Go writes it in JSON.
pub fn number(number: f64) -> Result<String> {
    match number.abs() {
        size if !size.is_finite() => Err(Error::invalid("JSON has no infinity and no NaN")),
        1e21.. => Ok(format!("{number:e}").replace('e', "e+")),
        size if size != 0.0 && size < 1e-6 => Ok(format!("{number:e}")),
        _ => Ok(number.to_string()),
    }
}

struct Writer<'a> {
    out: Vec<u8>,
    style: Style,
    meter: &'a Meter,
}

impl Writer<'_> {
    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        self.meter.spend(1)?;
        self.meter.fit(self.out.len())?;
        match value {
            _ if value.is_null() => self.out.extend(b"null"),
            Value::Bool(truth) => self.out.extend(truth.to_string().bytes()),
            Value::Int(int, _) => self.out.extend(int.to_string().bytes()),
            Value::Float(float) => self.out.extend(number(*float)?.bytes()),
            Value::Text(text) => self.string(text)?,
            Value::List(list) => {
                self.group(*b"[]", &mut list.items().iter().map(|item| (None, item)), depth)?;
            }
            _ => match plain(value) {
                Some(Value::Text(text)) => self.string(&text)?,
                _ => {
                    self.group(*b"{}", &mut members(value).iter().map(|(key, it)| (Some(key), it)), depth)?
                }
            },
        }
        Ok(())
    }

    fn group(
        &mut self,
        [open, close]: [u8; 2],
        members: &mut dyn Iterator<Item = (Option<&Text>, &Value)>,
        depth: usize,
    ) -> Result<()> {
        self.meter.descend(|| {
            self.out.push(open);
            let start = self.out.len();
            for (key, value) in members {
                self.out.extend((self.out.len() > start).then_some(b','));
                self.new_line(depth + 1);
                if let Some(key) = key {
                    self.string(key)?;
                    self.out.extend(if self.style == Style::Pretty { &b": "[..] } else { b":" });
                }
                self.value(value, depth + 1)?;
            }
            if self.out.len() > start {
                self.new_line(depth);
            }
            self.out.push(close);
            Ok(())
        })
    }

    fn new_line(&mut self, depth: usize) {
        if self.style == Style::Pretty {
            self.out.push(b'\n');
            self.out.resize(self.out.len() + 2 * depth, b' ');
        }
    }

    fn string(&mut self, text: &[u8]) -> Result<()> {
        self.meter.scan(text.len())?;
        self.out.push(b'"');
        for (character, bytes) in unicode::characters(text) {
            let is_escaped = match character {
                '<' | '>' | '&' => self.style != Style::Raw,
                char::REPLACEMENT_CHARACTER => bytes.len() == 1,
                _ => matches!(character, ..' ' | '\u{2028}' | '\u{2029}'),
            };
            match character {
                '"' | '\\' => self.out.extend([b'\\', character as u8]),
                '\u{8}' => self.out.extend(br"\b"),
                '\u{c}' => self.out.extend(br"\f"),
                '\n' => self.out.extend(br"\n"),
                '\r' => self.out.extend(br"\r"),
                '\t' => self.out.extend(br"\t"),
                _ if is_escaped => {
                    self.meter.fit(self.out.len())?;
                    _ = write!(self.out, "\\u{:04x}", u32::from(character));
                }
                _ => self.out.extend_from_slice(bytes),
            }
        }
        self.out.push(b'"');
        Ok(())
    }
}
