//! Files that can be read only once, such as the one in `--values <(sops -d values.yaml)`.
//!
//! Every app and every chart reads its files anew, and a second reader would find a pipe empty. A pipe belongs to
//! the process, so its text is kept for as long as the process runs.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use moorline_manifest::{Origin, Problem};
use parking_lot::Mutex;

type Text = Result<String, Problem>;

static TEXTS: Mutex<BTreeMap<PathBuf, Arc<OnceLock<Text>>>> = Mutex::new(BTreeMap::new());

/// Devices and sockets count too.
pub(crate) fn is_pipe(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// What `read` gave the first time. An empty pipe is refused: most likely the program that feeds it failed.
pub(crate) fn read_once(path: &Path, origin: Origin, read: impl FnOnce() -> Text) -> Text {
    let slot = Arc::clone(TEXTS.lock().entry(path.to_owned()).or_default());
    let text = slot.get_or_init(read).clone()?;
    if text.trim().is_empty() {
        return Err(Problem::new(
            origin,
            "the pipe is empty; check the command that feeds it, or leave it out",
        ));
    }
    Ok(text)
}
