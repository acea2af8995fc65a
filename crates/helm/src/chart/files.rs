//! The files of a chart, from a directory or an archive, within limits that they share with its subcharts.

use std::{
    cell::Cell,
    io::{self, Read},
    rc::Rc,
};

use flate2::read::MultiGzDecoder;
use moorline_gotemplate::clean_path;
use moorline_manifest::Origin;

use crate::error::{Error, Result};

/// Helm's own limit on an archive.
const MAX_BYTES: u64 = 100 << 20;
const MAX_FILES: u64 = 100_000;
/// With headers, long names and entries that are skipped, all of which take time and memory too.
const MAX_UNPACKED_BYTES: u64 = 2 * MAX_BYTES;

pub(crate) struct File {
    /// Within its chart, with slashes.
    pub(crate) path: String,
    pub(crate) content: Vec<u8>,
}

/// The files from which a [`Chart`](super::Chart) is loaded. Nothing is ever written to disk.
pub struct Files {
    /// What errors call the chart's directory.
    pub(super) origin: Origin,
    pub(super) files: Vec<File>,
    pub(super) used: Rc<Used>,
}

#[derive(Default)]
pub(super) struct Used {
    bytes: Cell<u64>,
    files: Cell<u64>,
    unpacked: Cell<u64>,
}

/// What errors call a file within a directory.
pub(crate) fn within(directory: &Origin, path: &str) -> Origin {
    match directory.file().trim_end_matches('/') {
        "." => Origin::new(path),
        directory => Origin::new(format!("{directory}/{path}")),
    }
}

impl Files {
    /// No files yet. Errors call their directory `origin`.
    pub fn new(origin: Origin) -> Self {
        Self { origin, files: Vec::new(), used: Rc::default() }
    }

    /// Adds a file, by its path within the chart.
    pub fn add(&mut self, path: &str, content: impl Read) -> Result<()> {
        let (Used { bytes, files, .. }, mut read) = (&*self.used, Vec::new());
        let outcome = content.take(MAX_BYTES.saturating_sub(bytes.get()) + 1).read_to_end(&mut read);
        outcome.map_err(|error| {
            Error::invalid(&within(&self.origin, path), format_args!("the file cannot be read: {error}"))
        })?;
        bytes.set(bytes.get() + (read.len() + path.len()) as u64);
        files.set(files.get() + 1);
        if bytes.get() > MAX_BYTES || files.get() > MAX_FILES {
            let limit = format!("{} MiB or {MAX_FILES} files", MAX_BYTES >> 20);
            let message = format!(
                "the chart is larger than the limit of {limit}; list what it does not use in .helmignore"
            );
            return Err(Error::invalid(&self.origin, message));
        }
        // Helm drops the mark from every file, text or not.
        if read.starts_with("\u{feff}".as_bytes()) {
            read.drain(..3);
        }
        self.files.push(File { path: path.into(), content: read });
        Ok(())
    }

    /// Lets `change` rewrite each file, which it gets with its path.
    pub fn rewrite(&mut self, mut change: impl FnMut(&str, &mut Vec<u8>)) {
        self.files.iter_mut().for_each(|file| change(&file.path, &mut file.content));
    }

    /// Each path with its content.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.files.iter().map(|file| (file.path.as_str(), file.content.as_slice()))
    }

    /// The files of a `.tgz`, which errors call `origin`.
    pub fn unpack(origin: Origin, archive: impl Read) -> Result<Self> {
        Self::new(origin).with_archive(archive)
    }

    pub(super) fn with_archive(mut self, archive: impl Read) -> Result<Self> {
        let file = self.origin.clone();
        let damaged = |_: io::Error| {
            Error::invalid(&file, "this is no gzipped tar archive, or it is damaged or too large")
        };
        let mut archive = tar::Archive::new(
            MultiGzDecoder::new(archive).take(MAX_UNPACKED_BYTES - self.used.unpacked.get()),
        );
        for entry in archive.entries().map_err(damaged)? {
            let entry = entry.map_err(damaged)?;
            let name = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
            if entry.header().entry_type().is_dir() || entry.header().entry_type().is_pax_global_extensions()
            {
                continue;
            }
            let (top, path) = inside(&name).ok_or_else(|| {
                Error::invalid(&file, format_args!("the entry {name:.200?} is outside the chart's directory"))
            })?;
            if self.files.is_empty() {
                self.origin = within(&file, top);
            }
            // A link has no content of its own, so it is an empty file, as to Helm.
            self.add(&path, entry)?;
        }
        // The checksum is at the very end.
        let mut rest = archive.into_inner();
        io::copy(&mut rest, &mut io::sink()).map_err(damaged)?;
        self.used.unpacked.set(MAX_UNPACKED_BYTES - rest.limit());
        if rest.limit() == 0 {
            return Err(damaged(io::ErrorKind::FileTooLarge.into()));
        }
        Ok(self)
    }
}

/// The archive's one directory, and the path below it.
fn inside(name: &str) -> Option<(&str, String)> {
    let (top, below) = name.split_once('/')?;
    let path = String::from_utf8(clean_path(below.as_bytes())).ok()?;
    let has_drive = matches!(path.as_bytes(), [letter, b':', b'/', ..] if letter.is_ascii_alphabetic());
    (path != "." && !path.starts_with("..") && !path.starts_with('/') && !has_drive).then_some((top, path))
}
