//! Waiting until objects are ready.

mod explain;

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
use moorline_manifest::Meta;
use moorline_status::{Crash, PodHistory, Readiness, Rules};
use serde_json::Value;
use tokio::time::sleep_until;

use super::{
    Change, Group, Observed, Sighting, Target, definitions, intact, logs,
    probe::{Finding, Probe, Question},
    standing::Standing,
};
use crate::{
    ApiError, Event, Log,
    cluster::{
        Scope,
        api::Detail,
        watch::{self, Follower, Update},
    },
};

/// An image is often pushed a moment after the manifest that names it. The node has tried three times by then.
const PULL_PATIENCE: Duration = Duration::from_secs(45);
/// The time for finding out who has changed a workload.
const CHECKING_TIME: Duration = Duration::from_secs(5);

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
    Wait::begin(scope, targets, crds, Occasion::Watch).await?.finish().await
}

/// As [`until_ready`], for objects that a run has applied. One whose rollout another writer undoes has failed.
pub(crate) async fn until_applied(
    scope: Scope<'_>,
    targets: &[Target],
    change: Change<'_>,
) -> Result<Vec<Observed>, ApiError> {
    let kinds = BTreeSet::from_iter(targets.iter().map(|target| target.id.group_kind()));
    let crds = Vec::from_iter(kinds.iter().filter_map(|kind| change.plan.crd_of(kind)));
    let wait = Box::pin(Wait::begin(scope, targets, &crds, Occasion::Run(change))).await?;
    wait.finish().await
}

/// As [`until_ready`], but looks only once.
pub(crate) async fn look(
    scope: Scope<'_>,
    targets: &[Target],
    crds: &[&Value],
) -> Result<Vec<Observed>, ApiError> {
    let mut wait = Wait::begin(scope, targets, crds, Occasion::Look).await?;
    let unready: Vec<_> = wait.pending.union(&wait.failed).copied().collect();
    wait.probe_once(scope.session, &unready).await;
    Ok(wait.conclude(scope.session).await)
}

#[derive(Clone, Copy)]
enum Occasion<'a> {
    Look,
    Watch,
    Run(Change<'a>),
}

/// One wait. Targets are known by their place in its list.
struct Wait<'a> {
    scope: Scope<'a>,
    occasion: Occasion<'a>,
    followers: Vec<Follower>,
    rules: Rules,
    groups: Arc<[Group]>,
    standings: Vec<Standing<'a>>,
    pending: BTreeSet<usize>,
    failed: BTreeSet<usize>,
    /// What the run's listener was last told of each.
    told: Vec<Option<Readiness>>,
    probes: HashMap<usize, (Question, AbortHandle)>,
    /// When each is next judged again for the time alone.
    alarms: HashMap<usize, Duration>,
    /// The crash of each Job whose log was last asked for.
    logged: HashMap<usize, (String, Crash)>,
}

type Feed = SelectAll<BoxStream<'static, News>>;

enum News {
    OfGroup(usize, Result<Update, ApiError>),
    OfTarget(usize, Finding),
    Alarm(usize),
    Log(usize, Option<Log>),
}

impl<'a> Wait<'a> {
    /// Reads each target whose metadata is not enough.
    async fn begin(
        scope: Scope<'a>,
        targets: &'a [Target],
        crds: &[&Value],
        occasion: Occasion<'a>,
    ) -> Result<Self, ApiError> {
        let session = scope.session;
        let rules = match definitions::rules(scope, targets, crds).await {
            // No custom object will be read either, so none is misjudged.
            Err(ApiError::TimedOut) => Rules::clone(&scope.options.rules),
            rules => rules?,
        };
        let standings = standings(scope, targets, &rules, occasion);
        let groups: Arc<[_]> =
            Group::all(targets.iter().enumerate().filter(|(place, _)| !standings[*place].is_final)).into();
        let mut followers: Vec<_> = groups
            .iter()
            .map(|group| Follower::new(session, group.query(Detail::Whole).of_app(scope.app)))
            .collect();
        let told = vec![None; targets.len()];
        let mut wait = Self {
            scope,
            occasion,
            followers: Vec::new(),
            rules,
            groups,
            standings,
            told,
            pending: BTreeSet::new(),
            failed: BTreeSet::new(),
            probes: HashMap::new(),
            alarms: HashMap::new(),
            logged: HashMap::new(),
        };

        let reads = followers.iter_mut().zip(wait.groups.iter()).map(|(follower, group)| async move {
            match group.counted(session, targets).await {
                Some(objects) => Ok(Update::Listed(follower.tidy(objects))),
                None => follower.next().await,
            }
        });
        for (group, update) in join_all(Vec::from_iter(reads)).await.into_iter().enumerate() {
            match wait.note(group, update).await {
                Ok(_) | Err(ApiError::TimedOut) => {}
                Err(error) => return Err(error),
            }
        }
        (0..targets.len()).for_each(|place| drop(wait.tally(place)));
        wait.followers = followers;
        Ok(wait)
    }

    async fn finish(mut self) -> Result<Vec<Observed>, ApiError> {
        self.follow().await?;
        Ok(Box::pin(self.explain()).await)
    }

    /// What is ready stays followed, so that the wait ends at a moment when everything is.
    async fn follow(&mut self) -> Result<(), ApiError> {
        let mut news = Feed::new();
        for (group, follower) in std::mem::take(&mut self.followers).into_iter().enumerate() {
            news.push(follower.into_stream().map(move |update| News::OfGroup(group, update)).boxed());
        }
        let mut changed: Vec<_> = (0..self.standings.len()).collect();
        loop {
            for place in changed {
                self.aim_probe(place, &mut news);
                self.set_alarm(place, &mut news);
                self.save_log(place, &mut news);
                let readiness = self.tally(place);
                // A failure is told once, with its cause.
                if !readiness.is_failed() {
                    self.tell(place, readiness);
                }
            }
            if self.pending.is_empty() || !self.failed.is_empty() {
                return Ok(());
            }
            self.scope.session.note_wait();
            changed = match news.next().await {
                Some(News::OfGroup(_, Err(ApiError::TimedOut))) | None => return Ok(()),
                Some(News::OfGroup(group, update)) => Box::pin(self.note(group, update)).await?,
                Some(News::OfTarget(place, finding)) => {
                    self.note_finding(place, finding);
                    vec![place]
                }
                Some(News::Alarm(place)) => {
                    self.alarms.remove(&place);
                    self.standings[place].reconsider(&self.rules);
                    vec![place]
                }
                Some(News::Log(place, log)) => {
                    let saved = &mut self.standings[place].log;
                    *saved = log.map(Box::new).or(saved.take());
                    Vec::new()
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
                sighting = watch::last_state(self.scope.session, resource, id, live)
                    .await
                    .map_or(Sighting::Absent, Sighting::Deleted);
            }
            if let Occasion::Run(Change { plan, .. }) = self.occasion
                && standing.has_missed_a_change(&sighting)
                && let Some(desired) = plan.find(&standing.target.id)
            {
                standing.presume(desired.object().value());
            }
            let generation = standing.past.generation.or(standing.target.live.metadata.generation);
            standing.note(sighting, &self.rules);
            if let Occasion::Run(Change { plan, on_success, .. }) = self.occasion {
                let target = standing.target;
                if standing.has_succeeded() {
                    on_success(target);
                }
                // An operator writes to its own objects, so those are checked once it has finished.
                if target.id.group == "apps"
                    && standing.past.generation.is_some_and(|now| Some(now) != generation)
                {
                    // The probes hold places in the queue, and are not polled until this returns.
                    let session = self.scope.session.urgent(CHECKING_TIME);
                    let scope = Scope { session: &session, ..self.scope };
                    // If the check fails, it is made again when all is ready.
                    if let Ok(Some(why)) =
                        intact::undoing(scope, plan, target, standing.past.had_replicas).await
                    {
                        standing.fail(&why);
                    }
                }
            }
            places.push(place);
        }
        Ok(places)
    }

    fn note_finding(&mut self, place: usize, finding: Finding) {
        let standing = &mut self.standings[place];
        match finding {
            Finding::Parts(sample) => standing.note_sample(Some(sample), &self.rules),
            Finding::BindsLate(class) => {
                self.rules.learn_late_binding(&class);
                standing.reconsider(&self.rules);
            }
        }
    }

    /// Keeps one probe on a target that is not ready, and drops the findings of one that is out of date.
    fn aim_probe(&mut self, place: usize, news: &mut Feed) {
        let standing = &mut self.standings[place];
        let wanted = standing.probe(&self.rules);
        if wanted.as_ref().map(Probe::question) == self.probes.get(&place).map(|(question, _)| question) {
            return;
        }
        let earlier = self.probes.remove(&place);
        if let Some((_, probe)) = &earlier {
            probe.abort();
            standing.note_sample(None, &self.rules);
        }
        if let Some(probe) = wanted {
            let question = probe.question().clone();
            let (findings, handle) =
                stream::abortable(probe.follow(self.scope.session.clone(), earlier.is_none()));
            news.push(findings.map(move |finding| News::OfTarget(place, finding)).boxed());
            self.probes.insert(place, (question, handle));
        }
    }

    fn set_alarm(&mut self, place: usize, news: &mut Feed) {
        let Some(due) = self.standings[place].next_look() else { return };
        if self.alarms.get(&place).is_none_or(|set| due < *set)
            && let Some(moment) = self.scope.session.began().checked_add(due)
        {
            self.alarms.insert(place, due);
            news.push(stream::once(sleep_until(moment)).map(move |()| News::Alarm(place)).boxed());
        }
    }

    /// A Job's Pod may be gone by the time that the Job has failed, so its log is read at each crash.
    fn save_log(&mut self, place: usize, news: &mut Feed) {
        let standing = &self.standings[place];
        let Some((pod, crash)) = standing.crash().filter(|_| self.scope.options.logs && standing.is_job())
        else {
            return;
        };
        let this_crash = (pod.uid().to_owned(), crash.clone());
        if self.logged.insert(place, this_crash.clone()) != Some(this_crash) {
            let (session, job) = (self.scope.session.clone(), standing.target.id.clone());
            let read = async move { News::Log(place, logs::of_crash(&session, &job, &pod, &crash).await) };
            news.push(stream::once(read).boxed());
        }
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
            self.scope
                .session
                .emit(Event::Readiness { object: self.standings[place].target.id.clone(), readiness });
        }
    }
}

fn standings<'a>(
    scope: Scope<'a>,
    targets: &'a [Target],
    rules: &Rules,
    occasion: Occasion<'_>,
) -> Vec<Standing<'a>> {
    let pull_patience = if scope.session.is_rehearsal() { Duration::ZERO } else { PULL_PATIENCE };
    let standing = |target: &'a Target| {
        let history = PodHistory::default().stable_for(scope.options.stable_for);
        let (history, may_be_mended) = match occasion {
            Occasion::Look => (history, false),
            Occasion::Watch => (history.for_wait(pull_patience, false), false),
            Occasion::Run(run) => {
                (history.for_wait(pull_patience, (run.is_written)(&target.id)), run.has_written)
            }
        };
        Standing::new(target, scope.session, rules, history, may_be_mended)
    };
    targets.iter().map(standing).collect()
}
