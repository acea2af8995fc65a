//! The daemon's disposable clone, and the directories that commits are checked out into.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use jiff::Timestamp;
use moorline_fetch::git::Call;
use parking_lot::Mutex;
use tempfile::TempDir;

use super::{Error, WorkDir, git::Git};
use crate::status::{Commit, shorten};

/// Replacing the clone now and then bounds its size without a `git gc`.
const COMMITS_PER_CLONE: usize = 250;
/// Git stores equal directories once, so a small repository can hold any number of files.
pub(super) const MOST_FILES: usize = 1_000_000;
/// Of a commit's author or subject, which the page repeats for each app.
const LONGEST_FIELD: usize = 200;
const FETCHED: &str = "refs/moorline/head";

pub(super) struct PrivateClone {
    git: Git,
    directory: TempDir,
    /// Trees that no snapshot uses. Moving one to a new commit writes only the files that differ.
    spare: Mutex<Vec<usize>>,
    checkouts: AtomicUsize,
    /// The subject and the hash of the last commit that was made of plain files.
    imported: Mutex<Option<(String, String)>>,
    _work_dir: Arc<WorkDir>,
}

/// The files of one commit.
pub(super) struct Tree {
    clone: Arc<PrivateClone>,
    slot: usize,
    root: PathBuf,
    /// A checkout that breaks off leaves files that git does not know of, and so would never remove.
    is_whole: bool,
}

impl PrivateClone {
    pub(super) async fn create(git: Git, work_dir: Arc<WorkDir>) -> Result<Arc<Self>, Error> {
        let directory = work_dir.subdirectory("clone-").map_err(Error::io(work_dir.path()))?;
        git.write_config().map_err(Error::io(work_dir.path()))?;
        let checkouts = AtomicUsize::new(0);
        let clone = Self {
            git,
            directory,
            spare: Mutex::default(),
            checkouts,
            imported: Mutex::default(),
            _work_dir: work_dir,
        };
        // Manifests hold Secrets. This closes the directory, and so the trees in it, to other users.
        clone.local("init").args(["--quiet", "--bare", "--template=", "--shared=0600"]).run().await?;
        Ok(Arc::new(clone))
    }

    pub(super) fn is_worn(&self) -> bool {
        self.checkouts.load(Ordering::Relaxed) >= COMMITS_PER_CLONE
    }

    fn git_dir(&self) -> &Path {
        self.directory.path()
    }

    fn local(&self, command: &'static str) -> Call {
        self.git.local(command).env("GIT_DIR", self.git_dir())
    }

    /// Fetches a branch, a tag or a commit, and gives the commit's hash.
    pub(super) async fn fetch(&self, url: &str, reference: &str, depth: u32) -> Result<String, Error> {
        let fetch = || self.git.remote("fetch").env("GIT_DIR", self.git_dir()).args(["--quiet", "--no-tags"]);
        let depth = (depth > 0).then(|| format!("--depth={depth}"));
        match fetch().args(depth).args(["--", url, &format!("+{reference}:{FETCHED}")]).run().await {
            Ok(_) => self.resolve(FETCHED).await,
            // No server looks up a short hash, and some give out no commit by its hash at all.
            Err(_) if reference.len() >= 7 && reference.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                fetch()
                    .args(["--", url, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"])
                    .run()
                    .await?;
                self.resolve(reference).await
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Fetches the commit that a checkout on this machine is at.
    pub(super) async fn fetch_local(&self, checkout: &Path) -> Result<String, Error> {
        let fetch = self.local("fetch").args(["--quiet", "--no-tags", "--depth=1", "--"]);
        fetch.arg(checkout).arg(format!("+HEAD:{FETCHED}")).run().await?;
        self.resolve(FETCHED).await
    }

    /// Commits the files of a directory. The same files and subject give the same hash in every replica.
    pub(super) async fn import(&self, files: &Path, subject: String) -> Result<String, Error> {
        let (index, attributes) =
            (self.git_dir().join("import.index"), self.git_dir().join("info/attributes"));
        let _ = fs::remove_file(&index);
        // Each file stays byte for byte, whatever a .gitattributes among them says.
        fs::create_dir_all(attributes.with_file_name(""))
            .and_then(|()| fs::write(&attributes, "* -text -ident -filter -working-tree-encoding\n"))
            .map_err(Error::io(&attributes))?;
        let git = |command| {
            self.local(command).env("GIT_WORK_TREE", files).env("GIT_INDEX_FILE", &index).within(files)
        };
        git("add").args(["--all", "--force"]).run().await?;
        let tree = git("write-tree").run().await?;
        let mut commit = git("commit-tree").args(["-m", &subject, tree.trim()]);
        for role in ["AUTHOR", "COMMITTER"] {
            for (field, value) in [("NAME", "registry"), ("EMAIL", ""), ("DATE", "@0 +0000")] {
                commit = commit.env(&format!("GIT_{role}_{field}"), value);
            }
        }
        let hash = commit.run().await?.trim().to_owned();
        *self.imported.lock() = Some((subject, hash.clone()));
        Ok(hash)
    }

    /// The hash of the last [import](Self::import), if it has this subject.
    pub(super) fn imported(&self, subject: &str) -> Option<String> {
        self.imported.lock().clone().filter(|(last, _)| last == subject).map(|(_, hash)| hash)
    }

    async fn resolve(&self, reference: &str) -> Result<String, Error> {
        let hash =
            self.local("rev-parse").args(["--verify", &format!("{reference}^{{commit}}")]).run().await?;
        Ok(hash.trim().to_owned())
    }

    pub(super) async fn check_out(self: &Arc<Self>, hash: &str) -> Result<Tree, Error> {
        let unused = self.checkouts.fetch_add(1, Ordering::Relaxed);
        let slot = self.spare.lock().pop().unwrap_or(unused);
        let root = self.directory.path().join(slot.to_string());
        let mut tree = Tree { clone: Arc::clone(self), slot, root, is_whole: false };
        fs::create_dir_all(&tree.root).map_err(Error::io(&tree.root))?;
        tree.git("read-tree").args(["--reset", "-u", hash]).run().await?;
        tree.is_whole = true;
        Ok(tree)
    }

    /// Every file and directory of a commit, as `git ls-tree -z` prints them.
    pub(super) async fn list(&self, hash: &str) -> Result<String, Error> {
        let listing = self.local("ls-tree").args(["-r", "-t", "-z", hash]).run().await?;
        match listing.matches('\0').nth(MOST_FILES) {
            Some(_) => Err(Error::TooManyFiles { commit: hash.to_owned() }),
            None => Ok(listing),
        }
    }

    pub(super) async fn describe(&self, hash: &str) -> Result<Commit, Error> {
        self.log([hash]).await
    }

    /// The newest commit of what `git log` would list with these arguments.
    async fn log(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<Commit, Error> {
        let log = self.local("log").env("GIT_LITERAL_PATHSPECS", "1");
        let line = log.args(["-1", "--format=%H%x00%ct%x00%an%x00%s"]).args(arguments).run().await?;
        let mut fields = line.split('\0').map(str::trim);
        let mut next = || shorten(fields.next().unwrap_or_default().to_owned(), LONGEST_FIELD);
        let (hash, seconds, author, subject) = (next(), next(), next(), next());
        let time = seconds
            .parse()
            .ok()
            .filter(|seconds| *seconds > 0)
            .and_then(|seconds| Timestamp::from_second(seconds).ok());
        Ok(Commit { hash, subject, author, time })
    }
}

impl Tree {
    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    pub(super) fn is_of(&self, clone: &Arc<PrivateClone>) -> bool {
        Arc::ptr_eq(&self.clone, clone)
    }

    /// A git command that works on these files.
    pub(super) fn git(&self, command: &'static str) -> Call {
        let index = self.root.with_extension("index");
        self.clone
            .local(command)
            .env("GIT_WORK_TREE", &self.root)
            .env("GIT_INDEX_FILE", index)
            .within(&self.root)
    }

    /// The newest commit, up to `hash`, that changed something under `path`.
    pub(super) async fn last_change(&self, hash: &str, paths: &[PathBuf]) -> Result<Commit, Error> {
        let paths = Vec::from_iter(paths.iter().map(|path| Path::new(".").join(path)));
        self.clone.log([hash.into(), "--".into()].into_iter().chain(paths)).await
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        if self.is_whole {
            self.clone.spare.lock().push(self.slot);
        } else {
            // Whatever stays goes with the clone.
            let _ = fs::remove_dir_all(&self.root);
        }
    }
}
