//! How values come together, on trees of charts from a seed.

use fastrand::Rng;
use moorline_helm::{Major, Set};
use serde_json::{Value, json};

use crate::{
    generated::Maker,
    judge::{BOTH, Case, assert_charts_agree, seeds},
};

const DUMP: &str = "apiVersion: v1\nkind: X\nmetadata: {name: {{ .Template.Name | quote }}}\nvalues: {{ printf \"%#v\" .Values.AsMap | quote }}\n";

/// Few keys, so that they meet.
fn map(maker: &mut Maker, depth: u8) -> Value {
    let entry = |maker: &mut Maker| {
        let value = match maker.0.u8(..5) {
            0 | 1 if depth > 0 => map(maker, depth - 1),
            2 => Value::Null,
            _ => json!([true, false, maker.0.u8(..), [1]])[maker.0.usize(..4)].clone(),
        };
        (maker.one("a|b|enabled").to_owned(), value)
    };
    Value::Object((0..maker.0.usize(..4)).map(|_| entry(maker)).collect())
}

fn values(maker: &mut Maker, subcharts: &[&str]) -> Value {
    let mut values = map(maker, 2);
    for key in ["global", "tags", "exports"] {
        if maker.0.bool() {
            values[key] = map(maker, 2);
        }
    }
    for name in subcharts.iter().filter(|_| maker.0.bool()).collect::<Vec<_>>() {
        values[name] = self::values(maker, if *name == "leaf" { &[] } else { &["leaf"] });
    }
    values
}

fn dependency(maker: &mut Maker, name: &str, alias: &str) -> Value {
    let own = if alias.is_empty() { name } else { alias };
    let imports = [json!([]), json!([]), json!(["a"]), json!([{"child": "b", "parent": "a.b"}])];
    json!({
        "name": name, "alias": alias, "version": maker.one("1.x|1.x|1.x|*|2.x"),
        "condition": maker.one("||OWN.enabled|a.enabled,OWN.enabled|global.enabled").replace("OWN", own),
        "tags": Vec::from_iter(["a", "b"].into_iter().filter(|_| maker.0.u8(..3) == 0)),
        "import-values": maker.0.choice(imports),
    })
}

fn tree(maker: &mut Maker) -> Case {
    let mut case = Case::default();
    let top = vec![dependency(maker, "sub", ""), dependency(maker, "sub", "twin")];
    let middle = maker.0.bool().then(|| vec![dependency(maker, "leaf", "")]);
    for (directory, name, dependencies, subcharts) in [
        ("", "c", Some(top).filter(|_| maker.0.u8(..5) > 0), &["sub", "twin"][..]),
        ("charts/sub/", "sub", middle, &["leaf"]),
        ("charts/sub/charts/leaf/", "leaf", None, &[]),
    ] {
        let metadata =
            json!({"apiVersion": "v2", "name": name, "version": "1.0.0", "dependencies": dependencies});
        case = case.with(&format!("{directory}Chart.yaml"), metadata.to_string());
        case = case.with(&format!("{directory}values.yaml"), values(maker, subcharts).to_string());
        case = case.with(&format!("{directory}templates/a.yaml"), DUMP);
    }
    case.values = (0..maker.0.usize(..3)).map(|_| values(maker, &["sub", "twin"]).to_string()).collect();
    case
}

#[test]
fn defaults_nulls_globals_conditions_tags_aliases_and_imports() {
    for seed in seeds() {
        let mut maker = Maker(Rng::with_seed(seed));
        for helm in BOTH {
            assert!(assert_charts_agree(&Vec::from_iter((0..60).map(|_| tree(&mut maker))), helm) > 20);
        }
    }
}

#[test]
fn the_set_family() {
    for seed in seeds() {
        let mut maker = Maker(Rng::with_seed(seed));
        let argument = |maker: &mut Maker| {
            let kind = maker
                .0
                .choice([Set::Typed, Set::Typed, Set::Typed, Set::Text, Set::Json, Set::Literal])
                .unwrap();
            let values = match kind {
                Set::Json => "1|\"a,b\"|{\"b\": [1]}| null ||[|true",
                _ => "x|1|0|007|-3|+4|1.5|TRUE|null||{p,1}|{}|{a|a\\,b|a=b|é\\",
            };
            let pair = |maker: &mut Maker| {
                [
                    maker.one("a|b|l|a\\.b"),
                    &maker.text(".a|.b|.a|.b|[0]|[2]|[0]|.|[x]", 2),
                    "=",
                    maker.one(values),
                ]
                .concat()
            };
            (kind, (0..maker.0.usize(1..3)).map(|_| pair(maker)).collect::<Vec<_>>().join(","))
        };
        let case = |maker: &mut Maker| Case {
            sets: (0..maker.0.usize(1..3)).map(|_| argument(maker)).collect(),
            values: vec!["{a: {a: 1}, l: [{a: 1}, 2]}".into()],
            ..Case::new().with("templates/a.yaml", DUMP)
        };
        assert!(assert_charts_agree(&Vec::from_iter((0..120).map(|_| case(&mut maker))), Major::Four) > 20);
    }
}

#[test]
fn several_documents_in_a_file() {
    let mut case =
        Case::new().with("templates/a.yaml", DUMP).with("values.yaml", "a: {b: 1}\n---\na: {c: 2}\n");
    case.values.push("d: 1\n---\nd: 2\n".into());
    assert_ne!(case.ours(Major::Three).unwrap(), case.ours(Major::Four).unwrap());
    BOTH.into_iter().for_each(|helm| assert_eq!(assert_charts_agree(std::slice::from_ref(&case), helm), 1));
}

#[test]
fn the_start_and_the_end_of_a_charts_values() {
    let cases = ["a: |\n  x", "---\n# licence\n---\na: 1\n"]
        .map(|text| Case::new().with("templates/a.yaml", DUMP).with("values.yaml", text));
    BOTH.into_iter().for_each(|helm| assert_eq!(assert_charts_agree(&cases, helm), 2));
}
