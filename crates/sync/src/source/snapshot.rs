//! One commit on disk, and what tells whether a part of it changed.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{DefaultHasher, Hash, Hasher},
    ops::Bound,
    path::{Component, Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::SystemTime,
};

use super::{
    Error,
    clone::{PrivateClone, Tree},
};
use crate::status::Commit;

/// The files of one commit. They stay as they are for as long as this exists.
pub(crate) struct Snapshot {
    tree: Tree,
    commit: Arc<Commit>,
    base: PathBuf,
    entries: BTreeMap<PathBuf, Entry>,
    /// Covers every symbolic link, since changing one changes what any path may lead to.
    links: u64,
    damaged: AtomicBool,
}

struct Entry {
    kind: Kind,
    /// Of git's hash, which for a directory covers all that is in it.
    digest: u64,
    stamp: Option<(u64, SystemTime)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    File,
    Directory,
    Link,
    Submodule,
}

/// The part of a repository that a render depends on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Inputs {
    /// These files and directories, from the top of the repository. Some may not exist.
    Paths(Vec<PathBuf>),
    /// Not known, so any commit may matter.
    Everything,
}

impl Inputs {
    /// What matters to any of them.
    pub(crate) fn union<'a>(all: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut union = BTreeSet::new();
        for inputs in all {
            let Self::Paths(paths) = inputs else { return Self::Everything };
            union.extend(paths);
        }
        Self::Paths(union.into_iter().cloned().collect())
    }
}

/// Why what was read from a snapshot may not be all that the commit holds.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Incomplete {
    #[error("{} was changed or removed in the daemon's clone, which is being replaced", .0.display())]
    Damaged(PathBuf),
    #[error("{} is a git submodule, which the daemon does not fetch; use a remote base", .0.display())]
    Submodule(PathBuf),
}

impl Snapshot {
    pub(super) fn new(tree: Tree, commit: Commit, listing: &str, base: &Path) -> Result<Self, Error> {
        let entries: BTreeMap<_, _> =
            listing.split_terminator('\0').filter_map(|line| Entry::parse(line, tree.root())).collect();
        let links = entries.iter().filter(|(_, entry)| entry.kind == Kind::Link);
        let links = digest(links.map(|(path, entry)| (path, entry.digest)).collect::<Vec<_>>());
        let (commit, damaged) = (Arc::new(commit), AtomicBool::new(false));
        let mut snapshot = Self { tree, commit, base: PathBuf::new(), entries, links, damaged };
        snapshot.base =
            snapshot.resolve(base).filter(|base| snapshot.has_directory(base)).ok_or_else(|| {
                Error::NoDirectory { commit: snapshot.commit.short().to_owned(), path: base.to_owned() }
            })?;
        Ok(snapshot)
    }

    pub(crate) fn commit(&self) -> &Arc<Commit> {
        &self.commit
    }

    /// The top of the repository, on disk.
    pub(crate) fn root(&self) -> &Path {
        self.tree.root()
    }

    /// The directory that the layout starts from.
    pub(crate) fn base(&self) -> &Path {
        &self.base
    }

    pub(super) fn is_of(&self, clone: &Arc<PrivateClone>) -> bool {
        self.tree.is_of(clone)
    }

    pub(crate) fn is_damaged(&self) -> bool {
        self.damaged.load(Ordering::Relaxed)
    }

    /// Where a path leads, from the top of the repository, unless that is nowhere or outside it.
    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        let real = self.root().join(path).canonicalize().ok()?;
        real.strip_prefix(self.root()).ok().map(Path::to_owned)
    }

    /// Whether the commit has anything at this path.
    pub(crate) fn has(&self, path: &Path) -> bool {
        path.as_os_str().is_empty() || self.entries.contains_key(path) || self.resolve(path).is_some()
    }

    fn has_directory(&self, path: &Path) -> bool {
        path.as_os_str().is_empty()
            || self.entries.get(path).is_some_and(|entry| entry.kind == Kind::Directory)
    }

    /// The names of the directories directly in the base. Symbolic links are not among them.
    pub(crate) fn directories(&self) -> impl Iterator<Item = &str> {
        self.under(&self.base)
            .filter(|(_, entry)| matches!(entry.kind, Kind::Directory | Kind::Submodule))
            .filter(|(path, _)| path.parent() == Some(&self.base))
            .filter_map(|(path, _)| path.file_name()?.to_str())
    }

    /// The plain files at or under a path.
    pub(crate) fn files<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a Path> {
        self.under(path).filter(|(_, entry)| entry.kind == Kind::File).map(|(path, _)| path.as_path())
    }

    fn under<'a>(&'a self, top: &'a Path) -> impl Iterator<Item = (&'a PathBuf, &'a Entry)> {
        let from_top = self.entries.range::<Path, _>((Bound::Included(top), Bound::Unbounded));
        from_top.take_while(move |(path, _)| path.starts_with(top))
    }

    /// The inputs of a render that read these paths on disk. Those outside the repository do not count.
    pub(crate) fn inputs(&self, read: impl IntoIterator<Item: AsRef<Path>>) -> Inputs {
        let mut paths = BTreeSet::new();
        for path in read {
            let Ok(path) = path.as_ref().strip_prefix(self.root()) else { continue };
            let plain = path.components().all(|part| matches!(part, Component::Normal(_)));
            match self.resolve(path) {
                Some(real) => paths.insert(real),
                None if plain => paths.insert(path.to_owned()),
                None => return Inputs::Everything,
            };
        }
        let mut tops: Vec<PathBuf> = Vec::new();
        for path in paths {
            if path.as_os_str().is_empty() || self.under(&path).any(|(_, entry)| entry.kind == Kind::Link) {
                return Inputs::Everything;
            }
            if !tops.last().is_some_and(|top| path.starts_with(top)) {
                tops.push(path);
            }
        }
        Inputs::Paths(tops)
    }

    /// Equal for two snapshots if the inputs are the same in both, whatever history lies between them.
    pub(crate) fn fingerprint(&self, inputs: &Inputs) -> u64 {
        match inputs {
            Inputs::Everything => digest(&self.commit.hash),
            Inputs::Paths(paths) => {
                let entries = paths.iter().map(|path| self.entries.get(path).map(|entry| entry.digest));
                digest((self.links, entries.collect::<Vec<_>>()))
            }
        }
    }

    /// Checks, after a render, that it saw what the commit holds: a missing file would be a pruned object.
    /// `and_more` says that the render may have read beyond these paths.
    pub(crate) fn verify(
        &self,
        read: impl IntoIterator<Item: AsRef<Path>>,
        and_more: bool,
    ) -> Result<(), Incomplete> {
        let within = |path: &Path| {
            self.resolve(path).or_else(|| Some(path.strip_prefix(self.root()).ok()?.to_owned()))
        };
        let tops: BTreeSet<_> = read.into_iter().filter_map(|path| within(path.as_ref())).collect();
        let named = tops.iter().flat_map(|top| self.under(top));
        let above =
            tops.iter().flat_map(|top| top.ancestors()).filter_map(|path| self.entries.get_key_value(path));
        if let Some((path, _)) = named.chain(above).find(|(_, entry)| entry.kind == Kind::Submodule) {
            return Err(Incomplete::Submodule(path.clone()));
        }
        let tops = if and_more { BTreeSet::from([PathBuf::new()]) } else { tops };
        let mut files =
            tops.iter().flat_map(|top| self.under(top)).filter(|(_, entry)| entry.stamp.is_some());
        match files.find(|(path, entry)| entry.stamp != stamp(&self.root().join(path))) {
            Some((path, _)) => {
                self.damaged.store(true, Ordering::Relaxed);
                Err(Incomplete::Damaged(path.clone()))
            }
            None => Ok(()),
        }
    }

    /// The newest fetched commit that changed something under any of `paths`.
    pub(crate) async fn last_change(&self, paths: &[PathBuf]) -> Arc<Commit> {
        let found = self.tree.last_change(&self.commit.hash, paths).await;
        found.ok().filter(|commit| !commit.hash.is_empty()).map_or_else(|| Arc::clone(&self.commit), Arc::new)
    }
}

impl Entry {
    /// Reads `MODE TYPE HASH<tab>PATH`.
    fn parse(line: &str, root: &Path) -> Option<(PathBuf, Self)> {
        let (description, path) = line.split_once('\t')?;
        let kind = match description.split_once(' ')?.0 {
            "040000" => Kind::Directory,
            "120000" => Kind::Link,
            "160000" => Kind::Submodule,
            _ => Kind::File,
        };
        let stamp = matches!(kind, Kind::File | Kind::Link).then(|| stamp(&root.join(path))).flatten();
        Some((path.into(), Self { kind, digest: digest(description), stamp }))
    }
}

fn stamp(file: &Path) -> Option<(u64, SystemTime)> {
    let metadata = file.symlink_metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
