//! From text to documents and objects.

mod budget;
mod document;
mod json;
mod mend;
mod outline;
mod scalar;
mod split;
mod stricter;
mod syntax;
mod text;
mod yaml;

use std::sync::Arc;

use serde_json::Value;

pub use document::Document;
pub use mend::mend_yaml;
pub(crate) use outline::Outline;
pub use scalar::{Scalar, float_text};
pub use syntax::explain_error;
pub use text::{MAX_FILE_BYTES, decode, read_text};

use crate::{
    Findings, Locator, Object, Origin, Problem,
    locator::{Excerpt, Lines, Source},
    parallel,
};
use budget::{Budget, Budgets, MAX_DOCUMENTS};

/// How deeply maps and lists may nest. The largest CRDs reach about 40.
const MAX_DEPTH: usize = 100;

/// Below this size, starting threads costs more than it saves.
const PARALLEL_BYTES: usize = 64 * 1024;

/// Reads a stream of YAML or JSON documents, as kubectl does.
///
/// ```
/// use moorline_manifest::{Origin, Reader};
///
/// let text = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: shop\n";
/// let objects = Reader::new().objects(text, &Origin::new("shop.yaml")).into_result()?;
/// assert_eq!(objects[0].origin_of("/metadata/name").to_string(), "shop.yaml:4");
/// # Ok::<(), moorline_manifest::Problems>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Reader {
    last_key_wins: bool,
    stops_early: bool,
    lines: Lines,
    shared_budget: Option<Arc<Budget>>,
}

impl Reader {
    /// A reader that refuses a key that has two different values.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether a key with two different values takes the last, with a notice, and is no error.
    pub fn last_key_wins(self, last_key_wins: bool) -> Self {
        Self { last_key_wins, ..self }
    }

    /// Applies the limit on memory to all that this reader and its clones read, and not to each file.
    pub fn with_shared_limit(self) -> Self {
        Self { shared_budget: Some(Arc::new(Budget::total())), ..self }
    }

    /// For generated text: maps each of its lines to the line to report, if there is one.
    pub fn map_lines(self, map: impl Fn(usize) -> Option<usize> + Send + Sync + 'static) -> Self {
        Self { lines: Lines { source: Some(Arc::new(map)), ..self.lines }, ..self }
    }

    /// For generated text: gives the [trail](Origin::with_trail) of a line that is at fault.
    pub fn explain_lines(self, trail: impl Fn(usize) -> String + Send + Sync + 'static) -> Self {
        Self { lines: Lines { trail: Some(Arc::new(trail)), ..self.lines }, ..self }
    }

    /// Reads every document that is not empty. One that is broken does not hide the errors of the next.
    pub fn documents(&self, text: impl Into<String>, file: &Origin) -> Findings<Document> {
        let source = Arc::new(Source { file: file.clone(), text: text.into(), lines: self.lines.clone() });
        if source.text.len() > MAX_FILE_BYTES {
            return text::too_large(file).into();
        }
        let json_error = match split::json(&source) {
            Some(Ok(excerpts)) => return self.each(&source, &excerpts, Self::json_document),
            Some(Err(error)) => Some(error),
            None => None,
        };
        // What opens with a brace and is not JSON may be YAML in flow style.
        let found = self.each(&source, &split::yaml(&source), yaml::read);
        match json_error {
            Some(error) if !found.errors.is_empty() && file.file().to_lowercase().ends_with(".json") => {
                error.into()
            }
            _ => found,
        }
    }

    /// Reads a file that holds at most one document, such as a file of settings.
    pub fn document(&self, text: impl Into<String>, file: &Origin) -> Findings<Document> {
        let mut found = self.documents(text, file);
        if let Some(second) = found.items.get(1) {
            let message = "a second document starts here, but this file may hold only one";
            found.errors.push(Problem::new(second.origin().clone(), message));
        }
        found
    }

    /// Reads as Go's `yaml.Unmarshal` does: up to the end of the first document, whatever follows.
    pub fn first_document(&self, text: &str, file: &Origin) -> Findings<Document> {
        if let Some(line) = stricter::refused_line(text) {
            return Problem::new(file.at_line(line), "invalid YAML: Go does not take this spelling").into();
        }
        let source = Arc::new(Source { file: file.clone(), text: text.into(), lines: self.lines.clone() });
        let reader = Self { stops_early: true, ..self.clone() };
        reader.each(&source, &[Excerpt::new(&source, 0..text.len(), 0)], yaml::read)
    }

    /// Reads every object, with Lists flattened.
    pub fn objects(&self, text: impl Into<String>, file: &Origin) -> Findings<Object> {
        let mut found = Findings::default();
        for document in found.absorb(self.documents(text, file)) {
            found.append(document.into_objects());
        }
        found.errors.sort_by_key(|error| error.origin.line());
        found
    }

    fn each(
        &self,
        source: &Source,
        excerpts: &[Arc<Excerpt>],
        read: fn(&Self, &Arc<Excerpt>, &Budgets<'_>) -> Findings<Document>,
    ) -> Findings<Document> {
        if excerpts.len() > MAX_DOCUMENTS {
            let message =
                format!("the file holds more than the limit of {MAX_DOCUMENTS} documents; split the app");
            return Problem::new(source.file.clone(), message).into();
        }
        let own_budget = Budget::total();
        let total = self.shared_budget.as_deref().unwrap_or(&own_budget);
        let budgets = Budgets { total, aliases: Budget::for_aliases(source.text.len()) };
        let read = |excerpt: &Arc<Excerpt>| read(self, excerpt, &budgets);
        let mut found: Findings<Document> = if source.text.len() < PARALLEL_BYTES {
            excerpts.iter().map(read).collect()
        } else {
            parallel::map(excerpts, read).into_iter().collect()
        };
        if !found.errors.is_empty() && (total.is_spent() || budgets.aliases.is_spent()) {
            // Every later document has met the same limit.
            found.errors.dedup_by(|later, first| later.message == first.message);
            found.items = Vec::new();
        }
        found
    }

    fn json_document(&self, excerpt: &Arc<Excerpt>, budgets: &Budgets<'_>) -> Findings<Document> {
        if let Err(refusal) = budgets.total.spend(budget::estimate_json(excerpt.text())) {
            return Problem::new(excerpt.origin_at(1), refusal).into();
        }
        match json::read(excerpt.text()) {
            Some(Value::Null) => Findings::default(),
            Some(value) => vec![Document { value, locator: Locator::in_excerpt(excerpt, 1) }].into(),
            // JSON is YAML, and that reader knows the line of each repeated key or passed limit.
            None => yaml::read(self, excerpt, budgets),
        }
    }
}
