//! Semantic versions.

use std::cmp::Ordering;

use crate::{
    Call, Error, Field, Function,
    Param::{self, Text},
    Record, Result, Type, Value,
    semver::{Range, Version},
    types, unicode,
};

const OTHER: &[Param] = &[Param::Named("*semver.Version")];

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("semver", &[Text], |call| {
        parse(call.text(0)).map(|_| Record::new(&POINTER, [call.any(0).clone()]).into())
    }),
    Function::new("semverCompare", &[Text, Text], |call| {
        let range = Range::parse(&unicode::lossy(call.text(0)));
        let range = range.ok_or_else(|| Error::invalid("argument 1 is no range of versions"))?;
        Ok(range.allows(&parse(call.text(1))?).into())
    }),
];

const VERSION: Type = Type {
    fields: &[Field::private("original")],
    methods: &[
        Function::new("Major", &[], |call| Ok(number(call, 0))),
        Function::new("Minor", &[], |call| Ok(number(call, 1))),
        Function::new("Patch", &[], |call| Ok(number(call, 2))),
        Function::new("Prerelease", &[], |call| Ok(version(call.any(0)).prerelease.into())),
        Function::new("Metadata", &[], |call| Ok(version(call.any(0)).metadata.into())),
        Function::new("Original", &[], |call| Ok(original(call.any(0)).into())),
        Function::new("String", &[], |call| Ok(version(call.any(0)).to_string().into())),
        Function::new("Compare", OTHER, |call| Ok(Value::int(order(call) as i64))),
        Function::new("Equal", OTHER, |call| Ok(order(call).is_eq().into())),
        Function::new("LessThan", OTHER, |call| Ok(order(call).is_lt().into())),
        Function::new("LessThanEqual", OTHER, |call| Ok(order(call).is_le().into())),
        Function::new("GreaterThan", OTHER, |call| Ok(order(call).is_gt().into())),
        Function::new("GreaterThanEqual", OTHER, |call| Ok(order(call).is_ge().into())),
        Function::new("IncMajor", &[], |call| Ok(next(call, 0))),
        Function::new("IncMinor", &[], |call| Ok(next(call, 1))),
        Function::new("IncPatch", &[], |call| Ok(next(call, 2))),
    ],
    missing_methods: "SetPrerelease SetMetadata MarshalJSON MarshalText Value",
    stringer: Some(|value| version(value).to_string()),
    ..Type::new("semver.Version", "struct")
};
static STRUCT: Type = VERSION;
static POINTER: Type = Type { name: "*semver.Version", kind: "ptr", ..VERSION };

fn parse(text: &[u8]) -> Result<Version> {
    let version = Version::parse(&unicode::lossy(text))
        .ok_or_else(|| Error::invalid("the text is no semantic version"))?;
    match version.numbers.iter().all(|number| *number < i64::MAX as u64) {
        true => Ok(version),
        false => Err(Error::unsupported("a version with so large a number")),
    }
}

fn original(value: &Value) -> &[u8] {
    let Value::Record(record) = value else { return b"" };
    record.get("original").and_then(Value::as_text).unwrap_or_default()
}

fn version(value: &Value) -> Version {
    parse(original(value)).unwrap_or_default()
}

fn number(call: Call<'_>, position: usize) -> Value {
    Value::Int(version(call.any(0)).numbers[position] as i64, &types::UINT64)
}

fn order(call: Call<'_>) -> Ordering {
    version(call.any(0)).compare(&version(call.any(1)))
}

fn next(call: Call<'_>, position: usize) -> Value {
    let Version { mut numbers, prerelease, .. } = version(call.any(0));
    // The patch after a prerelease is its release.
    numbers[position] += u64::from(position < 2 || prerelease.is_empty());
    numbers[position + 1..].fill(0);
    let lead = if original(call.any(0)).starts_with(b"v") { "v" } else { "" };
    Record::new(&STRUCT, [format!("{lead}{}", Version { numbers, ..Version::default() }).into()]).into()
}
