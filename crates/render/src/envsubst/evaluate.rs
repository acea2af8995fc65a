//! What a `${...}` stands for.

use std::cell::Cell;

use regex::Regex;

use super::parse::{Expression, Operation, Part, Which, Word, check_length};

const MAX_OUTPUT_BYTES: usize = 64 << 20;

/// A variable's value; nothing if it is unset.
pub(super) type Lookup<'a> = dyn Fn(&str) -> Result<Option<String>, String> + 'a;

pub(super) fn check_size(bytes: usize) -> Result<(), String> {
    if bytes > MAX_OUTPUT_BYTES {
        let limit = MAX_OUTPUT_BYTES >> 20;
        return Err(format!("with its variables, the text exceeds the limit of {limit} MiB; split it"));
    }
    Ok(())
}

/// The bytes of all values that a pass has read or made, even those that only served as an argument.
#[derive(Default)]
pub(super) struct Spent(Cell<usize>);

impl Spent {
    fn add(&self, bytes: usize) -> Result<(), String> {
        self.0.set(self.0.get().saturating_add(bytes));
        check_size(self.0.get())
    }
}

pub(super) fn evaluate(
    expression: &Expression<'_>,
    lookup: &Lookup<'_>,
    spent: &Spent,
) -> Result<String, String> {
    let value = lookup(expression.name)?.unwrap_or_default();
    spent.add(value.len())?;
    let text = |word| text(word, lookup, spent);
    Ok(match &expression.operation {
        Operation::Default(default) if value.is_empty() => text(default)?,
        Operation::Value | Operation::Default(_) => value,
        Operation::Length => value.len().to_string(),
        Operation::Case { upper, all } => {
            let first = value.chars().next().map_or(0, char::len_utf8);
            let (start, end) = value.split_at(if *all { value.len() } else { first });
            (if *upper { start.to_uppercase() } else { start.to_lowercase() }) + end
        }
        Operation::Substring { offset, length } => {
            substring(&value, &text(offset)?, length.as_ref().map(text).transpose()?.as_deref())
                .unwrap_or(value)
        }
        Operation::Strip { suffix, longest, pattern } => {
            let pattern = text(pattern)?;
            check_length(pattern.len())?;
            strip(&value, &pattern, *suffix, *longest).unwrap_or(value)
        }
        Operation::Replace { which, from, to } => replace(value, which, &text(from)?, &text(to)?, spent)?,
    })
}

fn text(word: &Word<'_>, lookup: &Lookup<'_>, spent: &Spent) -> Result<String, String> {
    let mut text = String::new();
    for part in word {
        match part {
            Part::Text(c) => text.push(*c),
            Part::Nested(expression) => text.push_str(&evaluate(expression, lookup, spent)?),
        }
    }
    Ok(text)
}

fn substring(value: &str, offset: &str, length: Option<&str>) -> Option<String> {
    let (offset, length) = (offset.parse().ok()?, length.map_or(Ok(usize::MAX), str::parse).ok()?);
    let bytes: Vec<_> = value.bytes().skip(offset).take(length).collect();
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn strip(value: &str, glob: &str, suffix: bool, longest: bool) -> Option<String> {
    let (greedy, lazy) = (".*", ".*?");
    let pattern = if suffix {
        format!("(?s)^({}){}$", if longest { lazy } else { greedy }, glob_to_regex(glob, greedy))
    } else {
        format!("(?s)^{}(.*)$", glob_to_regex(glob, if longest { greedy } else { lazy }))
    };
    Some(Regex::new(&pattern).ok()?.captures(value)?.get(1)?.as_str().to_owned())
}

fn glob_to_regex(glob: &str, star: &str) -> String {
    let (mut pattern, mut chars, mut in_class) = (String::new(), glob.chars(), false);
    while let Some(c) = chars.next() {
        match (c, in_class) {
            ('*', false) => pattern.push_str(star),
            ('?', false) => pattern.push('.'),
            ('[', false) | (']', true) => {
                in_class = !in_class;
                pattern.push(c);
            }
            ('-' | '^', true) => pattern.push(c),
            ('\\', _) => pattern.push_str(&regex::escape(&chars.next().unwrap_or(c).to_string())),
            _ => pattern.push_str(&regex::escape(&c.to_string())),
        }
    }
    pattern
}

fn replace(value: String, which: &Which, from: &str, to: &str, spent: &Spent) -> Result<String, String> {
    Ok(match which {
        Which::First => value.replacen(from, to, 1),
        Which::All => {
            spent.add(value.matches(from).count().saturating_mul(to.len()))?;
            value.replace(from, to)
        }
        Which::Prefix | Which::Suffix if to.is_empty() => value,
        Which::Prefix => value.strip_prefix(from).map(|end| format!("{to}{end}")).unwrap_or(value),
        Which::Suffix => value.strip_suffix(from).map(|start| format!("{start}{to}")).unwrap_or(value),
    })
}
