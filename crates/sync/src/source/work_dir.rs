//! The daemon's scratch space.

use std::{
    fs::{self, File},
    io,
    path::Path,
};

use tempfile::TempDir;

const PREFIX: &str = "moorline-sync-";
const LOCK: &str = "lock";

/// A directory that goes with the daemon or, if that is killed, with the next one's start.
pub(crate) struct WorkDir {
    directory: TempDir,
    _lock: File,
}

impl WorkDir {
    pub(crate) fn create(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        let parent = parent.canonicalize()?;
        sweep(&parent);
        let directory = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
        // Locked under another name first, so that no sweep finds it unlocked.
        let lock = tempfile::NamedTempFile::new_in(directory.path())?;
        lock.as_file().lock()?;
        Ok(Self { _lock: lock.persist(directory.path().join(LOCK))?, directory })
    }

    pub(crate) fn path(&self) -> &Path {
        self.directory.path()
    }

    /// A new directory inside this one, which is made again if something cleaned it away.
    pub(crate) fn subdirectory(&self, prefix: &str) -> io::Result<TempDir> {
        fs::create_dir_all(self.path())?;
        tempfile::Builder::new().prefix(prefix).tempdir_in(self.path())
    }
}

/// Removes what daemons that are no longer running left behind.
fn sweep(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let abandoned = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && File::open(entry.path().join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok());
        if abandoned && let Err(error) = fs::remove_dir_all(entry.path()) {
            tracing::debug!(%error, path = %entry.path().display(), "cannot remove an old clone");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_start_removes_abandoned_directories_and_no_others() {
        let parent = tempfile::tempdir().unwrap();
        let running = WorkDir::create(parent.path()).unwrap();
        let [abandoned, foreign] = ["moorline-sync-old", "other"].map(|name| parent.path().join(name));
        for directory in [&abandoned, &foreign] {
            fs::create_dir(directory).unwrap();
            fs::write(directory.join(LOCK), "").unwrap();
        }
        let _next = WorkDir::create(parent.path()).unwrap();
        assert_eq!([running.path().exists(), abandoned.exists(), foreign.exists()], [true, false, true]);
    }
}
