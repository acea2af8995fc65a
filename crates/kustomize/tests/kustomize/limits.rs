//! Small inputs that would grow without bound. Each is built in a process of its own, whose memory is capped.

use std::path::{Path, PathBuf};

use moorline_kustomize::{Builder, ErrorKind, Host};
use moorline_sandbox::testing::capped;

use crate::tree::Tree;

const HEAD: &str = "apiVersion: v1\nkind: Thing\nmetadata: {name: a}\n";

#[track_caller]
fn assert_refused(tree: &Tree, directory: &str, limit: &str) {
    let error = tree.build(directory).map(drop).unwrap_err();
    assert!(error.message().contains(limit), "{error}");
    // Otherwise the program would be given what we refused.
    assert_eq!(error.kind(), ErrorKind::Limit);
}

fn object(body: &str, kustomization: &str) -> Tree {
    Tree::new([
        ("a.yaml", format!("{HEAD}{body}")),
        ("kustomization.yaml", format!("resources: [a.yaml]\n{kustomization}")),
    ])
}

fn sparse(tree: &Tree, name: &str, size: u64) {
    std::fs::File::create(tree.path().join(name)).unwrap().set_len(size).unwrap();
}

/// A list in brackets, with `item` for each number below `count`.
fn list(count: usize, item: impl Fn(usize) -> String) -> String {
    format!("[{}]", (0..count).map(item).collect::<Vec<_>>().join(","))
}

/// Layers from `0` on, each of which has the next `uses` times, and the last `bottom`.
fn layers(count: usize, uses: usize, bottom: &str) -> Tree {
    let layer = |index: usize| {
        format!("kind: Component\ncomponents: [{}]", format!("../{},", index + 1).repeat(uses))
    };
    let text = |index| if index + 1 < count { layer(index) } else { format!("kind: Component\n{bottom}") };
    Tree::new((0..count).map(|index| (format!("{index}/kustomization.yaml"), text(index))))
}

#[test]
fn the_size_of_a_file() {
    capped(48, || {
        let tree = object("", "");
        sparse(&tree, "a.yaml", (64 << 20) + 1);
        assert_refused(&tree, "", "limit of 64 MiB");
    });
}

#[test]
fn the_depth_of_a_document() {
    capped(128, || {
        let nested = |depth| format!("spec: {}1{}", "{a: ".repeat(depth), "}".repeat(depth));
        let patch = "patches: [{path: a.yaml}]\nimages: [{name: a}]";
        assert!(object(&nested(195), patch).build("").is_ok());
        for body in [
            nested(201),
            format!("spec: {}", "[".repeat(1_000_000)),
            format!("spec:\n{}", "- ".repeat(1_000_000)),
        ] {
            assert_refused(&object(&body, ""), "", "limit of 200 levels");
        }
    });
}

#[test]
fn the_depth_of_a_path() {
    capped(64, || {
        let (slashes, dots) = ("/a".repeat(201), ".a".repeat(201));
        for edit in [
            format!("patches: [{{target: {{}}, patch: '- {{op: add, path: {slashes}}}'}}]"),
            format!("replacements: [{{sourceValue: a, targets: [{{select: {{}}, fieldPaths: [{dots}]}}]}}]"),
            format!(
                "transformers: ['{{apiVersion: builtin, kind: LabelTransformer, metadata: {{name: a}}, fieldSpecs: [{{path: {slashes}}}]}}']"
            ),
        ] {
            assert_refused(&object("", &edit), "", "limit of 200 levels");
        }
    });
}

#[test]
fn a_very_long_path_in_a_confined_build() {
    struct Within(PathBuf);
    impl Host for Within {
        fn root(&self) -> Option<&Path> {
            Some(&self.0)
        }
    }
    capped(128, || {
        for (start, ending) in [("", "it does not exist"), ("../", "leads out of the repository")] {
            let text = format!("resources: [{start}{}]", "absent/".repeat(200_000));
            let tree = Tree::new([("kustomization.yaml", text)]);
            let host = Within(tree.path().canonicalize().unwrap());
            let error = Builder::new().build_with(&host.0, &host).unwrap_err();
            assert!(error.message().ends_with(ending), "{ending}");
        }
    });
}

#[test]
fn aliases() {
    capped(64, || {
        let line =
            |level: usize| format!("l{level}: &l{level} [{}]\n", format!("*l{},", level - 1).repeat(10));
        let body = format!("l0: &l0 a\n{}", (1..12).map(line).collect::<String>());
        assert_refused(&object(&body, ""), "", "limit of 64 MiB");
    });
}

#[test]
fn copies() {
    capped(256, || {
        let copy = serde_json::json!(vec![
            serde_json::json!({"op": "copy", "from": "/spec", "path": "/spec/-"});
            40
        ]);
        assert_refused(
            &object("spec: [a]", &format!("patches: [{{target: {{}}, patch: '{copy}'}}]")),
            "",
            "limit of 64 MiB",
        );
        let deepen = format!(
            "- {{op: add, path: {}, value: {}1{}}}",
            "/a".repeat(150),
            "{a: ".repeat(150),
            "}".repeat(150)
        );
        let body = format!("a: {}1{}", "{a: ".repeat(150), "}".repeat(150));
        assert_refused(
            &object(&body, &format!("patches: [{{target: {{}}, patch: '{deepen}'}}]")),
            "",
            "200 levels",
        );
    });
}

#[test]
fn a_value_that_replacements_double() {
    capped(512, || {
        let target = "{select: {}, fieldPaths: [text], options: {delimiter: '-', index: -1}}";
        let double = format!("{{source: {{fieldPath: text}}, targets: [{target}]}},").repeat(40);
        let tree = object(&format!("text: {}", "a".repeat(1000)), &format!("replacements: [{double}]"));
        assert_refused(&tree, "", "limit of 64 MiB");
    });
}

#[test]
fn a_value_that_vars_multiply() {
    capped(256, || {
        let body = format!("  annotations: {{a: '{}'}}", "$(A)".repeat(10_000));
        let text = format!("apiVersion: v1\nkind: Thing\nmetadata:\n  name: a\n{body}");
        let var = "{name: A, objref: {apiVersion: v1, kind: Thing, name: a}, fieldref: {fieldPath: metadata.annotations.a}}";
        let tree = Tree::new([
            ("a.yaml", text),
            ("kustomization.yaml", format!("resources: [a.yaml]\nvars: [{var}]")),
        ]);
        assert_refused(&tree, "", "limit of 64 MiB");
    });
}

#[test]
fn a_long_text_in_many_fields_of_one_object() {
    capped(256, || {
        let long = "a".repeat(100_000);
        let containers = format!("spec: {{containers: {}}}", list(10_000, |_| "{image: a}".into()));
        let prefix = format!(
            "{{apiVersion: builtin, kind: PrefixTransformer, metadata: {{name: a}}, prefix: {long}, fieldSpecs: [{{path: spec/containers/image}}]}}"
        );
        let paths = list(10_000, |index| format!("spec.containers.{index}.image"));
        for edit in [
            format!("images: [{{name: a, newName: {long}}}]"),
            format!("transformers: ['{prefix}']"),
            format!(
                "replacements: [{{sourceValue: {long}, targets: [{{select: {{}}, fieldPaths: {paths}}}]}}]"
            ),
        ] {
            assert_refused(&object(&containers, &edit), "", "limit of 64 MiB");
        }

        let volumes = list(10_000, |_| "{configMap: {name: c}}".into());
        let pod =
            format!("{{apiVersion: v1, kind: Pod, metadata: {{name: a}}, spec: {{volumes: {volumes}}}}}");
        let renaming = format!("resources: [a.yaml]\nconfigMapGenerator: [{{name: c}}]\nnamePrefix: {long}");
        assert_refused(
            &Tree::new([("a.yaml", pod), ("kustomization.yaml", renaming)]),
            "",
            "limit of 64 MiB",
        );
    });
}

#[test]
fn the_data_of_a_generator() {
    capped(256, || {
        let files = list(1000, |index| format!("k{index}=blob"));
        let tree = object("", &format!("secretGenerator: [{{name: s, files: {files}}}]"));
        sparse(&tree, "blob", 1 << 20);
        assert_refused(&tree, "", "limit of 64 MiB");
    });
}

#[test]
fn definitions_that_refer_to_one_another() {
    capped(64, || {
        let level = |n| {
            format!("l{n}: {{schema: {{properties: {{a: {{$ref: l{0}}}, b: {{$ref: l{0}}}}}}}}}\n", n + 1)
        };
        let top = "A: {schema: {properties: {apiVersion: {}, kind: {}, metadata: {$ref: l0}}}}\n";
        let definitions = top.to_owned() + &(0..40).map(level).collect::<String>();
        let tree = Tree::new([("a.yaml", &*definitions), ("kustomization.yaml", "crds: [a.yaml]")]);
        assert_refused(&tree, "", "limit of 100000 fields");
    });
}

#[test]
fn layers_within_layers() {
    capped(64, || {
        assert!(layers(64, 1, "resources: []").build("0").is_ok());
        assert_refused(&layers(65, 1, "resources: []"), "0", "limit of 64 layers");
    });
}

#[test]
fn uses_of_bases() {
    capped(64, || {
        assert_refused(&layers(30, 2, "resources: []"), "0", "limit of 20000 uses");
    });
}

#[test]
fn the_memory_of_all_objects() {
    capped(256, || {
        let large = "a".repeat(1 << 20);
        let uses = format!("resources: [{}]", "a.yaml,".repeat(1025));
        let tree = Tree::new([("a.yaml", format!("{HEAD}text: {large}")), ("kustomization.yaml", uses)]);
        assert_refused(&tree, "", "limit of 1024 MiB");

        let many: String =
            (0..1025).map(|index| format!("{{kind: A, metadata: {{name: a{index}}}}}\n---\n")).collect();
        let patch = format!(
            "patches: [{{target: {{}}, patch: '{{kind: A, metadata: {{name: a}}, text: {large}}}'}}]"
        );
        for edit in [format!("commonAnnotations: {{a: {large}}}"), patch] {
            let tree = Tree::new([
                ("a.yaml", &many),
                ("kustomization.yaml", &format!("resources: [a.yaml]\n{edit}")),
            ]);
            assert_refused(&tree, "", "limit of 1024 MiB");
        }
    });
}

#[test]
fn the_memory_of_patches_and_options() {
    capped(256, || {
        let objects =
            format!("kind: List\nitems: {}", list(5000, |_| "{kind: A, metadata: {name: a}}".into()));
        let operations = list(5000, |_| "{}".into());
        for (patch, edit) in [
            (objects, format!("patchesStrategicMerge: {}", list(5000, |_| "p.yaml".into()))),
            (operations, format!("patches: {}", list(5000, |_| "{path: p.yaml, target: {}}".into()))),
        ] {
            assert_refused(
                &Tree::new([("p.yaml", patch), ("kustomization.yaml", edit)]),
                "",
                "limit of 1024 MiB",
            );
        }

        // The common options are not copied for each generator beforehand, so the first one's fault is met.
        let labels: String = (0..5000).map(|index| format!("l{index}: a,")).collect();
        let generators = list(5000, |_| "{}".into());
        let tree = object(
            "",
            &format!("generatorOptions: {{labels: {{{labels}}}}}\nconfigMapGenerator: {generators}"),
        );
        assert_eq!(tree.build("").unwrap_err().message(), "the generator has no name");
    });
}

#[test]
fn the_memory_of_all_files() {
    capped(1200, || {
        let tree = Tree::new([(
            "kustomization.yaml",
            format!("resources: {}", list(40, |index| format!("{index}.yaml"))),
        )]);
        (0..40).for_each(|index| sparse(&tree, &format!("{index}.yaml"), 64 << 20));
        assert_refused(&tree, "", "limit of 1024 MiB");
    });
}
