//! One number or string under one verb.

use std::io::Write;

use super::{Flags, Printer, float};
use crate::{Error, Result, unicode};

/// Rust's own formatting takes no more.
const MAX_PRECISION: usize = 60_000;

/// `strconv.Quote`, or with `is_ascii` its `QuoteToASCII`.
pub(crate) fn quote(out: &mut Vec<u8>, text: &[u8], mark: u8, is_ascii: bool) {
    out.push(mark);
    for (character, bytes) in unicode::characters(text) {
        let code = u32::from(character);
        match (character, bytes) {
            (_, [byte]) if *byte == mark || *byte == b'\\' => out.extend([b'\\', *byte]),
            (' '..='~', _) => out.extend_from_slice(bytes),
            ('\x07'..='\r', _) => out.extend([b'\\', b"abtnvfr"[code as usize - 7]]),
            (_, [byte]) => _ = write!(out, "\\x{byte:02x}"),
            _ if !is_ascii && unicode::is_printable(character) => out.extend_from_slice(bytes),
            (..='\u{ffff}', _) => _ = write!(out, "\\u{code:04x}"),
            _ => _ = write!(out, "\\U{code:08x}"),
        }
    }
    out.push(mark);
}

/// Each of these gives `false` if the verb is not for its type.
impl Printer<'_> {
    pub(super) fn pad(&mut self, text: &[u8]) {
        self.pad_with(text, if self.flags.zero && !self.flags.minus { b'0' } else { b' ' });
    }

    fn pad_with(&mut self, text: &[u8], filler: u8) {
        let missing =
            self.flags.width.map_or(0, |width| width.saturating_sub(unicode::characters(text).count()));
        let (before, after) = if self.flags.minus { (0, missing) } else { (missing, 0) };
        self.out.extend(std::iter::repeat_n(filler, before));
        self.out.extend_from_slice(text);
        self.out.extend(std::iter::repeat_n(filler, after));
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match self.flags {
            _ if is_negative => "-",
            Flags { plus: true, .. } => "+",
            Flags { space: true, .. } => " ",
            _ => "",
        }
    }

    /// How many digits fill the width, if it is to be filled with zeros.
    fn zero_filled(&self, sign: &str) -> usize {
        let Flags { zero, minus, width, .. } = self.flags;
        width.filter(|_| zero && !minus).unwrap_or_default().saturating_sub(sign.len())
    }

    pub(super) fn integer(&mut self, number: i64, verb: char) -> Result<bool> {
        let (size, Flags { sharp, plus, precision, .. }) = (number.unsigned_abs(), self.flags);
        let character =
            u32::try_from(number).ok().and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER);
        let (digits, prefix) = match verb {
            'v' | 'd' => (size.to_string(), ""),
            'b' => (format!("{size:b}"), "0b"),
            'o' | 'O' => (format!("{size:o}"), "0"),
            'x' => (format!("{size:x}"), "0x"),
            'X' => (format!("{size:X}"), "0X"),
            'U' if sharp || precision.is_some() => {
                return Err(Error::unsupported("%U with # or a precision"));
            }
            'c' | 'q' | 'U' => {
                let mut text = Vec::new();
                match verb {
                    'c' => text.extend(character.to_string().bytes()),
                    'q' => quote(&mut text, character.to_string().as_bytes(), b'\'', plus),
                    _ => text.extend(format!("U+{number:04X}").bytes()),
                }
                if verb == 'U' {
                    self.pad_with(&text, b' ')
                } else {
                    self.pad(&text)
                }
                return Ok(true);
            }
            _ => return Ok(false),
        };
        let sign = self.sign(number < 0);
        let digits =
            "0".repeat(precision.unwrap_or(self.zero_filled(sign)).saturating_sub(digits.len())) + &digits;
        let prefix = if !sharp || prefix == "0" && digits.starts_with('0') { "" } else { prefix };
        let text = [sign, if verb == 'O' { "0o" } else { "" }, prefix, &digits].concat();
        self.pad_with(if precision == Some(0) && number == 0 { b"" } else { text.as_bytes() }, b' ');
        Ok(true)
    }

    pub(super) fn float(&mut self, number: f64, verb: char) -> Result<bool> {
        let (size, Flags { sharp, precision, .. }) = (number.abs(), self.flags);
        if !"vgGeEfFbxX".contains(verb) {
            return Ok(false);
        }
        if sharp || "bxX".contains(verb) || precision > Some(MAX_PRECISION) {
            return Err(Error::unsupported("this format of a float64"));
        }
        let sign = self.sign(number.is_sign_negative() && !number.is_nan());
        if !number.is_finite() {
            let sign = if sign.is_empty() && !number.is_nan() { "+" } else { sign };
            self.pad_with([sign, if number.is_nan() { "NaN" } else { "Inf" }].concat().as_bytes(), b' ');
            return Ok(true);
        }
        let mut digits = match verb {
            'e' | 'E' => float::scientific(size, precision.unwrap_or(6)),
            'f' | 'F' => format!("{size:.*}", precision.unwrap_or(6)),
            _ => float::general(size, precision),
        };
        if verb.is_ascii_uppercase() {
            digits.make_ascii_uppercase();
        }
        let zeros = "0".repeat(self.zero_filled(sign).saturating_sub(digits.len()));
        self.pad_with([sign, &zeros, &digits].concat().as_bytes(), b' ');
        Ok(true)
    }

    pub(super) fn string(&mut self, text: &[u8], verb: char) -> Result<bool> {
        let Flags { sharp, plus, precision, is_go_syntax, .. } = self.flags;
        self.meter.scan(text.len())?;
        if matches!(verb, 'x' | 'X') {
            return self
                .hex(text.get(..precision.unwrap_or(usize::MAX)).unwrap_or(text), verb)
                .map(|()| true);
        }
        let kept = precision.map(|count| unicode::characters(text).take(count).map(|(_, it)| it.len()).sum());
        let text = kept.and_then(|length: usize| text.get(..length)).unwrap_or(text);
        let fits_backquotes = |text: &str| {
            !text.contains(|c| matches!(c, '\0'..='\x08' | '\n'..='\x1f' | '`' | '\x7f' | '\u{feff}'))
        };
        match verb {
            's' | 'v' if !is_go_syntax => self.pad(text),
            'q' if sharp && str::from_utf8(text).is_ok_and(fits_backquotes) => {
                self.pad(&[b"`", text, b"`"].concat())
            }
            'q' | 'v' => {
                let mut quoted = Vec::with_capacity(text.len() + 2);
                quote(&mut quoted, text, b'"', plus);
                self.pad(&quoted);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn hex(&mut self, bytes: &[u8], verb: char) -> Result<()> {
        let Flags { sharp, space, .. } = self.flags;
        self.meter.fit(bytes.len() * 2)?;
        let mut text = Vec::new();
        for (index, byte) in bytes.iter().enumerate() {
            let gap = if space && index > 0 { " " } else { "" };
            let prefix = if sharp && (space || index == 0) { "0x" } else { "" };
            _ = write!(text, "{gap}{prefix}{byte:02x}");
        }
        if verb == 'X' {
            text.make_ascii_uppercase();
        }
        self.pad(&text);
        Ok(())
    }
}
