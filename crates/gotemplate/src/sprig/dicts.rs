//! Maps. `set`, `unset` and the merges change the one that they are given.

use super::convert::to_text;
use crate::{
    Call, Element, Error, Function, List, Map,
    Param::{Any, Map as Dict, Text},
    Result, Run, Value,
    builtins::wrong_type,
    types,
};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::variadic("dict", &[Any], |call| {
        let map = Map::default();
        for pair in call.rest(0).chunks(2) {
            map.insert(to_text(&pair[0], call.meter())?, pair.get(1).cloned().unwrap_or_else(|| "".into()));
        }
        Ok(map.into())
    }),
    Function::new("get", &[Dict, Text], |call| {
        Ok(call.map(0).get(call.text(1)).unwrap_or_else(|| "".into()))
    }),
    Function::new("hasKey", &[Dict, Text], |call| Ok(call.map(0).get(call.text(1)).is_some().into())),
    Function::new("set", &[Dict, Text, Any], |call| {
        call.run.store(&call.map(0), call.key(1), call.any(2).clone()).map(|()| plain(&call.map(0)))
    }),
    Function::new("unset", &[Dict, Text], |call| {
        call.map(0).remove(call.text(1));
        Ok(plain(&call.map(0)))
    }),
    Function::variadic("pluck", &[Text, Dict], |call| {
        Ok(List::from_iter(maps(call, 1).filter_map(|map| map.get(call.text(0)))).into())
    }),
    // Go gives keys and values in an order of chance. The sorted one is among those.
    Function::variadic("keys", &[Dict], |call| {
        Ok(List::of_strings(entries(call, 0)?.map(|(key, _)| key)).into())
    }),
    Function::new("values", &[Dict], |call| {
        Ok(List::from_iter(entries(call, 0)?.map(|(_, value)| value)).into())
    }),
    Function::variadic("pick", &[Dict, Text], |call| {
        let (map, keys) = (call.map(0), call.rest(1).iter().filter_map(Value::as_text));
        Ok(Map::from_iter(keys.filter_map(|key| Some((key, map.get(key)?)))).into())
    }),
    Function::variadic("omit", &[Dict, Text], |call| {
        let map = Map::from_iter(entries(call, 0)?);
        call.rest(1).iter().filter_map(Value::as_text).for_each(|key| map.remove(key));
        Ok(map.into())
    }),
    Function::variadic("dig", &[Any, Any, Any, Any], dig),
    Function::variadic("merge mustMerge", &[Dict, Dict], |call| merge_all(call, false)),
    Function::variadic("mergeOverwrite mustMergeOverwrite", &[Dict, Dict], |call| merge_all(call, true)),
];

/// A function's result has lost the name of its type, and with that its methods.
fn plain(map: &Map) -> Value {
    map.as_type(&types::MAP).into()
}

fn maps(call: Call<'_>, from: usize) -> impl Iterator<Item = &Map> {
    call.rest(from).iter().filter_map(Value::as_map)
}

fn entries(call: Call<'_>, from: usize) -> Result<impl Iterator<Item = (crate::Text, Value)>> {
    let count: usize = maps(call, from).map(|map| map.entries().len()).sum();
    call.meter().reserve(count * size_of::<Value>()).and_then(|()| call.meter().spend(count))?;
    Ok(maps(call, from).flat_map(Map::snapshot))
}

fn dig(call: Call<'_>) -> Result<Value> {
    let [keys @ .., default, whole] = call.rest(0) else { return Ok(Value::Nil) };
    let keys = keys.iter().map(|key| key.as_text().ok_or_else(|| wrong_type("is no key", key)));
    let mut current = whole.clone();
    for key in keys.collect::<Result<Vec<_>>>()? {
        let map = current.as_map().filter(|map| map.of_type().name == types::MAP.name);
        match map.ok_or_else(|| wrong_type("is no plain dict", &current))?.get(key) {
            Some(inner) => current = inner,
            None => return Ok(default.clone()),
        }
    }
    Ok(current)
}

fn merge_all(call: Call<'_>, overwrites: bool) -> Result<Value> {
    let mut target = call.map(0);
    for source in maps(call, 1).filter(|source| !source.is_nil()) {
        if target.is_nil() {
            target = Map::default();
        }
        merge(call.run, &target, source, overwrites)?;
    }
    Ok(plain(&target))
}

/// What is taken from the source is shared with it, and not copied.
fn merge(run: &Run<'_>, target: &Map, source: &Map, overwrites: bool) -> Result<()> {
    if target.is(source) || target.is_nil() {
        return Ok(());
    }
    if ![Element::Any, source.of_type().element].contains(&target.of_type().element) {
        return Err(Error::unsupported("a merge into a map that cannot hold the other's values"));
    }
    run.meter.descend(|| {
        for (key, theirs) in source.snapshot() {
            run.meter.spend(1)?;
            let ours = target.get(&*key);
            if let (Some(Value::Map(ours)), Value::Map(theirs)) = (&ours, &theirs) {
                merge(run, ours, theirs, overwrites)?;
            }
            let is_taken = match (ours.filter(Value::is_true), &theirs) {
                (_, Value::Nil) => overwrites,
                (None, _) => true,
                (Some(Value::Map(_)), Value::Map(_)) => false,
                _ => overwrites,
            };
            if is_taken {
                run.store(target, key, theirs)?;
            }
        }
        Ok(())
    })
}
