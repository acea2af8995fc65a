//! How one app's run ended, in the daemon's terms.

use std::fmt::Display;

use moorline_engine::{Error, Problem, Report};

use super::syntax::Syntax;
use crate::status::{Fault, State};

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

#[derive(Clone, Debug)]
pub(crate) struct Outcome {
    /// `None` if the run was cut short.
    pub(crate) state: Option<State>,
    pub(crate) stage: Stage,
    pub(crate) dry_run: bool,
    pub(crate) changed: bool,
    pub(super) message: String,
    pub(super) problems: Vec<Fault>,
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

    pub(super) fn failed(stage: Stage, problems: Vec<Fault>) -> Self {
        let first = problems.first().map(ToString::to_string).unwrap_or_default();
        let first = first.lines().next().unwrap_or_default();
        let message = match problems.len() {
            0 | 1 => first.to_owned(),
            count => format!("{first} (and {} more)", count - 1),
        };
        Self { stage, problems, ..Self::skipped(State::Failed, message) }
    }

    pub(super) fn of(report: &Report, dry_run: bool, syntax: Syntax) -> Self {
        if let Some(pause) = report.error.as_ref().and_then(Error::pause) {
            return Self::skipped(State::Paused, pause);
        }
        let planned = report.plan.as_ref().is_some_and(|plan| plan.refusals.is_empty());
        let all_sent =
            report.plan.iter().flat_map(|plan| &plan.steps).all(|it| report.applied.contains_key(&it.object));
        let stage = if planned && all_sent { Stage::Applied } else { Stage::Applying };
        let failed = |problems| Self::failed(stage, problems);
        let outcome = match &report.error {
            None => Self { stage, ..Self::skipped(success(report, dry_run), counts(report, dry_run)) },
            Some(Error::Stopped) => Self::stopped(),
            Some(Error::Refused(refusals)) => Self {
                state: Some(State::Refused),
                ..failed(refusals.iter().map(|it| syntax.refusal(it)).collect())
            },
            Some(Error::Input(problems)) => {
                let fault = |it: &Problem| {
                    syntax.fault(
                        Some(&it.origin),
                        &format!("{}: {}", it.object, it.message),
                        it.remedy.as_ref(),
                    )
                };
                failed(problems.iter().map(fault).collect())
            }
            Some(Error::Failed(failures)) => failed(
                failures
                    .iter()
                    .map(|it| syntax.fault(it.origin.as_ref(), &it.to_string(), it.remedy.as_ref()))
                    .collect(),
            ),
            Some(error) => failed(vec![Fault::new(error)]),
        };
        let outcome = Self { dry_run, changed: report.has_changes(), ..outcome };
        report.rolled_back_to.into_iter().fold(outcome, Self::rolled_back)
    }

    fn rolled_back(mut self, revision: u32) -> Self {
        let message = format!("rolled back to revision {revision}, until the app changes in git");
        self.problems.insert(0, Fault::new(message.clone()));
        Self { state: Some(State::RolledBack), message, ..self }
    }
}

impl From<Fault> for Outcome {
    fn from(problem: Fault) -> Self {
        Self::failed(Stage::Preparing, vec![problem])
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
