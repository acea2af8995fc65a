//! Any kustomization builds or fails. The input is the files below, separated by lines `===`.
#![no_main]

use std::{
    fs,
    path::{Path, PathBuf},
};

use moorline_kustomize::{Builder, Host};

const FILES: [&str; 5] = ["kustomization.yaml", "a.yaml", "b.yaml", "base/kustomization.yaml", "base/a.yaml"];

/// Reads nothing outside the directory, and fetches nothing.
struct Within(PathBuf);

impl Host for Within {
    fn root(&self) -> Option<&Path> {
        Some(&self.0)
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let directory = tempfile::tempdir().unwrap();
    let root = directory.path().canonicalize().unwrap();
    fs::create_dir(root.join("base")).unwrap();
    for (name, content) in FILES.iter().zip(text.split("\n===\n")) {
        fs::write(root.join(name), content).unwrap();
    }
    let _ = Builder::new().build_with(&root, &Within(root.clone()));
});
