//! Rounds: all the runs that one commit, schedule or request set off. kube-applier calls that a run.

use std::{
    collections::{HashSet, VecDeque},
    sync::Arc,
    time::Instant,
};

use jiff::Timestamp;

use crate::status::{Round, Trigger};

/// An app that never finishes would otherwise keep every later round open.
const MOST_OPEN: usize = 32;

#[derive(Default)]
pub(crate) struct Rounds(VecDeque<Open>);

struct Open {
    began: Instant,
    pending: HashSet<Arc<str>>,
    round: Round,
}

impl Rounds {
    pub(crate) fn open(&mut self, trigger: Trigger, apps: &[Arc<str>]) {
        if apps.is_empty() {
            return;
        }
        if self.0.len() >= MOST_OPEN {
            self.0.pop_front();
        }
        let round = Round { trigger, started: Timestamp::now(), seconds: 0.0, apps: apps.len(), failed: 0 };
        self.0.push_back(Open { began: Instant::now(), pending: apps.iter().cloned().collect(), round });
    }

    /// Counts a run towards the rounds that were open when it began, and gives those that it ends.
    pub(crate) fn settle(&mut self, app: &str, began: Instant, failed: bool) -> Vec<Round> {
        let mut ended = Vec::new();
        self.0.retain_mut(|open| {
            if open.began <= began && open.pending.remove(app) {
                open.round.failed += usize::from(failed);
            }
            if open.pending.is_empty() {
                ended.push(Round { seconds: open.began.elapsed().as_secs_f64(), ..open.round });
            }
            !open.pending.is_empty()
        });
        ended
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_round_ends_with_its_last_app_and_ignores_older_runs() {
        let before = Instant::now() - Duration::from_millis(1);
        let mut rounds = Rounds::default();
        rounds.open(Trigger::Commit, &["a".into(), "b".into()]);
        assert!(rounds.settle("a", Instant::now(), true).is_empty());
        assert!(rounds.settle("b", before, true).is_empty());
        let ended = rounds.settle("b", Instant::now(), false);
        assert_eq!(ended.iter().map(|it| (it.apps, it.failed)).collect::<Vec<_>>(), [(2, 1)]);
        assert!(rounds.settle("b", Instant::now(), false).is_empty());
    }
}
