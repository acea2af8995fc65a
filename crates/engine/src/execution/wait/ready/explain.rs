//! Finding out, when a wait has ended, why objects are not ready.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use moorline_status::Readiness;

use super::Wait;
use crate::{
    Event, Log,
    cluster::Session,
    execution::wait::{Observed, logs, standing::Standing, warnings},
};

/// The time for finding out why objects are not ready, even when the run has none left.
const EXPLAINING_TIME: Duration = Duration::from_secs(10);
/// Events are read for so many objects. When more are stuck, they mostly share a cause.
const EXPLAINED: usize = 20;
/// Logs are read for so many of those.
const LOGGED: usize = 5;

impl Wait<'_> {
    pub(super) async fn probe_once(&mut self, session: &Session, places: &[usize]) {
        let mut looks = Vec::new();
        for &place in places {
            let standing = &self.standings[place];
            let is_explained = standing.trouble.as_ref().is_some_and(|trouble| trouble.readiness.is_failed());
            if let Some(probe) = standing.probe(&self.rules).filter(|_| !is_explained) {
                looks.push(async move { Some((place, probe.once(session).await?)) });
            }
        }
        for (place, finding) in join_all(looks).await.into_iter().flatten() {
            self.note_finding(place, finding);
            self.tally(place);
        }
    }

    /// Gives the verdicts of a wait that has ended.
    pub(super) async fn explain(mut self) -> Vec<Observed> {
        let session = self.scope.session.urgent(EXPLAINING_TIME);
        let culprits = self.culprits();
        self.probe_once(&session, &culprits).await;
        self.conclude(&session).await
    }

    /// The targets because of which the wait did not succeed.
    fn culprits(&self) -> Vec<usize> {
        let all = if self.failed.is_empty() { &self.pending } else { &self.failed };
        all.iter().copied().take(EXPLAINED).collect()
    }

    pub(super) async fn conclude(mut self, session: &Session) -> Vec<Observed> {
        let culprits = self.culprits();
        let mut reads = Vec::new();
        for &place in &culprits {
            let Standing { target, trouble, .. } = &self.standings[place];
            let uid = trouble.as_ref().map_or(target.live.uid(), |trouble| &trouble.uid);
            reads.push(warnings::last(session, &target.id.namespace, uid));
        }
        let (warnings, logs) = tokio::join!(join_all(reads), self.logs(session, &culprits));
        logs.into_iter().for_each(|log| session.emit(Event::Log(Arc::new(log))));
        for (place, warnings) in culprits.into_iter().zip(warnings) {
            self.standings[place].warnings = warnings;
        }
        self.standings
            .iter()
            .for_each(|standing| session.note_seen(standing.target.id.clone(), standing.seen()));
        let mut all: Vec<_> = self.standings.iter().map(Standing::observed).collect();
        for (place, Observed { readiness, .. }) in all.iter_mut().enumerate() {
            if let Readiness::Pending(why) | Readiness::Failed(why) = readiness {
                *why = session.scrub(why);
            }
            self.tell(place, readiness.clone());
        }
        all
    }

    async fn logs(&self, session: &Session, culprits: &[usize]) -> Vec<Log> {
        let standings =
            culprits.iter().map(|place| &self.standings[*place]).filter(|_| self.scope.options.logs);
        let crashed = standings.filter(|standing| standing.log.is_some() || standing.crash().is_some());
        let mut reads = Vec::new();
        for standing in crashed.take(LOGGED).collect::<Vec<_>>() {
            reads.push(async move {
                let fresh = match standing.crash() {
                    Some((pod, crash)) => logs::of_crash(session, &standing.target.id, &pod, &crash).await,
                    None => None,
                };
                fresh.or_else(|| standing.log.as_deref().cloned())
            });
        }
        join_all(reads).await.into_iter().flatten().collect()
    }
}
