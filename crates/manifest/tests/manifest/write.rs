use fastrand::Rng;
use moorline_manifest::{to_yaml, to_yaml_stream};
use serde_json::{Value, json};

use crate::values;

const PIECES: [&str; 36] = [
    "a", "yes", "null", "0644", "1e3", ".", "-", "---", "...", " ", "\n", "\n\n", "\t", "\r", ":", "#", "'",
    "\"", "\\", "|", ">", "*", "&", "!", "%", "<<", "{", "]", ",", "?", "é", "😀", "\u{85}", "\u{2028}",
    "\u{feff}", "\0",
];

fn text(rng: &mut Rng) -> String {
    (0..rng.usize(..5)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect()
}

fn value(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..if depth == 0 { 6 } else { 10 }) {
        0 => [Value::Null, true.into(), 0.25.into(), 1e300.into()][rng.usize(..4)].clone(),
        1 => rng.i64(..).into(),
        2..6 => text(rng).into(),
        6..8 => (0..rng.u8(..4)).map(|_| value(rng, depth - 1)).collect(),
        _ => map(rng, depth - 1),
    }
}

fn map(rng: &mut Rng, depth: u8) -> Value {
    (0..rng.u8(..4)).map(|_| (text(rng), value(rng, depth))).collect()
}

#[test]
fn what_is_written_reads_back_the_same() {
    for seed in 0..5000 {
        let rng = &mut Rng::with_seed(seed);
        let documents = [map(rng, 3), map(rng, 1)];
        let yaml = to_yaml_stream(&documents);
        assert_eq!(values(&yaml), documents, "seed {seed}:\n{yaml}");
    }
    let long_key = json!({"k".repeat(2000): {"a": [1]}});
    assert_eq!(values(&to_yaml(&long_key)), [long_key]);
}

#[test]
fn the_layout_is_kubectls() {
    let value = json!({"b": [{"on": "no", "text": "one\ntwo\n"}], "a": {}, "when": "2020-01-02"});
    assert_eq!(
        to_yaml(&value),
        "a: {}\nb:\n- \"on\": \"no\"\n  text: |\n    one\n    two\nwhen: \"2020-01-02\"\n"
    );
}
