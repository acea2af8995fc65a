//! What a template may read, and where it looks.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use minijinja::Error;
use moorline_manifest::{Origin, read_text};

use super::{
    MAX_FILE_BYTES,
    error::{file_limit, invalid},
};
use crate::{decryptor::Decryptor, encrypted};

/// What a template may read besides its variables.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Reach {
    /// Any file, and the environment: for a user's own templates.
    #[default]
    Anywhere,
    /// Files under this directory, wherever links lead, and no environment.
    Within(PathBuf),
}

pub(super) struct Files {
    search_path: Vec<PathBuf>,
    root: Option<PathBuf>,
    decryptor: Option<Decryptor>,
}

impl Files {
    pub(super) fn new(template: &Path, reach: &Reach, decryptor: Option<Decryptor>) -> Self {
        let directory = template.parent().unwrap_or(Path::new("")).to_owned();
        // A role, or a playbook's directory, is the parent of `templates`.
        let absolute = std::path::absolute(template).unwrap_or_default();
        let is_templates = |path: &&Path| path.file_name() == Some(OsStr::new("templates"));
        let role =
            directory.ancestors().find(is_templates).or_else(|| absolute.ancestors().find(is_templates));
        let role = role.and_then(Path::parent).map(Path::to_owned);
        let root = match reach {
            Reach::Anywhere => None,
            Reach::Within(root) => Some(root.canonicalize().unwrap_or_else(|_| root.clone())),
        };
        Self { search_path: role.into_iter().chain([directory]).collect(), root, decryptor }
    }

    pub(super) fn is_confined(&self) -> bool {
        self.root.is_some()
    }

    fn is_allowed(&self, path: &Path) -> bool {
        self.root.as_ref().is_none_or(|root| path.canonicalize().is_ok_and(|real| real.starts_with(root)))
    }

    /// Every place where `name` may be: in each directory's `subdirectory`, then in the directory itself.
    fn candidates(&self, subdirectory: &str, name: &Path) -> impl Iterator<Item = PathBuf> {
        let both = move |directory: &PathBuf| [directory.join(subdirectory).join(name), directory.join(name)];
        // A file out of reach counts as absent, so that a template cannot learn what exists there.
        self.search_path.iter().flat_map(both).filter(|path| self.is_allowed(path))
    }

    fn find(&self, subdirectory: &str, name: &str) -> Option<PathBuf> {
        self.candidates(subdirectory, Path::new(name)).find(|path| path.is_file())
    }

    /// How to name an included template in a message.
    pub(super) fn display(&self, name: &str) -> String {
        self.find("templates", name).map_or_else(|| name.to_owned(), |path| path.display().to_string())
    }

    pub(super) fn read(&self, subdirectory: &str, name: &str) -> Result<Option<(PathBuf, String)>, Error> {
        let Some(path) = self.find(subdirectory, name) else { return Ok(None) };
        let origin = Origin::new(path.display().to_string());
        let unreadable = |error| invalid(format!("cannot read {origin}: {error}"));
        if path.metadata().map_err(unreadable)?.len() > MAX_FILE_BYTES as u64 {
            return Err(invalid(file_limit(origin.file())));
        }
        let bytes = std::fs::read(&path).map_err(unreadable)?;
        let plain = self.decryptor.as_ref().map_or(Ok(None), |decryptor| decryptor.open(&origin, &bytes));
        let bytes = plain
            .map_err(|problem| invalid(problem.to_string()))?
            .map_or(bytes, |plain| plain.printed().into());
        // Ansible would decrypt a vault here, so a template that comes from it expects the plain text.
        encrypted::check_header(&bytes).map_err(|refusal| invalid(format!("{origin} {refusal}")))?;
        let text = read_text(&bytes[..], &origin).map_err(|problem| invalid(problem.to_string()))?;
        Ok(Some((path, text)))
    }

    /// The files of one directory whose names match the last part of `pattern`, sorted.
    pub(super) fn glob(&self, pattern: &str) -> Result<Vec<PathBuf>, Error> {
        let (directory, name) = pattern.rsplit_once('/').unwrap_or((".", pattern));
        let matcher =
            globset::Glob::new(name).map_err(|_| invalid("invalid file pattern"))?.compile_matcher();
        let is_wanted = |file: &OsStr| {
            matcher.is_match(file) && (name.starts_with('.') || !file.as_encoded_bytes().starts_with(b"."))
        };
        for directory in self.candidates("files", Path::new(directory)) {
            let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
            let mut paths: Vec<_> = entries
                .filter(|entry| is_wanted(&entry.file_name()))
                .filter_map(|entry| std::path::absolute(entry.path()).ok())
                .filter(|path| path.is_file() && self.is_allowed(path))
                .collect();
            if !paths.is_empty() {
                paths.sort();
                return Ok(paths);
            }
        }
        Ok(Vec::new())
    }
}
