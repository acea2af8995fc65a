use moorline_manifest::Selector;
use serde_json::json;

#[test]
fn selectors_match_as_in_kubectl() {
    let object = json!({"metadata": {"labels": {"tier": "web", "example.com/size": "3", "blank": ""}}});
    for (selector, matches) in [
        ("", true),
        ("tier", true),
        ("!tier", false),
        ("tier=web", true),
        (" tier == web ", true),
        ("tier!=web", false),
        ("absent!=web", true),
        ("blank=", true),
        ("absent=", false),
        ("tier in (db, web),!absent", true),
        ("tier notin (db,web)", false),
        ("absent notin (db)", true),
        ("example.com/size>2,example.com/size<4", true),
        ("tier>2", false),
    ] {
        assert_eq!(selector.parse::<Selector>().unwrap().matches(&object), matches, "{selector}");
    }
}

#[test]
fn a_malformed_selector_is_refused() {
    for selector in
        ["=web", "tier=web,", "tier: web", "tier in web", "tier in (web", "tier=a b", "!", "size>x"]
    {
        assert!(selector.parse::<Selector>().is_err(), "{selector}");
    }
}
