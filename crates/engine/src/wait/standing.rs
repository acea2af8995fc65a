//! What is known of one target, and the verdict that follows from it.

use std::sync::Arc;

use moorline_manifest::Meta;
use moorline_status::{FAILED_WHEN, READY_WHEN, Readiness, Rule, Rules, Trouble, has_builtin_controller};
use serde_json::{Value, json};

use super::{Observed, Sighting, Target};

pub(super) struct Standing<'a> {
    pub(super) target: &'a Target,
    /// The whole object, for as long as it is not ready.
    pub(super) object: Option<Arc<Value>>,
    /// The verdict on the object alone.
    own: Readiness,
    /// Nothing that happens from here on changes it.
    pub(super) is_final: bool,
    pub(super) trouble: Option<Box<Trouble>>,
    pub(super) warnings: Vec<String>,
}

impl<'a> Standing<'a> {
    /// Final from the start if the metadata says all that there is to know.
    pub(super) fn new(target: &'a Target, rules: &Rules, is_rehearsal: bool) -> Self {
        let (kind, metadata) = (target.id.group_kind(), metadata(target));
        let verdict = match rules.judge_metadata(&kind, &metadata) {
            _ if target.live.is_terminating() => None,
            None if is_rehearsal && !has_builtin_controller(&kind) => Some(
                Rule::annotated_on(&metadata)
                    .map_or_else(|invalid| Readiness::Failed(invalid.to_string()), |_| Readiness::Accepted),
            ),
            verdict => verdict,
        };
        Self {
            target,
            object: None,
            is_final: verdict.is_some(),
            own: verdict
                .unwrap_or_else(|| Readiness::Pending("the time ran out before it could be read".into())),
            trouble: None,
            warnings: Vec::new(),
        }
    }

    /// Whether the object does its work and then may be cleared away, as a Job is.
    pub(super) fn runs_to_an_end(&self) -> bool {
        match self.target.id.type_parts() {
            ("batch", "Job") => true,
            ("", "Pod") => self.target.live.annotation("helm.sh/hook").is_some(),
            _ => false,
        }
    }

    /// Whether the sighting shows that the object went, and not how it ended.
    pub(super) fn has_vanished(&self, sighting: &Sighting) -> bool {
        match sighting {
            Sighting::Present(object) | Sighting::Deleted(object) => object.uid() != self.target.live.uid(),
            Sighting::Absent => true,
        }
    }

    pub(super) fn note(&mut self, sighting: Sighting, rules: &Rules) {
        let has_vanished = self.has_vanished(&sighting);
        match sighting {
            Sighting::Present(object) if !has_vanished => self.judge(object, rules),
            Sighting::Deleted(object) if !has_vanished && self.runs_to_an_end() => {
                self.judge(object, rules);
                if !self.is_final {
                    self.fail("it was deleted before it ended");
                }
            }
            _ if self.runs_to_an_end() => self.fail("it was deleted before its result was seen"),
            Sighting::Present(_) => self.fail("someone else deleted it and made it anew"),
            _ => self.fail("someone else deleted it"),
        }
    }

    pub(super) fn judge(&mut self, object: Arc<Value>, rules: &Rules) {
        self.own = rules.judge(&object);
        self.is_final = self.own.is_failed() || self.own == Readiness::Ready && self.runs_to_an_end();
        self.object = (!self.own.is_done()).then_some(object);
    }

    pub(super) fn note_unreadable(&mut self, why: &impl ToString) {
        self.own = Readiness::Pending(format!("it cannot be read: {}", why.to_string()));
    }

    pub(super) fn note_trouble(&mut self, mut trouble: Option<Box<Trouble>>, rules: &Rules) {
        if let Some(Trouble { readiness, .. }) = trouble.as_deref_mut()
            && self.object.as_ref().is_some_and(|object| rules.defines_failure(object))
        {
            *readiness = Readiness::Pending(readiness.reason().unwrap_or_default().to_owned());
        }
        // The Pods of a failed Job may be cleared away before the last look.
        if trouble.is_some() || !self.own.is_failed() {
            self.trouble = trouble;
        }
    }

    fn fail(&mut self, why: &str) {
        (self.own, self.object, self.trouble, self.is_final) =
            (Readiness::Failed(why.into()), None, None, true);
    }

    pub(super) fn readiness(&self) -> Readiness {
        let mut readiness = match (&self.own, self.trouble.as_ref().map(|trouble| &trouble.readiness)) {
            (Readiness::Pending(_), Some(failed @ Readiness::Failed(_))) => failed.clone(),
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

    pub(super) fn observed(&self) -> Observed {
        Observed {
            readiness: self.readiness(),
            succeeded: self.own == Readiness::Ready && self.target.id.type_parts() == ("batch", "Job"),
        }
    }
}

/// The parts of the metadata on which a verdict can depend.
fn metadata(target: &Target) -> Value {
    let rule = |name| target.live.annotation(name);
    json!({"metadata": {"annotations": {READY_WHEN: rule(READY_WHEN), FAILED_WHEN: rule(FAILED_WHEN)}}})
}
