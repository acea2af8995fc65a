//! URLs as Go's `net/url` takes them apart. It leaves much as it is that a browser would put right.

use bstr::ByteSlice;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, percent_encode};

use crate::{
    Call, Error, Function, Map,
    Param::{Map as Dict, Text},
    Result, Value,
    builtins::wrong_type,
};

const QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const USER: &AsciiSet = &QUERY.remove(b'$').remove(b'&').remove(b'+').remove(b',').remove(b';').remove(b'=');
const PATH: &AsciiSet = &USER.remove(b'/').remove(b':').remove(b'@');
const FRAGMENT: &AsciiSet = &PATH.remove(b'?').remove(b'!').remove(b'(').remove(b')').remove(b'*');
const HOST: &AsciiSet = &FRAGMENT
    .add(b'?')
    .add(b'/')
    .add(b'@')
    .remove(b'\'')
    .remove(b'[')
    .remove(b']')
    .remove(b'<')
    .remove(b'>')
    .remove(b'"');

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("urlParse", &[Text], |call| {
        let Url { scheme, opaque, user, host, path, query, fragment } =
            parse(call.text(0)).ok_or_else(invalid)?;
        let hostname =
            host.rsplit_once_str(":").filter(|(_, port)| is_port(port)).map_or(&*host, |(name, _)| name);
        let hostname =
            hostname.strip_prefix(b"[").and_then(|it| it.strip_suffix(b"]")).unwrap_or(hostname).to_vec();
        let parts = [
            scheme,
            opaque.into(),
            user.unwrap_or_default().into(),
            host,
            hostname,
            path,
            query.into(),
            fragment,
        ];
        let names = ["scheme", "opaque", "userinfo", "host", "hostname", "path", "query", "fragment"];
        Ok(Map::from_iter(names.into_iter().zip(parts.map(Value::from))).into())
    }),
    Function::new("urlJoin", &[Dict], join),
];

pub(crate) fn escape_query(text: &[u8]) -> String {
    percent_encode(text, QUERY).map(|part| if part == "%20" { "+" } else { part }).collect()
}

fn invalid() -> Error {
    Error::invalid("the text is no URL")
}

#[derive(Default)]
struct Url<'a> {
    scheme: Vec<u8>,
    opaque: &'a [u8],
    user: Option<String>,
    host: Vec<u8>,
    path: Vec<u8>,
    query: &'a [u8],
    fragment: Vec<u8>,
}

fn cut<'a>(text: &'a [u8], mark: &str) -> (&'a [u8], &'a [u8]) {
    text.split_once_str(mark).unwrap_or((text, b""))
}

fn is_port(text: &[u8]) -> bool {
    text.iter().all(u8::is_ascii_digit)
}

fn unescape(text: &[u8]) -> Option<Vec<u8>> {
    let is_escape =
        |rest: &[u8]| rest.get(..2).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
    text.split_str("%").skip(1).all(is_escape).then(|| percent_decode(text).collect())
}

fn parse(text: &[u8]) -> Option<Url<'_>> {
    let (text, fragment) = cut(text, "#");
    if text.iter().any(u8::is_ascii_control) || text.starts_with(b":") {
        return None;
    }
    let is_scheme = |name: &[u8]| {
        name.first().is_some_and(u8::is_ascii_alphabetic)
            && name.iter().all(|it| it.is_ascii_alphanumeric() || b"+-.".contains(it))
    };
    let (scheme, rest) = text.split_once_str(":").filter(|(name, _)| is_scheme(name)).unwrap_or((b"", text));
    let (mut rest, query) = cut(rest, "?");
    let mut url =
        Url { scheme: scheme.to_ascii_lowercase(), query, fragment: unescape(fragment)?, ..Url::default() };
    if !rest.starts_with(b"/") && !scheme.is_empty() {
        return Some(Url { opaque: rest, ..url });
    }
    if cut(rest, "/").0.contains(&b':') {
        return None;
    }
    if let Some(below) =
        rest.strip_prefix(b"//").filter(|below| !scheme.is_empty() || !below.starts_with(b"/"))
    {
        let (authority, path) = below.split_at(below.find_byte(b'/').unwrap_or(below.len()));
        let (user, place) =
            authority.rsplit_once_str("@").map_or((None, authority), |(user, place)| (Some(user), place));
        url.user = user.map_or(Some(None), |user| normal_user(user).map(Some))?;
        (url.host, rest) = (host(place)?, path);
    }
    Some(Url { path: unescape(rest)?, ..url })
}

fn normal_user(text: &[u8]) -> Option<String> {
    text.iter()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-._:~!$&'()*+,;=%@".contains(byte))
        .then_some(())?;
    let parts = text.splitn_str(2, ":").map(|part| Some(percent_encode(&unescape(part)?, USER).to_string()));
    Some(parts.collect::<Option<Vec<_>>>()?.join(":"))
}

fn host(text: &[u8]) -> Option<Vec<u8>> {
    let port = match text.strip_prefix(b"[") {
        Some(bracketed) => {
            let (address, after) = bracketed.rsplit_once_str("]")?;
            str::from_utf8(cut(address, "%25").0).ok()?.parse::<std::net::Ipv6Addr>().ok()?;
            after.strip_prefix(b":").or(after.is_empty().then_some(after))?
        }
        None => text.rsplit_once_str(":").map_or(&b""[..], |(_, port)| port),
    };
    // Only what is not ASCII may be escaped in a host.
    let is_escape = |rest: &[u8]| rest.starts_with(b"25") || rest.first().is_some_and(|digit| *digit >= b'8');
    let is_allowed = |byte: &u8| {
        !byte.is_ascii() || *byte == b'%' || percent_encode(&[*byte], HOST).all(|it| it.len() == 1)
    };
    unescape(text).filter(|_| {
        is_port(port) && text.iter().all(is_allowed) && text.split_str("%").skip(1).all(is_escape)
    })
}

fn join(call: Call<'_>) -> Result<Value> {
    let part = |name: &str| match call.map(0).get(name) {
        None => Ok(Vec::new()),
        Some(value) => {
            value.as_text().map(<[u8]>::to_vec).ok_or_else(|| wrong_type("is no part of a URL", &value))
        }
    };
    let [scheme, opaque, user, host, path, query, fragment] =
        ["scheme", "opaque", "userinfo", "host", "path", "query", "fragment"].map(part);
    let (scheme, opaque, user, host, path) = (scheme?, opaque?, user?, host?, path?);
    let user = match &*user {
        [] => None,
        user => parse(&[b"proto://", user, b"@host"].concat()).ok_or_else(invalid)?.user,
    };
    let path = if path == b"*" { "*".into() } else { percent_encode(&path, PATH).to_string() };

    let mut out = if scheme.is_empty() { scheme } else { [&*scheme, b":"].concat() };
    if opaque.is_empty() {
        if !host.is_empty() || user.is_some() || !out.is_empty() && !path.is_empty() {
            let user = user.map(|user| user + "@").unwrap_or_default();
            out.extend(format!("//{user}{}", percent_encode(&host, HOST)).bytes());
        }
        if !path.is_empty() && !path.starts_with('/') && !host.is_empty() {
            out.push(b'/');
        } else if out.is_empty() && cut(path.as_bytes(), "/").0.contains(&b':') {
            out.extend(b"./");
        }
        out.extend(path.bytes());
    }
    out.extend(opaque);
    for (mark, text) in [(b'?', query?), (b'#', percent_encode(&fragment?, FRAGMENT).to_string().into())] {
        out.extend((!text.is_empty()).then_some(mark).into_iter().chain(text));
    }
    Ok(out.into())
}
