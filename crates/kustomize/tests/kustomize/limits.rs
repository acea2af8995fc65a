//! Small inputs that would grow without bound.

use moorline_kustomize::ErrorKind;

use crate::tree::Tree;

const HEAD: &str = "apiVersion: v1\nkind: Thing\nmetadata: {name: a}\n";

#[track_caller]
fn assert_refused(tree: &Tree, directory: &str, limit: &str) {
    let error = tree.build(directory).map(drop).unwrap_err();
    assert!(error.message().contains(limit), "{error}");
    // Otherwise the program would be given what we refused.
    assert_eq!(error.kind(), ErrorKind::Invalid);
}

fn object(body: &str, kustomization: &str) -> Tree {
    Tree::new([
        ("a.yaml", format!("{HEAD}{body}")),
        ("kustomization.yaml", format!("resources: [a.yaml]\n{kustomization}")),
    ])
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
    let tree = object("", "");
    std::fs::File::create(tree.path().join("a.yaml")).unwrap().set_len((64 << 20) + 1).unwrap();
    assert_refused(&tree, "", "limit of 64 MiB");
}

#[test]
fn the_depth_of_a_document() {
    let nested = |depth| format!("spec: {}1{}", "{a: ".repeat(depth), "}".repeat(depth));
    let patch = "patches: [{path: a.yaml}]\nimages: [{name: a}]";
    assert!(object(&nested(195), patch).build("").is_ok());
    assert_refused(&object(&nested(201), ""), "", "limit of 200 levels");
}

#[test]
fn aliases() {
    let line = |level: usize| format!("l{level}: &l{level} [{}]\n", format!("*l{},", level - 1).repeat(10));
    let body = format!("l0: &l0 a\n{}", (1..12).map(line).collect::<String>());
    assert_refused(&object(&body, ""), "", "limit of 64 MiB");
}

#[test]
fn copies() {
    let copy =
        serde_json::json!(vec![serde_json::json!({"op": "copy", "from": "/spec", "path": "/spec/-"}); 40]);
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
}

#[test]
fn a_value_that_replacements_double() {
    let target = "{select: {}, fieldPaths: [text], options: {delimiter: '-', index: -1}}";
    let double = format!("{{source: {{fieldPath: text}}, targets: [{target}]}},").repeat(40);
    let tree = object(&format!("text: {}", "a".repeat(1000)), &format!("replacements: [{double}]"));
    assert_refused(&tree, "", "limit of 64 MiB");
}

#[test]
fn a_value_that_vars_multiply() {
    let body = format!("  annotations: {{a: '{}'}}", "$(A)".repeat(10_000));
    let text = format!("apiVersion: v1\nkind: Thing\nmetadata:\n  name: a\n{body}");
    let var = "{name: A, objref: {apiVersion: v1, kind: Thing, name: a}, fieldref: {fieldPath: metadata.annotations.a}}";
    let tree =
        Tree::new([("a.yaml", text), ("kustomization.yaml", format!("resources: [a.yaml]\nvars: [{var}]"))]);
    assert_refused(&tree, "", "limit of 64 MiB");
}

#[test]
fn layers_within_layers() {
    assert!(layers(64, 1, "resources: []").build("0").is_ok());
    assert_refused(&layers(65, 1, "resources: []"), "0", "limit of 64 layers");
}

#[test]
fn uses_of_bases() {
    assert_refused(&layers(30, 2, "resources: []"), "0", "limit of 20000 uses");
}

#[test]
fn the_memory_of_all_objects() {
    let large = "a".repeat(1 << 20);
    let uses = format!("resources: [{}]", "a.yaml,".repeat(1025));
    let tree = Tree::new([("a.yaml", format!("{HEAD}text: {large}")), ("kustomization.yaml", uses)]);
    assert_refused(&tree, "", "limit of 1024 MiB");

    let many: String =
        (0..1025).map(|index| format!("{{kind: A, metadata: {{name: a{index}}}}}\n---\n")).collect();
    let patch =
        format!("patches: [{{target: {{}}, patch: '{{kind: A, metadata: {{name: a}}, text: {large}}}'}}]");
    for edit in [format!("commonAnnotations: {{a: {large}}}"), patch] {
        let tree =
            Tree::new([("a.yaml", &many), ("kustomization.yaml", &format!("resources: [a.yaml]\n{edit}"))]);
        assert_refused(&tree, "", "limit of 1024 MiB");
    }
}
