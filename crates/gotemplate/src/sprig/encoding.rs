//! JSON, base64 and base32.

use base64::{
    Engine, alphabet,
    engine::{GeneralPurpose, GeneralPurposeConfig},
    prelude::BASE64_STANDARD,
};
use data_encoding::{BASE32, BASE32_NOPAD};

use crate::{
    Call, Error, ErrorKind, Function,
    Param::{Any, Text},
    Result, Value,
    json::{self, Style},
};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("toJson", &[Any], |call| to_json(call, Style::Compact).or_else(nothing)),
    Function::new("toPrettyJson", &[Any], |call| to_json(call, Style::Pretty).or_else(nothing)),
    Function::new("mustToJson", &[Any], |call| to_json(call, Style::Compact)),
    Function::new("mustToPrettyJson", &[Any], |call| to_json(call, Style::Pretty)),
    Function::new("toRawJson mustToRawJson", &[Any], |call| to_json(call, Style::Raw)),
    Function::new("fromJson", &[Text], |call| {
        Ok(json::parse(call.text(0), call.meter())?.unwrap_or_default())
    }),
    Function::new("mustFromJson", &[Text], |call| {
        json::parse(call.text(0), call.meter())?
            .map_err(|error| Error::invalid(format!("invalid JSON: {error}")))
    }),
    Function::new("b64enc", &[Text], |call| Ok(BASE64_STANDARD.encode(call.text(0)).into())),
    Function::new("b32enc", &[Text], |call| Ok(BASE32.encode(call.text(0)).into())),
    // Sprig gives the text of an error as the result, and charts look for it.
    Function::new("b64dec", &[Text], |call| {
        Ok(from_base64(call.text(0)).map_or_else(|at| illegal(64, at), Value::from))
    }),
    Function::new("b32dec", &[Text], |call| {
        Ok(from_base32(call.text(0)).map_or_else(|at| illegal(32, at), Value::from))
    }),
];

fn to_json(call: Call<'_>, style: Style) -> Result<Value> {
    json::write(call.any(0), style, call.meter()).map(Value::from)
}

fn nothing(error: Error) -> Result<Value> {
    if error.kind() == ErrorKind::Invalid { Ok("".into()) } else { Err(error) }
}

fn illegal(base: u8, position: usize) -> Value {
    format!("illegal base{base} data at input byte {position}").into()
}

fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

/// The bytes, or the position at which Go would give up.
pub(super) fn from_base64(text: &[u8]) -> Result<Vec<u8>, usize> {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
    );
    let symbols = || text.iter().copied().enumerate().filter(|(_, byte)| !is_line_end(*byte));
    LENIENT.decode(symbols().map(|(_, byte)| byte).collect::<Vec<_>>()).map_err(|_| {
        let digits =
            symbols().take_while(|(_, byte)| byte.is_ascii_alphanumeric() || b"+/".contains(byte)).count();
        let mut rest = symbols().skip(digits);
        match (digits % 4, rest.next(), rest.next(), rest.next()) {
            (started, None, ..) => text.len() - started,
            (2, Some((_, b'=')), Some((_, b'=')), Some((extra, _)))
            | (3, Some((_, b'=')), Some((extra, _)), _) => extra,
            (2, Some((_, b'=')), Some((other, _)), _) => other - 1,
            (2, Some((_, b'=')), None, _) => text.len(),
            (_, Some((other, _)), ..) => other,
        }
    })
}

fn from_base32(text: &[u8]) -> Result<Vec<u8>, usize> {
    let text: Vec<_> = text.iter().copied().filter(|byte| !is_line_end(*byte)).collect();
    let (digits, rest) =
        text.split_at(text.iter().take_while(|byte| matches!(byte, b'A'..=b'Z' | b'2'..=b'7')).count());
    let (started, padding) = (digits.len() % 8, rest.iter().take_while(|byte| **byte == b'=').count());
    match started {
        0 if rest.is_empty() => {}
        _ if rest.is_empty() => return Err(digits.len() - started),
        _ if padding == 0 || started < 2 || rest.len() > 8 => return Err(digits.len()),
        _ if rest.len() + started < 8 => return Err(text.len()),
        _ if padding + started < 8 => return Err(digits.len() + padding - 1),
        _ => {}
    }
    let mut lenient = BASE32_NOPAD.specification();
    lenient.check_trailing_bits = false;
    lenient.encoding().ok().and_then(|encoding| encoding.decode(digits).ok()).ok_or(digits.len())
}
