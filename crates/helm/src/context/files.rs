//! `.Files`.

use base64::{Engine, prelude::BASE64_STANDARD};
use bstr::ByteSlice;
use moorline_gotemplate::{Call, Element, Function, List, Map, Param, Result, Text, Type, Value, unicode};

use crate::{
    chart::File,
    functions::to_yaml,
    glob::{Dialect, Glob},
};

static FILES: Type = Type {
    element: Element::Bytes,
    methods: &[
        Function::new("Get", &[Param::Text], |call| Ok(content(call).into())),
        Function::new("GetBytes", &[Param::Text], |call| Ok(Value::Bytes(content(call)))),
        Function::new("Lines", &[Param::Text], |call| {
            let content = content(call);
            let lines = || {
                content
                    .strip_suffix(b"\n")
                    .unwrap_or(&content)
                    .split_str("\n")
                    .filter(|_| !content.is_empty())
            };
            call.meter().spend(lines().count()).and_then(|()| call.meter().reserve(lines().count() * 64))?;
            Ok(List::of_strings(lines()).into())
        }),
        Function::new("Glob", &[Param::Text], glob),
        Function::new("AsConfig", &[], |call| by_name(call, |content| content.clone().into())),
        Function::new("AsSecrets", &[], |call| {
            by_name(call, |content| BASE64_STANDARD.encode(&**content).into())
        }),
    ],
    ..Type::new("engine.files", "map")
};

pub(super) fn value(files: &[File]) -> Value {
    let entries = files.iter().map(|file| (file.path.as_str(), Value::Bytes(file.content.as_slice().into())));
    Map::from_iter(entries).as_type(&FILES).into()
}

fn content(call: Call<'_>) -> Text {
    if let Some(Value::Bytes(content)) = call.map(0).get(call.text(1)) { content } else { Text::default() }
}

/// To Helm a pattern that is not valid matches everything.
fn glob(call: Call<'_>) -> Result<Value> {
    let (glob, found) = (Glob::parse(&unicode::lossy(call.text(1)), Dialect::Files), Map::default());
    for (path, content) in call.map(0).snapshot() {
        call.meter().scan(path.len() * glob.as_ref().map_or(1, Glob::size))?;
        if glob.as_ref().is_none_or(|glob| glob.matches(&unicode::lossy(&path))) {
            found.insert(path, content);
        }
    }
    Ok(found.as_type(&FILES).into())
}

/// As the YAML of a map from each file's name, without its directory.
fn by_name(call: Call<'_>, encode: fn(&Text) -> Value) -> Result<Value> {
    let entries = Map::default();
    for (path, content) in call.map(0).snapshot() {
        if let Value::Bytes(content) = content {
            entries.insert(path.rsplit_str("/").next().unwrap_or_default(), encode(&content));
        }
    }
    to_yaml(&entries.into(), call.meter())
}
