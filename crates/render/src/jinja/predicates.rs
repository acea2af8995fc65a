//! Ansible's tests, as in `x is match('a')`.

use std::{cmp::Ordering, collections::BTreeSet, sync::LazyLock};

use minijinja::{Environment, Error, Value, value::ValueKind};
use regex::Regex;

use super::{
    call::{Call, Function, adapt},
    error::invalid,
    filters::to_bool,
    fixed_regex, patterns,
    python::items,
};

const TESTS: &[(&str, Function<bool>)] = &[
    ("all", |call| Ok(items(&call.input)?.iter().all(Value::is_true))),
    ("any", |call| Ok(items(&call.input)?.iter().any(Value::is_true))),
    ("contains", contains),
    ("falsy", |call| truthy(call).map(|truthy| !truthy)),
    ("match", |call| patterns::is_match(call, "match")),
    ("regex", |call| patterns::is_match(call, "search")),
    ("search", |call| patterns::is_match(call, "search")),
    ("subset", |call| sets(call).map(|(left, right)| left.is_subset(&right))),
    ("superset", |call| sets(call).map(|(left, right)| left.is_superset(&right))),
    ("truthy", truthy),
    ("version", version),
    ("version_compare", version),
];

pub(super) fn register(environment: &mut Environment<'static>) {
    for &(name, test) in TESTS {
        environment.add_test(name, adapt(name, test));
        environment.add_test(format!("ansible.builtin.{name}"), adapt(name, test));
    }
    // In Python, strings and maps are sequences, and booleans are numbers.
    environment.add_test("sequence", |value: &Value| {
        matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable | ValueKind::Map | ValueKind::String)
    });
    environment.add_test("iterable", |value: &Value| !value.is_none() && value.try_iter().is_ok());
    environment
        .add_test("number", |value: &Value| matches!(value.kind(), ValueKind::Number | ValueKind::Bool));
}

fn contains(call: &Call<'_>) -> Result<bool, Error> {
    let [member] = call.bind(["value"])?;
    match call.input.as_str() {
        Some(text) => Ok(text.contains(&*member.text()?)),
        None => Ok(items(&call.input)?.contains(&member.value.into())),
    }
}

fn truthy(call: &Call<'_>) -> Result<bool, Error> {
    let [convert_bool] = call.bind(["convert_bool"])?;
    let is_no = matches!(call.text().to_lowercase().as_str(), "n" | "no" | "off" | "0" | "false" | "f");
    Ok(to_bool(&call.input) || (call.input.is_true() && !(convert_bool.flag_or(false) && is_no)))
}

fn sets(call: &Call<'_>) -> Result<(BTreeSet<Value>, BTreeSet<Value>), Error> {
    let [other] = call.bind(["b"])?;
    Ok((items(&call.input)?.into_iter().collect(), items(other.required()?)?.into_iter().collect()))
}

fn version(call: &Call<'_>) -> Result<bool, Error> {
    let [other, operator, strict, kind] = call.bind(["version", "operator", "strict", "version_type"])?;
    let (left, right) = (call.text(), other.text()?);
    if left.is_empty() || right.is_empty() {
        return Err(invalid("a version is empty"));
    }
    let order = match &*kind.text_or(if strict.flag_or(false) { "strict" } else { "loose" }) {
        "loose" => loose(&left).cmp(&loose(&right)),
        "semver" | "semantic" | "strict" => semantic(&left).cmp(&semantic(&right)),
        _ => return Err(invalid("`version_type` must be loose, strict or semver")),
    };
    let holds: fn(Ordering) -> bool = match &*operator.text_or("eq") {
        "==" | "=" | "eq" => Ordering::is_eq,
        "!=" | "<>" | "ne" => Ordering::is_ne,
        "<" | "lt" => Ordering::is_lt,
        "<=" | "le" => Ordering::is_le,
        ">" | "gt" => Ordering::is_gt,
        ">=" | "ge" => Ordering::is_ge,
        _ => return Err(invalid("the operator must be one of ==, !=, <, <=, > and >=")),
    };
    Ok(holds(order))
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Part<'a> {
    Number(u64),
    Word(&'a str),
}

fn loose(version: &str) -> Vec<Part<'_>> {
    static PART: LazyLock<Regex> = LazyLock::new(|| fixed_regex("[0-9]+|[a-z]+|[^0-9a-z.]+"));
    PART.find_iter(version)
        .map(|part| part.as_str().parse().map_or(Part::Word(part.as_str()), Part::Number))
        .collect()
}

/// The release, whether it is final, and the pre-release: in the order in which they decide.
fn semantic(version: &str) -> (Vec<Part<'_>>, bool, Vec<Part<'_>>) {
    let version = version.split_once('+').map_or(version, |(version, _build)| version);
    let (release, early) = version.split_at(version.find(['-', 'a', 'b']).unwrap_or(version.len()));
    let mut release = loose(release);
    release.resize_with(release.len().max(3), || Part::Number(0));
    (release, early.is_empty(), loose(early))
}
