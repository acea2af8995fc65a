//! Taking the programs out of a package.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use super::catalog::Package;

/// Replaces `target` with a directory of the package's programs. The caller holds the package's lock.
pub(super) fn unpack(archive: File, package: Package, target: &Path) -> io::Result<()> {
    let staging = target.with_extension("partial");
    remove_if_present(&staging)?;
    fs::create_dir(&staging)?;
    if let Some(stem) = package.file.strip_suffix(".conda") {
        let mut zip = zip::ZipArchive::new(archive)?;
        let payload = zip.by_name(&format!("pkg-{stem}.tar.zst"))?;
        extract(zstd::Decoder::new(payload)?, package.programs, &staging)?;
    } else {
        extract(bzip2::read::BzDecoder::new(archive), package.programs, &staging)?;
    }
    remove_if_present(target)?;
    fs::rename(staging, target)
}

fn extract(tar: impl Read, programs: &[&str], dir: &Path) -> io::Result<()> {
    let mut missing = programs.to_vec();
    for entry in tar::Archive::new(tar).entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        let Some(name) = missing.extract_if(.., |name| path == Path::new("bin").join(name)).next() else {
            continue;
        };
        let mut file = File::options().write(true).create_new(true).mode(0o755).open(dir.join(name))?;
        io::copy(&mut entry, &mut file)?;
        file.sync_all()?;
        if missing.is_empty() {
            return Ok(());
        }
    }
    Err(io::Error::other(format!("the package has no {}", missing.join(" or "))))
}

fn remove_if_present(dir: &Path) -> io::Result<()> {
    if dir.exists() { fs::remove_dir_all(dir) } else { Ok(()) }
}
