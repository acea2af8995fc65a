//! What was fetched, by its digest, and small records of what servers last said. Concurrent runs share it.
//!
//! Whatever is missing or damaged is fetched again, so no fault of the cache is an error.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use serde::{Serialize, de::DeserializeOwned};
use walkdir::WalkDir;

use super::digest_of;
use crate::blocking;

const MAX_BYTES: u64 = 1 << 30;
/// The directories that are trimmed, each with the depth at which its entries are.
const SHELVES: [(&str, usize); 4] = [("sources", 1), ("schemas", 1), ("stacks", 1), ("bases", 2)];
/// Another run may be reading a directory that was used within this time.
const IN_USE_FOR: Duration = Duration::from_hours(1);
const TRIMMED: &str = "trimmed";

/// A directory, or by default none.
#[derive(Clone, Debug, Default)]
pub struct Cache {
    directory: Option<PathBuf>,
    scope: String,
}

impl Cache {
    /// A cache in this directory, which is made when it is needed.
    pub fn new(directory: impl Into<PathBuf>) -> Self {
        Self { directory: Some(directory.into()), scope: String::new() }
    }

    /// The one in `MOORLINE_CACHE`, or else in the user's cache directory.
    pub fn of_user() -> Self {
        let named = std::env::var_os("MOORLINE_CACHE").filter(|path| !path.is_empty()).map(PathBuf::from);
        named.or_else(|| Some(dirs::cache_dir()?.join("moorline"))).map(Self::new).unwrap_or_default()
    }

    /// Where it is.
    pub fn directory(&self) -> Option<&Path> {
        self.directory.as_deref()
    }

    pub(super) fn within(&self, scope: &str) -> Self {
        Self { scope: scope.to_owned(), ..self.clone() }
    }

    fn file(&self, key: &impl Serialize) -> Option<PathBuf> {
        let name = digest_of(&serde_json::to_vec(&(&self.scope, key)).ok()?).replace("sha256:", "");
        Some(self.directory()?.join("sources").join(name))
    }

    /// The bytes that have this digest.
    pub(super) async fn read(&self, digest: &str) -> Option<Vec<u8>> {
        let (file, digest) = (self.file(&digest)?, digest.to_owned());
        blocking(move || read_and_touch(&file).filter(|bytes| digest_of(bytes) == digest)).await
    }

    /// Gives the bytes back.
    pub(super) async fn keep(&self, digest: &str, bytes: Vec<u8>) -> Vec<u8> {
        let (Some(file), cache) = (self.file(&digest), self.clone()) else { return bytes };
        blocking(move || {
            if has_already(&file, &bytes) || write(&file, &bytes).is_err() {
                return bytes;
            }
            cache.trim_to(MAX_BYTES);
            bytes
        })
        .await
    }

    /// The record under `key`.
    pub fn recall<T: DeserializeOwned>(&self, key: &impl Serialize) -> Option<T> {
        serde_json::from_slice(&read_and_touch(&self.file(key)?)?).ok()
    }

    /// Replaces the record under `key`.
    pub fn remember(&self, key: &impl Serialize, record: &impl Serialize) {
        if let Some((file, record)) = self.file(key).zip(serde_json::to_vec(record).ok()) {
            write(&file, &record).ok();
        }
    }

    /// Trims it, unless that was done within a day.
    pub fn tidy(&self) {
        let Some(stamp) = self.directory().map(|directory| directory.join(TRIMMED)) else { return };
        let age = stamp.metadata().and_then(|it| it.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_none_or(|age| age > Duration::from_hours(24)) && fs::write(stamp, "").is_ok() {
            self.trim_to(MAX_BYTES);
        }
    }

    /// Removes what was used longest ago, until the rest fits.
    fn trim_to(&self, most: u64) {
        let Some(directory) = self.directory() else { return };
        let on_shelf = |(name, depth)| WalkDir::new(directory.join(name)).min_depth(depth).max_depth(depth);
        let size = |path: &Path| {
            WalkDir::new(path)
                .into_iter()
                .flatten()
                .flat_map(|it| it.metadata())
                .map(|it| it.len())
                .sum::<u64>()
        };
        let entries = SHELVES.into_iter().flat_map(on_shelf).flatten();
        let mut entries: Vec<_> = entries
            .filter_map(|it| Some((it.metadata().ok()?.modified().ok()?, size(it.path()), it.into_path())))
            .collect();
        entries.sort();
        let mut total: u64 = entries.iter().map(|(_, size, _)| size).sum();
        for (used, size, path) in entries {
            if total > most && remove(&path, used).is_ok() {
                total -= size;
            }
        }
    }
}

fn read_and_touch(file: &Path) -> Option<Vec<u8>> {
    File::open(file).and_then(|file| file.set_modified(SystemTime::now())).ok();
    fs::read(file).ok()
}

/// Whether the file has these very bytes already.
fn has_already(file: &Path, bytes: &[u8]) -> bool {
    // An index is too large to be held twice.
    bytes.len() < 16 << 20 && fs::read(file).is_ok_and(|kept| kept == bytes)
}

/// In one step, and so that only the user can read it: a chart may be private.
fn write(file: &Path, bytes: &[u8]) -> io::Result<()> {
    let directory = file.with_file_name("");
    fs::create_dir_all(&directory)?;
    let mut draft = tempfile::NamedTempFile::new_in(directory)?;
    draft.write_all(bytes)?;
    draft.persist(file).map(drop).map_err(|failure| failure.error)
}

fn remove(path: &Path, used: SystemTime) -> io::Result<()> {
    match path.is_dir() {
        true if !used.elapsed().is_ok_and(|unused| unused > IN_USE_FOR) => {
            Err(io::ErrorKind::ResourceBusy.into())
        }
        // Moved away first, since half of a commit would pass for a whole one.
        true => fs::rename(path, tempfile::tempdir_in(path.with_file_name(""))?.path().join("unused")),
        false => fs::remove_file(path),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_used_longest_ago_goes_first_and_nothing_else_is_touched() {
        let directory = tempfile::tempdir().unwrap();
        let entries = [
            ("programs/etcd", 9),
            ("bases/r/old", 8),
            ("schemas/old", 7),
            ("sources/old", 6),
            ("schemas/new", 5),
            ("sources/new", 4),
        ];
        for (name, hours) in entries {
            let path = directory.path().join(name);
            write(&if name.starts_with("bases") { path.join("file") } else { path.clone() }, &[0; 10_000])
                .unwrap();
            File::open(path).unwrap().set_modified(SystemTime::now() - Duration::from_hours(hours)).unwrap();
        }
        Cache::new(directory.path()).trim_to(25_000);
        let left = entries.iter().map(|(name, _)| *name).filter(|name| directory.path().join(name).exists());
        assert_eq!(Vec::from_iter(left), ["programs/etcd", "schemas/new", "sources/new"]);
    }
}
