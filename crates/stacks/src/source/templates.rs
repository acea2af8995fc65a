//! A directory of templates, held in memory. It has only plain files, so none can lead out of it.

use std::{collections::BTreeMap, fmt, fs, io::Read, path::Path};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use ring::digest::{Context, SHA256};

use super::{SourceError, archive::Layers};
use crate::Definition;

/// Names count too, since one in an archive can be as long as a file.
const MAX_BYTES: u64 = 32 << 20;
const MAX_FILES: usize = 10_000;
const WHAT: &str = "the template directory";

/// The files of a stack's template directory.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Templates {
    files: BTreeMap<String, Vec<u8>>,
    bytes: u64,
}

impl Templates {
    /// Reads the definition's template directory from `root`, which stands for the root of its image.
    pub fn from_directory(definition: &Definition, root: &Path) -> Result<Self, SourceError> {
        let real_root = root.canonicalize().map_err(SourceError::file(root))?;
        let candidates = definition.source.candidates().map(|candidate| root.join(candidate));
        for directory in candidates.iter().filter(|directory| directory.is_dir()) {
            let templates = Self::walk(directory, &real_root)?;
            if !templates.is_empty() {
                return Ok(templates);
            }
        }
        Err(SourceError::NotFound {
            within: root.display().to_string(),
            path: definition.source.path.clone(),
        })
    }

    fn walk(directory: &Path, root: &Path) -> Result<Self, SourceError> {
        let (mut templates, mut directories) = (Self::default(), 0);
        let entries = walkdir::WalkDir::new(directory).follow_links(true).into_iter();
        for entry in entries.filter_entry(|entry| entry.file_name() != ".git") {
            let entry = entry.map_err(|error| {
                let path = error.path().unwrap_or(directory).to_owned();
                SourceError::File { path, cause: error.into() }
            })?;
            let path = entry.path();
            if !path.canonicalize().is_ok_and(|real| real.starts_with(root)) {
                return Err(SourceError::Escapes(path.display().to_string()));
            }
            // A few links can multiply directories without end, with no file in any of them.
            directories += usize::from(entry.file_type().is_dir());
            if directories > MAX_FILES {
                return Err(SourceError::over(WHAT, MAX_FILES, "directories"));
            }
            if entry.file_type().is_file() {
                let parts = path.strip_prefix(directory).unwrap_or(path).iter();
                let name = parts.map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/");
                let mut content = Vec::new();
                let read =
                    fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut content));
                read.map_err(SourceError::file(path))?;
                templates.insert(name, content)?;
            }
        }
        Ok(templates)
    }

    /// Reads a gzipped tar archive.
    pub(crate) fn unpack(archive: &[u8]) -> Result<Self, SourceError> {
        let mut layers = Layers::new([String::new()]);
        layers.add(GzDecoder::new(archive))?;
        layers.into_templates()
    }

    /// A gzipped tar archive, the same for the same files.
    pub(crate) fn pack(&self) -> Result<Vec<u8>, SourceError> {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
        for (name, content) in &self.files {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mode(0o644);
            archive.append_data(&mut header, name, content.as_slice()).map_err(SourceError::Archive)?;
        }
        archive.into_inner().and_then(GzEncoder::finish).map_err(SourceError::Archive)
    }

    /// The SHA-256 of the names and the contents, in hexadecimal.
    pub(crate) fn digest(&self) -> String {
        let mut context = Context::new(&SHA256);
        for part in self.files.iter().flat_map(|(name, content)| [name.as_bytes(), content]) {
            context.update(&(part.len() as u64).to_be_bytes());
            context.update(part);
        }
        data_encoding::HEXLOWER.encode(context.finish().as_ref())
    }

    /// `name` must be relative and have no `..` in it.
    pub(crate) fn insert(&mut self, name: String, content: Vec<u8>) -> Result<(), SourceError> {
        if self.has(&name) {
            return Err(SourceError::Collision(name));
        }
        self.bytes += (name.len() + content.len()) as u64;
        self.files.insert(name, content);
        check_size(self.files.len(), self.bytes)
    }

    pub(crate) fn len(&self) -> usize {
        self.files.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.files.contains_key(name)
    }

    #[cfg(test)]
    pub(super) fn into_files(self) -> impl Iterator<Item = (String, Vec<u8>)> {
        self.files.into_iter()
    }

    pub(crate) fn write_to(&self, directory: &Path) -> Result<(), SourceError> {
        self.files.iter().try_for_each(|(name, content)| {
            let path = directory.join(name);
            fs::create_dir_all(path.parent().unwrap_or(directory))
                .and_then(|()| fs::write(&path, content))
                .map_err(SourceError::file(name))
        })
    }
}

pub(super) fn check_size(files: usize, bytes: u64) -> Result<(), SourceError> {
    match () {
        () if bytes > MAX_BYTES => Err(SourceError::over_bytes(WHAT, MAX_BYTES)),
        () if files > MAX_FILES => Err(SourceError::over(WHAT, MAX_FILES, "files")),
        () => Ok(()),
    }
}

/// Shows the names only, since values may be secret.
impl fmt::Debug for Templates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.files.keys()).finish()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::definition;

    fn read(root: &Path) -> Result<Templates, SourceError> {
        Templates::from_directory(&definition(&json!({})), root)
    }

    fn write(root: &Path, name: &str) {
        let path = root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, name).unwrap();
    }

    #[test]
    fn the_path_is_under_the_root_or_its_registry_directory() {
        let root = tempfile::tempdir().unwrap();
        assert!(
            read(root.path()).unwrap_err().to_string().contains("in templates or in .registry/templates")
        );
        write(root.path(), ".registry/templates/sub/a");
        assert_eq!(format!("{:?}", read(root.path()).unwrap()), r#"{"sub/a"}"#);
        write(root.path(), &format!("templates/{}", "long".repeat(50)));
        let templates = read(root.path()).unwrap();
        assert!(format!("{templates:?}").starts_with(r#"{"long"#));
        assert_eq!(Templates::unpack(&templates.pack().unwrap()).unwrap(), templates);
    }

    #[cfg(unix)]
    #[test]
    fn links_are_followed_within_the_root_only() {
        let outer = tempfile::tempdir().unwrap();
        let root = outer.path().join("root");
        for name in ["outside", "root/common", "root/templates/a"] {
            write(outer.path(), name);
        }
        std::os::unix::fs::symlink("../common", root.join("templates/near")).unwrap();
        assert_eq!(read(&root).unwrap().files["near"], b"root/common");
        std::os::unix::fs::symlink("../../outside", root.join("templates/far")).unwrap();
        assert!(matches!(read(&root), Err(SourceError::Escapes(_))));
    }
}
