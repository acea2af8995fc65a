//! Ansible's filters, and those of Jinja that the engine lacks or treats differently.

mod collections;
mod convert;
mod encoding;
mod text;

use std::sync::Arc;

use minijinja::{
    Environment, Error, State, Value,
    value::{Kwargs, Rest},
};

pub(super) use collections::dict_to_items;
pub(super) use convert::to_bool;

use super::{
    call::{Function, adapt},
    error::invalid,
    json, methods, mutable, patterns, python, yaml,
};

const FILTERS: &[(&str, Function<Value>)] = &[
    ("b64decode", encoding::b64decode),
    ("b64encode", encoding::b64encode),
    ("basename", text::basename),
    ("bool", |call| call.bind([]).map(|[]| to_bool(&call.input).into())),
    ("center", text::center),
    ("checksum", |call| encoding::digest(call, "sha1")),
    ("combine", collections::combine),
    ("comment", text::comment),
    ("dict2items", collections::dict2items),
    ("difference", collections::difference),
    ("dirname", text::dirname),
    ("flatten", collections::flatten),
    ("float", convert::float),
    ("from_json", json::from_json),
    ("from_yaml", convert::from_yaml),
    ("from_yaml_all", convert::from_yaml_all),
    ("hash", encoding::hash),
    ("human_to_bytes", convert::human_to_bytes),
    ("indent", text::indent),
    ("int", convert::int),
    ("intersect", collections::intersect),
    ("items2dict", collections::items2dict),
    ("join", collections::join),
    ("md5", |call| encoding::digest(call, "md5")),
    ("path_join", text::path_join),
    ("pow", convert::pow),
    ("product", collections::product),
    ("quote", encoding::quote),
    ("regex_escape", patterns::regex_escape),
    ("regex_findall", patterns::regex_findall),
    ("regex_replace", patterns::regex_replace),
    ("regex_search", patterns::regex_search),
    ("sha1", |call| encoding::digest(call, "sha1")),
    ("splitext", text::splitext),
    ("string", |call| Ok(call.text().into())),
    ("subelements", collections::subelements),
    ("symmetric_difference", collections::symmetric_difference),
    ("to_json", json::to_json),
    ("to_nice_json", json::to_nice_json),
    ("to_nice_yaml", yaml::to_nice_yaml),
    ("to_uuid", encoding::to_uuid),
    ("to_yaml", yaml::to_yaml),
    ("tojson", json::tojson),
    ("truncate", text::truncate),
    ("type_debug", convert::type_debug),
    ("union", collections::union),
    ("urldecode", encoding::urldecode),
    ("urlencode", encoding::urlencode),
    ("wordcount", text::wordcount),
    ("zip_longest", collections::zip_longest),
];

pub(super) fn register(environment: &mut Environment<'static>) {
    macro_rules! add {
        ($name:expr, $filter:expr) => {
            environment.add_filter($name, $filter);
            environment.add_filter(format!("ansible.builtin.{}", $name), $filter);
        };
    }
    for &(name, filter) in FILTERS {
        add!(name, adapt(name, filter));
    }
    for name in ["random", "shuffle", "password_hash"] {
        add!(
            name,
            adapt::<Value>(name, |_| Err(invalid("refused, because its result changes from run to run")))
        );
    }
    // These accept undefined values, or must leave a variable's members unexpanded.
    add!("d", default);
    add!("default", default);
    add!("extract", extract);
    add!("mandatory", mandatory);
    add!("ternary", ternary);
    environment.add_filter("split", split);
    // Not one of Jinja's, and the engine puts no bound on its result.
    environment.remove_filter("lines");
    // These are what `rewrite` calls.
    environment.add_filter("_item", |value: Value, key: Value| item(value, &key));
    environment.add_filter("_mutable", mutable::wrap);
    environment.add_filter("_percent", percent);
}

fn split(text: &Value, separator: Option<Arc<str>>, splits: Option<i64>) -> Result<Value, Error> {
    methods::check_parts(text.as_str().unwrap_or_default(), separator.as_deref())?;
    minijinja::filters::split(text, separator, splits)
}

fn default(value: Value, arguments: Rest<Value>, named: Kwargs) -> Result<Value, Error> {
    let fallback = arguments.first().cloned().or(named.get("default_value")?).unwrap_or_else(|| "".into());
    let replaces_false =
        arguments.get(1).cloned().or(named.get("boolean")?).is_some_and(|flag| flag.is_true());
    named.assert_all_used()?;
    Ok(if value.is_undefined() || (replaces_false && !value.is_true()) { fallback } else { value })
}

fn mandatory(value: Value, message: Option<String>, named: Kwargs) -> Result<Value, Error> {
    match message.or(named.get("msg")?) {
        _ if !value.is_undefined() => Ok(value),
        Some(message) => Err(invalid(message)),
        None => value.get_attr(""),
    }
}

fn ternary(value: Value, if_true: Value, if_false: Value, if_none: Option<Value>) -> Result<Value, Error> {
    match if_none {
        _ if value.is_undefined() => value.get_attr(""),
        Some(if_none) if value.is_none() => Ok(if_none),
        _ => Ok(if value.is_true() { if_true } else { if_false }),
    }
}

fn extract(key: Value, container: Value, more: Option<Value>) -> Result<Value, Error> {
    let more = match more {
        Some(keys) if python::is_list(&keys) => python::items(&keys)?,
        key => Vec::from_iter(key),
    };
    more.iter().try_fold(item(container, &key)?, item)
}

fn item(container: Value, key: &Value) -> Result<Value, Error> {
    if container.is_undefined() { Ok(container) } else { container.get_item(key) }
}

fn percent(state: &mut State<'_, '_>, template: &str, operand: Value) -> Result<Value, Error> {
    let plain = python::plain(state, &operand)?;
    let arguments = if operand.is_tuple() { python::items(&plain)? } else { vec![plain] };
    state.apply_filter("format", &[vec![template.into()], arguments].concat())
}
