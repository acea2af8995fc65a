//! Reads one directory out of a stack of tar layers. Nothing is written to disk, and links are resolved
//! within that directory alone.

use std::{collections::BTreeMap, io::Read, ops::Bound};

use tar::EntryType;

use super::{SourceError, Templates, templates::check_size};

/// The most that layers may expand to, files that are passed over included.
const MAX_UNPACKED_BYTES: u64 = 2 << 30;
/// The most that may stand between two files' contents. The tar reader holds long names in memory.
const MAX_HEADER_BYTES: u64 = 1 << 20;
const MAX_LINKS_IN_A_ROW: usize = 16;

/// Resolves `.` and `..` and drops a leading `/`. Nothing if the path climbs above its root.
pub(super) fn normalize(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

/// The rest of `path` below `directory`.
fn below<'a>(path: &'a str, directory: &str) -> Option<&'a str> {
    if directory.is_empty() { Some(path) } else { path.strip_prefix(directory)?.strip_prefix('/') }
}

/// The paths below `directory`, as a range of a sorted map. `0` is the character after `/`.
fn range_below(directory: &str) -> (Bound<String>, Bound<String>) {
    if directory.is_empty() {
        return (Bound::Unbounded, Bound::Unbounded);
    }
    (Bound::Included(format!("{directory}/")), Bound::Excluded(format!("{directory}0")))
}

enum Entry {
    File(Vec<u8>),
    /// The target from the image's root; nothing if it is above that.
    Link(Option<String>),
}

/// The files below some directories, as the layers so far leave them.
#[derive(Default)]
pub(super) struct Layers {
    wanted: Vec<String>,
    entries: BTreeMap<String, Entry>,
    unpacked: u64,
    files_read: usize,
    bytes_read: u64,
}

impl Layers {
    /// `wanted` are the places where the templates may be, in order.
    pub(super) fn new(wanted: impl IntoIterator<Item = String>) -> Self {
        Self { wanted: wanted.into_iter().collect(), ..Self::default() }
    }

    /// Lays an uncompressed layer over the earlier ones.
    pub(super) fn add(&mut self, layer: impl Read) -> Result<(), SourceError> {
        let allowance = std::cell::Cell::new(MAX_HEADER_BYTES);
        let mut archive = tar::Archive::new(Metered { inner: layer, allowance: &allowance });
        // A whiteout hides only what lower layers hold, wherever it stands in its own.
        let mut added = BTreeMap::new();
        for entry in archive.entries().map_err(SourceError::Archive)? {
            let mut entry = entry.map_err(SourceError::Archive)?;
            let written = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            self.unpacked =
                self.unpacked.saturating_add(entry.size()).saturating_add(512 + written.len() as u64);
            if self.unpacked > MAX_UNPACKED_BYTES {
                return Err(SourceError::over_bytes("the unpacked image", MAX_UNPACKED_BYTES));
            }
            allowance.set(entry.size() + MAX_HEADER_BYTES);
            let is_directory = entry.header().entry_type().is_dir() || written.ends_with('/');
            let path = normalize(&written).ok_or(SourceError::Escapes(written))?;
            let (directory, name) = path.rsplit_once('/').unwrap_or(("", &path));
            if name == ".wh..wh..opq" {
                self.remove_below(directory);
            } else if let Some(hidden) = name.strip_prefix(".wh.") {
                self.remove(format!("{directory}/{hidden}").trim_start_matches('/'));
            } else if is_directory {
                // It merges with a lower directory, and replaces anything else.
                self.entries.remove(&path);
            } else {
                self.remove(&path);
                if self.wanted.iter().any(|wanted| below(&path, wanted).is_some())
                    && let Some(kept) = self.read(&mut entry, &path, directory)?
                {
                    added.insert(path, kept);
                }
            }
            std::io::copy(&mut entry, &mut std::io::sink()).map_err(SourceError::Archive)?;
            allowance.set(MAX_HEADER_BYTES);
        }
        self.entries.extend(added);
        Ok(())
    }

    fn remove(&mut self, hidden: &str) {
        self.entries.remove(hidden);
        self.remove_below(hidden);
    }

    fn remove_below(&mut self, directory: &str) {
        self.entries.extract_if(range_below(directory), |_, _| true).for_each(drop);
    }

    fn read(
        &mut self,
        entry: &mut tar::Entry<'_, impl Read>,
        path: &str,
        directory: &str,
    ) -> Result<Option<Entry>, SourceError> {
        let target = String::from_utf8_lossy(&entry.link_name_bytes().unwrap_or_default()).into_owned();
        self.files_read += 1;
        self.bytes_read += entry.size() + (path.len() + target.len()) as u64;
        check_size(self.files_read, self.bytes_read)?;
        Ok(Some(match entry.header().entry_type() {
            EntryType::Regular | EntryType::Continuous => {
                let mut content = Vec::new();
                entry.read_to_end(&mut content).map_err(SourceError::Archive)?;
                Entry::File(content)
            }
            EntryType::Symlink if !target.starts_with('/') => {
                Entry::Link(normalize(&format!("{directory}/{target}")))
            }
            EntryType::Symlink | EntryType::Link => Entry::Link(normalize(&target)),
            _ => return Ok(None),
        }))
    }

    /// The first wanted directory that has files; empty if none has.
    pub(super) fn into_templates(self) -> Result<Templates, SourceError> {
        let mut templates = Templates::default();
        if let Some(root) = self.wanted.iter().find(|root| self.within(root).next().is_some()) {
            for (name, path) in self.within(root) {
                self.copy(root, path, name.to_owned(), 0, &mut templates)?;
            }
        }
        Ok(templates)
    }

    /// Each entry below `directory`: its name from there, and its whole path.
    fn within<'a>(&'a self, directory: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let paths = self.entries.range(range_below(directory));
        paths.filter_map(move |(path, _)| Some((below(path, directory)?, path.as_str())))
    }

    /// Copies the file or directory at `path` to `name`.
    fn copy(
        &self,
        root: &str,
        path: &str,
        name: String,
        links: usize,
        to: &mut Templates,
    ) -> Result<(), SourceError> {
        match self.entries.get(path) {
            Some(Entry::File(content)) => to.insert(name, content.clone()),
            Some(Entry::Link(_)) if links == MAX_LINKS_IN_A_ROW => {
                Err(SourceError::over(&format!("the way to {name}"), MAX_LINKS_IN_A_ROW, "links"))
            }
            Some(Entry::Link(Some(target))) if below(target, root).is_some() => {
                self.copy(root, target, name, links + 1, to)
            }
            None if self.within(path).next().is_some() => self
                .within(path)
                .try_for_each(|(inner, path)| self.copy(root, path, format!("{name}/{inner}"), links, to)),
            _ => Err(SourceError::Escapes(format!("the link {name}"))),
        }
    }
}

/// A reader that fails once it has used up an allowance, which its owner can renew meanwhile.
struct Metered<'a, R> {
    inner: R,
    allowance: &'a std::cell::Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let count = self.inner.read(buffer)?;
        let left = self.allowance.get().checked_sub(count as u64);
        self.allowance.set(left.ok_or_else(|| std::io::Error::other("a header exceeds the limit of 1 MiB"))?);
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn header(path: &str, kind: EntryType, size: u64) -> tar::Header {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_entry_type(kind);
        header.set_size(size);
        header
    }

    /// A layer from `PATH=CONTENT`, `PATH->SYMLINK` and `PATH=>HARDLINK`.
    fn layer(entries: &str) -> Vec<u8> {
        let mut archive = tar::Builder::new(Vec::new());
        for entry in entries.split_whitespace() {
            let forms = [("->", EntryType::Symlink), ("=>", EntryType::Link), ("=", EntryType::Regular)];
            let ((path, rest), kind) =
                forms.iter().find_map(|(sign, kind)| Some((entry.split_once(sign)?, *kind))).unwrap();
            let content = if kind == EntryType::Regular { rest } else { "" };
            let mut header = header(path, kind, content.len() as u64);
            header.set_link_name_literal(rest).unwrap();
            header.set_cksum();
            archive.append(&header, content.as_bytes()).unwrap();
        }
        archive.into_inner().unwrap()
    }

    fn unpack(layers: &[&str]) -> Result<String, SourceError> {
        let mut stack = Layers::new(["t".to_owned(), ".registry/t".to_owned()]);
        layers.iter().try_for_each(|entries| stack.add(layer(entries).as_slice()))?;
        let files = stack.into_templates()?.into_files();
        Ok(files
            .map(|(name, content)| format!("{name}={}", String::from_utf8_lossy(&content)))
            .collect::<Vec<_>>()
            .join(" "))
    }

    #[test]
    fn layers_add_replace_and_hide() {
        for (layers, expected) in [
            (&["./t/a=1 /t/b=2 tt/c=3 bin/sh->/bin/busybox"][..], "a=1 b=2"),
            (&["t/a=1 t/b=2", "t/a=3"], "a=3 b=2"),
            (&["t/a=1 t/d/b=2 t/dd=3", "t/.wh.a= t/.wh.d="], "dd=3"),
            (&["t/a=1", "t/b=2 t/.wh..wh..opq="], "b=2"),
            (&["t/a=1 .registry/t/b=2"], "a=1"),
            (&["t/a=1 .registry/t/b=2", ".wh.t="], "b=2"),
            (&["t/d/a=1 t/b->d/a t/c=>t/d/a t/e->/t/d"], "b=1 c=1 d/a=1 e/a=1"),
            (&["other/a=1"], ""),
            (&["t/d/a=1 t/d0=2 t/e/b=3", "t/d->e"], "d/b=3 d0=2 e/b=3"),
            (&["t/d=1 t/e/a=2", "t/d/= t/d/a=3 t/e/="], "d/a=3 e/a=2"),
        ] {
            assert_eq!(unpack(layers).unwrap(), expected, "{layers:?}");
        }
    }

    #[test]
    fn no_path_or_link_escapes() {
        for entries in [
            "../a=1",
            "t/../../a=1",
            "t/a->/etc/hosts",
            "t/a->../../etc/hosts",
            "other=1 t/a->../other",
            "other=1 t/a=>other",
            "t/d->/tmp t/d/a=1",
        ] {
            assert!(matches!(unpack(&[entries]), Err(SourceError::Escapes(_))), "{entries}");
        }
    }

    #[test]
    fn a_loop_of_links_ends() {
        for entries in ["t/a->b t/b->a", "t/d/loop->../d"] {
            assert!(unpack(&[entries]).unwrap_err().to_string().ends_with("limit of 16 links"), "{entries}");
        }
    }
}
