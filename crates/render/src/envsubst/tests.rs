use moorline_manifest::{Origin, Reader};
use serde_json::json;

use super::Substitution;
use crate::Variables;

fn variables() -> Variables {
    let mut variables = Variables::default();
    let file = "V: a/b/c.tar.gz\nUP: ABC\nEMPTY:\nN: 3\nVERSION: 1.20\nFLAG: yes\nLINES: \"a\\nb\"\nLIST: [1]\n\
                AGAIN: ${V}\nIN_ENVIRONMENT: file\nEVERYWHERE: file";
    variables.add_file(file, &Origin::new("vars.yaml")).unwrap();
    variables.set("EVERYWHERE", "flag");
    variables
}

fn environment(name: &str) -> Option<String> {
    matches!(name, "IN_ENVIRONMENT" | "EVERYWHERE").then(|| "environment".to_owned())
}

fn run(text: &str) -> Result<String, Vec<String>> {
    let result =
        Substitution::new(&variables(), environment).in_text(text, &|line| Origin::new("f").at_line(line));
    result.map(|output| output.into_text()).map_err(|errors| errors.iter().map(ToString::to_string).collect())
}

#[test]
fn every_form_gives_what_clusterctl_gives() {
    for (text, expected) in [
        ("${N} ${ N } é${N}é", "3 3 é3é"),
        (r"$N $(N) \${N} $", r"$N $(N) \3 $"),
        ("$$ $${N} $$${N}", "$ ${N} $3"),
        ("${X=w} ${X:=w} ${EMPTY:-w} ${N:=w} ${X:?w} ${X:+w} ${N:+w}", "w w w 3 w w 3"),
        (r#"${X:=""} ${X:=a ${N} ${Y:=b}${Z}}} ${X}."#, r#""" a 3 b} ."#),
        ("${#V} ${V^} ${V^^} ${UP,} ${UP,,}", "12 A/b/c.tar.gz A/B/C.TAR.GZ aBC abc"),
        ("${UP:1} ${UP:1:1} ${UP:1:9} [${UP:9}] ${UP:x} ${V:${N}:2}", "BC B BC [] ABC /c"),
        (
            "${V#*/} ${V##*/} ${V%.*} ${V%%.*} ${V#x} ${UP#[A-B]?}",
            "b/c.tar.gz c.tar.gz a/b/c.tar a/b/c a/b/c.tar.gz C",
        ),
        (
            r"${V/\//-} ${V//\//-} ${UP/B/} ${UP/#A/x} ${UP/%C/x} ${UP/#A/}",
            "a-b/c.tar.gz a-b-c.tar.gz AC xBC ABx ABC",
        ),
        ("${VERSION} ${FLAG} [${EMPTY}] ${AGAIN}", "1.20 yes [] ${V}"),
        ("${IN_ENVIRONMENT} ${EVERYWHERE}", "environment flag"),
    ] {
        assert_eq!(run(text).unwrap(), expected, "{text}");
    }
}

#[test]
fn all_missing_names_are_listed_in_order() {
    let errors = run("${C} ${D#x}\n# ${B:=}\n---\n${A^^} ${C} ${E:=${F}} ${E}").unwrap_err();
    let starts = ["f:4: the variable A is", "f:2: the variable B is", "f:1: the variable C is"];
    assert_eq!(errors.len(), 3, "{errors:?}");
    assert!(errors.iter().zip(starts).all(|(error, start)| error.starts_with(start)), "{errors:?}");
}

#[test]
fn what_cannot_be_substituted_is_an_error_with_its_line() {
    let invalid = ["${V-w}", "${V+w}", "${V?w}", "${}", "${a.b}", "${V", "${V/a}", "${ V:=w}", "${V:=${"];
    let cases = invalid.map(|text| (text, "write `$${`"));
    for (text, expected) in cases.into_iter().chain([("${LIST}", "must be a string or a number")]) {
        let errors = run(&format!("${{LINES}}\n{text}")).unwrap_err();
        assert!(errors[0].starts_with("f:2: ") && errors[0].contains(expected), "{text}: {errors:?}");
    }
}

const EXEMPT: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: \
                      {moorline.dev/envsubst: 'false'}}, data: {run: 'echo ${1-x} $$'}}";
const SCALED: &str = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: b}, spec: {replicas: '${N}'}}";

#[test]
fn an_annotation_exempts_its_object_only() {
    assert_eq!(
        run(&format!("${{N}}\n---\n{EXEMPT}\n---\r\n${{N}}")).unwrap(),
        format!("3\n---\n{EXEMPT}\n---\r\n3")
    );
    let mixed = run(&format!("{{apiVersion: v1, kind: List, items: [{EXEMPT}, {SCALED}]}}")).unwrap_err();
    assert!(mixed[0].contains("a document of their own"));
}

#[test]
fn in_built_objects_a_variable_can_become_a_number() {
    let objects =
        Reader::new().objects(format!("{EXEMPT}\n---\n{SCALED}"), &Origin::new("f")).into_result().unwrap();
    let found = Substitution::new(&variables(), environment).in_objects(objects, &Reader::new());
    let objects = found.into_result().unwrap();
    assert_eq!(objects[0].value()["data"]["run"], "echo ${1-x} $$");
    assert_eq!(objects[1].value()["spec"], json!({"replicas": 3}));
    assert_eq!(objects[1].origin().to_string(), "f:3");
}

#[test]
fn no_text_causes_a_panic_and_doubling_every_dollar_restores_it() {
    let parts = ["$", "${", "}", "V", "é", ":", "=", "/", "#", "%", "^", "\\", "[", "*", "1", " ", "\n---"];
    let mut random = fastrand::Rng::with_seed(11);
    let variables = variables();
    let run = |text: &str| Substitution::new(&variables, environment).in_text(text, &|_| Origin::new("f"));
    for _ in 0..5000 {
        let text: String = (0..random.usize(..10)).map(|_| parts[random.usize(..parts.len())]).collect();
        let _ = run(&format!("${{V{text}}}"));
        assert_eq!(run(&text.replace('$', "$$")).unwrap().text(), text);
    }
}
