//! Reading a format, with Go's ways of complaining about a bad one.

use std::{io::Write, mem};

use super::{Flags, Printer};
use crate::{Meter, Result, Value, unicode};

/// Go's own limit on a width, a precision and an index.
const MAX_NUMBER: usize = 1_000_000;

pub(crate) fn printf(format: &[u8], arguments: &[Value], meter: &Meter) -> Result<Vec<u8>> {
    let printer = Printer::new(meter);
    let mut state =
        Format { printer, rest: format, arguments, next: 0, is_reordered: false, has_bad_index: false };
    while let Some(percent) = memchr::memchr(b'%', state.rest) {
        let (before, directive) = state.rest.split_at(percent);
        state.printer.out.extend_from_slice(before);
        state.rest = directive.get(1..).unwrap_or_default();
        state.directive()?;
    }
    state.finish()
}

struct Format<'a> {
    printer: Printer<'a>,
    rest: &'a [u8],
    arguments: &'a [Value],
    /// The argument that the next verb takes.
    next: usize,
    is_reordered: bool,
    has_bad_index: bool,
}

impl Format<'_> {
    fn take(&mut self, byte: u8) -> bool {
        self.rest.strip_prefix(&[byte]).inspect(|rest| self.rest = rest).is_some()
    }

    fn directive(&mut self) -> Result<()> {
        // An index that is never closed is searched for to the end.
        self.printer.meter.scan(if self.has_bad_index { self.rest.len() } else { 0 })?;
        self.has_bad_index = false;
        let mut flags = self.flags();
        let Some((verb, bytes)) = unicode::characters(self.rest).next() else {
            self.printer.out.extend(b"%!(NOVERB)");
            return Ok(());
        };
        self.rest = self.rest.get(bytes.len()..).unwrap_or_default();
        match self.arguments.get(self.next) {
            _ if verb == '%' => self.printer.out.push(b'%'),
            _ if self.has_bad_index => _ = write!(self.printer.out, "%!{verb}(BADINDEX)"),
            None => _ = write!(self.printer.out, "%!{verb}(MISSING)"),
            Some(argument) => {
                if matches!(verb, 'v' | 'w') {
                    (flags.is_go_syntax, flags.names_fields) =
                        (mem::take(&mut flags.sharp), mem::take(&mut flags.plus));
                }
                (self.printer.flags, self.next) = (flags, self.next + 1);
                self.printer.value(argument, verb, 0)?;
            }
        }
        self.printer.meter.fit(self.printer.out.len())
    }

    fn flags(&mut self) -> Flags {
        let mut flags = Flags::default();
        while let [flag, rest @ ..] = self.rest {
            match flag {
                b'#' => flags.sharp = true,
                b'0' => flags.zero = true,
                b'+' => flags.plus = true,
                b'-' => flags.minus = true,
                b' ' => flags.space = true,
                _ => break,
            }
            self.rest = rest;
        }
        let mut follows_index = self.index();
        if self.take(b'*') {
            let width = self.starred("%!(BADWIDTH)", |_| true);
            flags.minus |= width.is_some_and(i64::is_negative);
            (flags.width, follows_index) = (width.map(|width| width.unsigned_abs() as usize), false);
        } else {
            flags.width = self.number();
            self.has_bad_index |= follows_index && flags.width.is_some();
        }
        if self.rest.len() > 1 && self.take(b'.') {
            self.has_bad_index |= follows_index;
            follows_index = self.index();
            if self.take(b'*') {
                let precision = self.starred("%!(BADPREC)", |precision| precision >= 0);
                (flags.precision, follows_index) = (precision.map(|precision| precision as usize), false);
            } else {
                flags.precision = self.number().or(Some(0));
            }
        }
        if !follows_index {
            self.index();
        }
        flags
    }

    fn number(&mut self) -> Option<usize> {
        let mut number = None;
        while let [digit @ b'0'..=b'9', rest @ ..] = self.rest {
            if number > Some(MAX_NUMBER) {
                self.rest = &[];
                return None;
            }
            (number, self.rest) = (Some(number.unwrap_or(0) * 10 + usize::from(digit - b'0')), rest);
        }
        number
    }

    /// The argument that a `*` stands for.
    fn starred(&mut self, complaint: &str, is_fit: fn(i64) -> bool) -> Option<i64> {
        let number = self.arguments.get(self.next).inspect(|_| self.next += 1).and_then(Value::as_int);
        let number = number.filter(|number| number.unsigned_abs() <= MAX_NUMBER as u64 && is_fit(*number));
        self.printer.out.extend(complaint.bytes().filter(|_| number.is_none()));
        number
    }

    /// Reads `[n]`, and says whether there was one.
    fn index(&mut self) -> bool {
        if !self.take(b'[') {
            return false;
        }
        self.is_reordered = true;
        let end = memchr::memchr(b']', self.rest).filter(|_| self.rest.len() > 1);
        let digits = end.and_then(|end| self.rest.split_off(..=end)?.split_last()).map(|(_, digits)| digits);
        let digits = digits.filter(|digits| digits.iter().all(u8::is_ascii_digit));
        let index = digits.and_then(|digits| str::from_utf8(digits).ok()?.parse::<usize>().ok());
        match index.filter(|index| (1..=self.arguments.len()).contains(index)) {
            Some(index) => self.next = index - 1,
            None => self.has_bad_index = true,
        }
        index.is_some()
    }

    fn finish(self) -> Result<Vec<u8>> {
        let Self { mut printer, rest, arguments, next, is_reordered, .. } = self;
        printer.out.extend_from_slice(rest);
        let extra = arguments.get(next..).filter(|extra| !is_reordered && !extra.is_empty());
        printer.flags = Flags::default();
        for (index, argument) in extra.into_iter().flatten().enumerate() {
            printer.out.extend_from_slice(if index == 0 { b"%!(EXTRA " } else { b", " });
            if !argument.is_nil() {
                _ = write!(printer.out, "{}=", argument.of_type().name);
            }
            printer.value(argument, 'v', 0)?;
        }
        printer.out.extend(extra.map(|_| b')'));
        Ok(printer.out)
    }
}
