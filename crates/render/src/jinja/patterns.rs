//! Filters and tests with Python's regular expressions.

use std::sync::LazyLock;

use fancy_regex::Regex;
use minijinja::{Error, Value};

use super::{
    call::{Argument, Call},
    error::invalid,
    fixed_regex,
    python::{check_size, to_text},
};

/// `\1`, `\g<name>`, or another escape in a replacement.
static ESCAPE: LazyLock<regex::Regex> =
    LazyLock::new(|| fixed_regex(r"(?s)\\(?:([1-9][0-9]?)|g<([^>]+)>|(.))"));

type Captures<'t> = fancy_regex::Captures<'t, str>;

fn compile(pattern: &str, ignorecase: &Argument, multiline: &Argument) -> Result<Regex, Error> {
    let flag = |argument: &Argument, flag| if argument.flag_or(false) { flag } else { "" };
    let mut translated = format!("{}{}", flag(ignorecase, "(?i)"), flag(multiline, "(?m)"));
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        match (c, if c == '\\' { chars.next() } else { None }) {
            (_, Some('Z')) => translated.push_str(r"\z"),
            // Word boundaries in Rust, but the characters themselves in Python.
            (_, Some(angle @ ('<' | '>'))) => translated.push(angle),
            (c, escaped) => translated.extend(std::iter::once(c).chain(escaped)),
        }
    }
    Regex::new(&translated).map_err(|_| invalid("invalid regular expression"))
}

fn too_hard(_: fancy_regex::Error) -> Error {
    invalid("the regular expression exceeds the limit on backtracking; simplify it")
}

/// The text of a group, by number or name; nothing if the group took no part in the match.
fn group<'t>(regex: &Regex, found: &Captures<'t>, name: &str) -> Result<Option<&'t str>, Error> {
    let index = name.parse().ok().or_else(|| regex.capture_names().position(|known| known == Some(name)));
    let index =
        index.filter(|index| *index < found.len()).ok_or_else(|| invalid("no such group in the pattern"))?;
    Ok(found.get(index).map(|group| group.as_str()))
}

pub(super) fn regex_replace(call: &Call<'_>) -> Result<Value, Error> {
    let [pattern, replacement, ignorecase, multiline, count] =
        call.bind(["pattern", "replacement", "ignorecase", "multiline", "count"])?;
    let regex = compile(&pattern.text_or(""), &ignorecase, &multiline)?;
    let (text, replacement) = (call.text(), replacement.text_or(""));
    let limit = Some(count.count_or(0)?).filter(|count| *count > 0).unwrap_or(usize::MAX);
    let (mut result, mut copied) = (String::new(), 0);
    for found in matches(&regex, &text).take(limit) {
        let found = found?;
        let range = found.get(0).map_or(copied..copied, |whole| whole.range());
        result.push_str(text.get(copied..range.start).unwrap_or_default());
        expand(&regex, &found, &replacement, &mut result)?;
        copied = range.end;
    }
    result.push_str(text.get(copied..).unwrap_or_default());
    Ok(result.into())
}

/// Unlike Rust, Python also finds an empty match directly after another match.
fn matches<'t>(regex: &Regex, text: &'t str) -> impl Iterator<Item = Result<Captures<'t>, Error>> {
    let mut position = Some(0);
    std::iter::from_fn(move || {
        let found = regex.captures_from_pos(text, position.take()?).map_err(too_hard).transpose()?;
        if let Some(whole) = found.as_ref().ok().and_then(|found| found.get(0)) {
            let next_char = || text.get(whole.end()..)?.chars().next().map(|c| whole.end() + c.len_utf8());
            position = if whole.range().is_empty() { next_char() } else { Some(whole.end()) };
        }
        Some(found)
    })
}

fn expand(regex: &Regex, found: &Captures<'_>, replacement: &str, result: &mut String) -> Result<(), Error> {
    let mut copied = 0;
    for escape in ESCAPE.captures_iter(replacement) {
        let whole = escape.get_match();
        result.push_str(&replacement[copied..whole.start()]);
        result.push_str(match (escape.get(1).or(escape.get(2)), whole.as_str()) {
            (Some(name), _) => group(regex, found, name.as_str())?.unwrap_or_default(),
            (None, r"\n") => "\n",
            (None, r"\r") => "\r",
            (None, r"\t") => "\t",
            (None, r"\\") => r"\",
            (None, other) => other,
        });
        check_size(result.len())?;
        copied = whole.end();
    }
    result.push_str(&replacement[copied..]);
    check_size(result.len())
}

pub(super) fn regex_search(call: &Call<'_>) -> Result<Value, Error> {
    let [ignorecase, multiline] = call.bind_named(["ignorecase", "multiline"])?;
    let (pattern, wanted) = call.positional.split_first().ok_or_else(|| invalid("the pattern is missing"))?;
    let (regex, text) = (compile(&to_text(pattern), &ignorecase, &multiline)?, call.text());
    let Some(found) = matches(&regex, &text).next().transpose()? else { return Ok(().into()) };
    if wanted.is_empty() {
        return group(&regex, &found, "0").map(Value::from);
    }
    let named = |reference: &Value| {
        let reference = to_text(reference);
        let name = reference.trim_start_matches(r"\g<").trim_start_matches('\\').trim_end_matches('>');
        group(&regex, &found, name).map(Value::from)
    };
    wanted.iter().map(named).collect()
}

pub(super) fn regex_findall(call: &Call<'_>) -> Result<Value, Error> {
    let [pattern, multiline, ignorecase] = call.bind(["regex", "multiline", "ignorecase"])?;
    let (regex, text) = (compile(&pattern.text()?, &ignorecase, &multiline)?, call.text());
    let mut bytes = 0;
    let mut describe = |found: Captures<'_>| {
        let part = |index| found.get(index).map_or("", |group| group.as_str());
        bytes += (0..found.len()).map(|index| part(index).len() + size_of::<Value>()).sum::<usize>();
        check_size(bytes)?;
        Ok(if found.len() <= 2 {
            part(found.len() - 1).into()
        } else {
            (1..found.len()).map(part).collect::<Value>()
        })
    };
    matches(&regex, &text).map(|found| describe(found?)).collect()
}

pub(super) fn regex_escape(call: &Call<'_>) -> Result<Value, Error> {
    call.bind([])?;
    let escape = |c| "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c".contains(c).then_some('\\').into_iter().chain([c]);
    Ok(call.text().chars().flat_map(escape).collect::<String>().into())
}

/// The tests `match`, `search` and `regex`, which differ in their usual `match_type`.
pub(super) fn is_match(call: &Call<'_>, usual: &str) -> Result<bool, Error> {
    let [pattern, ignorecase, multiline, match_type] =
        call.bind(["pattern", "ignorecase", "multiline", "match_type"])?;
    let pattern = match (&*match_type.text_or(usual), pattern.text_or("")) {
        ("search", pattern) => pattern.into_owned(),
        ("match", pattern) => format!(r"\A(?:{pattern})"),
        ("fullmatch", pattern) => format!(r"\A(?:{pattern})\Z"),
        _ => return Err(invalid("`match_type` must be search, match or fullmatch")),
    };
    compile(&pattern, &ignorecase, &multiline)?.is_match(&*call.text()).map_err(too_hard)
}
