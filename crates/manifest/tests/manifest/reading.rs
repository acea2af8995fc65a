use moorline_manifest::{Meta, Reader, decode};
use serde_json::json;

use crate::{file, objects, values};

const TWO: &str = "\
apiVersion: v1
kind: ConfigMap
metadata:
  name: a
data:
  text: |
    grüß
    ---
---
apiVersion: v1
kind: Namespace
metadata: {name: b}
";

#[test]
fn scalars_mean_what_they_mean_to_kubectl() {
    for (text, value) in [
        ("0644", json!(420)),
        ("089", json!(89)),
        ("0x1F", json!(31)),
        ("1_000", json!(1000)),
        ("1.0", json!(1)),
        ("1e3", json!(1000)),
        ("1.10", json!(1.1)),
        ("yes", json!(true)),
        ("N", json!(false)),
        ("yEs", json!("yEs")),
        ("1:30", json!("1:30")),
        ("2020-01-02", json!("2020-01-02")),
        ("~", json!(null)),
        ("'0644'", json!("0644")),
        ("!!str 1", json!("1")),
    ] {
        assert_eq!(values(&format!("key: {text}")), [json!({ "key": value })], "{text}");
    }
    assert_eq!(values("on: 1\n010: 2"), [json!({"true": 1, "8": 2})]);
}

#[test]
fn what_only_kubectl_accepts_is_read_with_its_lines() {
    let text = "# é\n---\nargs: [-f, -]#stdin\nquote: \"it\\'s\"\nlast: 1";
    let document = Reader::new().document(text, &file()).into_result().unwrap().remove(0);
    assert_eq!(document.value, json!({"args": ["-f", "-"], "quote": "it's", "last": 1}));
    assert_eq!(document.origin_of("/last").line(), Some(5));
}

#[test]
fn a_merged_key_may_be_set_again() {
    let text = "a: &a {x: 1, z: 1}\nb: &b {x: 2, w: 2}\nc:\n  <<: [*a, *b]\n  z: 3";
    assert_eq!(values(text)[0]["c"], json!({"x": 1, "z": 3, "w": 2}));
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{}", TWO.replace('\n', "\r\n")).encode_utf16().flat_map(order).collect::<Vec<u8>>()
    };
    for (form, bytes) in [
        ("CRLF", TWO.replace('\n', "\r\n").into_bytes()),
        ("byte-order mark", format!("\u{feff}{TWO}").into_bytes()),
        ("UTF-16 from PowerShell", utf16(u16::to_le_bytes)),
        ("big-endian UTF-16", utf16(u16::to_be_bytes)),
        ("no last line break", TWO.trim_end().into()),
        ("empty documents", format!("---\n---\n# nothing\n---\n{TWO}---\nnull\n---").into_bytes()),
        ("comment after the marker", TWO.replace("\n---\n", "\n--- # next\n").into_bytes()),
        ("end markers", TWO.replace("\n---\n", "\n...\n---\n").into_bytes()),
        ("directive", format!("%YAML 1.1\n---\n{TWO}").into_bytes()),
        ("joined by cat", TWO.replace("\n---\n", "\n\u{feff}---\n").into_bytes()),
        ("joined with a marker", TWO.replace("\n---\n", "\n---\n\u{feff}").into_bytes()),
    ] {
        assert_eq!(values(&decode(&bytes, &file()).unwrap()), values(TWO), "{form}");
    }
}

#[test]
fn json_comes_alone_in_a_stream_or_between_markers() {
    let expected = values(TWO);
    let [first, second] = [&expected[0], &expected[1]].map(|value| format!("{value:#}").replace("  ", "\t"));
    for separator in ["", "\n", "\n---\n"] {
        assert_eq!(values(&format!("{first}{separator}{second}")), expected, "{separator:?}");
    }
    assert_eq!(values("{a: 1, b: [yes]}"), [json!({"a": 1, "b": [true]})]);
}

#[test]
fn lists_are_flattened_and_their_items_keep_their_lines() {
    let read = objects(
        "\
apiVersion: v1
kind: List
items:
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleList
  items:
  - metadata:
      name: typed
- apiVersion: example.com/v1
  kind: AllowList
  metadata: {name: custom}
- {apiVersion: v1, kind: List, items: []}
",
    );
    let seen: Vec<_> = read.iter().map(|object| format!("{object:?}")).collect();
    assert_eq!(seen, ["Role typed (a.yaml:7)", "AllowList custom (a.yaml:9)"]);
    assert_eq!(read[0].api_version(), "rbac.authorization.k8s.io/v1");
    assert_eq!(read[0].origin_of("/metadata/name").line(), Some(8));
}

#[test]
fn a_field_is_found_at_its_line_or_at_its_nearest_parent() {
    let read = objects(TWO);
    for (object, pointer, line) in
        [(0, "", 1), (0, "/data/text", 6), (0, "/data/absent", 5), (1, "", 10), (1, "/metadata/name", 12)]
    {
        assert_eq!(read[object].origin_of(pointer).line(), Some(line), "{pointer}");
    }
}

#[test]
fn a_large_file_keeps_its_order_and_lines() {
    let document = |n| format!("---\napiVersion: v1\nkind: Namespace\nmetadata:\n  name: n{n}\n");
    let read = objects(&(0..3000).map(document).collect::<String>());
    assert_eq!(read.len(), 3000);
    for (n, object) in read.iter().enumerate() {
        assert_eq!((object.name(), object.origin().line()), (format!("n{n}").as_str(), Some(5 * n + 2)));
    }
}

#[test]
fn the_last_of_two_values_wins_only_on_request() {
    let found = Reader::new().last_key_wins(true).documents("a: 1\na: 2\n", &file());
    assert_eq!(found.items[0].value, json!({"a": 2}));
    assert_eq!((found.errors.len(), found.notices[0].origin.line()), (0, Some(2)));
    assert_eq!(values("a: 1\na: 1\n"), [json!({"a": 1})]);
}
