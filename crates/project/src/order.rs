//! The order between apps.

use indexmap::{IndexMap, IndexSet};

/// The names as given, but each after those that it needs; or else a cycle, which ends where it began.
///
/// A need that is not among the names is ignored.
pub(crate) fn sort<'a>(needs: &IndexMap<&'a str, &'a [String]>) -> Result<Vec<&'a str>, Vec<&'a str>> {
    let mut sorted = IndexSet::new();
    for (&start, direct) in needs {
        // The apps on the way down from `start`, each with the needs that are still to be visited.
        let mut trail = IndexMap::from([(start, direct.iter())]);
        while let Some((&app, unvisited)) = trail.last_mut() {
            let Some(need) = unvisited.next().map(String::as_str) else {
                sorted.insert(app);
                trail.pop();
                continue;
            };
            if let Some(position) = trail.get_index_of(need) {
                return Err(trail.keys().skip(position).copied().chain([need]).collect());
            }
            if let Some(further) = needs.get(need).filter(|_| !sorted.contains(need)) {
                trail.insert(need, further.iter());
            }
        }
    }
    Ok(sorted.into_iter().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word is an app's letter, followed by those of its needs.
    fn sorted(words: &str) -> Result<String, String> {
        let needs: Vec<(_, Vec<_>)> = words
            .split(' ')
            .map(|word| (&word[..1], word[1..].chars().map(String::from).collect()))
            .collect();
        let needs = needs.iter().map(|(app, needs)| (*app, &needs[..])).collect();
        sort(&needs).map(|apps| apps.concat()).map_err(|apps| apps.concat())
    }

    #[test]
    fn an_app_follows_its_needs_and_otherwise_keeps_its_place() {
        for (apps, order) in
            [("c a b", "cab"), ("ab bc c", "cba"), ("abc bd cd d e", "dbcae"), ("abb bx", "ba")]
        {
            assert_eq!(sorted(apps).as_deref(), Ok(order), "{apps}");
        }
    }

    #[test]
    fn a_cycle_is_named_without_what_leads_to_it() {
        for (apps, cycle) in [("aa", "aa"), ("ab ba", "aba"), ("ab bc cd db", "bcdb")] {
            assert_eq!(sorted(apps), Err(cycle.to_owned()), "{apps}");
        }
    }
}
