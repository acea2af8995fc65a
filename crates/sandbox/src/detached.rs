//! A sandbox that outlives the command that started it.
//!
//! [`Detached::up`] starts a process that calls [`Detached::serve`]. The two talk through files in a state
//! directory. The server holds a lock for as long as it lives, and stops by itself when its request file
//! goes. No process id is recorded and no signal sent, so stale state cannot harm another process.

use std::fs::{self, DirBuilder, File};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tokio::time::sleep;

use crate::control_plane::Programs;
use crate::error::{During, Error};
use crate::family::last_lines;
use crate::programs::try_lock;
use crate::sandbox::POLL_INTERVAL;
use crate::{Options, Sandbox};

const STOP_TIMEOUT: Duration = Duration::from_secs(60);

const REQUEST: &str = "sandbox.json";
const LOCK: &str = "sandbox.lock";
const LOG: &str = "sandbox.log";
const KUBECONFIG: &str = "sandbox.kubeconfig";

/// The state directory of one detached sandbox, which may or may not be running.
#[derive(Clone, Debug)]
pub struct Detached {
    dir: PathBuf,
}

impl Detached {
    /// The sandbox in `dir`, or by default in the user's state directory.
    pub fn new(dir: Option<&Path>) -> Result<Self, Error> {
        let default = || Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("moorline/sandbox"));
        let dir = dir.map(Path::to_owned).or_else(default).ok_or(Error::NoStateDirectory)?;
        Ok(Self { dir: path::absolute(&dir).at("find", &dir)? })
    }

    /// The state directory, as an absolute path.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The administrator's kubeconfig, which exists while the sandbox is up.
    pub fn kubeconfig(&self) -> PathBuf {
        self.dir.join(KUBECONFIG)
    }

    /// Starts the sandbox, and gives its kubeconfig once it is usable.
    ///
    /// `server` is a command that calls [`Self::serve`] for the same directory and writes any error to
    /// standard error. Downloads happen here, so that their progress is seen.
    pub async fn up(&self, options: Options, mut server: Command) -> Result<PathBuf, Error> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.dir).at("create", &self.dir)?;
        let lock = try_lock(&self.dir.join(LOCK))?.ok_or_else(|| Error::AlreadyRunning(self.dir.clone()))?;
        Programs::fetch(&options).await?;
        self.remove(KUBECONFIG)?;
        let request = serde_json::to_vec(&options).during("record the options")?;
        fs::write(self.dir.join(REQUEST), request).at("write in", &self.dir)?;

        let log = self.dir.join(LOG);
        // The lock passes to the server as its standard input, so it is never free in between.
        server.stdin(lock).stdout(Stdio::null()).stderr(File::create(&log).at("create", &log)?);
        let mut child = server.spawn().at("start", Path::new(server.get_program()))?;
        drop(server);
        while !self.kubeconfig().exists() {
            if child.try_wait().during("watch the sandbox's process")?.is_some() {
                return Err(Error::Exited { program: "the sandbox", log: last_lines(&log) });
            }
            sleep(POLL_INTERVAL).await;
        }
        Ok(self.kubeconfig())
    }

    /// Runs the sandbox that [`Self::up`] asked for, until [`Self::down`]. The process should then exit.
    pub async fn serve(&self) -> Result<(), Error> {
        // Leave the terminal's session, so that closing it does not end the sandbox.
        rustix::process::setsid().during("detach from the terminal")?;
        let request = self.dir.join(REQUEST);
        let options =
            serde_json::from_slice(&fs::read(&request).at("read", &request)?).at("read", &request)?;
        let withdrawn = async {
            while request.exists() {
                sleep(POLL_INTERVAL).await;
            }
        };
        let result = tokio::select! {
            result = self.run(options) => result,
            () = withdrawn => Ok(()),
        };
        self.remove(KUBECONFIG).and(result)
    }

    /// Stops the sandbox, waits until it is gone, and tells whether one was running.
    pub async fn down(&self) -> Result<bool, Error> {
        // With no lock it is no sandbox's directory, and a `sandbox.json` in it is someone else's.
        if !self.dir.join(LOCK).exists() {
            return Ok(false);
        }
        let was_running = self.is_running()?;
        let deadline = Instant::now() + STOP_TIMEOUT;
        while self.is_running()? {
            // Each time, since an `up` that is still downloading has yet to write it.
            self.remove(REQUEST)?;
            if Instant::now() > deadline {
                return Err(Error::StillRunning(self.dir.clone()));
            }
            sleep(POLL_INTERVAL).await;
        }
        [REQUEST, KUBECONFIG, LOG].into_iter().try_for_each(|name| self.remove(name))?;
        Ok(was_running)
    }

    async fn run(&self, options: Options) -> Result<(), Error> {
        let sandbox = Sandbox::start(options).await?;
        let staged = self.kubeconfig().with_extension("partial");
        fs::copy(sandbox.kubeconfig(), &staged).at("write", &staged)?;
        fs::rename(&staged, self.kubeconfig()).at("rename", &staged)?;
        loop {
            sandbox.check()?;
            sleep(Duration::from_secs(1)).await;
        }
    }

    /// Whether the sandbox is up, or on its way up.
    fn is_running(&self) -> Result<bool, Error> {
        let lock = self.dir.join(LOCK);
        Ok(lock.exists() && try_lock(&lock)?.is_none())
    }

    fn remove(&self, name: &str) -> Result<(), Error> {
        let path = self.dir.join(name);
        match fs::remove_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result.at("remove", &path),
        }
    }
}
