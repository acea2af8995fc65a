//! A selector means the same when its requirements are given twice.
#![no_main]

use moorline_manifest::Selector;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let object = serde_json::json!({"metadata": {"labels": {"a": "b", "n": "3"}}});
    if let Some(selector) = text.parse::<Selector>().ok().filter(|selector| !selector.is_empty()) {
        let twice: Selector = format!("{text},{text}").parse().unwrap();
        assert_eq!(twice.matches(&object), selector.matches(&object));
    }
});
