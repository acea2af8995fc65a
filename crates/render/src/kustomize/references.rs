//! What the `kustomize` program is going to read, found by following a kustomization's references.
//!
//! The program keeps files within their kustomization's directory, but takes a base from anywhere and
//! any file from a URL. So a confined build starts only if all of these are known and allowed.

use std::{
    cell::Cell,
    collections::HashSet,
    path::{Path, PathBuf},
};

use moorline_manifest::{Document, Problem, Problems, Reader, pointer_token};
use serde_json::Value;

use super::file_in;
use crate::context::Context;

/// The keys under which a string names a file, a directory or a URL. The program ignores their case.
const PATH_KEYS: [&str; 10] = [
    "resources",
    "bases",
    "components",
    "crds",
    "configurations",
    "patchesstrategicmerge",
    "patches",
    "files",
    "envs",
    "env",
];
/// The keys whose entries are maps that hold such keys, or a `path`.
const NESTING_KEYS: [&str; 6] =
    ["patches", "patchesjson6902", "replacements", "openapi", "configmapgenerator", "secretgenerator"];
/// These name further configuration, which can be built and patched in its turn.
const OPAQUE_KEYS: [&str; 3] = ["generators", "transformers", "validators"];

/// Records the inputs of a build. If it is confined, also refuses what it may not read.
pub(super) fn follow(context: &Context, top: &Path) -> Result<(), Problems> {
    let mut search =
        Search { context, pending: vec![top.to_owned()], problems: Vec::new(), is_refused: Cell::new(false) };
    let mut seen = HashSet::new();
    while let Some(directory) = search.pending.pop() {
        if seen.insert(directory.canonicalize().unwrap_or_else(|_| directory.clone())) {
            search.kustomization(&directory);
        }
    }
    if search.problems.is_empty() {
        return Ok(());
    }
    context.record_unknown();
    // Where nothing is forbidden, the program has the last word on what is wrong.
    if context.root().is_some() || search.is_refused.get() { Err(Problems(search.problems)) } else { Ok(()) }
}

struct Search<'a> {
    context: &'a Context,
    pending: Vec<PathBuf>,
    problems: Vec<Problem>,
    /// Something is forbidden although the sources are trusted.
    is_refused: Cell<bool>,
}

/// A kustomization, and the directory that its paths start from.
#[derive(Clone, Copy)]
struct Referrer<'a> {
    document: &'a Document,
    directory: &'a Path,
}

impl Search<'_> {
    fn kustomization(&mut self, directory: &Path) {
        self.context.record(directory);
        let Some(file) = file_in(directory) else { return };
        let found = match self.context.read(&file) {
            Ok(text) => Reader::new().documents(text, &self.context.origin(&file)),
            Err(problem) => problem.into(),
        };
        self.problems.extend(found.errors);
        for document in &found.items {
            self.fields(Referrer { document, directory }, &document.value, "");
        }
    }

    fn fields(&mut self, referrer: Referrer<'_>, map: &Value, pointer: &str) {
        for (name, field) in map.as_object().into_iter().flatten() {
            // Go folds `ſ` into `s`, which only a round trip through upper case does here.
            let key = name.to_uppercase().to_lowercase();
            let key = key.as_str();
            let pointer = format!("{pointer}/{}", pointer_token(name));
            let entries = field.as_array().map_or(std::slice::from_ref(field), Vec::as_slice);
            for (index, entry) in entries.iter().enumerate() {
                let pointer = format!("{pointer}/{index}");
                let outcome = match entry {
                    Value::Object(_) if NESTING_KEYS.contains(&key) => {
                        self.fields(referrer, entry, &pointer);
                        Ok(())
                    }
                    Value::String(_) if OPAQUE_KEYS.contains(&key) => Err(format!(
                        "{key} are not run by the kustomize program in a repository that is not trusted"
                    )),
                    Value::String(text) if key == "path" || PATH_KEYS.contains(&key) => {
                        self.reference(referrer.directory, key, text)
                    }
                    _ => Ok(()),
                };
                let origin = || referrer.document.origin_of(&pointer);
                self.problems.extend(outcome.err().map(|message| Problem::new(origin(), message)));
            }
        }
    }

    fn reference(&mut self, directory: &Path, key: &str, text: &str) -> Result<(), String> {
        let text = match key {
            "files" => text.split_once('=').map_or(text, |(_, path)| path),
            "patchesstrategicmerge" if text.contains('\n') || text.starts_with('{') => return Ok(()),
            _ => text,
        };
        if is_remote(text) {
            return self.remote(text);
        }
        // The program drops `..` with the name before it, whether or not that is a link.
        let base = directory.canonicalize().unwrap_or_else(|_| directory.to_owned());
        let path = without_dots(&base.join(text));
        self.context.record(&path);
        self.context.confine(&path).map_err(|problem| format!("{text}: {}", problem.message))?;
        if path.is_dir() {
            self.pending.push(path);
        } else if path.is_file() {
            self.problems.extend(self.context.inspect(&path).err());
        }
        Ok(())
    }

    fn remote(&self, url: &str) -> Result<(), String> {
        self.context.record_unknown();
        if self.context.is_pinned_or_rerouted() {
            self.is_refused.set(true);
            return Err(
                "the kustomize program would fetch this past the lock, the mirrors or --offline".into()
            );
        }
        let Some(confinement) = &self.context.options.confinement else { return Ok(()) };
        let host = confinement.check_remote(url)?;
        let is_limited = self.context.options.fetcher.is_some() && !confinement.trusts_for_git(host);
        match confinement.remote_hosts.is_some() || is_limited {
            true => {
                Err("the kustomize program cannot be kept to the allowed hosts, so it may not fetch this"
                    .into())
            }
            false => Ok(()),
        }
    }
}

/// Errs towards yes: the program tries a URL before a directory of the same name.
fn is_remote(text: &str) -> bool {
    let start = text.split('/').next().unwrap_or_default();
    start.contains([':', '@']) || start.eq_ignore_ascii_case("github.com")
}

fn without_dots(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for component in path.components() {
        match component {
            std::path::Component::ParentDir => drop(clean.pop()),
            other => clean.push(other),
        }
    }
    clean
}
