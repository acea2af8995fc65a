//! Reading and repairing packages, without a cluster.

use moorline_stacks::{Installation, Package, Templates};
use serde_json::{Value, json};

use crate::support::{assert_has, in_crate, package, write};

fn find<'a>(installation: &'a Installation, kind: &str) -> &'a Value {
    installation.objects().find(|object| object.id().kind == kind).unwrap().value()
}

#[test]
fn raw_output_is_repaired_and_each_change_is_told() {
    let package = Package::read(&in_crate("tests/sample-stack/stack.yaml")).unwrap();
    assert_eq!(package.name(), None);
    let installation = Installation::new(&package, "sample", "shop", None).unwrap();
    let changes = installation.changes().join("\n");
    for change in [
        "converted from",
        "status subresource",
        "Ready and Synced",
        "its name",
        "source.path",
        "dropped controller",
        "each CRD once",
    ] {
        assert_has(&changes, change);
    }
    let definition = find(&installation, "StackDefinition");
    assert_eq!(definition["metadata"], json!({"name": "sample", "namespace": "shop"}));
    let source = json!({"image": "crossplane/sample-stack-claim-test:helm2", "path": "resources"});
    assert_eq!(definition["spec"]["behavior"]["source"], source);
    let claims = json!([{"apiVersion": "samples.stacks.crossplane.io/v1alpha1", "kind": "SampleClaim"}]);
    assert_eq!(definition["spec"]["customresourcedefinitions"], claims);
    let columns =
        find(&installation, "CustomResourceDefinition")["spec"]["versions"][0]["additionalPrinterColumns"]
            .as_array();
    assert_eq!(
        columns.unwrap().iter().map(|column| &column["name"]).collect::<Vec<_>>(),
        ["Ready", "Synced", "Age"]
    );
}

#[test]
fn a_package_directory_gets_the_rules_that_crossplane_generated() {
    let root = tempfile::tempdir().unwrap();
    let crd = "apiVersion: apiextensions.k8s.io/v1beta1\nkind: CustomResourceDefinition\nmetadata: {name: blogs.a.example}\n\
               spec: {group: a.example, version: v1, names: {kind: Blog, plural: blogs}}";
    for (name, content) in [
        (
            "app.yaml",
            "\u{feff}title: Blog\r\npermissionScope: Namespaced\r\ndependsOn:\r\n- crd: databases.db.example/v1\r\n",
        ),
        (
            "behavior.yaml",
            "crd: {apiVersion: a.example/v1, kind: Blog}\nengine: {type: helm3}\nsource: {path: chart}",
        ),
        ("resources/a.example/blog.crd.yaml", crd),
        ("chart/Chart.yaml", "name: c"),
        ("chart/templates/crd.yaml", "{{ not yaml"),
    ] {
        write(&root.path().join(".registry"), name, content);
    }
    let package = Package::read(root.path()).unwrap();
    let templates = Templates::from_directory(package.definition(), package.root().unwrap()).unwrap();
    let installation = Installation::new(&package, "blog", "shop", Some(&templates)).unwrap();
    let spec = &find(&installation, "StackDefinition")["spec"];
    let resources: Vec<_> =
        spec["permissions"]["rules"].as_array().unwrap().iter().map(|rule| &rule["resources"]).collect();
    assert_eq!(json!(resources), json!([["configmaps", "events", "secrets"], ["blogs"], ["databases"]]));
    assert_eq!(spec["title"], "Blog");
    assert_eq!(
        spec["behavior"]["source"]["stored"]["configMaps"][0],
        find(&installation, "ConfigMap")["metadata"]["name"]
    );
}

#[test]
fn what_could_never_run_is_not_installed() {
    for (old, new, name, expected) in [
        ("", "", "Shop", "not a valid"),
        ("image: i", "image: ''", "s", "--source DIR"),
        ("type: jinja", "type: helm", "s", "stack.yaml:30: spec.behavior.engine.type"),
        ("- name: v1", "- name: v2", "s", "does not serve v1"),
        ("scope: Namespaced", "scope: Cluster", "s", "needs `permissionScope: Cluster`"),
        ("kind: CustomResourceDefinition", "kind: Secret", "s", "does not belong in a stack"),
    ] {
        let root = package(
            "example.com",
            &json!({"permissionScope": null, "behavior": {"source": {"image": "i"}}}),
            &[],
        );
        let file = root.path().join("stack.yaml");
        std::fs::write(&file, std::fs::read_to_string(&file).unwrap().replace(old, new)).unwrap();
        let error = match Package::read(&file) {
            Ok(package) => Installation::new(&package, name, "shop", None).unwrap_err().to_string(),
            Err(problems) => problems.to_string(),
        };
        assert_has(&error, expected);
    }
}

#[test]
fn a_definition_from_a_cluster_is_installed_again_from_its_image() {
    let (root, first) = (tempfile::tempdir().unwrap(), in_crate("tests/sample-stack"));
    let package = Package::read(&first.join("stack.yaml")).unwrap();
    let templates = Templates::from_directory(package.definition(), &first).unwrap();
    let stored = Installation::new(&package, "sample", "shop", Some(&templates)).unwrap();
    let waits =
        |it| find(it, "StackDefinition")["metadata"]["annotations"].to_string().contains("depends-on");
    assert!(waits(&stored));

    let exported =
        ["CustomResourceDefinition", "StackDefinition"].map(|kind| find(&stored, kind).to_string());
    write(root.path(), "stack.yaml", &exported.join("\n---\n"));
    let package = Package::read(&root.path().join("stack.yaml")).unwrap();
    assert!(!waits(&Installation::new(&package, "sample", "shop", None).unwrap()));
}
