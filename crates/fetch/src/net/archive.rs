//! Unpacking an artifact of manifests.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Component, Path},
};

use flate2::read::MultiGzDecoder;
use tar::EntryType;

use super::Error;

const MAX_UNPACKED_BYTES: u64 = 256 << 20;
const MAX_ENTRIES: usize = 100_000;
/// Whether the usual file system takes names that differ in case for one name.
const IGNORES_CASE: bool = cfg!(target_os = "macos");

/// Unpacks a `.tar.gz` into an empty directory. A file that is left out would be a prune, so any oddity is an error.
pub fn unpack(archive: &[u8], directory: &Path) -> Result<(), Error> {
    let mut archive = tar::Archive::new(MultiGzDecoder::new(archive).take(MAX_UNPACKED_BYTES));
    let files = write_all(&mut archive, directory);
    // The checksum is at the very end.
    let mut rest = archive.into_inner();
    match files.and_then(|files| io::copy(&mut rest, &mut io::sink()).map(|_| files)) {
        _ if rest.limit() == 0 => Err(Error::Other(format!(
            "it unpacks to more than the limit of {} MiB",
            MAX_UNPACKED_BYTES >> 20
        ))),
        Ok(0) => Err(Error::Other("it holds no file".into())),
        Ok(_) => Ok(()),
        Err(error) => Err(Error::Other(format!("it cannot be unpacked as a .tar.gz: {error}"))),
    }
}

/// Gives the number of files.
fn write_all(archive: &mut tar::Archive<impl Read>, directory: &Path) -> io::Result<usize> {
    let mut files = 0;
    for (count, entry) in archive.entries()?.enumerate() {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        let refuse = |fault| Err(io::Error::other(format!("{:.200?} {fault}", path.to_string_lossy())));
        let is_plain = |step: Component<'_>| match step {
            Component::Normal(name) if IGNORES_CASE => !name.eq_ignore_ascii_case(".git"),
            Component::Normal(name) => name != ".git",
            _ => step == Component::CurDir,
        };
        match entry.header().entry_type() {
            _ if count == MAX_ENTRIES => {
                return refuse(format!("is past the limit of {MAX_ENTRIES} entries"));
            }
            EntryType::Directory | EntryType::XGlobalHeader => {}
            EntryType::Regular if path.components().all(is_plain) => {
                let file = directory.join(&path);
                if IGNORES_CASE && file.exists() {
                    return refuse("has the name of another file, on this file system".into());
                }
                fs::create_dir_all(file.with_file_name(""))?;
                io::copy(&mut entry, &mut File::create(file)?)?;
                files += 1;
            }
            EntryType::Regular => return refuse("is outside the artifact, or a part of git's own".into()),
            _ => return refuse("is a link, or otherwise no plain file".into()),
        }
    }
    Ok(files)
}
