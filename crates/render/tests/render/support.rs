use std::{
    fs,
    io::Write,
    os::{fd::IntoRawFd, unix::fs::symlink},
    path::{Path, PathBuf},
};

use moorline_manifest::Problem;
use moorline_render::{Confinement, Error, Options, Rendered, Source, render};
use moorline_sandbox::{programs::Program, testing};
use tempfile::TempDir;

/// A directory `repo` of files, within a temporary one.
pub(crate) struct Tree {
    pub(crate) root: PathBuf,
    pub(crate) options: Options,
    _outside: TempDir,
}

impl Tree {
    /// No program is on its `PATH` at first.
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let outside = tempfile::tempdir().unwrap();
        let root = outside.path().canonicalize().unwrap().join("repo");
        fs::create_dir(&root).unwrap();
        let mut options = Options::default();
        options.env.insert("PATH".into(), root.join("no-programs").into());
        let tree = Self { root, options, _outside: outside };
        files.iter().for_each(|(path, text)| tree.write(path, text));
        tree
    }

    pub(crate) fn with(mut self, program: Program) -> Self {
        self.options.env.insert("PATH".into(), testing::program(program).parent().unwrap().into());
        self
    }

    /// Has the `helm` program render every chart.
    pub(crate) fn by_program(mut self) -> Self {
        self.options.env.insert("MOORLINE_HELM".into(), "program".into());
        self
    }

    pub(crate) fn confined(mut self) -> Self {
        self.options.confinement = Some(Confinement::new(&self.root));
        self
    }

    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::write(self.place(path), content).unwrap();
    }

    /// A file of zeros that takes no room on disk.
    pub(crate) fn sparse(&self, path: &str, bytes: u64) {
        fs::File::create(self.place(path)).unwrap().set_len(bytes).unwrap();
    }

    pub(crate) fn link(&self, path: &str, target: &str) {
        symlink(target, self.place(path)).unwrap();
    }

    fn place(&self, path: &str) -> PathBuf {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub(crate) fn try_render(&self, path: impl AsRef<Path>) -> Result<Rendered, Error> {
        testing::block_on(render(&[Source::Path(self.root.join(path))], &self.options))
    }

    pub(crate) fn render(&self, path: impl AsRef<Path>) -> Rendered {
        self.try_render(path).unwrap_or_else(|error| panic!("{error}"))
    }

    pub(crate) fn names(&self, path: &str) -> Vec<String> {
        self.render(path).objects.iter().map(|object| object.id().name.clone()).collect()
    }

    /// Every error, one a line, with paths from the root.
    pub(crate) fn errors(&self, path: &str) -> String {
        self.shorten(&self.try_render(path).unwrap_err())
    }

    pub(crate) fn notices(&self, rendered: &Rendered) -> String {
        self.shorten(&rendered.notices.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))
    }

    pub(crate) fn shorten(&self, text: &impl ToString) -> String {
        text.to_string().replace(&format!("{}/", self.root.display()), "")
    }
}

/// A path that gives `text` once, like a shell's `<(...)`. It stays open, so that no other gets its name.
pub(crate) fn pipe(text: &str) -> PathBuf {
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(text.as_bytes()).unwrap();
    format!("/dev/fd/{}", reader.into_raw_fd()).into()
}

pub(crate) fn config_map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
}

pub(crate) fn example(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples").join(path)
}

#[track_caller]
pub(crate) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}
