//! `fromYaml` and its kin, which do not fail, but give the text of an error as their result.

use std::cell::Cell;

use moorline_gotemplate::{Call, Error, ErrorKind, List, Map, Result, Value, json, types};
use moorline_manifest::{Origin, Reader};

use crate::toml;

const YAML_LEAD: &str = "error unmarshaling JSON: while decoding JSON: ";

/// A value, or the text of the error that a template gets in its place.
type Read = Result<Value, String>;

pub(crate) struct Readers {
    /// Stands for the words of Go's parsers, which are not known. It may have no bearing on any object.
    wording: &'static str,
    pub(crate) has_used_wording: Cell<bool>,
}

impl Readers {
    pub(crate) fn new(wording: &'static str) -> Self {
        Self { wording, has_used_wording: Cell::new(false) }
    }

    pub(crate) fn call(&self, call: Call<'_>) -> Result<Value> {
        Ok(match call.name() {
            "fromYaml" => as_map(self.yaml(call, Map::default().into())?, YAML_LEAD),
            "fromYamlArray" => as_list(self.yaml(call, List::from_iter([]).into())?, YAML_LEAD),
            "fromJson" => as_map(self.json(call)?, ""),
            "fromJsonArray" => as_list(self.json(call)?, ""),
            _ => as_map(toml::read(call.text(0), call.meter())?.ok_or_else(|| self.worded("toml:")), ""),
        })
    }

    fn worded(&self, lead: &str) -> String {
        self.has_used_wording.set(true);
        format!("{lead} {}", self.wording)
    }

    fn yaml(&self, call: Call<'_>, empty: Value) -> Result<Read> {
        let fault = || Err(self.worded("error converting YAML to JSON: yaml:"));
        let Ok(text) = str::from_utf8(call.text(0)) else { return Ok(fault()) };
        call.meter().spend(text.len() / 8)?;
        let found = Reader::new().last_key_wins(true).first_document(text, &Origin::new(""));
        match (found.items.first(), found.errors.first()) {
            (_, Some(error)) if error.message.contains("the limit of") => {
                Err(Error::new(ErrorKind::Limit, &error.message))
            }
            (_, Some(_)) => Ok(fault()),
            (Some(document), None) => json::import(&document.value, call.meter()).map(Ok),
            (None, None) => Ok(Ok(empty)),
        }
    }

    fn json(&self, call: Call<'_>) -> Result<Read> {
        Ok(json::parse(call.text(0), call.meter())?.map_err(|error| match call.text(0).trim_ascii_start() {
            _ if error.is_eof() => "unexpected end of JSON input".into(),
            [first, ..] if first.is_ascii_graphic() && !br#"{["-0123456789tfn'\"#.contains(first) => {
                format!("invalid character '{}' looking for beginning of value", char::from(*first))
            }
            _ => self.worded("invalid character"),
        }))
    }
}

fn mismatch(lead: &str, value: &Value, wanted: &str) -> String {
    let found = match value {
        Value::Map(_) => "object",
        Value::List(_) => "array",
        Value::Float(_) => "number",
        _ => value.of_type().name,
    };
    format!("{lead}json: cannot unmarshal {found} into Go value of type {wanted}")
}

fn as_map(read: Read, lead: &str) -> Value {
    let error = match read {
        Ok(Value::Nil) => return Map::nil().into(),
        Ok(map @ Value::Map(_)) => return map,
        Ok(other) => mismatch(lead, &other, "map[string]interface {}"),
        Err(error) => error,
    };
    Map::from_iter([("Error", error.into())]).into()
}

fn as_list(read: Read, lead: &str) -> Value {
    let error = match read {
        Ok(Value::Nil) => return List::appended(&types::LIST, Vec::new()).into(),
        Ok(list @ Value::List(_)) => return list,
        Ok(other) => mismatch(lead, &other, "[]interface {}"),
        Err(error) => error,
    };
    List::from_iter([error.into()]).into()
}
