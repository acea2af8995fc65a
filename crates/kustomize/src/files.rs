//! Files, read and parsed once.

use std::{
    borrow::Cow,
    collections::HashMap,
    fs,
    io::{self, Read},
    path::{Component, Path, PathBuf},
    sync::{Arc, OnceLock},
};

use moorline_manifest::{Origin, decode};
use parking_lot::Mutex;

use crate::{
    error::{Error, Result},
    limits,
    resource::Resource,
    yaml::{self, Node, Spot},
};

#[derive(Default)]
pub(crate) struct Files(Mutex<HashMap<PathBuf, Arc<File>>>);

impl Files {
    /// The file at the resolved path `real`, which messages call `shown`.
    pub(crate) fn read(&self, real: &Path, shown: &str) -> io::Result<Arc<File>> {
        if let Some(file) = self.0.lock().get(real) {
            return Ok(Arc::clone(file));
        }
        let file = Arc::new(File::new(read_bounded(real)?, Spot::file(shown)));
        Ok(Arc::clone(self.0.lock().entry(real.to_owned()).or_insert(file)))
    }
}

fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    // Asked before opening, which would hang on a named pipe.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let size = usize::try_from(metadata.len()).ok().filter(|size| *size <= limits::BYTES);
    let too_large = || {
        io::Error::new(
            io::ErrorKind::FileTooLarge,
            format!("it is past the limit of {} MiB; split it", limits::BYTES >> 20),
        )
    };
    let mut bytes = Vec::with_capacity(size.ok_or_else(too_large)?);
    fs::File::open(path)?.take(limits::BYTES as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A file, or text written inline in the place of one.
pub(crate) struct File {
    pub(crate) bytes: Vec<u8>,
    /// What is parsed in place of `bytes`, if they were decrypted.
    pub(crate) in_place: Option<Vec<u8>>,
    /// The line above the first.
    pub(crate) top: Spot,
    objects: OnceLock<Result<Vec<Resource>>>,
    settings: OnceLock<Result<Node>>,
}

impl File {
    pub(crate) fn new(bytes: Vec<u8>, top: Spot) -> Self {
        Self { bytes, in_place: None, top, objects: OnceLock::new(), settings: OnceLock::new() }
    }

    pub(crate) fn text(&self) -> Result<Cow<'_, str>> {
        let text = decode(self.in_place.as_ref().unwrap_or(&self.bytes), &Origin::from(&self.top)).map_err(
            |problem| {
                Error::syntax(&self.top.below(problem.origin.line().unwrap_or_default()), problem.message)
            },
        )?;
        let marks: &[char] = if text.is_ascii() { &[] } else { &['\u{85}', '\u{2028}', '\u{2029}'] };
        if let Some((before, _)) = marks.iter().find_map(|mark| text.split_once(*mark)) {
            let spot = self.top.below(before.split('\n').count());
            return Err(Error::unsupported(&spot, "a line break beyond ASCII"));
        }
        Ok(text)
    }

    /// A build asks through [`Directory::objects`](crate::directory::Directory::objects), which counts them.
    pub(crate) fn objects(&self) -> Result<&[Resource]> {
        let parse = || Resource::from_documents(yaml::documents(&self.text()?, &self.top)?);
        self.objects.get_or_init(parse).as_deref().map_err(Error::clone)
    }

    pub(crate) fn is_parsed(&self) -> bool {
        self.objects.get().is_some()
    }

    pub(crate) fn settings(&self) -> Result<&Node> {
        let parse = || yaml::settings(&self.text()?, &self.top);
        self.settings.get_or_init(parse).as_ref().map_err(Error::clone)
    }
}

/// Joins paths as Go does: `..` takes back the name before it, even if that is a symbolic link.
pub(crate) fn join(base: impl AsRef<Path>, path: impl AsRef<Path>) -> PathBuf {
    let mut joined = PathBuf::new();
    for component in base.as_ref().join(path).components() {
        match (component, joined.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(joined.pop()),
            _ => joined.push(component),
        }
    }
    joined
}

/// The longest start of `path` that exists, resolved. It is sought from the root, since the rest may be very long.
pub(crate) fn nearest_existing(path: &Path) -> PathBuf {
    let starts = Vec::from_iter(path.ancestors());
    starts.into_iter().rev().map_while(|start| start.canonicalize().ok()).last().unwrap_or_default()
}

/// The symbolic links on the way to `path`, each by the resolved path of the link itself.
pub(crate) fn links(path: &Path) -> Vec<PathBuf> {
    let (mut found, mut pending) = (Vec::new(), vec![path.to_owned()]);
    while let Some(path) = pending.pop() {
        for step in path.ancestors() {
            let Ok(target) = fs::read_link(step) else { continue };
            let Some(parent) = step.parent().and_then(|parent| parent.canonicalize().ok()) else { continue };
            let link = parent.join(step.file_name().unwrap_or_default());
            if !found.contains(&link) {
                found.push(link);
                pending.push(parent.join(target));
            }
        }
    }
    found
}
