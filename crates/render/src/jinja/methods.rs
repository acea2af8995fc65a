//! Python's methods of strings, lists and maps, beyond those that `minijinja-contrib` has.

use std::sync::LazyLock;

use minijinja::{Error, State, Value, value::from_args};
use regex::{Captures, Regex};

use super::{
    error::invalid,
    fixed_regex, mutable,
    python::{self, check_size},
};

/// A field of `str.format`, whose fill may be any character, or an escaped brace.
static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    fixed_regex(r"(?s)\{\{|\{(?:\[[^\]]*\]|[^{}:\[])*(?::(?:.[<>^=])?(?<layout>[^{}]*))?\}")
});

pub(super) fn call(
    state: &mut State<'_, '_>,
    value: &Value,
    method: &str,
    args: &[Value],
) -> Result<Value, Error> {
    if let Some(text) = value.as_str() {
        check_result(state, text, method, args)?;
    }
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

/// These methods build their whole result before the engine looks at its size.
fn check_result(state: &State<'_, '_>, text: &str, method: &str, args: &[Value]) -> Result<(), Error> {
    let size = |argument| python::plain(state, argument).map(|plain| python::to_text(&plain).len());
    match method {
        "split" | "rsplit" => check_parts(text, args.first().and_then(Value::as_str)),
        "splitlines" => check_parts(text, Some("\n")),
        "join" => args.iter().try_for_each(|parts| python::plain(state, parts).map(drop)),
        "format" => {
            let longest =
                args.iter().try_fold(0, |longest, next| size(next).map(|next| next.max(longest)))?;
            let size = |field: Captures<'_>| {
                field.name("layout").map_or(0, |layout| widest(layout.as_str())).max(longest)
            };
            check_size(FIELD.captures_iter(text).map(size).fold(0, usize::saturating_add))
        }
        _ => Ok(()),
    }
}

/// Refuses to split a text into too many parts. Without a separator, whitespace divides it.
pub(super) fn check_parts(text: &str, separator: Option<&str>) -> Result<(), Error> {
    let enough = python::MAX_MEMBERS + 1;
    python::check_members(match separator {
        Some(separator) => text.split(separator).take(enough).count(),
        None => text.split_whitespace().take(enough).count(),
    })
}

/// The width or precision in a layout such as `8.2f`, whichever is larger.
fn widest(layout: &str) -> usize {
    layout
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|digits| digits.parse().ok())
        .max()
        .unwrap_or_default()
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
