//! Values that are written alike in a flag and in a project file.

use std::{fmt::Display, str::FromStr, time::Duration};

use jiff::SignedDuration;
use moorline_engine::Validation;
use moorline_manifest::Setting;
use serde::{Deserialize, Deserializer, de::Error as _};

use crate::Error;

/// Reads a duration such as `90s`, `5m` or `1h30m`, which must be above zero.
pub fn parse_duration(text: &str) -> Result<Duration, Error> {
    let duration = text.trim().parse::<SignedDuration>().ok().filter(SignedDuration::is_positive);
    let invalid =
        || Error::Usage(format!("{text:?} is not a duration above zero; write it as in 90s, 5m or 1h30m"));
    duration.map(SignedDuration::unsigned_abs).ok_or_else(invalid)
}

/// Reads a duration that may be zero.
pub fn parse_period(text: &str) -> Result<Duration, Error> {
    let period = text.trim().parse::<SignedDuration>().ok().and_then(|period| period.try_into().ok());
    let invalid = || Error::Usage(format!("{text:?} is not a duration; write it as in 0s, 30s or 2m"));
    period.or((text.trim() == "0").then_some(Duration::ZERO)).ok_or_else(invalid)
}

/// Reads `strict` or `warn`.
pub fn parse_validation(text: &str) -> Result<Validation, Error> {
    match text {
        "strict" => Ok(Validation::Strict),
        "warn" => Ok(Validation::Warn),
        _ => Err(Error::Usage(format!("{text:?} is neither `strict` nor `warn`"))),
    }
}

/// A setting as a project file has it, if it has it.
pub fn project_key(setting: &Setting) -> Option<String> {
    Some(match setting {
        Setting::LenientValidation => "`validate: warn`".to_owned(),
        Setting::Variable => "`var` or `vars`".to_owned(),
        Setting::CreateNamespace => "`createNamespace: true`".to_owned(),
        Setting::Allow(exception) => format!("`allow: [{exception}]`"),
        Setting::MaxPrune(count) => format!("`maxPrune: {count}`"),
        Setting::Values => "`values`".to_owned(),
        Setting::HelmVersion => "`helm: 3` or `helm: 4`".to_owned(),
        _ => return None,
    })
}

pub(crate) fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    read(input, parse_duration).map(Some)
}

pub(crate) fn period<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    read(input, parse_period).map(Some)
}

pub(crate) fn validation<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Validation>, D::Error> {
    read(input, parse_validation).map(Some)
}

pub(crate) fn one<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    input: D,
) -> Result<Option<T>, D::Error> {
    read(input, str::parse).map(Some)
}

pub(crate) fn each<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    input: D,
) -> Result<Vec<T>, D::Error> {
    Vec::<String>::deserialize(input)?.iter().map(|text| text.parse().map_err(D::Error::custom)).collect()
}

fn read<'de, D: Deserializer<'de>, T, E: Display>(
    input: D,
    parse: fn(&str) -> Result<T, E>,
) -> Result<T, D::Error> {
    parse(&String::deserialize(input)?).map_err(D::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_has_a_unit_and_is_above_zero() {
        for (text, milliseconds) in
            [("90s", 90_000), ("5m", 300_000), ("1h30m", 5_400_000), ("1.5s", 1500), ("200ms", 200)]
        {
            assert_eq!(parse_duration(text).unwrap(), Duration::from_millis(milliseconds), "{text}");
        }
        for text in ["", "300", "0s", "-5m", "soon", "99999999999999999999h"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
