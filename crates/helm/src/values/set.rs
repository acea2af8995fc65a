//! The arguments of `--set` and its kin, such as `a.b[1]=x,c={p,q}`.
//!
//! No message quotes the argument: after a comma that should have been escaped, a part of a value looks like a key.

use moorline_gotemplate::{Error, List, Map, Meter, Value, json};
use serde_json::{Deserializer, value::RawValue};

use super::{Outcome, Set, overlay};

/// Helm's own limits.
const MAX_INDEX: usize = 65_536;
const MAX_LEVELS: usize = 30;

enum Step {
    Key(String),
    Index(usize),
}

pub(super) fn apply(values: &Map, kind: Set, argument: &str, meter: &Meter) -> Outcome<()> {
    let mut parser = Parser { rest: argument, kind, meter };
    if kind == Set::Json && argument.trim_start().starts_with('{') {
        let whole =
            json::parse(argument.as_bytes(), meter)?.map_err(|_| Error::invalid("the value is not JSON"))?;
        whole.as_map().into_iter().for_each(|map| overlay(values, map));
        return Ok(());
    }
    while !parser.rest.is_empty() {
        let path = parser.path()?;
        // Helm loses an empty value that ends the argument, unless the map that it is for was there before.
        let is_last_and_empty = parser.rest.is_empty() && matches!(kind, Set::Typed | Set::Text);
        Writer { value: parser.value()?, is_last_and_empty, meter }
            .write(Some(values.clone().into()), &path)?;
    }
    Ok(())
}

struct Parser<'a> {
    rest: &'a str,
    kind: Set,
    meter: &'a Meter,
}

impl Parser<'_> {
    fn is_literal(&self) -> bool {
        matches!(self.kind, Set::File | Set::Literal)
    }

    fn take(&mut self, start: char) -> bool {
        self.rest.strip_prefix(start).inspect(|rest| self.rest = rest).is_some()
    }

    /// The text up to one of `stops` that no backslash escapes, and which one that was.
    fn until(&mut self, stops: &str) -> (String, Option<char>) {
        let (mut text, mut characters) = (String::new(), self.rest.chars());
        let stop = loop {
            match characters.next() {
                Some('\\') if self.kind != Set::Literal => text.extend(characters.next()),
                Some(character) if !stops.contains(character) => text.push(character),
                stop => break stop,
            }
        };
        self.rest = characters.as_str();
        (text, stop)
    }

    /// With the `=` after it.
    fn path(&mut self) -> Outcome<Vec<Step>> {
        let no_value =
            || Error::invalid("a key has no value; write KEY=VALUE, and a comma within a value as \\,");
        let mut path = Vec::new();
        loop {
            let (key, mut stop) = self.until(if self.kind == Set::Literal { "=[." } else { "=[.," });
            path.push(Step::Key(key));
            while stop == Some('[') && path.len() <= 2 * MAX_LEVELS {
                let index = Some(self.until("]"))
                    .filter(|(_, stop)| stop.is_some())
                    .and_then(|(it, _)| it.parse().ok());
                let invalid = || {
                    Error::invalid(format!("an index has to be a number from 0 to {MAX_INDEX}, in brackets"))
                };
                path.push(Step::Index(index.filter(|index| *index <= MAX_INDEX).ok_or_else(invalid)?));
                stop = ['=', '[', '.'].into_iter().find(|stop| self.take(*stop));
            }
            let keys = path.iter().filter(|step| matches!(step, Step::Key(_))).count();
            match stop {
                Some('=') => return Ok(path),
                Some('.') if keys <= MAX_LEVELS => {}
                Some('.' | '[') => {
                    return Err(Error::invalid(format!(
                        "a key has more than the limit of {MAX_LEVELS} levels"
                    )));
                }
                _ => return Err(no_value()),
            }
        }
    }

    /// With the comma after it.
    fn value(&mut self) -> Outcome<Value> {
        if self.is_literal() {
            return Ok(std::mem::take(&mut self.rest).into());
        }
        if self.kind == Set::Json {
            return self.json();
        }
        if !self.take('{') {
            let (text, _) = self.until(",");
            return Ok(self.typed(text));
        }
        let mut items = Vec::new();
        loop {
            let (text, stop) = self.until(",}");
            items.push(self.typed(text));
            if stop.ok_or_else(|| Error::invalid("a list has to end with }"))? == '}' {
                self.take(',');
                return Ok(List::from_iter(items).into());
            }
        }
    }

    fn typed(&self, text: String) -> Value {
        match text.to_ascii_lowercase().as_str() {
            _ if self.kind == Set::Text => text.into(),
            "true" => true.into(),
            "false" => false.into(),
            "null" => Value::Nil,
            digits if digits.len() > 1 && digits.starts_with('0') => text.into(),
            digits => digits.parse().map_or_else(|_| text.into(), Value::int64),
        }
    }

    fn json(&mut self) -> Outcome<Value> {
        self.rest = self.rest.trim_start();
        if self.rest.is_empty() || self.take(',') {
            return Ok(Value::Nil);
        }
        let invalid = || Error::invalid("a value is not JSON; a string needs double quotes");
        let first = Deserializer::from_str(self.rest).into_iter::<&RawValue>().next();
        let text = first.and_then(Result::ok).ok_or_else(invalid)?.get();
        self.rest = self.rest[text.len()..].trim_start();
        self.take(',');
        json::parse(text.as_bytes(), self.meter)?.map_err(|_| invalid())
    }
}

struct Writer<'a> {
    value: Value,
    is_last_and_empty: bool,
    meter: &'a Meter,
}

impl Writer<'_> {
    /// What `current` becomes, and whether the list around it is to take that.
    fn write(&self, current: Option<Value>, path: &[Step]) -> Outcome<(Value, bool)> {
        let mismatch =
            |wanted| Error::invalid(format!("a key leads through a value that is set, and is no {wanted}"));
        match path {
            [] => Ok((self.value.clone(), true)),
            [Step::Key(key), rest @ ..] => {
                let map = current
                    .map_or(Some(Map::default()), |it| it.as_map().cloned())
                    .ok_or_else(|| mismatch("map"))?;
                let (inner, is_taken) = self.write(map.get(key), rest)?;
                if matches!(rest.first(), Some(Step::Key(_))) && !inner.is_true() {
                    return Err(Error::invalid("a key has an empty part"));
                }
                if !key.is_empty() {
                    map.insert(key.as_str(), inner);
                }
                Ok((map.into(), is_taken && !(rest.is_empty() && self.is_last_and_empty)))
            }
            [Step::Index(index), rest @ ..] => {
                let mut items = match current {
                    None => Vec::new(),
                    Some(Value::List(list)) => list.items().clone(),
                    Some(_) => return Err(mismatch("list")),
                };
                self.meter.spend(items.len().max(*index))?;
                // Within a list, a map takes the place of whatever else is there.
                if let (Some(Step::Key(_)), Some(item)) = (rest.first(), items.get_mut(*index)) {
                    *item = item.as_map().cloned().unwrap_or_default().into();
                }
                let (inner, is_taken) =
                    self.write(items.get(*index).filter(|item| !item.is_nil()).cloned(), rest)?;
                if is_taken {
                    items.resize(items.len().max(index + 1), Value::Nil);
                    items[*index] = inner;
                }
                Ok((List::from_iter(items).into(), is_taken))
            }
        }
    }
}
