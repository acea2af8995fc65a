//! Each limit is met in a process of its own, whose memory is capped.

use std::{process::Command, time::Duration};

use moorline_render::{Values, process};
use moorline_sandbox::{
    programs::Program,
    testing::{PATIENCE, block_on, capped},
};

use crate::support::{Tree, assert_has, config_map};

fn errors_of(text: &str) -> String {
    Tree::new(&[("a.yaml", text)]).errors("a.yaml")
}

/// Nine times as large with each level.
fn aliases(levels: usize) -> String {
    let level = |n| format!("l{}: &l{} [{}]\n", n + 1, n + 1, format!("*l{n},").repeat(9));
    format!("l0: &l0 {}\n{}", "x".repeat(1000), (0..levels).map(level).collect::<String>())
}

#[test]
fn nesting() {
    capped(1024, || {
        let nested = |depth| format!("{}data: {}{}", config_map("a"), "[".repeat(depth), "]".repeat(depth));
        assert_eq!(Tree::new(&[("a.yaml", &nested(99))]).names(""), ["a"]);
        let through_aliases: String =
            (0..200).map(|n| format!("l{}: &l{} [*l{n}]\n", n + 1, n + 1)).collect();
        for text in [
            nested(100),
            "[".repeat(1_000_000),
            "- ".repeat(1_000_000),
            "{\"a\":".repeat(200_000) + "1" + &"}".repeat(200_000),
            format!("l0: &l0 a\n{through_aliases}"),
        ] {
            assert_has(&errors_of(&text), "deeper than the limit of 100 levels");
        }
    });
}

#[test]
fn alias_expansion() {
    capped(1024, || {
        let errors = errors_of(&[aliases(30), aliases(30)].join("---\n"));
        assert_eq!(
            errors,
            "a.yaml:6: aliases expand past the limit of 32 MiB, or 32 times the size of the file"
        );
    });
}

#[test]
fn memory_of_all_files_together() {
    capped(1024, || {
        const REFUSAL: &str = "more than the limit of 512 MiB of memory";
        assert_has(&errors_of(&format!("{{\"a\": [{}1]}}", "{\"b\":1},".repeat(1_000_000))), REFUSAL);

        let tree = Tree::new(&[]);
        (0..200).for_each(|n| tree.write(&format!("{n}.yaml"), config_map(&format!("c{n}")) + &aliases(4)));
        assert_eq!(tree.names("0.yaml"), ["c0"]);
        assert_has(&tree.errors(""), REFUSAL);
    });
}

#[test]
fn documents_and_items() {
    capped(1024, || {
        assert_has(&errors_of(&"a\n---\n".repeat(250_001)), "more than the limit of 250000 documents");
        let list = format!("{{\"kind\": \"List\", \"items\": [{}1]}}", "1,".repeat(250_000));
        assert_has(&errors_of(&list), "more than the limit of 250000 items");
    });
}

#[test]
fn sizes_of_files() {
    capped(1024, || {
        let tree = Tree::new(&[("chart/Chart.yaml", "name: old")]).with(Program::Helm4);
        tree.sparse("a.yaml", 257 << 20);
        assert_has(&tree.errors("a.yaml"), "larger than the limit of 256 MiB");
        assert_has(&tree.errors("/dev/zero"), "larger than the limit of 256 MiB");
        tree.sparse("b.yaml", 256 << 20);
        assert_has(&tree.errors(""), "the manifests pass the limit of 512 MiB");
        tree.sparse("chart/blob", 101 << 20);
        assert_has(&tree.errors("chart"), "larger than the limit of 100 MiB");
    });
}

#[test]
fn entries_of_a_tree() {
    capped(1024, || {
        let tree = Tree::new(&[]);
        (0..1000).for_each(|n| tree.write(&format!("files/{n}.txt"), ""));
        (0..101).for_each(|n| tree.link(&format!("app/{n}"), "../files"));
        assert_has(&tree.errors("app"), "more than the limit of 100000 files and directories");
    });
}

#[test]
fn output_of_a_program() {
    capped(1024, || {
        let mut endless = Command::new("cat");
        endless.arg("/dev/zero");
        assert!(matches!(block_on(process::run(endless, PATIENCE)), Err(process::Error::TooMuchOutput)));
    });
}

fn chart(template: &str) -> Tree {
    Tree::new(&[("Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}"), ("templates/a.yaml", template)])
        .with(Program::Helm4)
        .by_program()
}

#[test]
fn running_time_of_a_program() {
    capped(1024, || {
        let mut tree = chart(
            "{{ $all := until 99999 }}{{ range $all }}{{ range $all }}{{ range $all }}{{ end }}{{ end }}{{ end }}",
        );
        assert_eq!(tree.options.timeout, Duration::from_mins(2));
        tree.options.timeout = Duration::from_millis(500);
        assert_has(&tree.errors(""), "helm did not finish within 500ms, and was stopped");
    });
}

#[test]
fn messages_of_a_program() {
    capped(1024, || {
        let mut talker = Command::new("sh");
        talker.args(["-c", "head -c 1100000000 /dev/zero >&2"]);
        assert_eq!(block_on(process::run(talker, PATIENCE)).unwrap().stderr.len(), 64 << 10);

        let mut tree = chart("{{ fail .Values.key }}");
        tree.options.values.push(Values::Data(serde_json::json!({"key": "c4nary".repeat(20_000)})));
        let errors = tree.errors("");
        assert_has(&errors, "helm failed: its messages pass the limit of 64 KiB");
        assert!(!errors.contains("c4nary"), "{errors:.200}");
    });
}
