//! Filters that encode, quote and hash.

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE},
};
use md5::{Digest, Md5};
use minijinja::{Error, Value};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use ring::digest;
use uuid::Uuid;

use crate::jinja::{
    call::{Argument, Call},
    error::invalid,
    python,
};

const ANSIBLE_NAMESPACE: &str = "361E6D51-FAEC-444A-9079-341386DA8E2E";
const ESCAPED_IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-').remove(b'~');
const ESCAPED_IN_PATH: &AsciiSet = &ESCAPED_IN_QUERY.remove(b'/');

fn require_utf8(encoding: &Argument) -> Result<(), Error> {
    match encoding.text_or("utf-8").to_lowercase().as_str() {
        "utf-8" | "utf8" => Ok(()),
        _ => Err(invalid("the only supported encoding is UTF-8")),
    }
}

pub(super) fn b64encode(call: &Call<'_>) -> Result<Value, Error> {
    let [encoding, urlsafe] = call.bind(["encoding", "urlsafe"])?;
    require_utf8(&encoding)?;
    let (engine, text) = (if urlsafe.flag_or(false) { URL_SAFE } else { STANDARD }, call.text());
    Ok(engine.encode(call.input.as_bytes().unwrap_or(text.as_bytes())).into())
}

pub(super) fn b64decode(call: &Call<'_>) -> Result<Value, Error> {
    let [encoding, urlsafe] = call.bind(["encoding", "urlsafe"])?;
    require_utf8(&encoding)?;
    let engine = if urlsafe.flag_or(false) { URL_SAFE } else { STANDARD };
    let unwrapped: String = call.text().split_whitespace().collect();
    let bytes = engine.decode(unwrapped).map_err(|_| invalid("the input is not Base64"))?;
    // Binary data stays whole, so that it can be encoded again or hashed.
    Ok(String::from_utf8(bytes).map_or_else(|binary| Value::from_bytes(binary.into_bytes()), Value::from))
}

pub(super) fn hash(call: &Call<'_>) -> Result<Value, Error> {
    let [algorithm] = call.bind(["hashtype"])?;
    digest(call, &algorithm.text_or("sha1"))
}

pub(super) fn digest(call: &Call<'_>, algorithm: &str) -> Result<Value, Error> {
    let text = call.text();
    let bytes = call.input.as_bytes().unwrap_or(text.as_bytes());
    let algorithm = match algorithm.to_lowercase().as_str() {
        "md5" => return Ok(hex::encode(Md5::digest(bytes)).into()),
        "sha1" => &digest::SHA1_FOR_LEGACY_USE_ONLY,
        "sha256" => &digest::SHA256,
        "sha384" => &digest::SHA384,
        "sha512" => &digest::SHA512,
        _ => return Err(invalid("the algorithm must be md5, sha1, sha256, sha384 or sha512")),
    };
    Ok(hex::encode(digest::digest(algorithm, bytes)).into())
}

pub(super) fn to_uuid(call: &Call<'_>) -> Result<Value, Error> {
    let [namespace] = call.bind(["namespace"])?;
    let namespace = Uuid::parse_str(&namespace.text_or(ANSIBLE_NAMESPACE))
        .map_err(|_| invalid("`namespace` is not a UUID"))?;
    Ok(Uuid::new_v5(&namespace, call.text().as_bytes()).to_string().into())
}

/// Quotes for a POSIX shell, as Python's `shlex` does.
pub(super) fn quote(call: &Call<'_>) -> Result<Value, Error> {
    let text = if call.input.is_none() { "".into() } else { call.text() };
    let is_safe =
        !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c));
    Ok(if is_safe { text.into() } else { format!("'{}'", text.replace('\'', r#"'"'"'"#)).into() })
}

pub(super) fn urlencode(call: &Call<'_>) -> Result<Value, Error> {
    let pairs = if python::is_map(&call.input) {
        python::entries(&call.input)?
    } else if python::is_list(&call.input) {
        let pair = |item: &Value| Ok((item.get_item_by_index(0)?, item.get_item_by_index(1)?));
        python::items(&call.input)?.iter().map(pair).collect::<Result<_, Error>>()?
    } else {
        return Ok(utf8_percent_encode(&call.text(), ESCAPED_IN_PATH).to_string().into());
    };
    let encode = |value: &Value| {
        utf8_percent_encode(&python::to_text(value), ESCAPED_IN_QUERY).to_string().replace("%20", "+")
    };
    let pairs: Vec<_> =
        pairs.iter().map(|(key, value)| format!("{}={}", encode(key), encode(value))).collect();
    Ok(pairs.join("&").into())
}

pub(super) fn urldecode(call: &Call<'_>) -> Result<Value, Error> {
    Ok(percent_decode_str(&call.text().replace('+', " ")).decode_utf8_lossy().into())
}
