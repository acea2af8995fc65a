//! Pinned, checksummed programs from conda-forge, downloaded once into the user's cache.

mod catalog;
mod download;
#[cfg(test)]
mod tests;
mod unpack;

use std::fs::{self, File, TryLockError};
use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::{env, fmt};

use rattler_conda_types::{Channel, ChannelConfig, Subdir};
use serde::{Deserialize, Serialize};

use self::catalog::Package;
pub use self::catalog::{KubeVersion, Program};
use crate::error::{During, Error};
use crate::sandbox::POLL_INTERVAL;

/// How far the download of one package has come. Two packages may be under way at once.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The package's file name.
    pub package: &'static str,
    /// Bytes received. The first report of a download has 0, and the last has `total`.
    pub done: u64,
    /// The size of the package in bytes.
    pub total: u64,
}

/// Where programs are found, or downloaded from and kept.
#[derive(Clone, Default, Serialize, Deserialize)]
#[must_use]
pub struct Store {
    bin: Option<PathBuf>,
    cache: Option<PathBuf>,
    // It may hold a password, so it stays out of files and `Debug`.
    #[serde(skip)]
    mirror: Option<String>,
    #[serde(skip)]
    report: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
}

impl Store {
    /// A store set up by `MOORLINE_SANDBOX_BIN`, `MOORLINE_SANDBOX_CACHE` and `MOORLINE_SANDBOX_MIRROR`.
    pub fn from_env() -> Self {
        let var = |name| env::var_os(name).filter(|value| !value.is_empty());
        Self {
            bin: var("MOORLINE_SANDBOX_BIN").map(PathBuf::from),
            cache: var("MOORLINE_SANDBOX_CACHE").map(PathBuf::from),
            mirror: var("MOORLINE_SANDBOX_MIRROR").map(|url| url.to_string_lossy().into_owned()),
            report: None,
        }
    }

    /// Takes the control plane from this directory and never downloads it; kubectl, kustomize and Helm too,
    /// if they are there (Helm as `helm3` and `helm4`).
    pub fn bin(self, dir: impl Into<PathBuf>) -> Self {
        Self { bin: Some(dir.into()), ..self }
    }

    /// Keeps downloads in this directory.
    pub fn cache(self, dir: impl Into<PathBuf>) -> Self {
        Self { cache: Some(dir.into()), ..self }
    }

    /// Downloads from this copy of the conda-forge channel: the URL under which `linux-64` is found.
    pub fn mirror(self, url: impl Into<String>) -> Self {
        Self { mirror: Some(url.into()), ..self }
    }

    /// Reports downloads as they go.
    pub fn on_progress(self, report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { report: Some(Arc::new(report)), ..self }
    }

    /// The absolute path of a program, which is downloaded first if need be.
    ///
    /// A downloaded program is alone with those of its package, so its directory may be put on `PATH`.
    pub async fn fetch(&self, program: Program) -> Result<PathBuf, Error> {
        let path = match self.provided(program)? {
            Some(path) => path,
            None if runs_downloads() => self.install(program.package()).await?.join(program.name()),
            None => return Err(Error::UnsupportedPlatform { program: program.name() }),
        };
        path::absolute(&path).at("find", &path)
    }

    fn provided(&self, program: Program) -> Result<Option<PathBuf>, Error> {
        let Some(bin) = &self.bin else { return Ok(None) };
        let path = bin.join(match program {
            Program::Helm3 => "helm3",
            Program::Helm4 => "helm4",
            other => other.name(),
        });
        match program {
            _ if path.is_file() => Ok(Some(path)),
            Program::Etcd | Program::ApiServer(_) | Program::ControllerManager(_) => {
                Err(Error::MissingProgram(path))
            }
            _ => Ok(None),
        }
    }

    /// Gives the directory of a package's programs. It appears in one step, so what is there is whole.
    async fn install(&self, package: Package) -> Result<PathBuf, Error> {
        let cache = self.cache.clone().or_else(|| Some(dirs::cache_dir()?.join("moorline/programs")));
        let home = cache.ok_or(Error::NoCacheDirectory)?.join(package.file);
        let bin = home.join("bin");
        let installed = || package.programs.iter().all(|name| bin.join(name).is_file());
        if installed() {
            return Ok(bin);
        }
        fs::create_dir_all(&home).at("create", &home)?;
        let lock = lock(&home.join("lock")).await?;
        if installed() {
            return Ok(bin);
        }

        let report = |done| {
            self.report
                .iter()
                .for_each(|report| report(Progress { package: package.file, done, total: package.size }));
        };
        let archive = download::download(&self.url(package), package, &home, &report).await?;
        let target = bin.clone();
        // The lock goes along, because the work continues even if this future is dropped.
        let unpacked = tokio::task::spawn_blocking(move || {
            let _lock = lock;
            unpack::unpack(archive, package, &target)
        });
        unpacked.await.during("unpack a package")?.at("unpack into", &bin)?;
        Ok(bin)
    }

    fn url(&self, package: Package) -> String {
        let channel = self.mirror.clone().unwrap_or_else(|| {
            let config = ChannelConfig::default_with_root_dir(PathBuf::new());
            Channel::from_name("conda-forge", &config).base_url.as_str().to_owned()
        });
        format!("{}/{}/{}", channel.trim_end_matches('/'), Subdir::Linux64.as_str(), package.file)
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("bin", &self.bin).field("cache", &self.cache).finish_non_exhaustive()
    }
}

/// Whether the pinned programs can run here. They need glibc, which the host of a static build may lack.
fn runs_downloads() -> bool {
    let has_glibc = cfg!(target_env = "gnu") || Path::new("/lib64/ld-linux-x86-64.so.2").exists();
    Subdir::current() == Some(Subdir::Linux64) && has_glibc
}

/// Waits for other threads and processes. The system releases the lock of one that dies.
async fn lock(path: &Path) -> Result<File, Error> {
    loop {
        match try_lock(path)? {
            Some(file) => return Ok(file),
            None => tokio::time::sleep(POLL_INTERVAL).await,
        }
    }
}

pub(crate) fn try_lock(path: &Path) -> Result<Option<File>, Error> {
    let file = File::create(path).at("create", path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error).at("lock", path),
    }
}
