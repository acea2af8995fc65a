//! How one app's run ended, in the daemon's terms.

use std::fmt::Display;

use moorline_engine::{Error, Guard, Refusal, Report};

use crate::{
    layout::{ALLOW, MAX_PRUNE},
    status::{Problem, State},
};

/// How far a run got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    /// Reading its settings, its identity and its keys.
    Preparing,
    Rendering,
    Applying,
    /// The server accepted every object.
    Applied,
}

#[derive(Debug)]
pub(crate) struct Outcome {
    /// `None` if the run was cut short.
    pub(crate) state: Option<State>,
    pub(crate) stage: Stage,
    pub(crate) dry_run: bool,
    pub(crate) changed: bool,
    pub(super) message: String,
    pub(super) problems: Vec<Problem>,
}

impl Outcome {
    /// Nothing was attempted, for this reason.
    pub(super) fn skipped(state: State, reason: impl Display) -> Self {
        let (message, problems) = (reason.to_string(), Vec::new());
        Self {
            state: Some(state),
            stage: Stage::Preparing,
            dry_run: false,
            changed: false,
            message,
            problems,
        }
    }

    pub(super) fn stopped() -> Self {
        Self { state: None, ..Self::skipped(State::Pending, "cut short") }
    }

    pub(super) fn failed(stage: Stage, problems: Vec<Problem>) -> Self {
        let first = problems.first().map(ToString::to_string).unwrap_or_default();
        let first = first.lines().next().unwrap_or_default();
        let message = match problems.len() {
            0 | 1 => first.to_owned(),
            count => format!("{first} (and {} more)", count - 1),
        };
        Self { stage, problems, ..Self::skipped(State::Failed, message) }
    }

    /// `hint` says how to lift a refusal.
    pub(super) fn of(report: &Report, dry_run: bool, hint: impl Fn(&Refusal) -> String) -> Self {
        let planned = report.plan.as_ref().is_some_and(|plan| plan.refusals.is_empty());
        let all_sent =
            report.plan.iter().flat_map(|plan| &plan.steps).all(|it| report.applied.contains_key(&it.object));
        let stage = if planned && all_sent { Stage::Applied } else { Stage::Applying };
        let failed = |problems| Self::failed(stage, problems);
        let outcome = match &report.error {
            None => Self { stage, ..Self::skipped(success(report, dry_run), counts(report, dry_run)) },
            Some(Error::Stopped) => Self::stopped(),
            Some(Error::Refused(refusals)) => {
                let problems =
                    refusals.iter().map(|it| Problem::new(format!("{it}\nTo go ahead, {}", hint(it))));
                Self { state: Some(State::Refused), ..failed(problems.collect()) }
            }
            Some(Error::Input(problems)) => failed(
                problems
                    .iter()
                    .map(|it| Problem::at(Some(&it.origin), format!("{}: {}", it.object, it.message)))
                    .collect(),
            ),
            Some(Error::Failed(failures)) => {
                failed(failures.iter().map(|it| Problem::at(it.origin.as_ref(), it)).collect())
            }
            Some(error) => failed(vec![Problem::new(error)]),
        };
        Self { dry_run, changed: report.has_changes(), ..outcome }
    }

    /// Messages name the command line's flag for lenient validation. This names the daemon's way in its place.
    pub(super) fn with_validation_by(mut self, setting: &str) -> Self {
        for message in self.problems.iter_mut().map(|it| &mut it.message).chain([&mut self.message]) {
            *message = message.replace("--validate warn", setting);
        }
        self
    }
}

impl From<Problem> for Outcome {
    fn from(problem: Problem) -> Self {
        Self::failed(Stage::Preparing, vec![problem])
    }
}

/// The annotation that lifts a refusal.
pub(super) fn annotation_for(refusal: &Refusal) -> String {
    match refusal.guard {
        Guard::Budget => format!("{MAX_PRUNE}={}", refusal.at_risk.len()),
        _ => format!("{ALLOW}={}", refusal.exception()),
    }
}

fn success(report: &Report, dry_run: bool) -> State {
    if dry_run {
        State::DryRun
    } else if report.applied.keys().all(|object| report.readiness.contains_key(object)) {
        State::Ready
    } else {
        State::Applied
    }
}

fn counts(report: &Report, dry_run: bool) -> String {
    let summary = report.summary();
    let counts = [(summary.created, "created"), (summary.updated, "configured"), (summary.pruned, "pruned")];
    let would = if dry_run { "to be " } else { "" };
    let parts: Vec<_> =
        counts.iter().filter(|it| it.0 > 0).map(|(count, verb)| format!("{count} {would}{verb}")).collect();
    if parts.is_empty() { "no changes".to_owned() } else { parts.join(", ") }
}
