//! `values.schema.json`.

use std::{cell::RefCell, fmt::Display, rc::Rc, sync::OnceLock};

use boon::{CompileError, Compiler, ErrorKind, SchemaIndex, Schemas, UrlLoader, ValidationError};
use moorline_gotemplate::{Map, Meter, json};
use moorline_manifest::{Findings, Origin, Problem, decode};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::{
    Values,
    effort::{Walk, maps},
    lenient::{ADDRESS_FORMATS, adapt, is_rounding},
};

const ADDRESS: &str = "file:///values.schema.json";
const MAX_BYTES: usize = 5 << 20;
const MOST_FAULTS: usize = 50;

pub(crate) struct Schema {
    origin: Origin,
    text: Vec<u8>,
    compiled: OnceLock<Result<Compiled, Findings<()>>>,
}

struct Compiled {
    document: Value,
    schemas: Schemas,
    index: SchemaIndex,
    /// The other documents to which it refers.
    outside: Vec<String>,
}

/// Loads nothing. In the place of any document it gives one in which every reference leads to a schema that takes all.
struct Permissive {
    document: Value,
    asked: Rc<RefCell<Vec<String>>>,
}

impl UrlLoader for Permissive {
    fn load(&self, url: &str) -> Result<Value, Box<dyn std::error::Error>> {
        self.asked.borrow_mut().push(url.trim_start_matches("file:///").into());
        Ok(self.document.clone())
    }
}

impl Permissive {
    fn for_references_in(schema: &Value) -> Self {
        let mut document = json!({});
        let references = maps(schema).into_iter().filter_map(|map| map["$ref"].as_str()?.split_once("#/"));
        for (_, pointer) in references.filter(|(address, _)| !address.is_empty()) {
            percent_decode_str(pointer).decode_utf8_lossy().split('/').take(32).fold(
                &mut document,
                |map, token| {
                    let inner = &mut map[token.replace("~1", "/").replace("~0", "~")];
                    *inner = Some(inner.take()).filter(Value::is_object).unwrap_or_else(|| json!({}));
                    inner
                },
            );
        }
        Self { document, asked: Rc::default() }
    }
}

impl Schema {
    pub(crate) fn new(origin: Origin, text: Vec<u8>) -> Self {
        Self { origin, text, compiled: OnceLock::new() }
    }

    fn compile(&self) -> Result<Compiled, Findings<()>> {
        let problem = |message: String| Problem::new(self.origin.clone(), message);
        if self.text.len() > MAX_BYTES {
            return Err(
                problem(format!("the schema is larger than the limit of {} MiB", MAX_BYTES >> 20)).into()
            );
        }
        let mut document: Value =
            serde_json::from_str(&decode(&self.text, &self.origin)?).map_err(|error| {
                Problem::new(self.origin.at_line(error.line()), format_args!("invalid JSON: {error}"))
            })?;
        adapt(&mut document);
        let (loader, mut compiler, mut schemas) =
            (Permissive::for_references_in(&document), Compiler::new(), Schemas::new());
        let asked = Rc::clone(&loader.asked);
        compiler.use_loader(Box::new(loader));
        ADDRESS_FORMATS.into_iter().for_each(|format| compiler.register_format(format));
        match compiler
            .add_resource(ADDRESS, document.clone())
            .and_then(|()| compiler.compile(ADDRESS, &mut schemas))
        {
            Ok(index) => Ok(Compiled { document, schemas, index, outside: asked.take() }),
            Err(CompileError::ValidationError { url, src })
                if url.starts_with(ADDRESS) && leaves(&src).into_iter().all(is_certain) =>
            {
                let place =
                    leaves(&src).first().map(|fault| fault.instance_location.to_string()).unwrap_or_default();
                Err(problem(format!("this is no valid JSON Schema, at {place}")).into())
            }
            Err(error) => Err(self.unchecked(error)),
        }
    }

    fn unchecked(&self, reason: impl Display) -> Findings<()> {
        let message = format!("the values are not checked, since the schema cannot be used: {reason}");
        Findings { notices: vec![Problem::new(self.origin.clone(), message)], ..Findings::default() }
    }

    /// `keys` lead to `values` within all that is `given`, in which a fault is looked for first.
    pub(crate) fn check(&self, values: &Map, keys: &[&str], given: &[Values], meter: &Meter) -> Findings<()> {
        let Compiled { document, schemas, index, outside } =
            match self.compiled.get_or_init(|| self.compile()) {
                Ok(compiled) => compiled,
                Err(found) => return found.clone(),
            };
        let bounded = json::write(&values.clone().into(), json::Style::Raw, meter).and_then(|text| {
            let values: Value = serde_json::from_slice(&text).unwrap_or_default();
            Walk::new(document, meter).visit(document, document, &values, 0).map(|()| values)
        });
        let values = match bounded {
            Ok(values) => values,
            Err(error) => return self.unchecked(error),
        };
        let mut found = Findings::default();
        if let Some(first) = outside.iter().find(|address| !address.starts_with("urn:")) {
            let message = format!(
                "the schema refers to {first}, which is never fetched; what that describes is not checked"
            );
            found.notices.push(Problem::new(self.origin.clone(), message));
        }
        let Err(error) = schemas.validate(&values, *index) else { return found };
        // A schema that takes all can make these fail where the real one would not.
        let is_doubtful = |fault: &&ValidationError<'_, '_>| {
            !outside.is_empty()
                && matches!(fault.kind, ErrorKind::Not | ErrorKind::OneOf(Some(_)) | ErrorKind::FalseSchema)
        };
        for fault in leaves(&error)
            .into_iter()
            .filter(|fault| !is_doubtful(fault) && !is_rounding(&fault.kind))
            .take(MOST_FAULTS)
        {
            let pointer = keys.iter().map(|key| format!("/{key}")).collect::<String>()
                + &fault.instance_location.to_string();
            let path = pointer.replace('/', ".").replace("~1", "/").replace("~0", "~");
            let message = format!(".Values{path} {}, says {}", complaint(&fault.kind), self.origin);
            found.errors.push(Problem::new(
                where_set(&pointer, given).unwrap_or_else(|| self.origin.clone()),
                message,
            ));
        }
        found
    }
}

/// Go's validator takes more for an address or a pattern than this one does.
fn is_certain(fault: &ValidationError<'_, '_>) -> bool {
    !matches!(fault.kind, ErrorKind::Format { .. }) && fault.causes.iter().all(is_certain)
}

fn where_set(pointer: &str, given: &[Values]) -> Option<Origin> {
    let mut documents = given
        .iter()
        .filter_map(|it| if let Values::File(documents) = it { Some(documents) } else { None })
        .flatten();
    let document =
        documents.rfind(|document| !pointer.is_empty() && document.value.pointer(pointer).is_some())?;
    Some(document.origin_of(pointer))
}

/// The faults that say something by themselves.
fn leaves<'a, 's, 'v>(error: &'a ValidationError<'s, 'v>) -> Vec<&'a ValidationError<'s, 'v>> {
    match error.kind {
        ErrorKind::Group | ErrorKind::Schema { .. } | ErrorKind::Reference { .. } | ErrorKind::AllOf
            if !error.causes.is_empty() =>
        {
            error.causes.iter().flat_map(leaves).collect()
        }
        _ => vec![error],
    }
}

/// The validator's own words quote the value.
fn complaint(kind: &ErrorKind<'_, '_>) -> String {
    match kind {
        ErrorKind::Type { got, want } => {
            format!(
                "has the type {got}, but has to be {}",
                Vec::from_iter(want.iter().map(|it| it.to_string())).join(" or ")
            )
        }
        ErrorKind::Enum { want } => format!("has to be one of {}", Value::from(want.to_vec())),
        ErrorKind::Const { want } => format!("has to be {want}"),
        ErrorKind::Format { want, .. } => format!("has to have the format {want}"),
        ErrorKind::Pattern { want, .. } => format!("has to match {want}"),
        ErrorKind::Required { want }
        | ErrorKind::DependentRequired { missing: want, .. }
        | ErrorKind::Dependency { missing: want, .. } => {
            format!("lacks {}", want.join(", "))
        }
        ErrorKind::AdditionalProperties { got } => format!("may not have {}", got.join(", ")),
        ErrorKind::Minimum { want, .. } => format!("has to be at least {want}"),
        ErrorKind::Maximum { want, .. } => format!("has to be at most {want}"),
        ErrorKind::ExclusiveMinimum { want, .. } => format!("has to be above {want}"),
        ErrorKind::ExclusiveMaximum { want, .. } => format!("has to be below {want}"),
        ErrorKind::MultipleOf { want, .. } => format!("has to be a multiple of {want}"),
        ErrorKind::MinLength { want, .. }
        | ErrorKind::MinItems { want, .. }
        | ErrorKind::MinProperties { want, .. } => {
            format!("has to have a length of at least {want}")
        }
        ErrorKind::MaxLength { want, .. }
        | ErrorKind::MaxItems { want, .. }
        | ErrorKind::MaxProperties { want, .. } => {
            format!("has to have a length of at most {want}")
        }
        ErrorKind::UniqueItems { .. } => "may not have an item twice".into(),
        ErrorKind::AnyOf | ErrorKind::OneOf(None) => "has none of the forms that are allowed".into(),
        _ => "is not allowed as it is".into(),
    }
}
