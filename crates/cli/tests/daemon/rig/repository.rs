use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

pub(crate) struct Repository(TempDir);

impl Repository {
    pub(crate) fn new() -> Self {
        let repository = Self(tempfile::tempdir().unwrap());
        fs::create_dir(repository.path()).unwrap();
        repository.git(&["init", "--quiet", "--initial-branch=master"]);
        repository
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.beside("manifests.git")
    }

    /// A place for a file that is not in the repository.
    pub(crate) fn beside(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn url(&self) -> String {
        format!("file://{}", self.path().display())
    }

    /// `directory` is often a team, and `.` is the top.
    pub(crate) fn write(&self, directory: impl AsRef<Path>, file: &str, text: impl AsRef<[u8]>) -> &Self {
        let file = self.path().join(directory).join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
        self
    }

    pub(crate) fn remove(&self, directory: impl AsRef<Path>, file: &str) -> &Self {
        fs::remove_file(self.path().join(directory).join(file)).unwrap();
        self
    }

    pub(crate) fn commit(&self) -> String {
        self.commit_as("Change the manifests")
    }

    pub(crate) fn commit_as(&self, subject: &str) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", subject]);
        self.git(&["rev-parse", "HEAD"])
    }

    pub(crate) fn git(&self, arguments: &[&str]) -> String {
        self.git_reading("", arguments)
    }

    pub(crate) fn git_reading(&self, input: &str, arguments: &[&str]) -> String {
        fs::write(self.beside("input"), input).unwrap();
        let mut git = Command::new("git");
        git.stdin(fs::File::open(self.beside("input")).unwrap());
        git.current_dir(self.path()).env("GIT_CONFIG_GLOBAL", "/dev/null");
        git.args([
            "-c",
            "user.name=Platform team",
            "-c",
            "user.email=platform@example.com",
            "-c",
            "gc.auto=0",
        ]);
        let output = git.args(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }
}
