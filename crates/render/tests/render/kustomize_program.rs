//! The program is chosen explicitly, since the builder in process would take most of these.

use moorline_sandbox::{programs::Program, testing};

use crate::support::{Tree, assert_has, config_map, example};

fn tree(files: &[(&str, &str)]) -> Tree {
    let mut tree = Tree::new(files);
    tree.options.env.insert("MOORLINE_KUSTOMIZE".into(), "program".into());
    tree
}

#[tokio::test]
async fn kustomize_and_kubectl_build_the_example_alike() {
    let namespace = testing::namespace("kustomize").await;
    let [by_kustomize, by_kubectl] = [Program::Kustomize, Program::Kubectl].map(|program| {
        let mut tree = tree(&[]).with(program);
        tree.options.env.insert("KUBECONFIG".into(), namespace.kubeconfig().into());
        let objects = tree.render(example("kustomize/production")).objects;
        objects.into_iter().map(|object| object.into_value()).collect::<Vec<_>>()
    });
    assert_eq!(by_kustomize, by_kubectl);
    let [_, config, deployment] = by_kustomize.as_slice() else { panic!("{by_kustomize:?}") };
    assert_eq!(
        (&config["data"]["GREETING"], &deployment["spec"]["replicas"]),
        (&"welcome".into(), &3.into())
    );
}

#[test]
fn a_nested_kustomization_is_built_substituted_and_traced_to_its_bases() {
    let mut tree = tree(&[
        ("app/a.yaml", &config_map("a")),
        ("app/-k/kustomization.yml", "resources: [../../base]\nnamePrefix: p-\ncommonLabels: {a: b}"),
        ("app/-k/unlisted.yaml", &config_map("unlisted")),
        ("base/Kustomization", "resources: [b.yaml]"),
        ("base/b.yaml", &config_map("${NAME:=b}")),
    ])
    .with(Program::Kustomize);
    tree.options.envsubst = true;
    assert_eq!(tree.names("app"), ["p-b", "a"]);
    let rendered = tree.render("app");
    assert!(rendered.inputs.paths.contains(&tree.root.join("base")) && !rendered.inputs.incomplete);
    assert_has(
        &tree.notices(&rendered),
        "kustomization.yml: kustomize: Warning: 'commonLabels' is deprecated",
    );
}

#[test]
fn a_failure_gives_the_programs_message_and_a_missing_program_says_how_to_get_it() {
    let tree = tree(&[("kustomization.yaml", "resources: [absent.yaml]")]);
    assert_has(&tree.errors(""), "neither is on PATH; install one from");
    let errors = tree.with(Program::Kustomize).errors("");
    assert_has(&errors, "kustomization.yaml: kustomize failed: accumulating resources");
    assert_has(&errors, "absent.yaml");
}

#[test]
fn no_message_quotes_a_secret() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {key: c4nary}\n";
    let tree = tree(&[
        ("secret.yaml", secret),
        ("nameless.yaml", &secret.replace("name: s", "")),
        ("kindless.yaml", &secret.replace("kind: Secret", "")),
        ("twice.env", "key=c4nary\nkey=c4nary\n"),
    ])
    .with(Program::Kustomize);
    tree.write("latin1.env", b"key=c4nary\xfc\n");
    for kustomization in [
        "resources: [nameless.yaml]",
        "resources: [kindless.yaml]",
        "resources: [secret.yaml, ./secret.yaml]",
        "secretGenerator: [{name: s, literals: [key=c4nary, c4nary]}]",
        "secretGenerator: [{name: s, literals: [key=c4nary], behavior: merge}]",
        "secretGenerator: [{name: s, literals: [key=c4nary], files: [absent]}]",
        "secretGenerator: [{name: s, envs: [twice.env]}]",
        "secretGenerator: [{name: s, envs: [latin1.env]}]",
        "resources: [secret.yaml]\npatches: [{path: nameless.yaml}]",
        "resources: [secret.yaml]\npatches: [{patch: 'stringData: {key: c4nary}'}]",
        "resources: [secret.yaml]\npatches: [{patch: '[{op: add, path: /a, value: c4nary}]'}]",
        "resources: [secret.yaml]\npatches: [{target: {kind: Secret}, patch: '[{op: add, path: /stringData/key/a/b, value: x}]'}]",
        "resources: [secret.yaml]\nreplacements: [{source: {kind: Secret, fieldPath: stringData.key.a}, targets: [{select: {kind: Secret}}]}]",
        "resources: [secret.yaml]\nreplacements: [{source: {kind: Secret, fieldPath: stringData.absent}, targets: [{select: {kind: Secret}}]}]",
        "transformers: [secret.yaml]",
    ] {
        tree.write("kustomization.yaml", kustomization);
        let errors = tree.errors("");
        assert_has(&errors, "kustomize failed");
        // In plain text, in base64, and as Go prints bytes.
        for form in ["c4nary", "YzRuYXJ5", "99 52 110"] {
            assert!(!errors.contains(form), "{kustomization}\n{errors}");
        }
    }
}

/// No program is on the path, so nothing here could be fetched even if it were let through.
#[test]
fn a_confined_build_starts_only_if_all_that_it_reads_is_allowed() {
    let mut tree = tree(&[
        ("../out/kustomization.yaml", "resources: []"),
        ("base/kustomization.yaml", "resources:\n- ../../out"),
        ("app/secret.env", "# STRONGBOX ENCRYPTED RESOURCE ; See the docs\nAAAA\n"),
    ])
    .confined();
    tree.link("app/link", "../../out");
    tree.options.confinement.as_mut().unwrap().remote_hosts = Some(vec!["localhost".into()]);
    for (kustomization, expected) in [
        (
            "resources: [../base]",
            "base/kustomization.yaml:2: ../../out: the path does not exist, or leads outside",
        ),
        ("Components: [link]", "link: the path does not exist, or leads outside"),
        ("bases: ['file:///repo']", "must be an https or ssh URL"),
        ("patches: [{path: 'http://127.0.0.1/p.yaml'}]", "must be an https or ssh URL"),
        (
            "configMapGenerator: [{name: c, files: ['a=https://127.0.0.1/a']}]",
            "from 127.0.0.1 are not allowed",
        ),
        ("resources: ['ssh://localhost/org/repo']", "cannot be kept to the allowed hosts"),
        ("transformers: [t.yaml]", "transformers are not run"),
        (
            "secretGenerator: [{name: s, envs: [secret.env]}]",
            "app/secret.env: the file is still encrypted by strongbox",
        ),
    ] {
        tree.write("app/kustomization.yaml", kustomization);
        assert_has(&tree.errors("app"), expected);
    }
    tree.write(
        "base/kustomization.yaml",
        "configMapGenerator: [{name: c, options: {disableNameSuffixHash: true}}]",
    );
    tree.write("app/kustomization.yaml", "resources: [../base]");
    assert_eq!(tree.with(Program::Kustomize).names("app"), ["c"]);
}
