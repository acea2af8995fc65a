//! Go's layouts of dates, which spell out one moment: `Mon Jan 2 15:04:05 MST 2006`.

use std::io::Write;

use jiff::{
    Zoned, civil,
    tz::{Offset, TimeZone},
};

use crate::{Error, Result};

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const WEEKDAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Year,
    ShortYear,
    Month,
    Day,
    YearDay,
    Hour,
    ShortHour,
    Minute,
    Second,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Literal,
    /// Its width is that of its spelling, and it is filled with zeros unless that starts with `_`.
    Number(Unit),
    MonthName,
    WeekdayName,
    Noon,
    ZoneName,
    Offset,
    Fraction,
}

/// Of those that start alike, the longest comes first.
const PARTS: [(&str, Part); 8] = [
    ("January Jan", Part::MonthName),
    ("Monday Mon", Part::WeekdayName),
    ("MST", Part::ZoneName),
    ("PM pm", Part::Noon),
    ("-070000 -07:00:00 -0700 -07:00 -07 Z070000 Z07:00:00 Z0700 Z07:00 Z07", Part::Offset),
    ("2006", Part::Number(Unit::Year)),
    ("15", Part::Number(Unit::Hour)),
    ("002 __2", Part::Number(Unit::YearDay)),
];
const NUMBERS: [(&str, Unit); 6] = [
    ("01 1", Unit::Month),
    ("02 _2 2", Unit::Day),
    ("03 3", Unit::ShortHour),
    ("04 4", Unit::Minute),
    ("05 5", Unit::Second),
    ("06", Unit::ShortYear),
];

/// Each part of a layout, with its spelling.
fn parts(mut layout: &[u8]) -> impl Iterator<Item = (Part, &[u8])> + Clone {
    std::iter::from_fn(move || {
        let numbers = NUMBERS.into_iter().map(|(spellings, unit)| (spellings, Part::Number(unit)));
        let mut known =
            PARTS.into_iter().chain(numbers).flat_map(|(all, part)| all.split(' ').map(move |it| (part, it)));
        let (part, length) = match layout {
            [b'.' | b',', digit @ (b'0' | b'9'), ..] => {
                let length = 1 + layout[1..].iter().take_while(|byte| *byte == digit).count();
                if layout.get(length).is_some_and(u8::is_ascii_digit) {
                    (Part::Literal, 1)
                } else {
                    (Part::Fraction, length)
                }
            }
            _ if layout.starts_with(b"_2006") => (Part::Literal, 1),
            _ => match known.find(|(_, spelling)| layout.starts_with(spelling.as_bytes())) {
                // `Janet` and `Month` are words.
                Some((_, "Jan" | "Mon")) if layout.get(3).is_some_and(u8::is_ascii_lowercase) => {
                    (Part::Literal, 1)
                }
                found => found.map_or((Part::Literal, 1), |(part, spelling)| (part, spelling.len())),
            },
        };
        Some((part, layout.split_off(..length)?))
    })
}

/// A name in full, or its first three letters if the layout has only those.
fn name_as<'a>(name: &'a str, spelling: &[u8]) -> &'a [u8] {
    &name.as_bytes()[..if spelling.len() == 3 { 3 } else { name.len() }]
}

pub(crate) fn format_time(time: &Zoned, layout: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    for (part, spelling) in parts(layout) {
        match part {
            Part::Literal => out.extend(spelling),
            Part::Number(unit) => {
                let (number, width) = (number(time, unit), spelling.len());
                _ = match spelling[0] {
                    b'_' => write!(out, "{number:width$}"),
                    _ => write!(out, "{}{:0width$}", if number < 0 { "-" } else { "" }, number.abs()),
                };
            }
            Part::MonthName => out.extend(name_as(MONTHS[time.month() as usize - 1], spelling)),
            Part::WeekdayName => {
                out.extend(name_as(WEEKDAYS[time.weekday().to_sunday_zero_offset() as usize], spelling))
            }
            // `A` is as far before `P` as `a` is before `p`.
            Part::Noon => {
                out.extend([spelling[0] - if time.hour() < 12 { b'P' - b'A' } else { 0 }, spelling[1]])
            }
            Part::ZoneName if time.time_zone().to_fixed_offset().is_ok_and(|offset| !offset.is_zero()) => {
                write_offset(&mut out, time.offset().seconds(), b"-0700");
            }
            Part::ZoneName => {
                out.extend(time.time_zone().to_offset_info(time.timestamp()).abbreviation().bytes())
            }
            Part::Offset => write_offset(&mut out, time.offset().seconds(), spelling),
            Part::Fraction => {
                let digits = format!("{:09}", time.subsec_nanosecond());
                let digits = &digits[..(spelling.len() - 1).min(9)];
                let digits = if spelling[1] == b'9' { digits.trim_end_matches('0') } else { digits };
                out.extend((!digits.is_empty()).then_some(spelling[0]).into_iter().chain(digits.bytes()));
            }
        }
    }
    out
}

fn number(time: &Zoned, unit: Unit) -> i16 {
    match unit {
        Unit::Year => time.year(),
        Unit::ShortYear => time.year().max(0) % 100,
        Unit::Month => time.month().into(),
        Unit::Day => time.day().into(),
        Unit::YearDay => time.day_of_year(),
        Unit::Hour => time.hour().into(),
        Unit::ShortHour => (i16::from(time.hour()) + 11) % 12 + 1,
        Unit::Minute => time.minute().into(),
        Unit::Second => time.second().into(),
    }
}

fn write_offset(out: &mut Vec<u8>, seconds: i32, spelling: &[u8]) {
    if seconds == 0 && spelling[0] == b'Z' {
        return out.push(b'Z');
    }
    let size = seconds.abs();
    let mut digits =
        format!("{:02}{:02}{:02}", size / 3600, size / 60 % 60, size % 60).into_bytes().into_iter();
    out.push(if seconds < 0 { b'-' } else { b'+' });
    out.extend(
        spelling[1..].iter().filter_map(|mark| if *mark == b':' { Some(b':') } else { digits.next() }),
    );
}

/// Reads a time in the local zone, unless it names another. Nothing if the text does not fit the layout.
pub(super) fn parse_time(layout: &[u8], text: &[u8]) -> Result<Option<Zoned>> {
    let mut reading = Reading { rest: text, ..Reading::default() };
    let mut parts = parts(layout);
    while let Some((part, spelling)) = parts.next() {
        let is_universal = reading.rest.starts_with(b"UTC");
        if part == Part::ZoneName && !is_universal && reading.rest.first().is_some_and(u8::is_ascii_uppercase)
        {
            return Err(Error::unsupported("reading the name of a zone other than UTC"));
        }
        let next = || parts.clone().map(|(part, _)| part).find(|part| *part != Part::Literal);
        if reading.part(part, spelling).is_none() {
            return Ok(None);
        }
        // Seconds may have a fraction that the layout lacks.
        if part == Part::Number(Unit::Second) && next() != Some(Part::Fraction) {
            reading.fraction(None);
        }
    }
    Ok(reading.finish())
}

#[derive(Default)]
struct Reading<'a> {
    rest: &'a [u8],
    numbers: [Option<i16>; 9],
    nanosecond: i32,
    is_afternoon: Option<bool>,
    offset: Option<Offset>,
    follows_space: bool,
}

impl Reading<'_> {
    fn digits(&mut self, least: usize, most: usize) -> Option<i16> {
        let count = self.rest.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
        str::from_utf8(self.rest.split_off(..count)?).ok().filter(|_| count >= least)?.parse().ok()
    }

    fn take(&mut self, start: &[u8]) -> bool {
        self.rest.strip_prefix(start).inspect(|rest| self.rest = rest).is_some()
    }

    fn name(&mut self, names: &[&str], spelling: &[u8]) -> Option<i16> {
        let starts =
            |name: &[u8]| self.rest.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
        let (index, name) =
            (0..).zip(names.iter().map(|name| name_as(name, spelling))).find(|(_, name)| starts(name))?;
        self.rest.split_off(..name.len()).and(Some(index))
    }

    fn part(&mut self, part: Part, spelling: &[u8]) -> Option<()> {
        let follows_space = std::mem::replace(&mut self.follows_space, spelling == b" ");
        match part {
            // Any number of spaces stands for any other.
            Part::Literal if spelling == b" " => {
                (follows_space || self.rest.is_empty() || self.take(b" ")).then_some(())?;
                while self.take(b" ") {}
            }
            Part::Literal => self.take(spelling).then_some(())?,
            Part::Number(unit) => {
                let padding = spelling.iter().take_while(|byte| **byte == b'_').count();
                (0..padding).for_each(|_| _ = self.take(b" "));
                let least = if padding > 0 || unit == Unit::Hour { 1 } else { spelling.len() };
                let number = self.digits(least, spelling.len().max(2))?;
                let (unit, number) = match unit {
                    Unit::ShortYear => (Unit::Year, number + if number >= 69 { 1900 } else { 2000 }),
                    Unit::ShortHour => (Unit::Hour, Some(number).filter(|hour| *hour <= 12)?),
                    Unit::Month if !(1..=12).contains(&number) => return None,
                    Unit::Hour if number >= 24 => return None,
                    Unit::Minute | Unit::Second if number >= 60 => return None,
                    _ => (unit, number),
                };
                self.numbers[unit as usize] = Some(number);
            }
            Part::MonthName => self.numbers[Unit::Month as usize] = Some(1 + self.name(&MONTHS, spelling)?),
            Part::WeekdayName => _ = self.name(&WEEKDAYS, spelling)?,
            Part::Noon if self.take(spelling) => self.is_afternoon = Some(true),
            Part::Noon => {
                self.is_afternoon =
                    Some(self.take(if spelling == b"PM" { b"AM" } else { b"am" }).then_some(false)?)
            }
            Part::ZoneName => self.offset = Some(self.take(b"UTC").then_some(Offset::UTC)?),
            Part::Offset => self.offset = Some(self.offset(spelling)?),
            Part::Fraction if spelling[1] == b'9' => _ = self.fraction(None),
            Part::Fraction => self.fraction(Some(spelling.len() - 1))?,
        }
        Some(())
    }

    fn fraction(&mut self, length: Option<usize>) -> Option<()> {
        let [b'.' | b',', after @ ..] = self.rest else { return None };
        let count =
            after.iter().take(length.unwrap_or(usize::MAX)).take_while(|byte| byte.is_ascii_digit()).count();
        let (digits, rest) = after.split_at_checked(count).filter(|_| count >= length.unwrap_or(1))?;
        let nine = digits.iter().chain(b"000000000").take(9);
        (self.nanosecond, self.rest) = (nine.fold(0, |sum, digit| sum * 10 + i32::from(digit - b'0')), rest);
        Some(())
    }

    fn offset(&mut self, spelling: &[u8]) -> Option<Offset> {
        if spelling[0] == b'Z' && self.take(b"Z") {
            return Some(Offset::UTC);
        }
        let sign = if self.take(b"-") { -1 } else { self.take(b"+").then_some(1)? };
        let count = spelling.iter().filter(|byte| byte.is_ascii_digit()).count() / 2;
        let mut seconds = 0;
        for (unit, most) in [(3600, 24), (60, 60), (1, 60)].into_iter().take(count) {
            (unit == 3600 || !spelling.contains(&b':') || self.take(b":")).then_some(())?;
            seconds += unit * i32::from(self.digits(2, 2).filter(|number| *number <= most)?);
        }
        Offset::from_seconds(sign * seconds).ok()
    }

    fn finish(self) -> Option<Zoned> {
        let given = |unit: Unit| self.numbers[unit as usize];
        let small = |unit, default| i8::try_from(given(unit).unwrap_or(default)).ok();
        let mut date =
            civil::Date::new(given(Unit::Year).unwrap_or(0), small(Unit::Month, 1)?, small(Unit::Day, 1)?)
                .ok()?;
        if let Some(day) = given(Unit::YearDay) {
            date = date.with().day_of_year(day).build().ok()?;
            let agrees = |unit, number: i8| given(unit).is_none_or(|given| given == i16::from(number));
            (agrees(Unit::Month, date.month()) && agrees(Unit::Day, date.day())).then_some(())?;
        }
        let hour = match (small(Unit::Hour, 0)?, self.is_afternoon) {
            (hour @ ..12, Some(true)) => hour + 12,
            (12, Some(false)) => 0,
            (hour, _) => hour,
        };
        let time =
            civil::Time::new(hour, small(Unit::Minute, 0)?, small(Unit::Second, 0)?, self.nanosecond).ok()?;
        let zone = self.offset.map_or_else(TimeZone::system, TimeZone::fixed);
        date.to_datetime(time).to_zoned(zone).ok().filter(|_| self.rest.is_empty())
    }
}
