//! Cutting, joining and testing strings. Lengths and positions count bytes.

use bstr::{ByteSlice, ByteVec};

use super::convert::{to_strings, to_text};
use crate::{
    Call, Error, Function, List, Map,
    Param::{Any, Int, Text},
    Result, Value, format, types, unicode,
};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("trim", &[Text], |call| Ok(call.text(0).trim_with(char::is_whitespace).into())),
    Function::new("trimAll trimall", &[Text, Text], |call| {
        let cut: std::collections::HashSet<_> = unicode::lossy(call.text(0)).chars().collect();
        Ok(call.text(1).trim_with(|character| cut.contains(&character)).into())
    }),
    Function::new("trimPrefix", &[Text, Text], |call| {
        Ok(or_subject(call, call.text(1).strip_prefix(call.text(0))))
    }),
    Function::new("trimSuffix", &[Text, Text], |call| {
        Ok(or_subject(call, call.text(1).strip_suffix(call.text(0))))
    }),
    Function::new("contains", &[Text, Text], |call| Ok(call.text(1).contains_str(call.text(0)).into())),
    Function::new("hasPrefix", &[Text, Text], |call| Ok(call.text(1).starts_with(call.text(0)).into())),
    Function::new("hasSuffix", &[Text, Text], |call| Ok(call.text(1).ends_with(call.text(0)).into())),
    Function::new("trunc", &[Int, Text], |call| {
        let (text, count) = (call.text(1), call.int(0).unsigned_abs() as usize);
        let kept =
            if call.int(0) < 0 { text.get(text.len().saturating_sub(count)..) } else { text.get(..count) };
        Ok(or_subject(call, kept))
    }),
    Function::new("substr", &[Int, Int, Text], |call| {
        let (text, end) = (call.text(2), call.int(1) as usize);
        let part = usize::try_from(call.int(0))
            .map_or(text.get(..end), |start| text.get(start..end.min(text.len())));
        Ok(part.ok_or_else(|| Error::invalid("the positions are outside the string"))?.into())
    }),
    Function::new("abbrev", &[Int, Text], |call| Ok(abbreviate(call.text(1), 0, call.int(0)).into())),
    Function::new("abbrevboth", &[Int, Int, Text], |call| {
        Ok(abbreviate(call.text(2), call.int(0), call.int(1)).into())
    }),
    Function::new("repeat", &[Int, Text], |call| Ok(repeat(call, call.text(1))?.into())),
    Function::new("indent", &[Int, Text], |call| indent(call, b"")),
    Function::new("nindent", &[Int, Text], |call| indent(call, b"\n")),
    Function::new("replace", &[Text, Text, Text], replace),
    Function::new("plural", &[Text, Text, Int], |call| Ok(call.any((call.int(2) != 1).into()).clone())),
    // Sprig takes each byte for a character here, and so garbles what is not ASCII.
    Function::new("nospace", &[Text], |call| {
        let kept: String =
            call.text(0).iter().copied().map(char::from).filter(|c| !c.is_whitespace()).collect();
        Ok(if kept.chars().count() == call.text(0).len() { call.any(0).clone() } else { kept.into() })
    }),
    Function::new("initials", &[Text], |call| {
        let words = call.text(0).split(|byte| char::from(*byte).is_whitespace());
        Ok(words.filter_map(|word| word.first().copied().map(char::from)).collect::<String>().into())
    }),
    Function::new("wrap", &[Int, Text], |call| wrap(call, call.text(1), b"", false)),
    Function::new("wrapWith", &[Int, Text, Text], |call| wrap(call, call.text(2), call.text(1), true)),
    Function::variadic("quote", &[Any], |call| {
        each_spaced(call, |out, value| {
            to_text(value, call.meter()).map(|text| format::quote(out, &text, b'"', false))
        })
    }),
    Function::variadic("squote", &[Any], |call| {
        each_spaced(call, |out, value| {
            format::plain(value, call.meter()).map(|it| out.push_str([b"'", &*it, b"'"].concat()))
        })
    }),
    Function::variadic("cat", &[Any], |call| {
        Ok(format::spaced(call.rest(0).iter().filter(|value| !value.is_nil()), call.meter())?.into())
    }),
    Function::new("join", &[Text, Any], |call| {
        let strings = to_strings(call.any(1), call.meter())?;
        join(call, strings.items().iter().filter_map(Value::as_text), call.text(0))
    }),
    Function::new("splitList", &[Text, Text], |call| {
        Ok(List::of_strings(split(call, call.text(1), -1)?).into())
    }),
    Function::new("split", &[Text, Text], |call| split(call, call.text(1), -1).map(numbered)),
    Function::new("splitn", &[Text, Int, Text], |call| split(call, call.text(2), call.int(1)).map(numbered)),
];

/// A part of the second argument, or else the whole of it, which is then not copied.
fn or_subject(call: Call<'_>, part: Option<&[u8]>) -> Value {
    part.map_or_else(|| call.any(1).clone(), Value::from)
}

fn repeat(call: Call<'_>, text: &[u8]) -> Result<Vec<u8>> {
    let count = usize::try_from(call.int(0)).map_err(|_| Error::invalid("the count is negative"))?;
    call.meter().fit(count.saturating_mul(text.len())).map(|()| text.repeat(count))
}

fn indent(call: Call<'_>, lead: &[u8]) -> Result<Value> {
    let (spaces, text) = (repeat(call, b" ")?, call.text(1));
    let size = (1 + memchr::memchr_iter(b'\n', text).count()).saturating_mul(spaces.len()) + text.len() + 1;
    call.meter().fit(size)?;
    let mut out = Vec::with_capacity(size);
    for (index, line) in text.split_str("\n").enumerate() {
        [if index == 0 { lead } else { b"\n" }, &spaces, line]
            .into_iter()
            .for_each(|part| out.push_str(part));
    }
    Ok(out.into())
}

fn join<'a>(call: Call<'_>, parts: impl Iterator<Item = &'a [u8]>, separator: &[u8]) -> Result<Value> {
    let mut out = Vec::new();
    for (index, part) in parts.enumerate() {
        call.meter().spend(1).and_then(|()| call.meter().fit(out.len() + separator.len() + part.len()))?;
        out.push_str(if index == 0 { b"" } else { separator });
        out.push_str(part);
    }
    Ok(out.into())
}

fn replace(call: Call<'_>) -> Result<Value> {
    let (old, new, text) = (call.text(0), call.text(1), call.text(2));
    if old.is_empty() {
        let characters = unicode::characters(text).map(|(_, bytes)| bytes);
        return join(call, [old].into_iter().chain(characters).chain([old]), new);
    }
    join(call, text.split_str(old), new)
}

fn each_spaced(call: Call<'_>, write: impl Fn(&mut Vec<u8>, &Value) -> Result<()>) -> Result<Value> {
    let mut out = Vec::new();
    for value in call.rest(0).iter().filter(|value| !value.is_nil()) {
        out.extend((!out.is_empty()).then_some(b' '));
        write(&mut out, value)?;
        call.meter().fit(out.len())?;
    }
    Ok(out.into())
}

/// At most so many parts, unless `most` is negative. An empty separator parts the characters.
fn split<'a>(call: Call<'_>, text: &'a [u8], most: i64) -> Result<Vec<&'a [u8]>> {
    const PART_BYTES: usize = 200;
    let (separator, most) = (call.text(0), usize::try_from(most).unwrap_or(usize::MAX));
    let count = if separator.is_empty() { text.len() } else { text.find_iter(separator).count() }.min(most);
    call.meter().reserve(count * PART_BYTES).and_then(|()| call.meter().spend(count))?;
    if !separator.is_empty() {
        return Ok(text.splitn_str(most, separator).collect());
    }
    let mut parts: Vec<_> =
        unicode::characters(text).map(|(_, bytes)| bytes).take(most.saturating_sub(1)).collect();
    let taken: usize = parts.iter().map(|part| part.len()).sum();
    parts.extend(text.get(taken..).filter(|rest| most > 0 && !rest.is_empty()));
    Ok(parts)
}

fn numbered(parts: Vec<&[u8]>) -> Value {
    let entries = parts.into_iter().enumerate().map(|(index, part)| (format!("_{index}"), part.into()));
    Map::from_iter(entries).as_type(&types::STRING_MAP).into()
}

/// At most `width` bytes that show position `offset`, with dots for what is left out.
fn abbreviate(text: &[u8], offset: i64, width: i64) -> Vec<u8> {
    if width < 4 || offset > 0 && width < 7 || text.len() <= width as usize {
        return text.to_vec();
    }
    let room = width as usize - 3;
    match (offset.max(0) as usize).min(text.len() - room) {
        0..=4 => [&text[..room], b"..."].concat(),
        offset => [b"...", &*abbreviate(&text[offset..], 0, room as i64)].concat(),
    }
}

fn wrap(call: Call<'_>, mut rest: &[u8], line_end: &[u8], cuts_words: bool) -> Result<Value> {
    let width = call.int(0).max(1) as usize;
    call.meter().reserve(rest.len() / width * size_of::<&[u8]>())?;
    let mut lines = Vec::new();
    while let Some(start) = rest.get(..=width) {
        // Where the line ends, and where the next begins.
        let (end, next) = match start.rfind_byte(b' ') {
            _ if rest.starts_with(b" ") => (None, 1),
            None if cuts_words => (Some(width), width),
            space => match space.or_else(|| rest.find_byte(b' ')) {
                Some(space) => (Some(space), space + 1),
                None => break,
            },
        };
        lines.extend(end.map(|end| &rest[..end]));
        rest = &rest[next..];
    }
    join(call, lines.into_iter().chain([rest]), if line_end.is_empty() { b"\n" } else { line_end })
}
