//! Lists and maps that a template can change, as in `{% set _ = ports.append(80) %}`.
//!
//! What is put into one is copied, so that none can come to contain itself.

use std::sync::Arc;

use indexmap::IndexMap;
use minijinja::{
    Error, ErrorKind, State, Value,
    value::{Enumerator, Object, ObjectRepr},
};
use parking_lot::Mutex;

use super::{
    error::invalid,
    python::{self, entries, is_list, is_map, items},
};

pub(super) const METHODS: [&str; 7] = ["append", "extend", "insert", "pop", "remove", "setdefault", "update"];

/// Makes a list or map changeable, and leaves its members as they are.
pub(super) fn wrap(state: &State<'_, '_>, value: &Value) -> Result<Value, Error> {
    state.consume_fuel(value.len().unwrap_or_default() as u64)?;
    rebuild(value, |member| Ok(member.clone()))
}

/// Makes a plain value changeable at every depth.
pub(super) fn copy(value: &Value) -> Result<Value, Error> {
    rebuild(value, copy)
}

fn rebuild(value: &Value, member: fn(&Value) -> Result<Value, Error>) -> Result<Value, Error> {
    Ok(if is_list(value) {
        Value::from_object(List(Mutex::new(items(value)?.iter().map(member).collect::<Result<_, _>>()?)))
    } else if is_map(value) {
        let entries = entries(value)?.into_iter().map(|(key, value)| Ok((key, member(&value)?)));
        Value::from_object(Map(Mutex::new(entries.collect::<Result<_, Error>>()?)))
    } else {
        value.clone()
    })
}

fn arguments(state: &State<'_, '_>, method: &str, args: &[Value]) -> Result<Vec<Value>, Error> {
    if !METHODS.contains(&method) {
        return Err(ErrorKind::UnknownMethod.into());
    }
    args.iter().map(|argument| copy(&python::plain(state, argument)?)).collect()
}

fn misused(method: &str) -> Error {
    invalid(format!("`{method}`: wrong arguments, or no such member"))
}

/// A position as Python counts it: from the end if it is negative.
fn position(index: &Value, length: usize) -> Option<usize> {
    let index = isize::try_from(index.as_i64()?).ok()?;
    Some(if index < 0 { length.saturating_add_signed(index) } else { index.unsigned_abs() })
}

#[derive(Debug)]
struct List(Mutex<Vec<Value>>);

impl Object for List {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.0.lock().get(key.as_usize()?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.0.lock().len())
    }

    fn call_method(
        self: &Arc<Self>,
        state: &mut State<'_, '_>,
        method: &str,
        args: &[Value],
    ) -> Result<Value, Error> {
        let args = arguments(state, method, args)?;
        let mut list = self.0.lock();
        let length = list.len();
        match (method, args.as_slice()) {
            ("append", [item]) => list.push(item.clone()),
            ("extend", [more]) => {
                list.extend(items(more)?);
                python::check_members(list.len())?;
                state.consume_fuel((list.len() - length) as u64)?;
            }
            ("insert", [index, item]) => {
                list.insert(
                    position(index, length).ok_or_else(|| misused(method))?.min(length),
                    item.clone(),
                );
            }
            ("pop", []) => return list.pop().ok_or_else(|| misused(method)),
            ("pop", [index]) => {
                let index = position(index, length).filter(|index| *index < length);
                return Ok(list.remove(index.ok_or_else(|| misused(method))?));
            }
            ("remove", [item]) => {
                state.consume_fuel(length as u64)?;
                let index = list.iter().position(|member| member == item).ok_or_else(|| misused(method))?;
                list.remove(index);
            }
            _ => return Err(misused(method)),
        }
        Ok(().into())
    }
}

#[derive(Debug)]
struct Map(Mutex<IndexMap<Value, Value>>);

impl Object for Map {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        // Hashing a list or map could read this map, which is locked.
        key.as_object().is_none().then(|| self.0.lock().get(key).cloned())?
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.0.lock().keys().cloned().collect())
    }

    fn call_method(
        self: &Arc<Self>,
        state: &mut State<'_, '_>,
        method: &str,
        args: &[Value],
    ) -> Result<Value, Error> {
        let args = arguments(state, method, args)?;
        let mut map = self.0.lock();
        match (method, args.as_slice()) {
            ("update", maps) => {
                for other in maps {
                    map.extend(entries(other)?);
                }
                Ok(().into())
            }
            ("setdefault", [key, default]) => {
                Ok(map.entry(key.clone()).or_insert_with(|| default.clone()).clone())
            }
            ("pop", [key, default @ ..]) => {
                map.shift_remove(key).or_else(|| default.first().cloned()).ok_or_else(|| misused(method))
            }
            _ => Err(misused(method)),
        }
    }
}
