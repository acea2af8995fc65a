//! The functions that Helm adds to Sprig's.

use std::{collections::VecDeque, sync::LazyLock};

use bstr::ByteSlice;
use moorline_gotemplate::{
    Call, Error, ErrorKind, Function, Functions, Host, Map, Meter,
    Param::{Any, Text},
    Result, Value, json, unicode,
};

use crate::{Lookup, Major, Query, readers::Readers, toml, yaml};

/// What Go prints for nil, and Helm then erases.
pub(crate) const NO_VALUE: &str = "<no value>";
/// How many maps are searched for the one that an error should name.
const MAX_SEARCHED: usize = 20_000;

pub(crate) static FUNCTIONS: LazyLock<Functions> = LazyLock::new(|| Functions::with_sprig().and(OF_HELM));

/// The name of every function that templates can call.
pub fn function_names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.names()
}

static OF_HELM: &[Function] = &[
    Function::new("include", &[Text, Any], |call| {
        Ok(call.run.include(call.text(0), call.any(1).clone())?.into())
    }),
    Function::new("tpl", &[Text, Any], |call| {
        let text = call.run.evaluate(call.text(0), call.any(1).clone())?;
        Ok(if text.contains_str(NO_VALUE) { text.replace(NO_VALUE, "").into() } else { text.into() })
    }),
    Function::new("required", &[Text, Any], |call| match call.any(1) {
        value if value.is_nil() || value.as_text() == Some(b"") => {
            Err(Error::new(ErrorKind::Raised, unicode::lossy(call.text(0))))
        }
        value => Ok(value.clone()),
    }),
    Function::hosted("lookup", &[Text, Text, Text, Text]),
    Function::new("toYaml", &[Any], |call| to_yaml(call.any(0), call.meter())),
    Function::new("mustToYaml", &[Any], |call| trimmed(call.any(0), yaml::Style::Usual, call.meter())),
    Function::new("toYamlPretty", &[Any], |call| trimmed(call.any(0), yaml::Style::Pretty, call.meter())),
    Function::hosted("fromYaml", &[Text]),
    Function::hosted("fromYamlArray", &[Text]),
    Function::hosted("fromJson", &[Text]),
    Function::hosted("fromJsonArray", &[Text]),
    Function::hosted("fromToml", &[Text]),
    Function::hosted("toToml", &[Any]),
    Function::hosted("mustToToml", &[Any]),
];

/// What cannot be written gives an empty text.
pub(crate) fn to_yaml(value: &Value, meter: &Meter) -> Result<Value> {
    trimmed(value, yaml::Style::Usual, meter).or_else(|error| match error.kind() {
        ErrorKind::Invalid => Ok("".into()),
        _ => Err(error),
    })
}

fn trimmed(value: &Value, style: yaml::Style, meter: &Meter) -> Result<Value> {
    yaml::write(value, style, meter).map(|text| text.strip_suffix('\n').unwrap_or(&text).into())
}

/// What the functions of one render know of it.
pub(crate) struct Surroundings {
    pub(crate) helm: Major,
    pub(crate) values: Map,
    pub(crate) readers: Readers,
    pub(crate) lookup: Option<Lookup>,
}

impl Surroundings {
    fn look_up(&self, call: Call<'_>) -> Result<Value> {
        let [api_version, kind, namespace, name] =
            [0, 1, 2, 3].map(|index| unicode::lossy(call.text(index)).into());
        let query = Query { api_version, kind, namespace, name };
        match self.lookup.as_ref().map_or(Ok(None), |lookup| lookup(&query)).map_err(Error::invalid)? {
            Some(found) => json::import_object(&found, call.meter()),
            None => Ok(Map::default().into()),
        }
    }
}

impl Host for Surroundings {
    fn call(&self, call: Call<'_>) -> Result<Value> {
        match call.name() {
            "lookup" => self.look_up(call),
            name if name.starts_with("from") => self.readers.call(call),
            name => match toml::write(call.any(0), self.helm, call.meter()) {
                Err(error) if name == "toToml" && error.kind() == ErrorKind::Invalid => {
                    Ok(error.message().into())
                }
                written => written.map(Value::from),
            },
        }
    }

    /// The path that the user would set, so that of a subchart's value starts with the subchart's name.
    fn path_of(&self, wanted: &Map) -> Option<String> {
        let mut open = VecDeque::from([(".Values".to_owned(), Value::from(self.values.clone()))]);
        let is_container = |value: &Value| matches!(value, Value::Map(_) | Value::List(_));
        for _ in 0..MAX_SEARCHED {
            let (path, value) = open.pop_front()?;
            let room = MAX_SEARCHED.saturating_sub(open.len());
            match value {
                Value::Map(map) if map.is(wanted) => return Some(path),
                Value::Map(map) => {
                    let inner =
                        map.snapshot().into_iter().filter(|(_, value)| is_container(value)).take(room);
                    open.extend(
                        inner.map(|(key, value)| {
                            (format!("{path:.200}.{:.100}", unicode::lossy(&key)), value)
                        }),
                    );
                }
                Value::List(list) => {
                    let items = list.items();
                    let inner = items.iter().enumerate().filter(|(_, item)| is_container(item)).take(room);
                    open.extend(inner.map(|(index, item)| (format!("{path:.200}[{index}]"), item.clone())));
                }
                _ => {}
            }
        }
        None
    }
}
