//! Python's methods of strings, lists and maps, beyond those that `minijinja-contrib` has.

use minijinja::{Error, State, Value, value::from_args};

use super::{
    error::invalid,
    mutable,
    python::{self, check_size},
};

pub(super) fn call(
    state: &mut State<'_, '_>,
    value: &Value,
    method: &str,
    args: &[Value],
) -> Result<Value, Error> {
    match (value.as_str(), method) {
        (Some(text), "removeprefix") => {
            Ok(text.strip_prefix(from_args::<(&str,)>(args)?.0).unwrap_or(text).into())
        }
        (Some(text), "removesuffix") => {
            Ok(text.strip_suffix(from_args::<(&str,)>(args)?.0).unwrap_or(text).into())
        }
        (Some(text), "partition") => {
            let (separator,): (&str,) = from_args(args)?;
            let parts =
                text.split_once(separator).map_or([text, "", ""], |(start, end)| [start, separator, end]);
            Ok(Value::from_iter(parts))
        }
        (Some(text), "rpartition") => {
            let (separator,): (&str,) = from_args(args)?;
            let parts =
                text.rsplit_once(separator).map_or(["", "", text], |(start, end)| [start, separator, end]);
            Ok(Value::from_iter(parts))
        }
        (Some(text), "rsplit") => {
            let (separator, splits): (&str, Option<usize>) = from_args(args)?;
            let parts: Vec<_> =
                text.rsplitn(splits.unwrap_or(usize::MAX).saturating_add(1), separator).collect();
            Ok(parts.into_iter().rev().collect())
        }
        (Some(text), "zfill" | "ljust" | "rjust") => pad(text, method, args),
        (None, "index") if python::is_list(value) => {
            let (wanted,): (&Value,) = from_args(args)?;
            let position = python::plain(state, value)?.try_iter()?.position(|item| item == *wanted);
            position.map(Value::from).ok_or_else(|| invalid("`index`: the item is not in the list"))
        }
        (None, "copy") if value.as_object().is_some() => mutable::copy(&python::plain(state, value)?),
        (None, _) if mutable::METHODS.contains(&method) && value.as_object().is_some() => Err(invalid(
            format!("`{method}` can change only a list or map that the template made; call `copy()` first"),
        )),
        _ => minijinja_contrib::pycompat::unknown_method_callback(state, value, method, args),
    }
}

fn pad(text: &str, method: &str, args: &[Value]) -> Result<Value, Error> {
    let (width, fill): (usize, Option<char>) = from_args(args)?;
    check_size(width)?;
    let fill = fill.unwrap_or(if method == "zfill" { '0' } else { ' ' });
    let padding = fill.to_string().repeat(width.saturating_sub(text.chars().count()));
    let (start, end) = text.split_at(match method {
        "ljust" => text.len(),
        "zfill" => usize::from(text.starts_with(['-', '+'])),
        _ => 0,
    });
    Ok(format!("{start}{padding}{end}").into())
}
