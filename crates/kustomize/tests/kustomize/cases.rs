//! Written cases, each built both ways.
//!
//! In a file of `tests/cases`, a line `=== VERDICT: title` begins a case and `+++ PATH` a file of it. What
//! comes before the first case is part of every case. The kustomization to build is the top one, or the
//! one in `top` if there is that. The verdict is `equal`, `reject` or `fallback`.

use std::{fs, path::Path};

use moorline_manifest::parallel;

use crate::tree::{Tree, Verdict};

fn files(text: &str) -> impl Iterator<Item = (&str, String)> {
    text.split("\n+++ ").skip(1).map(|file| {
        let (name, content) = file.split_once('\n').unwrap_or((file, ""));
        (name, format!("{content}\n"))
    })
}

#[test]
fn each_case_has_the_programs_outcome() {
    let mut failures = Vec::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases")).unwrap() {
        let text = format!("\n{}", fs::read_to_string(entry.unwrap().path()).unwrap());
        let (common, cases) = text.split_once("\n=== ").unwrap();
        let check = |case: &&str| {
            let title = case.lines().next().unwrap();
            let tree = Tree::new(files(common).chain(files(case)));
            let top = if tree.path().join("top").is_dir() { "top" } else { "" };
            match (title.split_once(':').unwrap().0, tree.compare(top)) {
                ("equal", Verdict::Equal)
                | ("reject", Verdict::BothReject(_))
                | ("fallback", Verdict::Fallback(_)) => None,
                (_, Verdict::Differs(how)) => Some(format!("{title}: {how}")),
                (_, verdict) => Some(format!("{title}: {verdict:?}")),
            }
        };
        failures
            .extend(parallel::map(&cases.split("\n=== ").collect::<Vec<_>>(), check).into_iter().flatten());
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
