//! Dates, and the methods of `time.Time`.

use jiff::{SignedDuration, Timestamp, ToSpan, Zoned, civil, tz::TimeZone};

use super::{
    DURATION,
    duration::{self, SECOND},
    layout::{MONTHS, WEEKDAYS, format_time, parse_time},
};
use crate::{
    Call, Error, Function,
    Param::{self, Any, Int, Text},
    Result, Type, Value, unicode,
};

const MOMENT: Param = Param::Named("time.Time");
const DAY_LAYOUT: &[u8] = b"2006-01-02";

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("now", &[], |call| Ok(call.run.dice.now().to_zoned(TimeZone::system()).into())),
    Function::new("date", &[Text, Any], |call| written(call, call.text(0), 1, b"Local")),
    Function::new("dateInZone date_in_zone", &[Text, Any, Text], |call| {
        written(call, call.text(0), 1, call.text(2))
    }),
    Function::new("htmlDate", &[Any], |call| written(call, DAY_LAYOUT, 0, b"Local")),
    Function::new("htmlDateInZone", &[Any, Text], |call| written(call, DAY_LAYOUT, 0, call.text(1))),
    Function::new("unixEpoch", &[MOMENT], |call| Ok(since_1970(call, SECOND).to_string().into())),
    Function::new("ago", &[Any], |call| {
        let nanoseconds = between(moment(call, 0)?, call.run.dice.now());
        let rounded =
            nanoseconds.checked_add(SECOND / 2 * nanoseconds.signum()).map(|it| it / SECOND * SECOND);
        Ok(duration::text(rounded.unwrap_or(nanoseconds)).into())
    }),
    Function::new("dateModify date_modify", &[Text, MOMENT], |call| {
        later(&time(call, 1), duration::parse(call.text(0)).unwrap_or_default())
    }),
    Function::new("mustDateModify must_date_modify", &[Text, MOMENT], |call| {
        later(
            &time(call, 1),
            duration::parse(call.text(0)).ok_or_else(|| Error::invalid("the text is no duration"))?,
        )
    }),
    Function::new("toDate", &[Text, Text], |call| {
        Ok(parse_time(call.text(0), call.text(1))?.unwrap_or_else(zero).into())
    }),
    Function::new("mustToDate", &[Text, Text], |call| {
        Ok(parse_time(call.text(0), call.text(1))?
            .ok_or_else(|| Error::invalid("the text does not fit the layout"))?
            .into())
    }),
];

pub(crate) static TIME: Type = Type {
    methods: &[
        Function::new("String", &[], |call| Ok(describe(call.any(0)).into())),
        Function::new("Format", &[Text], |call| formatted(call, &time(call, 0), call.text(1))),
        Function::new("Unix", &[], |call| Ok(Value::int64(since_1970(call, SECOND)))),
        Function::new("UnixMilli", &[], |call| Ok(Value::int64(since_1970(call, 1_000_000)))),
        Function::new("UnixMicro", &[], |call| Ok(Value::int64(since_1970(call, 1000)))),
        Function::new("UnixNano", &[], |call| Ok(Value::int64(since_1970(call, 1)))),
        Function::new("Year", &[], |call| Ok(Value::int(time(call, 0).year().into()))),
        Function::new("Month", &[], |call| Ok(Value::Int(time(call, 0).month().into(), &MONTH))),
        Function::new("Day", &[], |call| Ok(Value::int(time(call, 0).day().into()))),
        Function::new("YearDay", &[], |call| Ok(Value::int(time(call, 0).day_of_year().into()))),
        Function::new("Weekday", &[], |call| {
            Ok(Value::Int(time(call, 0).weekday().to_sunday_zero_offset().into(), &WEEKDAY))
        }),
        Function::new("Hour", &[], |call| Ok(Value::int(time(call, 0).hour().into()))),
        Function::new("Minute", &[], |call| Ok(Value::int(time(call, 0).minute().into()))),
        Function::new("Second", &[], |call| Ok(Value::int(time(call, 0).second().into()))),
        Function::new("Nanosecond", &[], |call| Ok(Value::int(time(call, 0).subsec_nanosecond().into()))),
        Function::new("UTC", &[], |call| Ok(time(call, 0).with_time_zone(TimeZone::UTC).into())),
        Function::new("Local", &[], |call| Ok(time(call, 0).with_time_zone(TimeZone::system()).into())),
        Function::new("IsZero", &[], |call| Ok((time(call, 0) == zero()).into())),
        Function::new("Equal", &[MOMENT], |call| Ok((time(call, 0) == time(call, 1)).into())),
        Function::new("Before", &[MOMENT], |call| Ok((time(call, 0) < time(call, 1)).into())),
        Function::new("After", &[MOMENT], |call| Ok((time(call, 0) > time(call, 1)).into())),
        Function::new("Sub", &[MOMENT], |call| {
            Ok(Value::Int(between(moment(call, 1)?, moment(call, 0)?), &DURATION))
        }),
        Function::new("Add", &[Param::Named("time.Duration")], |call| later(&time(call, 0), call.int(1))),
        Function::new("Truncate", &[Param::Named("time.Duration")], |call| {
            let since_zero = time(call, 0).duration_since(&zero()).as_nanos();
            later(&time(call, 0), -(since_zero.rem_euclid(call.int(1).max(1).into()) as i64))
        }),
        Function::new("AddDate", &[Int, Int, Int], |call| {
            add_date(call).map(Value::from).map_err(|_| out_of_range())
        }),
    ],
    missing_methods: "AppendFormat Clock Compare Date GoString ISOWeek In IsDST Location MarshalJSON MarshalText \
                      Round Zone ZoneBounds",
    stringer: Some(describe),
    ..Type::new("time.Time", "struct")
};

static MONTH: Type = Type {
    methods: &[Function::new("String", &[], |call| Ok(name(&MONTHS, 1, call.any(0)).into()))],
    stringer: Some(|value| name(&MONTHS, 1, value)),
    ..Type::new("time.Month", "int")
};

static WEEKDAY: Type = Type {
    methods: &[Function::new("String", &[], |call| Ok(name(&WEEKDAYS, 0, call.any(0)).into()))],
    stringer: Some(|value| name(&WEEKDAYS, 0, value)),
    ..Type::new("time.Weekday", "int")
};

fn name(names: &[&str], first: i64, value: &Value) -> String {
    value.as_int().and_then(|number| names.get((number - first) as usize)).copied().unwrap_or_default().into()
}

fn describe(value: &Value) -> String {
    let Value::Time(time) = value else { return String::new() };
    unicode::lossy(&format_time(time, b"2006-01-02 15:04:05.999999999 -0700 MST")).into()
}

fn zero() -> Zoned {
    civil::date(1, 1, 1).to_zoned(TimeZone::UTC).unwrap_or_default()
}

fn out_of_range() -> Error {
    Error::unsupported("a date beyond the year 9999")
}

fn time(call: Call<'_>, index: usize) -> Zoned {
    if let Value::Time(time) = call.any(index) { Zoned::clone(time) } else { zero() }
}

/// An integer counts seconds since 1970. Anything else, even a `float64`, means now.
fn moment(call: Call<'_>, index: usize) -> Result<Timestamp> {
    match call.any(index) {
        Value::Time(time) => Ok(time.timestamp()),
        Value::Int(seconds, of_type) if of_type.name.starts_with("int") => {
            Timestamp::from_second(*seconds).map_err(|_| out_of_range())
        }
        _ => Ok(call.run.dice.now()),
    }
}

fn since_1970(call: Call<'_>, unit: i64) -> i64 {
    time(call, 0).timestamp().as_nanosecond().div_euclid(unit.into()) as i64
}

/// In nanoseconds, of which Go holds at most 292 years.
pub(super) fn between(start: Timestamp, end: Timestamp) -> i64 {
    end.duration_since(start).as_nanos().clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

fn formatted(call: Call<'_>, time: &Zoned, layout: &[u8]) -> Result<Value> {
    call.meter().fit(layout.len() * 3).map(|()| format_time(time, layout).into())
}

/// A zone that is not known is UTC.
fn written(call: Call<'_>, layout: &[u8], index: usize, zone: &[u8]) -> Result<Value> {
    let zone = match &*unicode::lossy(zone) {
        "Local" => TimeZone::system(),
        name => {
            TimeZone::get(name).ok().filter(|zone| zone.iana_name() == Some(name)).unwrap_or(TimeZone::UTC)
        }
    };
    formatted(call, &moment(call, index)?.to_zoned(zone), layout)
}

fn later(time: &Zoned, nanoseconds: i64) -> Result<Value> {
    time.checked_add(SignedDuration::from_nanos(nanoseconds)).map(Value::from).map_err(|_| out_of_range())
}

/// A day that the new month lacks runs over into the next.
fn add_date(call: Call<'_>) -> Result<Zoned, jiff::Error> {
    let time = time(call, 0);
    let month = time.date().first_of_month().checked_add(0.years().try_years(call.int(1))?)?;
    let month = month.checked_add(0.months().try_months(call.int(2))?)?;
    let day = month.checked_add(0.days().try_days(call.int(3).saturating_add(i64::from(time.day()) - 1))?)?;
    day.to_datetime(time.time()).to_zoned(time.time_zone().clone())
}
