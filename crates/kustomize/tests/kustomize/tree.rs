//! A directory of kustomizations, built both ways.

use std::{fs, path::Path, process::Command, sync::LazyLock};

use moorline_kustomize::{Builder, Built, Error, ErrorKind};
use moorline_manifest::{Origin, Reader};
use moorline_sandbox::testing::{self, Program};
use serde_json::Value;
use tempfile::TempDir;

pub(crate) struct Tree(TempDir);

/// How the two builds compare.
#[derive(Debug, PartialEq)]
pub(crate) enum Verdict {
    Equal,
    BothReject(String),
    /// The builder leaves it to the program, which builds it.
    Fallback(String),
    Differs(String),
}

impl Tree {
    pub(crate) fn new(files: impl IntoIterator<Item = (impl AsRef<Path>, impl AsRef<[u8]>)>) -> Self {
        let tree = Self(tempfile::tempdir().unwrap());
        for (name, content) in files {
            let path = tree.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        tree
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    /// The text with paths from the top of the tree.
    pub(crate) fn shorten(&self, text: impl ToString) -> String {
        let tops = [self.path().canonicalize().unwrap(), self.path().to_owned()];
        tops.iter().fold(text.to_string(), |text, top| text.replace(&format!("{}/", top.display()), ""))
    }

    /// Leaves the files for a person to look at.
    pub(crate) fn keep(self) -> String {
        self.0.keep().display().to_string()
    }

    pub(crate) fn build(&self, directory: &str) -> Result<Built, Error> {
        Builder::new().build(&self.path().join(directory))
    }

    pub(crate) fn compare(&self, directory: &str) -> Verdict {
        match (self.build(directory), self.build_by_program(directory)) {
            (Ok(ours), Ok(theirs)) => {
                let ours = ours.documents.into_iter().map(|document| document.value).collect();
                difference("", &Value::Array(ours), &theirs).map_or(Verdict::Equal, Verdict::Differs)
            }
            (Ok(_), Err(theirs)) => Verdict::Differs(format!("only the program fails: {theirs}")),
            (Err(ours), Err(_)) => Verdict::BothReject(ours.message().to_owned()),
            (Err(ours), Ok(_)) if matches!(ours.kind(), ErrorKind::Invalid | ErrorKind::Limit) => {
                Verdict::Differs(format!("only we fail: {ours}"))
            }
            (Err(ours), Ok(_)) => Verdict::Fallback(ours.message().to_owned()),
        }
    }

    fn build_by_program(&self, directory: &str) -> Result<Value, String> {
        static PROGRAM: LazyLock<std::path::PathBuf> = LazyLock::new(|| testing::program(Program::Kustomize));
        let output = Command::new(&*PROGRAM).arg("build").arg(self.path().join(directory)).output().unwrap();
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(said.lines().filter(|line| !line.starts_with("# Warning")).take(3).collect());
        }
        let documents =
            Reader::new().documents(String::from_utf8(output.stdout).unwrap(), &Origin::new("output"));
        Ok(documents.into_result().unwrap().into_iter().map(|document| document.value).collect())
    }
}

/// The first place where two values differ.
fn difference(path: &str, ours: &Value, theirs: &Value) -> Option<String> {
    let inner = match (ours, theirs) {
        _ if ours == theirs => return None,
        (Value::Object(a), Value::Object(b)) if a.keys().eq(b.keys()) => {
            a.iter().find_map(|(key, value)| difference(&format!("{path}/{key}"), value, &b[key]))
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            a.iter().zip(b).enumerate().find_map(|(index, (a, b))| {
                let kind = a["kind"].as_str().unwrap_or_default();
                difference(&format!("{path}/{index}{kind}"), a, b)
            })
        }
        _ => None,
    };
    inner.or_else(|| {
        Some(format!(
            "at {path}\n  we have     {:.600}\n  the program {:.600}",
            ours.to_string(),
            theirs.to_string()
        ))
    })
}
