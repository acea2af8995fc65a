//! `lookup`, `query` and their plugins.

use std::{
    path::PathBuf,
    sync::{Arc, Weak},
};

use minijinja::{
    Error, ErrorKind, State, Value,
    value::{Kwargs, Rest},
};
use moorline_manifest::Origin;

use super::{
    error::invalid,
    filters::dict_to_items,
    python::{self, to_text},
    session::Session,
    source::Source,
};

/// The function that a template knows as `name`.
pub(super) fn function(name: &str, session: Weak<Session>) -> Option<Value> {
    let wants_list = match name {
        "lookup" => false,
        "query" | "q" => true,
        _ => return None,
    };
    Some(Value::from_function(
        move |state: &mut State, plugin: String, terms: Rest<Value>, options: Kwargs| {
            let session = session.upgrade().ok_or_else(|| invalid("the rendering has ended"))?;
            let wants_list = wants_list || options.get::<Option<bool>>("wantlist")?.unwrap_or_default();
            let terms = terms.iter().map(|term| python::plain(state, term)).collect::<Result<Vec<_>, _>>()?;
            let ignores_errors = matches!(options.get::<Option<&str>>("errors")?, Some("ignore" | "warn"));
            let plugin = plugin.strip_prefix("ansible.builtin.").unwrap_or(&plugin);
            let mut found = Vec::new();
            refuse(plugin, &session)?;
            for term in &terms {
                state.consume_fuel(100)?;
                match look_up(&session, plugin, term, &options) {
                    Ok(values) => found.extend(values),
                    Err(_) if ignores_errors => {
                        return Ok(if wants_list { Vec::<Value>::new().into() } else { ().into() });
                    }
                    Err(error) => return Err(error),
                }
                state.consume_fuel(found.last().and_then(Value::as_str).map_or(0, str::len) as u64 / 64)?;
            }
            if !terms.is_empty() {
                options.assert_all_used()?;
            }
            Ok(if wants_list { Value::from(found) } else { join(found) })
        },
    ))
}

fn refuse(plugin: &str, session: &Session) -> Result<(), Error> {
    let reason = match plugin {
        "pipe" | "lines" => "it runs a command",
        "url" | "k8s" | "kubernetes.core.k8s" | "community.kubernetes.k8s" => "it uses the network",
        "password" | "random_choice" => "its result changes from run to run",
        "env" if session.files.is_confined() => "these templates may not read the environment",
        "env" | "file" | "template" | "vars" | "fileglob" | "dict" | "items" | "list" => return Ok(()),
        _ => "it is not supported",
    };
    Err(invalid(format!("the `{plugin}` lookup is refused: {reason}; pass the value as a variable")))
}

fn look_up(session: &Session, plugin: &str, term: &Value, options: &Kwargs) -> Result<Vec<Value>, Error> {
    let name = to_text(term);
    let default =
        || if options.has("default") { options.get::<Value>("default").map(Some) } else { Ok(None) };
    Ok(match plugin {
        "env" => {
            let default = default()?.unwrap_or_else(|| "".into());
            vec![std::env::var(&*name).map_or(default, Value::from)]
        }
        "vars" => {
            let missing = || Error::new(ErrorKind::UndefinedError, format!("`{name}` is undefined"));
            vec![session.variable(&name).or(default()?).ok_or_else(missing)?]
        }
        "file" => {
            let (_, text) = read(session, "files", &name)?;
            let text =
                if options.get::<Option<bool>>("lstrip")? == Some(true) { text.trim_start() } else { &text };
            let text =
                if options.get::<Option<bool>>("rstrip")? == Some(false) { text } else { text.trim_end() };
            vec![text.into()]
        }
        "template" => {
            let (path, text) = read(session, "templates", &name)?;
            let extra = options.get::<Option<Value>>("template_vars")?.unwrap_or_default();
            options.get::<Option<bool>>("convert_data")?;
            let result = Source::of_file(&text, &Origin::new(path.display().to_string()))
                .map_err(Into::into)
                .and_then(|source| session.evaluate(&source, &extra));
            vec![session.settle(&Arc::from(&*name), result)]
        }
        "fileglob" => {
            session.files.glob(&name)?.iter().map(|path| path.display().to_string().into()).collect()
        }
        "dict" => dict_to_items(term, "key", "value")?,
        "items" if python::is_list(term) => python::items(term)?,
        _ => vec![term.clone()],
    })
}

fn read(session: &Session, subdirectory: &str, name: &str) -> Result<(PathBuf, String), Error> {
    session.files.read(subdirectory, name)?.ok_or_else(|| {
        let place = if session.files.is_confined() { " within the directory that it may read" } else { "" };
        invalid(format!("the template cannot find the file `{name}`{place}"))
    })
}

/// `lookup` gives a single result as it is, and several strings joined by commas.
fn join(found: Vec<Value>) -> Value {
    match (found.as_slice(), found.iter().map(Value::as_str).collect::<Option<Vec<_>>>()) {
        ([only], _) => only.clone(),
        ([_, ..], Some(strings)) => strings.join(",").into(),
        _ => found.clone().into(),
    }
}
