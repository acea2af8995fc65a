//! Jinja as Ansible's `template` module renders it.
//!
//! minijinja is the engine. `source` and `rewrite` adapt a template's text to it, `session` expands variables
//! when they are used, and the other modules supply what Ansible and Python add to the language.

mod call;
mod error;
mod files;
mod filters;
mod json;
mod lookups;
mod methods;
mod mutable;
mod patterns;
mod predicates;
mod python;
mod rewrite;
mod session;
mod source;
#[cfg(test)]
mod tests;
mod tokens;
mod yaml;

use std::{ffi::OsStr, path::Path};

use minijinja::OutputSpanKind;
use moorline_manifest::{Origin, Problem};
use regex::Regex;

pub use files::Reach;

use crate::{Variables, decryptor::Decryptor, lines::Mapped, mask::Mask};
use session::Session;

/// Work that one template may do: a unit pays for one instruction, or for 64 bytes of data.
const FUEL: u64 = 4_000_000;
const MAX_OUTPUT_BYTES: usize = 32 << 20;
/// For a template, for all that it includes, and for the file of a lookup.
const MAX_FILE_BYTES: usize = 16 << 20;
/// Templates recurse on the stack, and the caller's may be small. Only the part that is used costs memory.
const STACK_BYTES: usize = 256 << 20;

/// Renders `source`, the text of the template at `path`.
///
/// Other templates and files are looked up from `path`, as far as `reach` allows.
pub fn render_template(
    source: &str,
    path: &Path,
    variables: &Variables,
    reach: &Reach,
) -> Result<String, Problem> {
    let origin = Origin::new(path.display().to_string());
    render(source, path, &origin, variables, reach, None).map(Mapped::into_text)
}

/// Renders a template, and records which of its lines made each line of the result.
pub(crate) fn render(
    source: &str,
    path: &Path,
    origin: &Origin,
    variables: &Variables,
    reach: &Reach,
    decryptor: Option<&Decryptor>,
) -> Result<Mapped, Problem> {
    let work = || {
        let session = Session::new(variables.clone(), files::Files::new(path, reach, decryptor.cloned()));
        render_in(&session, source, origin).map_err(|error| without_values(&error, source, variables, reach))
    };
    std::thread::scope(|scope| {
        std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, work)
            .map_err(|error| Problem::new(origin.clone(), format!("cannot start a thread: {error}")))?
            .join()
            .map_err(|_| Problem::new(origin.clone(), "the template engine failed unexpectedly"))?
    })
}

/// A value that is used as the name of a file or a filter is quoted as one. What the template spells out stays.
fn without_values(error: &Problem, source: &str, variables: &Variables, reach: &Reach) -> Problem {
    let mut mask = Mask::over(&error.message);
    variables.hide(&mut mask);
    mask.spare(|text| source.contains(text));
    let is_looked_up =
        |name: &OsStr| ['\'', '"'].iter().any(|q| source.contains(&format!("{q}{}{q}", name.display())));
    // A confined template must not learn from a gap in its own message what the environment holds.
    for (_, value) in
        std::env::vars_os().filter(|(name, _)| matches!(reach, Reach::Anywhere) && is_looked_up(name))
    {
        mask.hide(&value.to_string_lossy());
    }
    let mut hidden = error.clone();
    hidden.message = mask.finish();
    hidden
}

fn render_in(session: &Session, source: &str, origin: &Origin) -> Result<Mapped, Problem> {
    let source = source::Source::of_file(source, origin)?;
    let (text, spans) = session
        .run(&source, FUEL, |template, context| template.render_with_spans(context))
        .map_err(|failure| failure.with_advice(session.files.is_confined()))?;
    if text.len() > MAX_OUTPUT_BYTES {
        return Err(Problem::new(origin.clone(), error::output_limit()));
    }
    let mut mapped = Mapped::default();
    for span in &spans {
        let piece = text.get(span.output_range()).unwrap_or_default();
        match span.kind() {
            _ if span.name() != origin.file() => mapped.push_generated(piece, mapped.next_line()),
            OutputSpanKind::Raw => mapped.push_copied(piece, span.line() + source.skipped_lines()),
            _ => mapped.push_generated(piece, span.line() + source.skipped_lines()),
        }
    }
    mapped.push_generated(&source.missing_newlines(&text), mapped.next_line());
    Ok(mapped)
}

/// Compiles a pattern that is part of this program.
#[expect(clippy::expect_used, reason = "the tests use every such pattern")]
pub(crate) fn fixed_regex(pattern: &'static str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}
