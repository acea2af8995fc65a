//! What is known of one target, and the verdict that follows from it.

use std::{sync::Arc, time::Duration};

use moorline_manifest::Meta;
use moorline_plan::kinds;
use moorline_status::{
    Crash, FAILED_WHEN, Parts, PodHistory, READY_WHEN, Readiness, Rule, Rules, Trouble,
    has_builtin_controller, is_paused,
};
use serde_json::{Value, json};

use super::{
    Observed, Sighting, Target,
    intact::{DELETED, MADE_ANEW},
    probe::{Probe, Sample},
};
use crate::{
    APP_LABEL,
    terms::seen::{Role, Seen},
};
use crate::{Log, cluster::Session};

pub(super) struct Standing<'a> {
    pub(super) target: &'a Target,
    session: &'a Session,
    /// The whole object, for as long as it is not ready or its Pods are in doubt.
    object: Option<Arc<Value>>,
    /// The `resourceVersion` that was last seen; none if the object has gone.
    version: Option<Box<str>>,
    /// The verdict on the object alone.
    own: Readiness,
    /// Nothing that happens from here on changes it.
    pub(super) is_final: bool,
    pub(super) past: Past,
    /// Since when, from the run's start, it has called itself ready while its Pods are in doubt.
    doubted_since: Option<Duration>,
    history: PodHistory,
    /// Its Pods or Machines, once a probe has read them.
    sample: Option<Sample>,
    pub(super) trouble: Option<Box<Trouble>>,
    pub(super) warnings: Vec<String>,
    pub(super) log: Option<Box<Log>>,
}

/// What the earlier sightings of a target have shown.
#[derive(Default)]
pub(super) struct Past {
    /// The run has changed something, which may mend what was broken before it.
    may_be_mended: bool,
    /// The status with which it had failed before the run.
    old_failure: Option<Value>,
    pub(super) generation: Option<i64>,
    pub(super) had_replicas: bool,
    was_pending: bool,
    was_rolling: bool,
}

impl<'a> Standing<'a> {
    /// Final from the start if the metadata says all that there is to know.
    pub(super) fn new(
        target: &'a Target,
        session: &'a Session,
        rules: &Rules,
        history: PodHistory,
        may_be_mended: bool,
    ) -> Self {
        let (kind, metadata) = (target.id.group_kind(), metadata(target));
        let verdict = match rules.judge_metadata(&kind, &metadata) {
            _ if target.live.is_terminating() => None,
            None if session.is_rehearsal() && !has_builtin_controller(&kind) => Some(
                Rule::annotated_on(&metadata)
                    .map_or_else(|invalid| Readiness::Failed(invalid.to_string()), |_| Readiness::Accepted),
            ),
            verdict => verdict,
        };
        Self {
            target,
            session,
            object: None,
            version: Some(target.live.metadata.resource_version.as_str().into()),
            is_final: verdict.is_some(),
            own: verdict
                .unwrap_or_else(|| Readiness::Pending("the time ran out before it could be read".into())),
            past: Past { may_be_mended, ..Past::default() },
            doubted_since: None,
            history,
            sample: None,
            trouble: None,
            warnings: Vec::new(),
            log: None,
        }
    }

    /// Whether the object does its work and then may be cleared away, as a Job is.
    pub(super) fn runs_to_an_end(&self) -> bool {
        self.is_job() || self.is_pod() && self.target.live.annotation("helm.sh/hook").is_some()
    }

    pub(super) fn is_job(&self) -> bool {
        self.target.id.type_parts() == ("batch", "Job")
    }

    fn is_pod(&self) -> bool {
        self.target.id.type_parts() == ("", "Pod")
    }

    /// Whether it calls itself ready, and only its Pods can show that it is.
    fn is_doubted(&self) -> bool {
        self.doubted_since.is_some()
    }

    /// What there is to find out beyond the object itself.
    pub(super) fn probe(&self, rules: &Rules) -> Option<Probe> {
        Probe::of(self.object.as_ref()?, self.is_doubted(), rules)
    }

    /// Whether the sighting shows that the object went, and not how it ended.
    pub(super) fn has_vanished(&self, sighting: &Sighting) -> bool {
        match sighting {
            Sighting::Present(object) | Sighting::Deleted(object) => object.uid() != self.target.live.uid(),
            Sighting::Absent => true,
        }
    }

    /// Whether the spec has changed between the write and this, the first sighting.
    pub(super) fn has_missed_a_change(&self, sighting: &Sighting) -> bool {
        let written = self.target.live.metadata.generation;
        self.past.generation.is_none()
            && matches!(sighting, Sighting::Present(object) if object.generation() != written)
    }

    /// Lets the manifest stand in for a sighting that came too late.
    pub(super) fn presume(&mut self, manifest: &Value) {
        (self.past.was_rolling, self.past.had_replicas) = (!is_paused(manifest), true);
    }

    pub(super) fn note(&mut self, sighting: Sighting, rules: &Rules) {
        let has_vanished = self.has_vanished(&sighting);
        self.version = match &sighting {
            Sighting::Present(object) => Some(object.resource_version().into()),
            Sighting::Deleted(_) | Sighting::Absent => None,
        };
        match sighting {
            Sighting::Present(object) if !has_vanished => self.judge(object, rules),
            Sighting::Deleted(object) if !has_vanished && self.runs_to_an_end() => {
                self.judge(object, rules);
                if !self.is_final {
                    self.fail("it was deleted before it ended");
                }
            }
            _ if self.runs_to_an_end() => self.fail("it was deleted before its result was seen"),
            Sighting::Present(_) => self.fail(MADE_ANEW),
            _ => self.fail(DELETED),
        }
    }

    /// Judges again what is known, now that more time has passed or more is known of the rules.
    pub(super) fn reconsider(&mut self, rules: &Rules) {
        match self.object.clone() {
            Some(object) if !self.is_final => self.judge(object, rules),
            _ => self.judge_parts(rules),
        }
    }

    fn judge(&mut self, object: Arc<Value>, rules: &Rules) {
        let elapsed = self.session.began().elapsed();
        self.history.set_time(elapsed, self.session.server_time());
        self.own = self.in_light_of_the_past(&object, rules);
        self.is_final = self.own.is_failed() || self.own == Readiness::Ready && self.runs_to_an_end();

        let is_doubted = self.own == Readiness::Ready
            && (self.is_doubted() || self.history.doubts(&object, self.past.was_pending))
            && self.has_pods_to_prove(&object, rules);
        self.doubted_since = is_doubted.then(|| self.doubted_since.unwrap_or(elapsed));
        self.past.was_pending |= self.own.is_pending();
        self.past.was_rolling |= self.own.is_pending() && !is_paused(&object);
        self.past.had_replicas |= object["spec"]["replicas"].as_i64() > Some(0);
        self.past.generation = object.generation();
        self.object = (!self.own.is_done() || is_doubted).then_some(object);
        self.judge_parts(rules);
    }

    fn in_light_of_the_past(&mut self, object: &Value, rules: &Rules) -> Readiness {
        match rules.judge(object) {
            verdict if self.is_pod() => {
                let is_believed = verdict.is_done() && !self.has_pods_to_prove(object, rules);
                self.trouble = self.history.revise(object, &verdict).filter(|_| !is_believed).map(Box::new);
                self.trouble.as_ref().map_or(verdict, |trouble| trouble.readiness.clone())
            }
            Readiness::Failed(why) if self.is_old_failure(object, rules) => {
                Readiness::Pending(format!("{why}, since before this run"))
            }
            Readiness::Accepted if self.past.was_rolling && is_paused(object) => {
                Readiness::Pending("someone else paused the rollout".into())
            }
            verdict => verdict,
        }
    }

    /// Whether a failed object's controller has had nothing to say since the run changed something.
    fn is_old_failure(&mut self, object: &Value, rules: &Rules) -> bool {
        let is_as_written = object.resource_version() == self.target.live.metadata.resource_version;
        if is_as_written && self.past.may_be_mended && !kinds::runs_once(&self.target.id) {
            let mut unreported = object.clone();
            let status = unreported.get_mut("status").map(Value::take);
            self.past.old_failure = status.filter(|_| !rules.judge(&unreported).is_failed());
        }
        self.past.old_failure.as_ref() == Some(&object["status"])
    }

    /// A user's rule replaces the test for ready. A sandbox runs no container, and has one crash only on request.
    fn has_pods_to_prove(&self, object: &Value, rules: &Rules) -> bool {
        let pod = if self.is_pod() { object } else { &object["spec"]["template"] };
        let mut annotations = pod.metadata()["annotations"].as_object().into_iter().flatten();
        let may_crash = !self.session.is_rehearsal()
            || annotations.any(|(key, _)| key.starts_with("sandbox.moorline.dev/"));
        may_crash && !rules.defines_readiness(object)
    }

    pub(super) fn note_unreadable(&mut self, why: &impl ToString) {
        self.own = Readiness::Pending(format!("it cannot be read: {}", why.to_string()));
        (self.object, self.doubted_since) = (None, None);
    }

    /// Takes note of its parts as they are now, or with `None` that the last reading no longer holds.
    pub(super) fn note_sample(&mut self, sample: Option<Sample>, rules: &Rules) {
        self.sample = sample;
        self.reconsider(rules);
    }

    fn judge_parts(&mut self, rules: &Rules) {
        if self.is_pod() {
            return;
        }
        let (object, history) = (self.object.as_deref(), &mut self.history);
        let mut trouble = match (object.and_then(Parts::of), &self.sample) {
            (Some(of), Some(Sample::Read { sets, parts })) => match self.doubted_since {
                Some(_) => of.unproven(history, sets, parts.iter().map(Arc::as_ref)),
                None => of.trouble_given(history, sets, parts.iter().map(Arc::as_ref)),
            },
            (of, sample) => {
                if let Some((object, since)) = object.zip(self.doubted_since) {
                    self.own = match (of, sample) {
                        (Some(_), None) => Readiness::Pending("its Pods have yet to be read".into()),
                        _ => history.judge_unseen(object, since),
                    };
                }
                None
            }
        };
        if let Some(Trouble { readiness, .. }) = &mut trouble
            && object.is_some_and(|object| rules.defines_failure(object))
        {
            *readiness = Readiness::Pending(readiness.reason().unwrap_or_default().to_owned());
        }
        // The Pods of a Job that fails may be cleared away before its status says so.
        let has_crashed =
            self.is_job() && self.trouble.as_ref().is_some_and(|trouble| trouble.crash.is_some());
        if trouble.is_some() || self.own.is_done() || !(self.own.is_failed() || has_crashed) {
            self.trouble = trouble.map(Box::new);
        }
    }

    /// When, from the run's start, the verdict changes even if nothing else does.
    pub(super) fn next_look(&self) -> Option<Duration> {
        self.history.next_look().filter(|_| !self.is_final && self.object.is_some())
    }

    /// The Pod whose container has crashed, while it is still there.
    pub(super) fn crash(&self) -> Option<(Arc<Value>, Crash)> {
        let trouble = self.trouble.as_ref()?;
        let pods = match &self.sample {
            Some(Sample::Read { parts, .. }) => parts.as_slice(),
            _ => self.object.as_slice(),
        };
        pods.iter().find(|pod| pod.uid() == trouble.uid).cloned().zip(trouble.crash.clone())
    }

    pub(super) fn fail(&mut self, why: &str) {
        (self.own, self.is_final) = (Readiness::Failed(why.into()), true);
        (self.object, self.trouble, self.doubted_since) = (None, None, None);
    }

    pub(super) fn readiness(&self) -> Readiness {
        let of_part = self.trouble.as_ref().filter(|_| !self.is_pod()).map(|trouble| &trouble.readiness);
        let mut readiness = match (&self.own, of_part) {
            (Readiness::Ready, Some(part)) | (Readiness::Pending(_), Some(part @ Readiness::Failed(_))) => {
                part.clone()
            }
            (Readiness::Pending(own), Some(Readiness::Pending(part))) => {
                Readiness::Pending(format!("{own}; {part}"))
            }
            (Readiness::Failed(own), Some(Readiness::Pending(part) | Readiness::Failed(part))) => {
                Readiness::Failed(format!("{own}; {part}"))
            }
            (own, _) => own.clone(),
        };
        if let Readiness::Pending(why) | Readiness::Failed(why) = &mut readiness
            && !self.warnings.is_empty()
        {
            *why = format!("{why}; last warnings: {}", self.warnings.join(" | "));
        }
        readiness
    }

    pub(super) fn has_succeeded(&self) -> bool {
        self.own == Readiness::Ready && self.is_job()
    }

    /// The state of the object that the verdict is of.
    pub(super) fn seen(&self) -> Seen {
        let role = if self.target.live.label(APP_LABEL).is_some() { Role::Member } else { Role::Unlabelled };
        Seen { resource: Arc::clone(&self.target.resource), version: self.version.clone(), role }
    }

    pub(super) fn observed(&self) -> Observed {
        Observed {
            readiness: self.readiness(),
            is_seen_intact: self.past.generation.is_some()
                && self.past.generation == self.target.live.metadata.generation,
        }
    }
}

/// The parts of the metadata on which a verdict can depend.
fn metadata(target: &Target) -> Value {
    let rule = |name| target.live.annotation(name);
    json!({"metadata": {"annotations": {READY_WHEN: rule(READY_WHEN), FAILED_WHEN: rule(FAILED_WHEN)}}})
}
