//! Seeded, layered kustomizations over the whole scope, each built both ways.
//!
//! `MOORLINE_KUSTOMIZE_SEEDS=1000..9000` makes a longer run.

mod edits;
mod layers;
mod objects;

use std::{cell::RefCell, collections::BTreeMap, ops::Range};

use moorline_manifest::parallel;
use serde_json::Value;

use crate::tree::{Tree, Verdict};

/// A source of choices that closures can share.
struct Dice(RefCell<fastrand::Rng>);

impl Dice {
    fn below(&self, bound: usize) -> usize {
        self.0.borrow_mut().usize(..bound)
    }

    fn chance(&self, percent: usize) -> bool {
        self.below(100) < percent
    }

    fn pick<'a, T>(&self, choices: &'a [T]) -> &'a T {
        &choices[self.below(choices.len())]
    }

    /// One of the `words`, which are separated by spaces.
    fn word<'a>(&self, words: &'a str) -> &'a str {
        words.split(' ').nth(self.below(words.split(' ').count())).unwrap()
    }

    fn several(&self, most: usize, mut make: impl FnMut() -> Value) -> Value {
        (0..=self.below(most)).map(|_| make()).collect()
    }

    /// A map with each of its fields dropped by this chance.
    fn thinned(&self, percent: usize, mut map: Value) -> Value {
        map.as_object_mut().unwrap().retain(|_, _| !self.chance(percent));
        map
    }
}

/// The fields of both maps.
fn with(mut map: Value, more: Value) -> Value {
    map.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    map
}

fn seeds() -> Range<u64> {
    let text = std::env::var("MOORLINE_KUSTOMIZE_SEEDS").unwrap_or_else(|_| "0..150".into());
    let (start, end) = text.split_once("..").unwrap();
    start.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn generated_kustomizations_have_the_programs_outcome() {
    let verdicts = parallel::map(&seeds().collect::<Vec<_>>(), |seed| {
        let tree = Tree::new(layers::generate(&Dice(fastrand::Rng::with_seed(*seed).into())));
        match tree.compare("top") {
            Verdict::Differs(how) => Verdict::Differs(format!("seed {seed}, kept in {}: {how}", tree.keep())),
            verdict => verdict,
        }
    });
    let mut counts = BTreeMap::<String, usize>::new();
    let mut differences = Vec::new();
    for verdict in &verdicts {
        let gist = |message: &str| message.split(' ').take(4).collect::<Vec<_>>().join(" ");
        let key = match verdict {
            Verdict::Equal => "equal".to_owned(),
            Verdict::BothReject(message) => format!("rejected: {}", gist(message)),
            Verdict::Fallback(message) => format!("fallback: {message}"),
            Verdict::Differs(how) => {
                differences.push(how.as_str());
                "different".to_owned()
            }
        };
        *counts.entry(key).or_default() += 1;
    }
    eprintln!("{counts:#?}");
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    // Agreeing on errors, or falling back, would prove little.
    let share = |start: &str| {
        100 * counts.iter().filter(|(key, _)| key.starts_with(start)).map(|(_, count)| count).sum::<usize>()
            / verdicts.len()
    };
    assert!(verdicts.len() < 100 || (share("equal") >= 50 && share("fallback") <= 5));
}
