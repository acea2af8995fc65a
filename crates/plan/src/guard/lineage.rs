//! What the garbage collector would delete along with some objects.

use std::collections::{HashMap, HashSet};

use crate::Live;

/// Real chains of owners are three or four long; a longer one is a cycle.
const MAX_DEPTH: usize = 16;

/// Who owns whom, by UID, and which objects are on their way out.
#[derive(Clone, Debug, Default)]
pub struct Lineage {
    owners: HashMap<String, Vec<String>>,
    going: HashSet<String>,
}

impl Lineage {
    /// Notes the owners of an object.
    pub fn learn(&mut self, live: &Live) {
        let owners = live.metadata.owner_references.iter().map(|owner| owner.uid.clone());
        self.owners.insert(live.uid().to_owned(), owners.collect());
        if live.is_terminating() {
            self.mark_going(live.uid());
        }
    }

    /// Notes that an object is gone, or is deleted by this run.
    pub fn mark_going(&mut self, uid: &str) {
        self.going.insert(uid.to_owned());
    }

    /// Notes that an object is deleted with `holder`, whoever owns it.
    pub fn mark_held(&mut self, uid: &str, holder: &str) {
        self.owners.entry(uid.to_owned()).or_default().push(holder.to_owned());
        self.mark_going(uid);
    }

    /// Whether there is no more to learn of an object.
    pub fn knows(&self, uid: &str) -> bool {
        self.going.contains(uid) || self.owners.contains_key(uid)
    }

    /// Whether an object is going, or all of its owners are.
    pub fn goes(&self, uid: &str) -> bool {
        self.goes_within(uid, MAX_DEPTH)
    }

    fn goes_within(&self, uid: &str, depth: usize) -> bool {
        let owners = self.owners.get(uid).filter(|owners| depth > 0 && !owners.is_empty());
        self.going.contains(uid)
            || owners.is_some_and(|owners| owners.iter().all(|owner| self.goes_within(owner, depth - 1)))
    }

    /// Whether `ancestor` is among an object's owners, or theirs.
    pub fn descends_from(&self, uid: &str, ancestor: &str) -> bool {
        let (mut seen, mut next) = (HashSet::new(), vec![uid]);
        while let Some(uid) = next.pop() {
            next.extend(
                self.owners
                    .get(uid)
                    .into_iter()
                    .flatten()
                    .map(String::as_str)
                    .filter(|owner| seen.insert(*owner)),
            );
        }
        seen.contains(ancestor)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::live;

    #[test]
    fn an_object_goes_when_all_of_its_owners_do() {
        let mut lineage = Lineage::default();
        let objects: [(&str, &[&str]); 6] = [
            ("set", &["deployment"]),
            ("pod", &["set"]),
            ("shared", &["set", "other"]),
            ("free", &[]),
            ("a", &["b"]),
            ("b", &["a"]),
        ];
        for (uid, owners) in objects {
            let owners: Vec<_> = owners.iter().map(|owner| json!({ "uid": owner })).collect();
            lineage.learn(&live(json!({"uid": uid, "ownerReferences": owners})));
        }
        lineage.mark_going("deployment");
        let going: Vec<_> = objects.iter().map(|(uid, _)| *uid).filter(|uid| lineage.goes(uid)).collect();
        assert_eq!(going, ["set", "pod"]);
        assert!(lineage.descends_from("pod", "deployment"));
        assert!(!lineage.descends_from("a", "deployment"));
    }
}
