//! Filters that lay out text and take paths apart.

use minijinja::{Error, Value};

use crate::jinja::{
    call::Call,
    error::invalid,
    python::{self, check_size},
};

pub(super) fn indent(call: &Call<'_>) -> Result<Value, Error> {
    let [width, first, blank] = call.bind(["width", "first", "blank"])?;
    let indentation = match width.value.as_ref().and_then(Value::as_str) {
        Some(text) => text.to_owned(),
        None => spaces(width.count_or(4)?)?,
    };
    let mut result = String::new();
    for (index, line) in call.text().replace("\r\n", "\n").split('\n').enumerate() {
        let is_indented =
            if index == 0 { first.flag_or(false) } else { !line.is_empty() || blank.flag_or(false) };
        result.extend([
            if index == 0 { "" } else { "\n" },
            if is_indented { &indentation } else { "" },
            line,
        ]);
        check_size(result.len())?;
    }
    Ok(result.into())
}

fn spaces(count: usize) -> Result<String, Error> {
    check_size(count).map(|()| " ".repeat(count))
}

pub(super) fn center(call: &Call<'_>) -> Result<Value, Error> {
    let [width] = call.bind(["width"])?;
    let (text, width) = (call.text(), width.count_or(80)?);
    let padding = width.saturating_sub(text.chars().count());
    // Python puts an odd space on the left only if the width is odd too.
    let left = padding / 2 + (padding & width & 1);
    Ok(format!("{}{text}{}", spaces(left)?, spaces(padding - left)?).into())
}

pub(super) fn truncate(call: &Call<'_>) -> Result<Value, Error> {
    let [length, killwords, end, leeway] = call.bind(["length", "killwords", "end", "leeway"])?;
    let (text, length, end) = (call.text(), length.count_or(255)?, end.text_or("..."));
    let room =
        length.checked_sub(end.chars().count()).ok_or_else(|| invalid("`length` is shorter than `end`"))?;
    if text.chars().count() <= length.saturating_add(leeway.count_or(5)?) {
        return Ok(text.into());
    }
    let start: String = text.chars().take(room).collect();
    let whole_words = start.rsplit_once(' ').filter(|_| !killwords.flag_or(false));
    Ok(format!("{}{end}", whole_words.map_or(&*start, |(words, _)| words)).into())
}

pub(super) fn wordcount(call: &Call<'_>) -> Result<Value, Error> {
    let text = call.text();
    Ok(text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).count().into())
}

pub(super) fn comment(call: &Call<'_>) -> Result<Value, Error> {
    let [style, decoration] = call.bind(["style", "decoration"])?;
    let (beginning, usual, end) = match &*style.text_or("plain") {
        "plain" => ("", "# ", ""),
        "erlang" => ("", "% ", ""),
        "c" => ("", "// ", ""),
        "cblock" => ("/*\n", " * ", "\n */"),
        "xml" => ("<!--\n", " - ", "\n-->"),
        _ => return Err(invalid("the style must be plain, erlang, c, cblock or xml")),
    };
    let decoration = decoration.text_or(usual);
    let bare = decoration.trim_end();
    let mut result = format!("{beginning}{bare}\n");
    for line in call.text().split('\n') {
        result.extend([if line.is_empty() { bare } else { &decoration }, line, "\n"]);
        check_size(result.len())?;
    }
    Ok(format!("{result}{bare}{end}").into())
}

/// The directory with its final slash, and the name.
fn split_path(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

pub(super) fn basename(call: &Call<'_>) -> Result<Value, Error> {
    Ok(split_path(&call.text()).1.into())
}

pub(super) fn dirname(call: &Call<'_>) -> Result<Value, Error> {
    let text = call.text();
    let (directory, _) = split_path(&text);
    let trimmed = directory.trim_end_matches('/');
    Ok(if trimmed.is_empty() { directory } else { trimmed }.into())
}

pub(super) fn splitext(call: &Call<'_>) -> Result<Value, Error> {
    let text = call.text();
    let name = split_path(&text).1.trim_start_matches('.');
    let (stem, extension) = text.split_at(text.len() - name.rfind('.').map_or(0, |dot| name.len() - dot));
    Ok(Value::from_iter([stem, extension]))
}

pub(super) fn path_join(call: &Call<'_>) -> Result<Value, Error> {
    if !python::is_list(&call.input) {
        return Ok(call.input.clone());
    }
    let mut path = String::new();
    for part in python::items(&call.input)? {
        let part = python::to_text(&part);
        if part.starts_with('/') {
            path.clear();
        } else if !path.is_empty() && !path.ends_with('/') {
            path.push('/');
        }
        path.push_str(&part);
    }
    Ok(path.into())
}
