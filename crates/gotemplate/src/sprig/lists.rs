//! Lists. But for `sortAlpha`, each function makes a new one.

use super::convert::{to_int, to_strings, to_text};
use crate::{
    Call, Error, Function, List, Meter,
    Param::{Any, Int},
    Result, Value,
    builtins::wrong_type,
    types,
};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::variadic("list tuple", &[Any], |call| Ok(list(call.rest(0).to_vec()))),
    Function::new("append push mustAppend mustPush", &[Any, Any], |call| {
        changed(call, |items| items.push(call.any(1).clone()))
    }),
    Function::new("prepend mustPrepend", &[Any, Any], |call| {
        changed(call, |items| items.insert(0, call.any(1).clone()))
    }),
    Function::new("reverse mustReverse", &[Any], |call| changed(call, |items| items.reverse())),
    Function::new("compact mustCompact", &[Any], |call| changed(call, |items| items.retain(Value::is_true))),
    Function::new("first mustFirst", &[Any], |call| {
        Ok(subject(call)?.into_iter().next().unwrap_or_default())
    }),
    Function::new("last mustLast", &[Any], |call| Ok(subject(call)?.pop().unwrap_or_default())),
    Function::new("rest mustRest", &[Any], |call| Ok(part(subject(call)?.split_first()))),
    Function::new("initial mustInitial", &[Any], |call| Ok(part(subject(call)?.split_last()))),
    Function::new("uniq mustUniq", &[Any], |call| select(call, None)),
    Function::variadic("without mustWithout", &[Any, Any], |call| select(call, Some(call.rest(1)))),
    Function::new("has mustHas", &[Any, Any], |call| match call.any(1) {
        Value::Nil => Ok(false.into()),
        list => Ok(holds(&items(list, call.meter())?, call.any(0), call.meter())?.into()),
    }),
    Function::variadic("concat", &[Any], |call| {
        let mut all = Vec::new();
        for list in call.rest(0) {
            all.extend(items(list, call.meter())?);
            call.meter().reserve(size_of_val(all.as_slice()))?;
        }
        Ok(List::appended(&types::LIST, all).into())
    }),
    Function::variadic("slice mustSlice", &[Any, Any], slice),
    Function::new("chunk mustChunk", &[Int, Any], |call| {
        let size = usize::try_from(call.int(0)).ok().filter(|size| *size > 0);
        let size = size.ok_or_else(|| Error::invalid("the size has to be above zero"))?;
        let chunks =
            items(call.any(1), call.meter())?.chunks(size).map(|chunk| list(chunk.to_vec())).collect();
        Ok(List::new(&types::LISTS, chunks).into())
    }),
    Function::new("sortAlpha", &[Any], |call| {
        let strings = match call.any(0) {
            Value::List(_) | Value::Bytes(_) => to_strings(call.any(0), call.meter())?,
            other => List::of_strings([to_text(other, call.meter())?]),
        };
        call.meter().spend(strings.items().len())?;
        strings.sort_strings();
        Ok(strings.into())
    }),
];

fn list(items: Vec<Value>) -> Value {
    List::new(&types::LIST, items).into()
}

/// A copy of the items of any slice.
pub(super) fn items(value: &Value, meter: &Meter) -> Result<Vec<Value>> {
    let count = value.length().unwrap_or_default();
    meter.reserve(count * size_of::<Value>()).and_then(|()| meter.spend(count / 4))?;
    match value {
        Value::List(list) => Ok(list.items().clone()),
        Value::Bytes(bytes) => {
            Ok(bytes.iter().map(|byte| Value::Int((*byte).into(), &types::UINT8)).collect())
        }
        _ => Err(wrong_type("is no list", value)),
    }
}

fn subject(call: Call<'_>) -> Result<Vec<Value>> {
    items(call.any(0), call.meter())
}

fn changed(call: Call<'_>, change: impl FnOnce(&mut Vec<Value>)) -> Result<Value> {
    let mut items = subject(call)?;
    change(&mut items);
    Ok(list(items))
}

/// What remains of an empty list is nil.
fn part(split: Option<(&Value, &[Value])>) -> Value {
    split.map_or_else(|| List::appended(&types::LIST, Vec::new()).into(), |(_, rest)| list(rest.to_vec()))
}

fn holds(items: &[Value], wanted: &Value, meter: &Meter) -> Result<bool> {
    let mut answers = items.iter().map(|item| item.equals(wanted, meter));
    answers.find(|answer| !matches!(answer, Ok(false))).unwrap_or(Ok(false))
}

/// The items that are not among the `unwanted`, or else not among those before them.
fn select(call: Call<'_>, unwanted: Option<&[Value]>) -> Result<Value> {
    let mut kept = Vec::new();
    for item in subject(call)? {
        if !holds(unwanted.unwrap_or(&kept), &item, call.meter())? {
            kept.push(item);
        }
    }
    Ok(list(kept))
}

fn slice(call: Call<'_>) -> Result<Value> {
    let items = subject(call)?;
    let end = call.rest(2).first().map_or(items.len(), |end| to_int(end) as usize);
    let range = to_int(call.any(1)) as usize..end;
    let part = match call.any(0) {
        _ if items.is_empty() => Some(Value::Nil),
        Value::Bytes(bytes) => bytes.get(range).map(|part| Value::Bytes(part.into())),
        whole => items.get(range).map(|part| List::new(whole.of_type(), part.to_vec()).into()),
    };
    part.ok_or_else(|| Error::invalid("the positions are outside the list"))
}
