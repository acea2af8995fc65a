//! Regular expressions.

use std::{borrow::Cow, rc::Rc};

use bstr::ByteSlice;
use regex::{Captures, Regex};

use super::pattern;
use crate::{
    Call, Error, Function, List,
    Param::{Int, Text},
    Result, Value, types, unicode,
};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("regexMatch", &[Text, Text], |call| {
        let text = lossy_subject(call)?;
        Ok(pattern::compile(call)?.is_some_and(|regex| regex.is_match(&text)).into())
    }),
    Function::new("mustRegexMatch", &[Text, Text], |call| {
        Ok(regex(call)?.is_match(&lossy_subject(call)?).into())
    }),
    Function::new("regexFind mustRegexFind", &[Text, Text], |call| {
        Ok(regex(call)?.find(subject(call)?).map_or("", |found| found.as_str()).into())
    }),
    Function::new("regexFindAll mustRegexFindAll", &[Text, Text, Int], |call| {
        let (regex, mut parts) = (regex(call)?, Vec::new());
        for found in regex.find_iter(subject(call)?).take(most(call)) {
            push(call, &mut parts, found.as_str())?;
        }
        Ok(List::appended(&types::STRINGS, parts).into())
    }),
    Function::new("regexSplit mustRegexSplit", &[Text, Text, Int], split),
    Function::new("regexReplaceAll mustRegexReplaceAll", &[Text, Text, Text], |call| replace(call, expand)),
    Function::new("regexReplaceAllLiteral mustRegexReplaceAllLiteral", &[Text, Text, Text], |call| {
        replace(call, |call, _, out| {
            out.extend_from_slice(call.text(2));
            Ok(())
        })
    }),
    Function::new("regexQuoteMeta", &[Text], |call| {
        let escape =
            |byte: &u8| br"\.+*?()|[]{}^$".contains(byte).then_some(b'\\').into_iter().chain([*byte]);
        Ok(call.text(0).iter().flat_map(escape).collect::<Vec<_>>().into())
    }),
];

fn regex(call: Call<'_>) -> Result<Rc<Regex>> {
    pattern::compile(call)?.ok_or_else(|| Error::invalid("the pattern is not valid"))
}

fn lossy_subject(call: Call<'_>) -> Result<Cow<'_, str>> {
    // At worst a search takes the product of the two lengths.
    call.meter().scan(call.text(1).len().saturating_mul(1 + call.text(0).len() / 16))?;
    Ok(unicode::lossy(call.text(1)))
}

fn not_utf8() -> Error {
    Error::unsupported("a result that is not UTF-8")
}

fn subject(call: Call<'_>) -> Result<&str> {
    if let Cow::Borrowed(text) = lossy_subject(call)? { Ok(text) } else { Err(not_utf8()) }
}

/// The search for each match may go through all the rest of the text.
fn pay_for_match(call: Call<'_>) -> Result<()> {
    call.meter().spend(1 + call.text(1).len() / 1024)
}

fn most(call: Call<'_>) -> usize {
    usize::try_from(call.int(2)).unwrap_or(usize::MAX)
}

fn push(call: Call<'_>, parts: &mut Vec<Value>, part: &str) -> Result<()> {
    parts.push(part.into());
    pay_for_match(call).and_then(|()| call.meter().reserve(size_of_val(parts.as_slice())))
}

/// An empty match at either end of the text makes no part.
fn split(call: Call<'_>) -> Result<Value> {
    let (regex, text, mut parts) = (regex(call)?, subject(call)?, Vec::new());
    if most(call) == 0 {
        return Ok(List::appended(&types::STRINGS, parts).into());
    }
    let (mut start, mut end) = (0, 0);
    for found in regex.find_iter(text) {
        if parts.len() + 1 >= most(call) {
            break;
        }
        if found.end() > 0 {
            push(call, &mut parts, &text[start..found.start()])?;
        }
        (start, end) = (found.end(), found.start());
    }
    if end < text.len() || text.is_empty() && !call.text(0).is_empty() {
        push(call, &mut parts, &text[start..])?;
    }
    Ok(List::new(&types::STRINGS, parts).into())
}

fn replace(call: Call<'_>, write: fn(Call<'_>, &Captures<'_>, &mut Vec<u8>) -> Result<()>) -> Result<Value> {
    let (regex, text, mut out, mut end) = (regex(call)?, lossy_subject(call)?, Vec::new(), 0);
    for captures in regex.captures_iter(&text) {
        pay_for_match(call)?;
        out.extend(text[end..captures.get_match().start()].bytes());
        write(call, &captures, &mut out)?;
        call.meter().scan(call.text(2).len()).and_then(|()| call.meter().fit(out.len()))?;
        end = captures.get_match().end();
    }
    out.extend(text[end..].bytes());
    // Go would keep the bytes that these stand for.
    if matches!(text, Cow::Owned(_)) && out.contains_str("\u{fffd}") {
        return Err(not_utf8());
    }
    Ok(out.into())
}

/// Writes the replacement, with `$1`, `${1}` and `$name` filled in. Any other `$` is itself.
fn expand(call: Call<'_>, captures: &Captures<'_>, out: &mut Vec<u8>) -> Result<()> {
    let mut rest = call.text(2);
    while let Some(dollar) = memchr::memchr(b'$', rest) {
        out.extend_from_slice(&rest[..dollar]);
        rest = &rest[dollar + 1..];
        let Some((name, after)) = reference(rest) else {
            out.push(b'$');
            rest = rest.strip_prefix(b"$").unwrap_or(rest);
            continue;
        };
        let number = name.parse::<usize>().ok().filter(|number| number.to_string() == name);
        out.extend(
            number
                .map_or_else(|| captures.name(name), |it| captures.get(it))
                .map_or("", |it| it.as_str())
                .bytes(),
        );
        call.meter().fit(out.len())?;
        rest = after;
    }
    out.extend_from_slice(rest);
    Ok(())
}

fn reference(text: &[u8]) -> Option<(&str, &[u8])> {
    let bare = text.strip_prefix(b"{").unwrap_or(text);
    let length = unicode::name_length(bare);
    let (name, after) = bare.split_at_checked(length).filter(|_| length > 0)?;
    Some((
        str::from_utf8(name).ok()?,
        if bare.len() < text.len() { after.strip_prefix(b"}")? } else { after },
    ))
}
