//! Plans and results, for people.

use std::collections::HashSet;

use moorline_engine::{Error, ErrorKind, Fate, ObjectId, Plan, Readiness, Report};
use moorline_project::{Absence, Goal, Outcome, Subject};

use super::{
    Text,
    changes::{Changes, Level, Line, Mark, removal_line, tally},
    style,
};

/// What a run that writes is about to do.
pub(crate) fn plan(subject: &Subject, plan: &Plan) -> Text {
    if plan.steps.is_empty() && plan.removals.is_empty() {
        return Text::default();
    }
    changes(subject, Changes { plan, report: None })
}

/// How one app's run ended. Its errors are printed apart.
pub(crate) fn outcome(goal: Goal, outcome: &Outcome) -> Text {
    let Outcome { subject, report, .. } = outcome;
    match (&report.plan, goal) {
        (None, _) => absence(outcome).map(|why| headline(subject, &why)).unwrap_or_default(),
        (Some(_), Goal::Status) => status(subject, report),
        (Some(plan), Goal::Apply | Goal::Delete) => result(subject, plan, report),
        (Some(plan), _) => changes(subject, Changes { plan, report: Some(report) }),
    }
}

/// Why an app had no run, if that is no error of its own.
pub(super) fn absence(outcome: &Outcome) -> Option<String> {
    match outcome.absence.as_ref()? {
        Absence::After(app) => Some(format!("not run, since {app} did not succeed")),
        Absence::NoCluster { objects: 0 } => Some("its cluster does not exist".to_owned()),
        Absence::NoCluster { objects } => Some(format!("{objects} to create, once its cluster exists")),
        Absence::NeverApplied => Some("not applied yet".to_owned()),
        _ => None,
    }
}

/// The counts of what was done and seen.
pub(super) fn counts(goal: Goal, report: &Report) -> String {
    let summary = report.summary();
    // An object that ran out of time is both pending and a failure, and is counted once.
    let failures: HashSet<_> = report.failures.iter().map(|failure| &failure.object).collect();
    let seen = |state: fn(&Readiness) -> bool| {
        report.readiness.iter().filter(|(object, seen)| state(seen) && !failures.contains(object)).count()
    };
    let done = tally(&[
        (summary.created, "created"),
        (summary.updated, "updated"),
        (summary.pruned, "pruned"),
        (summary.released, "released"),
        (summary.unchanged, "unchanged"),
        (summary.skipped, "skipped"),
    ]);
    let state = tally(&[
        (summary.ready, "ready"),
        (summary.accepted, "accepted"),
        (seen(Readiness::is_pending), "not ready"),
        (summary.failed + seen(Readiness::is_failed), "failed"),
    ]);
    match (done.filter(|_| goal != Goal::Status), state) {
        (Some(done), Some(state)) => format!("{done}; {state}"),
        (done, state) => done.or(state).unwrap_or_else(|| "nothing to do".to_owned()),
    }
}

/// What a run that failed has left undone.
pub(crate) fn aftermath(report: &Report) -> Text {
    let planned: HashSet<_> = report.plan.iter().flat_map(|plan| plan.pruned()).collect();
    // An object that a finalizer holds has been told to go, and will.
    let has_begun = report.summary().pruned > 0
        || report.failures.iter().any(|failure| planned.contains(&failure.object));
    // So may others have been, if the run as a whole broke off.
    let is_certain =
        matches!(report.error.as_ref().map(Error::kind), Some(ErrorKind::Refused | ErrorKind::Objects));
    if is_certain && !planned.is_empty() && !has_begun {
        Text::line(style::PLAIN, "nothing was pruned")
    } else {
        Text::default()
    }
}

fn headline(subject: &Subject, words: &str) -> Text {
    let mut text = Text::default();
    text.styled(style::STRONG, format_args!("{subject}:")).push(" ").push(words).end();
    text
}

fn changes(subject: &Subject, changes: Changes) -> Text {
    [headline(subject, &changes.headline())].into_iter().chain(changes.lines().iter().map(line)).collect()
}

fn line(Line { level, mark, text }: &Line) -> Text {
    let (sign, style) = match mark {
        Mark::Added => ('+', style::GOOD),
        Mark::Changed => ('~', style::CHANGING),
        Mark::Removed => ('-', style::BAD),
        Mark::Same => (' ', style::FAINT),
    };
    match level {
        Level::Object if *mark == Mark::Same => Text::line(style::PLAIN, format_args!("  = {text}")),
        Level::Object => Text::line(style, format_args!("  {sign} {text}")),
        Level::Field => Text::line(style::PLAIN, format_args!("      {text}")),
        Level::Value => Text::line(style, format_args!("      {sign} {text}")),
    }
}

fn result(subject: &Subject, plan: &Plan, report: &Report) -> Text {
    let error = report.error.as_ref().map(Error::kind);
    if matches!(error, Some(ErrorKind::Input | ErrorKind::Refused)) && !report.has_changes() {
        return Text::default();
    }
    // The guards are checked again just before each deletion.
    let planned: HashSet<_> = plan.pruned().collect();
    let spared = report
        .removals
        .iter()
        .filter(|removal| removal.fate != Fate::Delete && planned.contains(&removal.object));
    spared
        .map(|removal| line(&removal_line(removal)))
        .chain([headline(subject, &counts(Goal::Apply, report))])
        .collect()
}

fn status(subject: &Subject, report: &Report) -> Text {
    let row = |(object, readiness): (&ObjectId, &Readiness)| {
        let (style, state) = match readiness {
            Readiness::Ready => (style::GOOD, "ready"),
            Readiness::Accepted => (style::PLAIN, "accepted"),
            Readiness::Pending(_) => (style::CHANGING, "not ready"),
            Readiness::Failed(_) => (style::BAD, "failed"),
        };
        (style, [format!("  {state}"), object.to_string(), readiness.reason().unwrap_or_default().to_owned()])
    };
    let mut text = headline(subject, &counts(Goal::Status, report));
    text.append(&Text::table(&report.readiness.iter().map(row).collect::<Vec<_>>()));
    text
}
