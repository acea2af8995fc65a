//! Each limit of a user's rule is met in a process of its own, whose memory is capped.

use moorline_sandbox::testing::capped;
use moorline_status::{Readiness, Rule};
use serde_json::json;

use crate::user_rules::judge;

fn refusal(source: &str) -> String {
    Rule::new(Some(source), None).unwrap_err().to_string()
}

fn ones(count: usize) -> String {
    format!("[{}]", vec!["1"; count].join(","))
}

#[test]
fn length() {
    capped(256, || {
        assert_eq!(judge(&format!("{:2048}", "true"), json!({})), Readiness::Ready);
        for source in [format!("{:2049}", "true"), ones(4 << 20)] {
            assert!(refusal(&source).ends_with("longer than the limit of 2048 bytes"));
        }
    });
}

#[test]
fn nesting() {
    capped(256, || {
        let brackets = |depth| format!("{}true{}", "(".repeat(depth), ")".repeat(depth));
        assert_eq!(judge(&brackets(20), json!({})), Readiness::Ready);
        for (source, limit) in [
            (brackets(21), "the limit of 20 levels"),
            (brackets(1000), "the limit of 20 levels"),
            (format!("1{}", "+1".repeat(1000)), "the limit of"),
            (format!("spec{}", ".a".repeat(1000)), "the limit of"),
        ] {
            assert!(refusal(&source).contains(limit), "{}", refusal(&source));
        }
        for depth in 1..30 {
            for (open, close) in [("[", "][0]"), ("[1].all(a, ", ")"), ("!(", ")"), ("", " == true")] {
                let verdict = judge(&format!("{}true{}", open.repeat(depth), close.repeat(depth)), json!({}));
                assert!(!verdict.is_failed() || depth > 8, "{verdict}");
            }
        }
    });
}

#[test]
fn cost() {
    capped(256, || {
        let numbers = |count| (0..count).collect::<Vec<u32>>();
        let status = json!({"few": numbers(200), "many": numbers(15_000), "text": "ab".repeat(100_000)});
        let (few, many) = (ones(38), ones(750));
        for costly in [
            "status.few.all(a, status.few.all(b, status.few.all(c, status.few.all(d, true))))".to_owned(),
            "status.many.all(a, size(status.many) > 0)".to_owned(),
            "size(status.many.map(a, size(status.many) > 0 || true)) > 0".to_owned(),
            format!("size(['x']{}[0]) > 0", ".map(a, a+a+a+a+a+a+a+a)".repeat(12)),
            format!("optional.of('x'){}.hasValue()", ".optMap(a, a+a+a+a+a+a+a+a)".repeat(11)),
            format!("size({few}.map(a, {few}.map(b, {few}.map(c, {many})))) > 0"),
            r"status.few.all(a, !'a'.matches('\\w{10}' + string(a)))".to_owned(),
            "status.text.matches('[ab]*a[ab]{1000}c')".to_owned(),
            "'a'.matches(status.text)".to_owned(),
        ] {
            let verdict = judge(&costly, status.clone());
            assert!(verdict.is_failed(), "{verdict}");
            assert!(verdict.to_string().ends_with("more than the limit of 4 MiB"), "{verdict}");
        }
        let nodes = json!({"nodes": (0..2_000).map(|n| format!("ip-10-0-{n}")).collect::<Vec<_>>()});
        assert_eq!(judge("status.nodes.all(n, n.matches('^ip-10-[0-9]+-[0-9]+$'))", nodes), Readiness::Ready);
        let verdict = judge(r"'a'.matches('\\w{100}')", json!({})).to_string();
        assert!(verdict.ends_with("limit of 1 MiB when compiled"), "{verdict}");
    });
}
