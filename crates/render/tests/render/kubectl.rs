//! The reader and the writer, held against kubectl itself.

use std::process::Command;

use moorline_manifest::{Object, Origin, Reader, to_yaml_stream};
use moorline_sandbox::{
    programs::Program,
    testing::{self, Namespace},
};
use serde_json::Value;

/// Each is the `spec` of an object. They are separated by `===` lines.
const DOCUMENTS: &str = include_str!("yaml-cases.txt");
const SCALARS: &str = "y Y yes Yes YES yEs n N no NO on On oN off OFF true True tRUE false ~ null Null NULL nULL \
    0 -0 +1 007 0644 089 -010 0o17 0O17 0x1F 0X1f -0x1f 0xG 0b101 -0b11 0b2 1_000 _1 1_ 0_7 1__0.5 0x_1 1. .5 -.5 +.5 . 1.0 \
    1.10 1e3 1E3 1e+3 1.5e-3 1e 1e400 .e3 ._5 .5_5 00.5 1,000 1:30 190:20:30 1.2.3 1e21 123456789.125 0.1e-7 inf nan \
    Infinity .Infinity 9223372036854775807 -9223372036854775808 -9223372036854775809 \
    18446744073709551616 2020-01-02 2020-1-2 2020-01-02T03:04:05Z 2020-01-02t03:04:05.50+01:00 = + +-1 500m 1Gi";

fn object(name: usize, spec: &str) -> String {
    format!(
        "apiVersion: example.com/v1\nkind: Case\nmetadata:\n  name: c{name}\n  annotations: {{a: b}}\nspec:\n{spec}"
    )
}

fn ours(text: &str) -> Option<Vec<Value>> {
    let objects =
        Reader::new().last_key_wins(true).objects(text, &Origin::new("case.yaml")).into_result().ok()?;
    Some(objects.into_iter().map(Object::into_value).collect())
}

/// What kubectl reads, shown by setting an annotation that is there already.
fn kubectls(namespace: &Namespace, text: &str) -> Option<Vec<Value>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let mut kubectl = Command::new(testing::program(Program::Kubectl));
    kubectl.arg("--kubeconfig").arg(namespace.kubeconfig());
    let output = kubectl
        .args(["annotate", "a=b", "--overwrite", "--local", "-o=json", "-f"])
        .arg(file.path())
        .output()
        .unwrap();
    let printed = output.status.success().then(|| String::from_utf8(output.stdout).unwrap())?;
    ours(&printed)
}

fn assert_alike(namespace: &Namespace, specs: &[String]) {
    let cases: Vec<_> = specs.iter().enumerate().map(|(name, spec)| object(name, spec)).collect();
    let (read, refused): (Vec<_>, Vec<_>) = cases.into_iter().partition(|case| ours(case).is_some());
    // kubectl is slow to start, so it gets all the good cases at once, and one by one only after a difference.
    let stream = read.join("---\n");
    let values = ours(&stream).unwrap();
    let suspects = if kubectls(namespace, &stream).as_ref() == Some(&values) {
        refused
    } else {
        [read, refused].concat()
    };
    let differences: Vec<_> = (suspects.iter())
        .map(|case| (case, ours(case), kubectls(namespace, case)))
        .filter(|(_, ours, theirs)| ours != theirs)
        .map(|(case, ours, theirs)| {
            let spec = |read: Option<Vec<Value>>| {
                read.map_or("refused".into(), |objects| objects[0]["spec"].to_string())
            };
            format!(
                "{}  ours: {}\n  kubectl: {}",
                case.split_once("spec:\n").unwrap().1,
                spec(ours),
                spec(theirs)
            )
        })
        .collect();
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
    assert_eq!(kubectls(namespace, &to_yaml_stream(&values)), Some(values), "what we write");
}

#[tokio::test]
async fn scalars_are_read_as_kubectl_reads_them() {
    let forms = |text| [format!("  plain: {text}\n  quoted: '{text}'\n"), format!("  {text}: key\n")];
    let specs: Vec<_> = SCALARS.split_whitespace().flat_map(forms).collect();
    assert_alike(&testing::namespace("scalars").await, &specs);
}

#[tokio::test]
async fn documents_are_read_as_kubectl_reads_them() {
    let specs: Vec<_> = DOCUMENTS.split("===\n").map(str::to_owned).collect();
    assert_alike(&testing::namespace("documents").await, &specs);
}
