//! Filters on lists and maps.

use indexmap::{IndexMap, IndexSet};
use minijinja::{Error, Value};

use crate::jinja::{
    call::Call,
    error::invalid,
    python::{self, check_size, entries, is_list, is_map, items, to_text},
};

pub(super) fn combine(call: &Call<'_>) -> Result<Value, Error> {
    let [recursive, list_merge] = call.bind_named(["recursive", "list_merge"])?;
    let (recursive, list_merge) = (recursive.flag_or(false), list_merge.text_or("replace"));
    let terms = std::iter::once(&call.input).chain(&call.positional).cloned().collect();
    let empty = Value::from_pairs::<_, Value, Value>([]);
    flat(&terms, 1, true)?.iter().try_fold(empty, |left, right| merge(&left, right, recursive, &list_merge))
}

fn merge(left: &Value, right: &Value, recursive: bool, list_merge: &str) -> Result<Value, Error> {
    let mut merged: IndexMap<_, _> = entries(left)?.into_iter().collect();
    for (key, new) in entries(right)? {
        let value = match merged.get(&key) {
            Some(old) if recursive && is_map(old) && is_map(&new) => merge(old, &new, true, list_merge)?,
            Some(old) if is_list(old) && is_list(&new) => merge_lists(items(old)?, items(&new)?, list_merge)?,
            _ => new,
        };
        merged.insert(key, value);
    }
    Ok(Value::from_pairs(merged))
}

fn merge_lists(mut old: Vec<Value>, new: Vec<Value>, mode: &str) -> Result<Value, Error> {
    if mode.ends_with("_rp") {
        let repeated: IndexSet<_> = new.iter().collect();
        old.retain(|item| !repeated.contains(item));
    }
    Ok(Value::from(match mode {
        "replace" => new,
        "keep" => old,
        "append" | "append_rp" => [old, new].concat(),
        "prepend" | "prepend_rp" => [new, old].concat(),
        _ => {
            return Err(invalid(
                "`list_merge` must be replace, keep, append, prepend, append_rp or prepend_rp",
            ));
        }
    }))
}

pub(super) fn flatten(call: &Call<'_>) -> Result<Value, Error> {
    let [levels, skip_nulls] = call.bind(["levels", "skip_nulls"])?;
    flat(&call.input, levels.count_or(usize::MAX)?, skip_nulls.flag_or(true)).map(Value::from)
}

fn flat(list: &Value, levels: usize, skip_nulls: bool) -> Result<Vec<Value>, Error> {
    let mut result = Vec::new();
    for item in items(list)? {
        if is_list(&item) && levels > 0 {
            result.extend(flat(&item, levels - 1, skip_nulls)?);
        } else if !(skip_nulls && (item.is_none() || matches!(item.as_str(), Some("None" | "null")))) {
            result.push(item);
        }
    }
    Ok(result)
}

pub(super) fn dict2items(call: &Call<'_>) -> Result<Value, Error> {
    let [key, value] = call.bind(["key_name", "value_name"])?;
    dict_to_items(&call.input, &key.text_or("key"), &value.text_or("value")).map(Value::from)
}

pub(in crate::jinja) fn dict_to_items(
    map: &Value,
    key_name: &str,
    value_name: &str,
) -> Result<Vec<Value>, Error> {
    let item = |(key, value)| Value::from_pairs([(key_name, key), (value_name, value)]);
    Ok(entries(map)?.into_iter().map(item).collect())
}

/// The engine's own prints an undefined member as nothing.
pub(super) fn join(call: &Call<'_>) -> Result<Value, Error> {
    let [separator, attribute] = call.bind(["d", "attribute"])?;
    let path = attribute.text_or("");
    let step = |value: Value, key: &str| value.get_item(&key.parse::<i64>().map_or(key.into(), Value::from));
    let text = |item: Value| match path.split_terminator('.').try_fold(item, step)? {
        missing if missing.is_undefined() => Err(invalid("the attribute of an item is undefined")),
        member => Ok(to_text(&member).into_owned()),
    };
    let parts = items(&call.input)?.into_iter().map(text).collect::<Result<Vec<_>, Error>>()?;
    let separator = separator.text_or("");
    check_size(separator.len().saturating_mul(parts.len()))?;
    Ok(parts.join(&separator).into())
}

pub(super) fn items2dict(call: &Call<'_>) -> Result<Value, Error> {
    let [key, value] = call.bind(["key_name", "value_name"])?;
    let (key, value) = (key.text_or("key"), value.text_or("value"));
    let field = |item: &Value, name: &str| {
        let found = Some(item.get_attr(name)?).filter(|found| !found.is_undefined());
        found.ok_or_else(|| invalid("an item lacks its key or its value"))
    };
    let pairs = items(&call.input)?.into_iter().map(|item| Ok((field(&item, &key)?, field(&item, &value)?)));
    Ok(Value::from_pairs(pairs.collect::<Result<Vec<_>, Error>>()?))
}

/// Python's sets have no order. These keep that of the input, so that a manifest is the same on every run.
fn sets(call: &Call<'_>) -> Result<(IndexSet<Value>, IndexSet<Value>), Error> {
    let [other] = call.bind(["b"])?;
    Ok((items(&call.input)?.into_iter().collect(), items(other.required()?)?.into_iter().collect()))
}

pub(super) fn union(call: &Call<'_>) -> Result<Value, Error> {
    sets(call).map(|(left, right)| left.union(&right).collect())
}

pub(super) fn intersect(call: &Call<'_>) -> Result<Value, Error> {
    sets(call).map(|(left, right)| left.intersection(&right).collect())
}

pub(super) fn difference(call: &Call<'_>) -> Result<Value, Error> {
    sets(call).map(|(left, right)| left.difference(&right).collect())
}

pub(super) fn symmetric_difference(call: &Call<'_>) -> Result<Value, Error> {
    sets(call).map(|(left, right)| left.symmetric_difference(&right).collect())
}

fn all_lists(call: &Call<'_>) -> Result<Vec<Vec<Value>>, Error> {
    std::iter::once(&call.input).chain(&call.positional).map(items).collect()
}

pub(super) fn product(call: &Call<'_>) -> Result<Value, Error> {
    call.bind_named([])?;
    let lists = all_lists(call)?;
    let mut rows = vec![Vec::new()];
    for list in &lists {
        call.will_make(rows.len().saturating_mul(list.len()).saturating_mul(lists.len()))?;
        let longer = |row: &Vec<Value>, item: &Value| [row, std::slice::from_ref(item)].concat();
        rows = rows.iter().flat_map(|row| list.iter().map(move |item| longer(row, item))).collect();
    }
    Ok(rows.into_iter().collect())
}

pub(super) fn zip_longest(call: &Call<'_>) -> Result<Value, Error> {
    let [fill] = call.bind_named(["fillvalue"])?;
    let (lists, fill) = (all_lists(call)?, Value::from(fill.value));
    let length = lists.iter().map(Vec::len).max().unwrap_or_default();
    call.will_make(length.saturating_mul(lists.len()))?;
    Ok((0..length)
        .map(|index| lists.iter().map(|list| list.get(index).unwrap_or(&fill)).collect::<Value>())
        .collect())
}

pub(super) fn subelements(call: &Call<'_>) -> Result<Value, Error> {
    let [path, skip_missing] = call.bind(["subelements", "skip_missing"])?;
    let path = path.text()?;
    let elements = if python::is_map(&call.input) {
        entries(&call.input)?.into_iter().map(|(_, value)| value).collect()
    } else {
        items(&call.input)?
    };
    let mut pairs = Vec::new();
    for element in elements {
        let found =
            path.split('.').fold(element.clone(), |value, key| value.get_attr(key).unwrap_or_default());
        if is_list(&found) {
            pairs.extend(items(&found)?.into_iter().map(|member| vec![element.clone(), member]));
        } else if !(found.is_undefined() && skip_missing.flag_or(false)) {
            return Err(invalid("an element has no list under that key"));
        }
    }
    Ok(pairs.into_iter().collect())
}
