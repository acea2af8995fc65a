//! How Go's YAML libraries choose to write a string.

use jiff::civil;

use crate::read::Scalar;

/// The four ways to write a string.
#[derive(Clone, Copy, PartialEq)]
pub enum Quoting {
    /// As it is.
    Plain,
    /// In single quotes.
    Single,
    /// In double quotes, with escapes.
    Double,
    /// As a block after `|`.
    Literal,
}

/// Whether YAML 1.1 ends a line there.
pub fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// Go's library leaves out all that takes four bytes, such as emoji.
pub fn is_printable(c: char, is_v3: bool) -> bool {
    matches!(c, '\n' | ' '..='~' | '\u{a0}'..='\u{fefe}' | '\u{ff00}'..='\u{fffd}') || c == '\t' && is_v3
}

impl Quoting {
    /// The choice of version 3 of the library, or else of version 2.
    pub fn of(text: &str, is_v3: bool) -> Self {
        let has_pair = |is_pair: fn(char, char) -> bool| {
            text.chars().zip(text.chars().skip(1)).any(|(a, b)| is_pair(a, b))
        };
        let has_break = text.contains(is_break);
        if !text.chars().all(|c| is_printable(c, is_v3))
            || has_break && has_pair(|a, b| a == ' ' && is_break(b))
        {
            return Self::Double;
        }
        if text.contains('\n') {
            return if text.ends_with(' ') { Self::Double } else { Self::Literal };
        }
        let is_other_type =
            !matches!(Scalar::of(text), Scalar::Text) || is_base_60(text) || is_timestamp(text).is_some();
        if is_other_type || text.contains('\t') || has_break && has_pair(|a, b| is_break(a) && b == ' ') {
            return Self::Double;
        }
        let starts_specially = match text.as_bytes() {
            [b'-' | b'?'] | [b'-' | b'?', b' ', ..] | [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..] => true,
            bytes => bytes.first().is_some_and(|first| b" #,[]{}&*!|>'\"%@`".contains(first)),
        };
        let has_mark = text.ends_with([' ', ':'])
            || text.as_bytes().windows(2).any(|pair| matches!(pair, b": " | b" #"));
        if starts_specially || has_mark || has_break { Self::Single } else { Self::Plain }
    }
}

/// Such as `1:30`, which is a number in YAML 1.1.
fn is_base_60(text: &str) -> bool {
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
    let text = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let is_place = |place: &str| matches!(place.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']);
    text.starts_with(|c: char| c.is_ascii_digit())
        && is_digits(fraction)
        && whole
            .split_once(':')
            .is_some_and(|(first, places)| is_digits(first) && places.split(':').all(is_place))
}

/// A date, perhaps with a time: after a `T` and then with a zone, or after a space and then with none.
fn is_timestamp(text: &str) -> Option<()> {
    let (year, rest) =
        text.split_at_checked(4).filter(|(year, _)| year.bytes().all(|byte| byte.is_ascii_digit()))?;
    let (day, time) =
        rest.strip_prefix('-').map(|rest| rest.split_at(rest.find(['T', 't', ' ']).unwrap_or(rest.len())))?;
    let [month, day] = numbers(day, '-')?;
    civil::Date::new(year.parse().ok()?, month, day).ok()?;
    let time = match time.split_at_checked(1) {
        None => return Some(()),
        Some((" ", time)) => time.trim_start_matches(' '),
        Some((_, time)) => time.strip_suffix('Z').or_else(|| {
            let (time, zone) = time.rsplit_once(['+', '-'])?;
            numbers(zone, ':')
                .filter(|[hours, minutes]| zone.len() == 5 && *hours <= 24 && *minutes <= 60)
                .and(Some(time))
        })?,
    };
    let (time, fraction) = time.split_once(['.', ',']).unwrap_or((time, "0"));
    let [hour, minute, second] = numbers(time, ':')?;
    let is_fraction = !fraction.is_empty() && fraction.bytes().all(|byte| byte.is_ascii_digit());
    (is_fraction && hour < 24 && minute < 60 && second < 60).then_some(())
}

fn numbers<const N: usize>(text: &str, separator: char) -> Option<[i8; N]> {
    let number = |part: &str| part.parse().ok().filter(|_| part.len() <= 2 && !part.starts_with(['+', '-']));
    text.split(separator).map(number).collect::<Option<Vec<_>>>()?.try_into().ok()
}

/// How a character that may not stand within double quotes is written there.
pub fn escape(character: char) -> String {
    let mut short = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{a0}\u{2028}\u{2029}"
        .chars()
        .zip("0abtnvfre\"\\N_LP".chars());
    match (short.find(|(known, _)| *known == character), u32::from(character)) {
        (Some((_, letter)), _) => format!("\\{letter}"),
        (None, code @ ..=0xff) => format!("\\x{code:02X}"),
        (None, code @ ..=0xffff) => format!("\\u{code:04X}"),
        (None, code) => format!("\\U{code:08X}"),
    }
}
