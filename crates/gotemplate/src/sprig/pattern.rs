//! Go's regular expressions, respelt for the crate `regex`.
//!
//! The two match alike. They differ in what is special: in Go `\d`, `\w` and `\s` are ASCII, a `{` that starts no
//! count is itself, and so is nearly everything within a class.

use std::{cell::RefCell, collections::HashMap, fmt::Write, rc::Rc};

use regex::{Regex, RegexBuilder};

use crate::{Call, Error, Result, Text, meter::limit};

const MAX_KEPT: usize = 64;
const MAX_PATTERN_BYTES: usize = 64 << 10;
/// A pattern that compiles to more than the first is not kept, and one past the second is refused.
const COMPILED_BYTES: [usize; 2] = [2 << 20, 64 << 20];
/// A search takes memory for each group at each place in the pattern.
const MAX_GROUPS: usize = 100;
const COMPILE_STEPS: usize = 1000;

/// The patterns that a run has compiled. None for one that is not valid.
#[derive(Default)]
pub(crate) struct Patterns(RefCell<HashMap<Text, Option<Rc<Regex>>>>);

/// The pattern in the first argument, unless it is not valid.
pub(super) fn compile(call: Call<'_>) -> Result<Option<Rc<Regex>>> {
    let (pattern, mut kept) = (call.text(0), call.run.patterns.0.borrow_mut());
    if let Some(compiled) = kept.get(pattern) {
        return Ok(compiled.clone());
    }
    let too_large =
        || limit(format!("the pattern passes the limit of 64 KiB, {MAX_GROUPS} groups or 64 MiB compiled"));
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(too_large());
    }
    call.meter().spend(COMPILE_STEPS + pattern.len())?;
    let build = |respelt: &str, bytes| match RegexBuilder::new(respelt).size_limit(bytes).build() {
        Ok(regex) if regex.captures_len() > MAX_GROUPS => Err(too_large()),
        Ok(regex) => Ok(Some(Rc::new(regex))),
        Err(regex::Error::CompiledTooBig(_)) => Ok(None),
        Err(_) => Err(Error::unsupported("something in this pattern")),
    };
    let (respelt, [small, large]) = (str::from_utf8(pattern).ok().and_then(respell_pattern), COMPILED_BYTES);
    let compiled = respelt.as_ref().map(|respelt| build(respelt, small)).transpose()?.flatten();
    if let Some(respelt) = respelt.filter(|_| compiled.is_none()) {
        call.meter().spend(100 * COMPILE_STEPS)?;
        let is_affordable = |regex: &Rc<Regex>| regex.captures_len() <= MAX_GROUPS / 10;
        return build(&respelt, large)?.filter(is_affordable).ok_or_else(too_large).map(Some);
    }
    if kept.len() >= MAX_KEPT {
        kept.clear();
    }
    kept.insert(call.key(0), compiled.clone());
    Ok(compiled)
}

/// What was read last, which decides whether a repetition may follow.
#[derive(Clone, Copy, PartialEq)]
enum Last {
    Nothing,
    Item,
    Repetition,
}

struct Speller<'a> {
    rest: &'a str,
    out: String,
}

/// A regular expression of Go, as the crate `regex` would spell it. Nothing if Go would refuse it.
pub fn respell_pattern(pattern: &str) -> Option<String> {
    let (mut speller, mut last, mut depth) =
        (Speller { rest: pattern, out: String::new() }, Last::Nothing, 0usize);
    while let Some(c) = speller.rest.chars().next() {
        if let Some(repetition) = speller.repetition() {
            (last == Last::Item && repetition.is_ok()).then_some(())?;
            last = Last::Repetition;
            continue;
        }
        speller.next();
        last = if matches!(c, '(' | '|') { Last::Nothing } else { Last::Item };
        match c {
            '(' => depth += usize::from(speller.group()?),
            '[' => speller.class()?,
            '\\' => speller.escape()?,
            ')' | '|' | '.' | '^' | '$' => {
                depth = depth.checked_sub((c == ')').into())?;
                speller.out.push(c);
            }
            _ => speller.literal(c),
        }
    }
    (depth == 0).then_some(speller.out)
}

impl<'a> Speller<'a> {
    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        characters.next().inspect(|_| self.rest = characters.as_str())
    }

    fn take(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).inspect(|rest| self.rest = rest).is_some()
    }

    fn until(&mut self, end: &str) -> Option<&'a str> {
        self.rest.split_once(end).inspect(|(_, rest)| self.rest = rest).map(|(taken, _)| taken)
    }

    fn literal(&mut self, c: char) {
        self.out.push_str(&regex::escape(c.encode_utf8(&mut [0; 4])));
    }

    /// Copies a repetition, if one comes next. It is an error if its counts are out of bounds.
    fn repetition(&mut self) -> Option<Result<(), ()>> {
        let count = |text: &str| text.parse::<u64>().ok().filter(|count| count.to_string() == text);
        let (length, is_valid) = match self.rest.chars().next()? {
            '*' | '+' | '?' => (1, true),
            '{' => {
                let counts = self.rest[1..].split(|c: char| !c.is_ascii_digit() && c != ',').next()?;
                self.rest[1 + counts.len()..].strip_prefix('}')?;
                let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
                let (least, most) = (count(least)?, count(if most.is_empty() { least } else { most })?);
                (counts.len() + 2, least <= most && most <= 1000)
            }
            _ => return None,
        };
        let (repetition, rest) =
            self.rest.split_at(length + usize::from(self.rest[length..].starts_with('?')));
        (self.out, self.rest) = (std::mem::take(&mut self.out) + repetition, rest);
        Some(if is_valid { Ok(()) } else { Err(()) })
    }

    /// After a `(`. Says whether a group was opened, and not only a flag set.
    fn group(&mut self) -> Option<bool> {
        self.out.push('(');
        if self.take("?P<") || self.take("?<") {
            let is_name =
                |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let name = self.until(">").filter(is_name)?;
            _ = write!(self.out, "?P<{name}>");
        } else if self.take("?") {
            let flags =
                self.rest.split([':', ')']).next().filter(|it| it.chars().all(|c| "imsU-".contains(c)))?;
            self.rest = &self.rest[flags.len()..];
            let end = self.next().filter(|_| !flags.ends_with('-'))?;
            _ = write!(self.out, "?{flags}{end}");
            return Some(end == ':');
        }
        Some(true)
    }

    /// After a backslash, outside a class.
    fn escape(&mut self) -> Option<()> {
        if self.take("Q") {
            let quoted = self.until("\\E").unwrap_or_else(|| std::mem::take(&mut self.rest));
            quoted.chars().for_each(|c| self.literal(c));
        } else if let Some(mark) = ["A", "z", "b", "B"].into_iter().find(|mark| self.take(mark)) {
            _ = write!(self.out, "(?-u:\\{mark})");
        } else if !self.named_class()? {
            let character = self.escaped_character()?;
            self.literal(character);
        }
        Some(())
    }

    /// After a backslash. Says whether a class such as `\d` or `\pL` stood there.
    fn named_class(&mut self) -> Option<bool> {
        let Some(letter) = self.rest.chars().next().filter(|c| "dDwWsSpP".contains(*c)) else {
            return Some(false);
        };
        self.next();
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9".to_owned(),
            'w' => "0-9A-Za-z_".to_owned(),
            's' => r"\t\n\f\r\x20".to_owned(),
            _ if self.take("{^") => format!("\\P{{{}}}", self.until("}")?),
            _ if self.take("{") => format!("\\p{{{}}}", self.until("}")?),
            _ => format!("\\p{}", self.next()?),
        };
        _ = write!(self.out, "[{}{members}]", if letter.is_uppercase() { "^" } else { "" });
        Some(true)
    }

    fn escaped_character(&mut self) -> Option<char> {
        let octal = self.rest.bytes().take(3).take_while(|digit| matches!(digit, b'0'..=b'7')).count();
        // A single digit but zero would refer back to a group, which Go does not have.
        let (digits, radix) = if octal > 1 || self.rest.starts_with('0') {
            (self.rest.split_at_checked(octal).inspect(|(_, rest)| self.rest = rest)?.0, 8)
        } else if self.take("x{") {
            (self.until("}")?, 16)
        } else if self.take("x") {
            (self.rest.split_at_checked(2).inspect(|(_, rest)| self.rest = rest)?.0, 16)
        } else {
            let c = self.next()?;
            let control = "afnrtv".chars().zip("\x07\x0c\n\r\t\x0b".chars()).find(|(name, _)| *name == c);
            return control
                .map(|(_, control)| control)
                .or(Some(c).filter(|c| c.is_ascii() && !c.is_alphanumeric()));
        };
        char::from_u32(u32::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?)
    }

    /// After a `[`.
    fn class(&mut self) -> Option<()> {
        const POSIX: &str =
            "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
        let opening = if self.take("^") { "[^" } else { "[" };
        self.out.push_str(opening);
        let mut is_first = true;
        while std::mem::take(&mut is_first) || !self.take("]") {
            if self.rest.strip_prefix("[:").is_some_and(|rest| rest.contains(":]")) && self.take("[:") {
                let name = self
                    .until(":]")
                    .filter(|name| POSIX.split(' ').any(|it| it == name.trim_start_matches('^')))?;
                _ = write!(self.out, "[:{name}:]");
                continue;
            }
            let is_escaped = self.take("\\");
            if is_escaped && self.named_class()? {
                continue;
            }
            let low = if is_escaped { self.escaped_character() } else { self.next() }?;
            self.literal(low);
            if !self.rest.starts_with("-]") && self.take("-") {
                let high = if self.take("\\") { self.escaped_character() } else { self.next() }
                    .filter(|high| *high >= low)?;
                self.out.push('-');
                self.literal(high);
            }
        }
        self.out.push(']');
        Some(())
    }
}
