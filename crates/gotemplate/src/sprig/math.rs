//! Arithmetic. Integers wrap around, and the functions for floats calculate in decimals.

use bigdecimal::{BigDecimal, RoundingMode, Zero};

use super::convert::{to_float, to_int};
use crate::{
    Call, Error, Function, List,
    Param::{Any, Float, Int},
    Result, Value, types,
};

/// The decimal places of a quotient.
const PLACES: i64 = 16;

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("add1", &[Any], |call| Ok(Value::int64(to_int(call.any(0)).wrapping_add(1)))),
    Function::variadic("add", &[Any], |call| integers(call, |a, b| Some(a.wrapping_add(b)))),
    Function::new("sub", &[Any, Any], |call| integers(call, |a, b| Some(a.wrapping_sub(b)))),
    Function::variadic("mul", &[Any, Any], |call| integers(call, |a, b| Some(a.wrapping_mul(b)))),
    Function::new("div", &[Any, Any], |call| integers(call, |a, b| (b != 0).then(|| a.wrapping_div(b)))),
    Function::new("mod", &[Any, Any], |call| integers(call, |a, b| (b != 0).then(|| a.wrapping_rem(b)))),
    Function::variadic("max biggest", &[Any, Any], |call| integers(call, |a, b| Some(a.max(b)))),
    Function::variadic("min", &[Any, Any], |call| integers(call, |a, b| Some(a.min(b)))),
    Function::new("add1f", &[Any], |call| Ok(to_value(&(decimal(call.any(0))? + 1)))),
    Function::variadic("addf", &[Any], |call| decimals(call, |a, b| Some(a + b))),
    Function::variadic("subf", &[Any, Any], |call| decimals(call, |a, b| Some(a - b))),
    Function::variadic("mulf", &[Any, Any], |call| decimals(call, |a, b| Some(a * b))),
    Function::variadic("divf", &[Any, Any], |call| {
        decimals(call, |a, b| (!b.is_zero()).then(|| (a / b).with_scale_round(PLACES, RoundingMode::HalfUp)))
    }),
    Function::variadic("maxf", &[Any, Any], |call| Ok(extreme(call, f64::max))),
    Function::variadic("minf", &[Any, Any], |call| Ok(extreme(call, f64::min))),
    Function::new("ceil", &[Any], |call| Ok(to_float(call.any(0)).ceil().into())),
    Function::new("floor", &[Any], |call| Ok(to_float(call.any(0)).floor().into())),
    Function::variadic("round", &[Any, Int, Float], |call| {
        let scale = 10f64.powf(call.int(1) as f64);
        let (scaled, threshold) = (scale * to_float(call.any(0)), call.rest(2).first().map_or(0.5, to_float));
        Ok((if scaled.fract() >= threshold { scaled.ceil() } else { scaled.floor() } / scale).into())
    }),
    Function::new("until", &[Int], |call| Ok(steps(call, 0, call.int(0), call.int(0).signum())?.into())),
    Function::new("untilStep", &[Int, Int, Int], |call| {
        Ok(steps(call, call.int(0), call.int(1), call.int(2))?.into())
    }),
    Function::variadic("seq", &[Int], |call| {
        let (start, step, end) = match call.rest(0).len() {
            1 => (1, None, call.int(0)),
            2 => (call.int(0), None, call.int(1)),
            3 => (call.int(0), Some(call.int(1)), call.int(2)),
            _ => return Ok("".into()),
        };
        let direction = if end < start { -1 } else { 1 };
        let numbers = steps(call, start, end.wrapping_add(direction), step.unwrap_or(direction))?;
        Ok(crate::format::spaced(numbers.items().iter(), call.meter())?.into())
    }),
];

fn by_zero() -> Error {
    Error::invalid("the divisor is zero")
}

fn integers(call: Call<'_>, combine: fn(i64, i64) -> Option<i64>) -> Result<Value> {
    call.rest(1)
        .iter()
        .map(to_int)
        .try_fold(to_int(call.any(0)), combine)
        .map(Value::int64)
        .ok_or_else(by_zero)
}

fn decimal(value: &Value) -> Result<BigDecimal> {
    format!("{:e}", to_float(value)).parse().map_err(|_| Error::invalid("the number is not finite"))
}

fn to_value(number: &BigDecimal) -> Value {
    number.to_scientific_notation().parse::<f64>().unwrap_or_default().into()
}

fn decimals(call: Call<'_>, combine: fn(BigDecimal, BigDecimal) -> Option<BigDecimal>) -> Result<Value> {
    let mut result = decimal(call.any(0))?;
    for operand in call.rest(1) {
        result = combine(result, decimal(operand)?).ok_or_else(by_zero)?;
        call.meter().spend((result.digits() + result.fractional_digit_count().unsigned_abs()) as usize)?;
    }
    Ok(to_value(&result))
}

/// Unlike Rust, Go lets a NaN win.
fn extreme(call: Call<'_>, choose: fn(f64, f64) -> f64) -> Value {
    let choose = |a: f64, b: f64| if a.is_nan() || b.is_nan() { f64::NAN } else { choose(a, b) };
    call.rest(1).iter().map(to_float).fold(to_float(call.any(0)), choose).into()
}

/// From `start` to just before `stop`. Nothing if the step leads away from that.
fn steps(call: Call<'_>, start: i64, stop: i64, step: i64) -> Result<List> {
    let leads_there = step != 0 && (stop < start) == (step < 0);
    let count = if leads_there { stop.abs_diff(start).div_ceil(step.unsigned_abs()) as usize } else { 0 };
    call.meter()
        .reserve(count.saturating_mul(size_of::<Value>()))
        .and_then(|()| call.meter().spend(count))?;
    let numbers = (0..count as i64).map(|index| Value::int(start.wrapping_add(index.wrapping_mul(step))));
    Ok(List::new(&types::INTS, numbers.collect()))
}
