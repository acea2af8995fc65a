//! Any object gets a verdict under any rule. The input is a rule, on one line, and then the object as JSON.
#![no_main]

use moorline_status::Rules;
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some((rule, object)) = text.split_once('\n') else { return };
    let Ok(object) = serde_json::from_str::<Value>(object) else { return };
    let given = json!({"Widget": {"ready": rule, "failed": rule}});
    let mut rules: Rules = serde_json::from_value(given).unwrap_or_default();
    rules.learn(&object);
    let _ = rules.judge(&object);
});
