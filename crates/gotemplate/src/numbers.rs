//! Reading numbers as Go's `strconv` does.

/// `ParseInt` with base 0: a prefix chooses the base, and a leading zero means octal.
pub(crate) fn parse_int(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    let is_misplaced = unsigned.starts_with('_') || digits.ends_with('_') || digits.contains("__");
    if is_misplaced || digits.contains('+') {
        return None;
    }
    let magnitude = i128::from(u64::from_str_radix(&digits.replace('_', ""), radix).ok()?);
    Some(if text.starts_with('-') { -magnitude } else { magnitude })
}

/// `ParseFloat`, which refuses a number that is too large.
pub(crate) fn parse_float(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if let Some(hex) = unsigned.strip_prefix("0x").or_else(|| unsigned.strip_prefix("0X")) {
        let (mantissa, power) = hex.split_once(['p', 'P'])?;
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()? as f64;
        let power = power.parse::<i32>().ok()?.checked_sub(i32::try_from(4 * fraction.len()).ok()?)?;
        let magnitude = Some(digits * 2f64.powi(power)).filter(|number| number.is_finite())?;
        return Some(if text.starts_with('-') { -magnitude } else { magnitude });
    }
    let digit = |c: char| c.is_ascii_digit();
    let mut around_underscores = text.split('_').zip(text.split('_').skip(1));
    if !around_underscores.all(|(left, right)| left.ends_with(digit) && right.starts_with(digit)) {
        return None;
    }
    let number: f64 = text.replace('_', "").parse().ok()?;
    match number.is_nan() {
        true => (unsigned == text).then_some(number),
        false => (number.is_finite() || !text.contains(digit)).then_some(number),
    }
}

/// `int64(number)` on x86-64, where all that does not fit becomes the least integer.
pub(crate) fn truncate(number: f64) -> i64 {
    if number.abs() < i64::MAX as f64 { number as i64 } else { i64::MIN }
}
