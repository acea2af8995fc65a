//! Go's durations, which are nanoseconds.

use super::{convert::nearest_int, dates::between};
use crate::{Call, Function, Param::Any, Result, Type, Value, types, unicode};

pub(super) const SECOND: i64 = 1_000_000_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

pub(crate) static DURATION: Type = Type {
    methods: &[
        Function::new("String", &[], |call| Ok(text(call.int(0)).into())),
        Function::new("Hours", &[], |call| counted(call, HOUR)),
        Function::new("Minutes", &[], |call| counted(call, MINUTE)),
        Function::new("Seconds", &[], |call| counted(call, SECOND)),
        Function::new("Milliseconds", &[], |call| Ok(Value::int64(call.int(0) / 1_000_000))),
        Function::new("Microseconds", &[], |call| Ok(Value::int64(call.int(0) / 1000))),
        Function::new("Nanoseconds", &[], |call| Ok(Value::int64(call.int(0)))),
    ],
    missing_methods: "Abs Round Truncate",
    stringer: Some(|value| text(value.as_int().unwrap_or_default())),
    ..Type::new("time.Duration", "int64")
};

// Of the numbers, both take only an `int64`. Any other counts as zero.
pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("duration", &[Any], |call| {
        let seconds = call.any(0).as_text().map_or_else(|| int64(call.any(0)), nearest_int);
        Ok(text(seconds.wrapping_mul(SECOND)).into())
    }),
    Function::new("durationRound", &[Any], |call| {
        let size = match call.any(0) {
            Value::Text(text) => parse(text).unwrap_or_default(),
            Value::Time(time) => between(time.timestamp(), call.run.dice.now()),
            other => int64(other),
        };
        let units =
            [(365 * DAY, "y"), (30 * DAY, "mo"), (DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (SECOND, "s")];
        let unit = units.into_iter().find(|(unit, _)| size.saturating_abs() > *unit);
        Ok(unit
            .map_or_else(|| "0s".into(), |(unit, name)| format!("{}{name}", size.saturating_abs() / unit))
            .into())
    }),
];

fn int64(value: &Value) -> i64 {
    value.as_int().filter(|_| value.of_type().name == types::INT64.name).unwrap_or_default()
}

fn counted(call: Call<'_>, unit: i64) -> Result<Value> {
    Ok(((call.int(0) / unit) as f64 + (call.int(0) % unit) as f64 / unit as f64).into())
}

/// Such as `1h0m1.5s` or `20ms`.
pub(super) fn text(nanoseconds: i64) -> String {
    let (sign, size) = (if nanoseconds < 0 { "-" } else { "" }, nanoseconds.unsigned_abs());
    let decimal = |amount: u64, places: u32| {
        let text =
            format!("{}.{:02$}", amount / 10u64.pow(places), amount % 10u64.pow(places), places as usize);
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    let (hours, minutes, seconds) =
        (size / HOUR as u64, size / MINUTE as u64 % 60, decimal(size % MINUTE as u64, 9));
    match size {
        1..1000 => format!("{sign}{size}ns"),
        1000..1_000_000 => format!("{sign}{}µs", decimal(size, 3)),
        1_000_000..1_000_000_000 => format!("{sign}{}ms", decimal(size, 6)),
        _ if hours > 0 => format!("{sign}{hours}h{minutes}m{seconds}s"),
        _ if minutes > 0 => format!("{sign}{minutes}m{seconds}s"),
        _ => format!("{sign}{seconds}s"),
    }
}

/// Reads such a text as `-1.5h30m`.
pub(super) fn parse(text: &[u8]) -> Option<i64> {
    let text = unicode::lossy(text);
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(&text);
    if matches!(rest, "" | "0") {
        return rest.parse().ok();
    }
    let (is_numeric, mut total) = (|c: char| c == '.' || c.is_ascii_digit(), 0i64);
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let unit = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => 1000,
            "ms" => 1_000_000,
            "s" => SECOND,
            "m" => MINUTE,
            "h" => HOUR,
            _ => return None,
        };
        number.parse::<f64>().ok()?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let fraction = fraction.get(..18).unwrap_or(fraction);
        let [whole, digits] = [whole, fraction].map(|digits| format!("0{digits}").parse::<i64>().ok());
        let part = (digits? as f64 * (unit as f64 / 10f64.powi(fraction.len() as i32))) as i64;
        (total, rest) = (total.checked_add(whole?.checked_mul(unit)?.checked_add(part)?)?, after);
    }
    Some(if text.starts_with('-') { -total } else { total })
}
