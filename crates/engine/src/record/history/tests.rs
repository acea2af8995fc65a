use serde_json::{Value, json};

use super::{
    bundle::{Allowance, Bundle, Fault},
    *,
};
use crate::Ending;

#[test]
fn ten_are_kept_and_always_the_last_that_was_ready() {
    let mut trail = Trail { limit: 10, ..Trail::new(Vec::new()) };
    for revision in 1..=15 {
        trail.push(revision, None, Storage::Stored);
        trail.amend(revision, |entry| {
            entry.result = if revision <= 2 { Ending::Ready } else { Ending::Failed }
        });
    }
    assert!(trail.revisions.iter().map(|entry| entry.revision).eq([2].into_iter().chain(6..=15)));
    assert_eq!(trail.previous_ready(), Some(2));
}

#[test]
fn a_large_text_spills_over_and_any_damage_shows() {
    let mut rng = fastrand::Rng::with_seed(1);
    let text: String = std::iter::repeat_with(|| rng.alphanumeric()).take(3 << 20).collect();
    let bundle = Bundle::new("n", "a".to_owned(), &text);
    let mut secrets: Vec<Value> = bundle.secrets(&json!({})).collect();
    let unpack = |secrets: &[Value]| bundle.place.unpack(secrets, &Allowance::default());
    assert_eq!(
        Vec::from_iter(secrets.iter().map(|secret| &secret["metadata"]["name"])),
        ["a", "a.p2", "a.p3"]
    );
    assert!(unpack(&secrets).unwrap() == text);
    assert!(matches!(unpack(&secrets[..2]), Err(Fault::Damaged(_))));
    secrets.swap(1, 2);
    assert!(matches!(unpack(&secrets), Err(Fault::Damaged(_))));
    secrets[0]["type"] = "moorline.dev/history.v2".into();
    assert!(matches!(unpack(&secrets), Err(Fault::Later(_))));
}
