//! Waiting until objects are ready.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use futures::{
    StreamExt,
    future::join_all,
    stream::{self, AbortHandle, BoxStream, SelectAll},
};
use moorline_status::{Readiness, Rules};
use serde_json::Value;

use super::{
    Group, Observed, Sighting, Target, definitions,
    probe::{Finding, Probe, Question},
    standing::Standing,
    warnings,
};
use crate::{
    ApiError, Event,
    api::Detail,
    run::Scope,
    session::Session,
    watch::{self, Follower, Update},
};

/// The time for finding out why objects are not ready, even when the run has none left.
const EXPLAINING_TIME: Duration = Duration::from_secs(10);
/// Events are read for so many objects. When more are stuck, they mostly share a cause.
const EXPLAINED: usize = 20;

/// Waits until every target is ready or accepted, one has failed, or the time is up.
///
/// Gives one observation for each target, in order; running out of time is no error, and leaves some
/// pending. Emits `Event::Readiness` for each target once, and again when it changes. `crds` are the
/// input's CustomResourceDefinitions. A run may have several such waits under way, each for one target.
pub(crate) async fn until_ready(
    scope: Scope<'_>,
    targets: &[Target],
    crds: &[&Value],
) -> Result<Vec<Observed>, ApiError> {
    let (mut wait, followers) = Wait::begin(scope, targets, crds).await?;
    wait.follow(followers).await?;
    let session = scope.session.overtime(EXPLAINING_TIME);
    let culprits = wait.culprits();
    wait.probe_once(&session, &culprits).await;
    Ok(wait.conclude(&session).await)
}

/// As [`until_ready`], but looks only once.
pub(crate) async fn look(
    scope: Scope<'_>,
    targets: &[Target],
    crds: &[&Value],
) -> Result<Vec<Observed>, ApiError> {
    let (mut wait, _) = Wait::begin(scope, targets, crds).await?;
    let unready: Vec<_> = wait.pending.union(&wait.failed).copied().collect();
    wait.probe_once(scope.session, &unready).await;
    Ok(wait.conclude(scope.session).await)
}

/// One wait. Targets are known by their place in its list.
struct Wait<'a> {
    session: &'a Session,
    rules: Rules,
    groups: Arc<[Group]>,
    standings: Vec<Standing<'a>>,
    pending: BTreeSet<usize>,
    failed: BTreeSet<usize>,
    /// What the run's listener was last told of each.
    told: Vec<Option<Readiness>>,
    probes: HashMap<usize, (Question, AbortHandle)>,
}

enum News {
    OfGroup(usize, Result<Update, ApiError>),
    OfTarget(usize, Finding),
}

impl<'a> Wait<'a> {
    /// Reads each target whose metadata is not enough.
    async fn begin(
        scope: Scope<'a>,
        targets: &'a [Target],
        crds: &[&Value],
    ) -> Result<(Self, Vec<Follower>), ApiError> {
        let session = scope.session;
        let rules = match definitions::rules(scope, targets, crds).await {
            // No custom object will be read either, so none is misjudged.
            Err(ApiError::TimedOut) => Rules::clone(&scope.options.rules),
            rules => rules?,
        };
        let standings: Vec<_> =
            targets.iter().map(|target| Standing::new(target, &rules, session.is_rehearsal())).collect();
        let groups: Arc<[_]> =
            Group::all(targets.iter().enumerate().filter(|(place, _)| !standings[*place].is_final)).into();
        let mut followers: Vec<_> = groups
            .iter()
            .map(|group| Follower::new(session, group.query(Detail::Whole).of_app(scope.app)))
            .collect();
        let told = vec![None; targets.len()];
        let mut wait = Self {
            session,
            rules,
            groups,
            standings,
            told,
            pending: BTreeSet::new(),
            failed: BTreeSet::new(),
            probes: HashMap::new(),
        };

        let reads: Vec<_> = followers.iter_mut().map(Follower::next).collect();
        for (group, update) in join_all(reads).await.into_iter().enumerate() {
            match wait.note(group, update).await {
                Ok(_) | Err(ApiError::TimedOut) => {}
                Err(error) => return Err(error),
            }
        }
        (0..targets.len()).for_each(|place| drop(wait.tally(place)));
        Ok((wait, followers))
    }

    /// What is ready stays followed, so that the wait ends at a moment when everything is.
    async fn follow(&mut self, followers: Vec<Follower>) -> Result<(), ApiError> {
        let mut news = SelectAll::new();
        for (group, follower) in followers.into_iter().enumerate() {
            news.push(follower.into_stream().map(move |update| News::OfGroup(group, update)).boxed());
        }
        let mut changed: Vec<_> = (0..self.standings.len()).collect();
        loop {
            for place in changed {
                self.aim_probe(place, &mut news);
                let readiness = self.tally(place);
                // A failure is told once, with its cause.
                if !readiness.is_failed() {
                    self.tell(place, readiness);
                }
            }
            if self.pending.is_empty() || !self.failed.is_empty() {
                return Ok(());
            }
            changed = match news.next().await {
                Some(News::OfGroup(_, Err(ApiError::TimedOut))) | None => return Ok(()),
                Some(News::OfGroup(group, update)) => self.note(group, update).await?,
                Some(News::OfTarget(place, finding)) => {
                    self.note_finding(place, finding);
                    vec![place]
                }
            };
        }
    }

    /// Gives the targets that the update is about.
    async fn note(&mut self, group: usize, update: Result<Update, ApiError>) -> Result<Vec<usize>, ApiError> {
        let groups = Arc::clone(&self.groups);
        let group = &groups[group];
        let mut sightings = match update {
            Ok(update) => group.sightings(update),
            Err(error) if error.ends_run() => return Err(error),
            // Even a 403 may pass: a server that has just restarted has not loaded its roles yet.
            Err(error) => {
                let open: Vec<_> =
                    group.places.values().copied().filter(|place| !self.standings[*place].is_final).collect();
                open.iter().for_each(|place| self.standings[*place].note_unreadable(&error));
                return Ok(open);
            }
        };
        sightings.retain(|(place, _)| !self.standings[*place].is_final);
        let mut places = Vec::new();
        for (place, mut sighting) in sightings {
            let standing = &mut self.standings[place];
            if standing.runs_to_an_end() && standing.has_vanished(&sighting) {
                let Target { id, resource, live } = standing.target;
                sighting = watch::last_state(self.session, resource, id, live)
                    .await
                    .map_or(Sighting::Absent, Sighting::Deleted);
            }
            standing.note(sighting, &self.rules);
            places.push(place);
        }
        Ok(places)
    }

    fn note_finding(&mut self, place: usize, finding: Finding) {
        let standing = &mut self.standings[place];
        match finding {
            Finding::Parts(trouble) => standing.note_trouble(trouble, &self.rules),
            Finding::BindsLate(class) => {
                self.rules.learn_late_binding(&class);
                if let Some(claim) = standing.object.take() {
                    standing.judge(claim, &self.rules);
                }
            }
        }
    }

    /// Keeps one probe on a target that is not ready, and drops the findings of one that is out of date.
    fn aim_probe(&mut self, place: usize, news: &mut SelectAll<BoxStream<'static, News>>) {
        let standing = &mut self.standings[place];
        let wanted = standing.object.as_ref().and_then(|object| Probe::of(object, &self.rules));
        if wanted.as_ref().map(Probe::question) == self.probes.get(&place).map(|(question, _)| question) {
            return;
        }
        if let Some((_, probe)) = self.probes.remove(&place) {
            probe.abort();
            standing.trouble = None;
        }
        if let Some(probe) = wanted {
            let question = probe.question().clone();
            let (findings, handle) = stream::abortable(probe.follow(self.session.clone()));
            news.push(findings.map(move |finding| News::OfTarget(place, finding)).boxed());
            self.probes.insert(place, (question, handle));
        }
    }

    async fn probe_once(&mut self, session: &Session, places: &[usize]) {
        let mut looks = Vec::new();
        for &place in places {
            let standing = &self.standings[place];
            let is_explained = standing.trouble.as_ref().is_some_and(|trouble| trouble.readiness.is_failed());
            if let Some(probe) = standing
                .object
                .as_ref()
                .and_then(|object| Probe::of(object, &self.rules))
                .filter(|_| !is_explained)
            {
                looks.push(async move { Some((place, probe.once(session).await?)) });
            }
        }
        for (place, finding) in join_all(looks).await.into_iter().flatten() {
            self.note_finding(place, finding);
            self.tally(place);
        }
    }

    /// The targets because of which the wait did not succeed.
    fn culprits(&self) -> Vec<usize> {
        let all = if self.failed.is_empty() { &self.pending } else { &self.failed };
        all.iter().copied().take(EXPLAINED).collect()
    }

    async fn conclude(mut self, session: &Session) -> Vec<Observed> {
        let culprits = self.culprits();
        let mut reads = Vec::new();
        for &place in &culprits {
            let Standing { target, trouble, .. } = &self.standings[place];
            let uid = trouble.as_ref().map_or(target.live.uid(), |trouble| &trouble.uid);
            reads.push(warnings::last(session, &target.id.namespace, uid));
        }
        for (place, warnings) in culprits.into_iter().zip(join_all(reads).await) {
            self.standings[place].warnings = warnings;
        }
        let mut all: Vec<_> = self.standings.iter().map(Standing::observed).collect();
        for (place, Observed { readiness, .. }) in all.iter_mut().enumerate() {
            if let Readiness::Pending(why) | Readiness::Failed(why) = readiness {
                *why = session.scrub(why);
            }
            self.tell(place, readiness.clone());
        }
        all
    }

    fn tally(&mut self, place: usize) -> Readiness {
        let readiness = self.standings[place].readiness();
        for (set, belongs) in
            [(&mut self.pending, readiness.is_pending()), (&mut self.failed, readiness.is_failed())]
        {
            if belongs {
                set.insert(place)
            } else {
                set.remove(&place)
            };
        }
        readiness
    }

    fn tell(&mut self, place: usize, readiness: Readiness) {
        if self.told[place].as_ref() != Some(&readiness) {
            self.told[place] = Some(readiness.clone());
            self.session
                .emit(Event::Readiness { object: self.standings[place].target.id.clone(), readiness });
        }
    }
}
