//! Any value under one verb.

use std::io::Write;

use super::Flags;
use crate::{Error, Meter, Record, Result, Value, types};

pub(super) struct Printer<'a> {
    pub(super) out: Vec<u8>,
    pub(super) flags: Flags,
    pub(super) meter: &'a Meter,
    /// Set while the printer complains of a verb, which it does without `String` methods.
    is_complaining: bool,
}

impl<'a> Printer<'a> {
    pub(super) fn new(meter: &'a Meter) -> Self {
        Self { out: Vec::new(), flags: Flags::default(), meter, is_complaining: false }
    }

    pub(super) fn value(&mut self, value: &Value, verb: char, depth: usize) -> Result<()> {
        self.meter.spend(1)?;
        let (of_type, is_go_syntax) = (value.of_type(), self.flags.is_go_syntax);
        let stringer = of_type.stringer.filter(|_| !of_type.stringer_needs_pointer && !self.is_complaining);
        let is_done = match (value, verb, stringer) {
            (Value::Nil, ..) if depth > 0 => {
                self.put(if is_go_syntax { "interface {}(nil)" } else { "<nil>" })
            }
            (Value::Nil, 'v' | 'T', _) => self.padded(of_type.name),
            (_, 'T', _) => self.string(of_type.name.as_bytes(), 's')?,
            (Value::Map(_) | Value::List(_) | Value::Bytes(_) | Value::Record(_), 'p', _) => {
                return Err(Error::unsupported("%p"));
            }
            (Value::Nil, ..) | (_, 'p' | 'w', _) => false,
            (_, 'v' | 's' | 'q' | 'x' | 'X', Some(stringer)) if !is_go_syntax => {
                self.string(stringer(value).as_bytes(), verb)?
            }
            (Value::Bool(truth), ..) => matches!(verb, 't' | 'v') && self.padded(&truth.to_string()),
            (Value::Int(number, _), ..) if !is_go_syntax || !of_type.kind.starts_with('u') => {
                self.integer(*number, verb)?
            }
            (Value::Float(number), ..) => self.float(*number, verb)?,
            (Value::Text(text), ..) | (Value::Bytes(text), 's' | 'q' | 'x' | 'X', _) => {
                self.string(text, verb)?
            }
            (Value::Map(_) | Value::List(_), ..) => {
                self.meter.descend(|| self.collection(value, verb, depth))?
            }
            (Value::Bytes(bytes), ..) if !is_go_syntax => {
                let mut items = bytes.iter().map(|byte| (None, Value::Int((*byte).into(), &types::UINT8)));
                self.group(["[", " ", "]"], &mut items, verb, depth)?
            }
            (Value::Record(record), ..) if !is_go_syntax && stringer.is_none() => {
                self.record(record, verb, depth)?
            }
            _ => return Err(Error::unsupported(format_args!("this format of a {}", of_type.name))),
        };
        if !is_done {
            self.complain(value, verb)?;
        }
        self.meter.fit(self.out.len())
    }

    fn put(&mut self, text: &str) -> bool {
        self.out.extend_from_slice(text.as_bytes());
        true
    }

    fn padded(&mut self, text: &str) -> bool {
        self.pad(text.as_bytes());
        true
    }

    /// A verb that does not fit its value is no error in Go. It gives text such as `%!d(string=a)`.
    fn complain(&mut self, value: &Value, verb: char) -> Result<()> {
        _ = write!(self.out, "%!{verb}({}", value.of_type().name);
        if !value.is_nil() {
            self.out.push(b'=');
            self.is_complaining = true;
            self.value(value, 'v', 0)?;
            self.is_complaining = false;
        }
        self.out.push(b')');
        Ok(())
    }

    fn collection(&mut self, value: &Value, verb: char, depth: usize) -> Result<bool> {
        let marks = match value {
            _ if self.flags.is_go_syntax => {
                self.put(value.of_type().name);
                if value.is_null() { ["(nil)", "", ""] } else { ["{", ", ", "}"] }
            }
            Value::Map(_) => ["map[", " ", "]"],
            _ => ["[", " ", "]"],
        };
        match value {
            Value::List(list) => {
                self.group(marks, &mut list.items().iter().map(|it| (None, it.clone())), verb, depth)
            }
            Value::Map(map) => {
                let entries = map.entries();
                self.group(
                    marks,
                    &mut entries.iter().map(|(key, it)| (Some(key.clone().into()), it.clone())),
                    verb,
                    depth,
                )
            }
            _ => Ok(false),
        }
    }

    fn record(&mut self, record: &Record, verb: char, depth: usize) -> Result<bool> {
        let is_pointer = record.of_type().kind == "ptr";
        if is_pointer && depth > 0 {
            // Go prints the address, which is another in each run.
            return Ok(self.put("0xc000000000"));
        }
        // The one unnamed struct embeds another, which Go prints within braces of its own.
        if record.of_type().name.starts_with("struct") {
            return Err(Error::unsupported("printing this whole struct"));
        }
        let names_fields = self.flags.names_fields;
        let mut fields =
            record.fields().map(|(field, it)| (names_fields.then(|| field.name.into()), it.clone()));
        self.group([if is_pointer { "&{" } else { "{" }, " ", "}"], &mut fields, verb, depth)
    }

    fn group(
        &mut self,
        [open, gap, close]: [&str; 3],
        members: &mut dyn Iterator<Item = (Option<Value>, Value)>,
        verb: char,
        depth: usize,
    ) -> Result<bool> {
        self.put(open);
        for (index, (key, value)) in members.enumerate() {
            self.put(if index > 0 { gap } else { "" });
            if let Some(key) = key {
                self.value(&key, verb, depth + 1)?;
                self.put(":");
            }
            self.value(&value, verb, depth + 1)?;
        }
        Ok(self.put(close))
    }
}
