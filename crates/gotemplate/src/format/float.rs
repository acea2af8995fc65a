//! The digits of a float, as `strconv.FormatFloat` gives them.

/// With as few digits as give the number back, and an exponent from a million on. This is how `%v` prints it.
pub fn shortest_float(number: f64) -> String {
    match number {
        f64::INFINITY => "+Inf".into(),
        f64::NEG_INFINITY => "-Inf".into(),
        _ if number.is_nan() => "NaN".into(),
        _ => general(number, None),
    }
}

/// `%e`, of a finite number.
pub(super) fn scientific(number: f64, precision: usize) -> String {
    let (digits, power) = parts(number, Some(precision));
    format!("{digits}e{power:+03}")
}

/// `%g`, of a finite number.
pub(super) fn general(number: f64, precision: Option<usize>) -> String {
    let precision = precision.map(|precision| precision.max(1));
    let (digits, power) = parts(number, precision.map(|precision| precision - 1));
    let digits =
        if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { &digits };
    if power < -4 || power >= precision.unwrap_or(6) as i64 {
        return format!("{digits}e{power:+03}");
    }
    let count = digits.bytes().filter(u8::is_ascii_digit).count() as i64;
    match precision {
        Some(_) => format!("{number:.*}", (count - 1 - power).max(0) as usize),
        None => number.to_string(),
    }
}

fn parts(number: f64, decimals: Option<usize>) -> (String, i64) {
    let text = decimals.map_or_else(|| format!("{number:e}"), |decimals| format!("{number:.decimals$e}"));
    let (digits, power) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.to_owned(), power.parse().unwrap_or_default())
}
