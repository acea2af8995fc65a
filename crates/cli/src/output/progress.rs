//! What a run is busy with: redrawn at a terminal, and said from time to time in a log.

use std::{
    collections::BTreeMap,
    fmt::Display,
    time::{Duration, Instant},
};

use indicatif::ProgressBar;
use moorline_engine::{Action, Event, Fate, ObjectId, Readiness};
use moorline_project::Subject;

use super::{Console, Text, style};

/// So many awaited objects are named for each app.
const MOST_AWAITED: usize = 10;
/// So many lines are redrawn, which fits any terminal.
const MOST_LIVE_LINES: usize = 12;

/// A run says twice as often that the server still throttles it.
const THROTTLING_SHOWN_FOR: Duration = Duration::from_secs(10);
const THROTTLING: &str = "the server is throttling requests";

/// Tells on standard error how the runs of one command are getting on.
pub(crate) struct Narrator {
    console: Console,
    names_apps: bool,
    apps: BTreeMap<String, Activity>,
    spinner: Option<ProgressBar>,
    throttled: Option<Instant>,
}

/// What one app's run has yet to do.
#[derive(Default)]
struct Activity {
    lock_holder: Option<String>,
    unsent: usize,
    awaited: BTreeMap<ObjectId, String>,
    soaks_until: Option<Instant>,
}

impl Narrator {
    pub(crate) fn new(console: &Console, names_apps: bool) -> Self {
        Self { console: console.clone(), names_apps, apps: BTreeMap::new(), spinner: None, throttled: None }
    }

    pub(crate) fn hear(&mut self, subject: &Subject, event: &Event) {
        let app = &subject.label();
        let activity = self.apps.entry(app.to_owned()).or_default();
        match event {
            Event::Planned(plan) => {
                let unsent = plan.steps.len() - plan.count(Action::Unchanged);
                *activity = Activity { unsent, ..Activity::default() };
            }
            Event::Applied { .. } | Event::Skipped { .. } => {
                activity.unsent = activity.unsent.saturating_sub(1)
            }
            Event::Waiting => activity.unsent = 0,
            Event::Readiness { object, readiness: Readiness::Pending(reason) } => {
                activity.awaited.insert(object.clone(), reason.clone());
            }
            Event::Readiness { object, readiness } => {
                let was_awaited = activity.awaited.remove(object).is_some();
                if was_awaited && readiness.is_done() {
                    self.log(app, format_args!("{object} is {readiness}"));
                }
            }
            Event::Deleting { object } => {
                drop(activity.awaited.insert(object.clone(), "being deleted".into()))
            }
            Event::Removed(removal) => {
                let was_awaited = activity.awaited.remove(&removal.object).is_some();
                if was_awaited && removal.fate == Fate::Delete {
                    self.log(app, format_args!("{} is gone", removal.object));
                }
            }
            Event::Failed(failure) => drop(activity.awaited.remove(&failure.object)),
            Event::LockBusy { holder } => {
                activity.lock_holder = Some(holder.clone());
                self.log(app, format_args!("waiting for the lock, which {holder} holds"));
            }
            Event::Hooks { phase } => self.say(app, format_args!("running the {phase} hooks")),
            Event::Soaking { seconds } => {
                activity.soaks_until = Instant::now().checked_add(Duration::from_secs(*seconds));
                self.log(app, format_args!("ready; watching that it stays so for {seconds} s"));
            }
            Event::RollingBack { to } => {
                activity.awaited.clear();
                self.say(app, format_args!("going back to revision {to}"));
            }
            Event::Retrying { reason } => self.warn(app, &format!("retrying: {reason}")),
            Event::Throttled => {
                if !self.is_throttled() {
                    self.log(app, THROTTLING);
                }
                self.throttled = Some(Instant::now());
            }
            Event::Warning { message } => self.warn(app, message),
            _ => {}
        }
    }

    /// Forgets an app whose run has ended.
    pub(crate) fn end(&mut self, subject: &Subject) {
        self.apps.remove(&subject.label());
        self.pause();
    }

    /// Clears the live display until the next [`Self::tick`].
    pub(crate) fn pause(&mut self) {
        self.spinner = None;
    }

    /// Brings the live display up to date, or logs what is still awaited.
    pub(crate) fn tick(&mut self) {
        if !self.console.is_live() {
            return self.console.err(self.outstanding());
        }
        let text = self.outstanding().without_style();
        let mut lines: Vec<_> = text.lines().take(MOST_LIVE_LINES).collect();
        if lines.is_empty() {
            lines.push("planning");
        }
        let spinner = self.spinner.get_or_insert_with(|| self.console.bar("{spinner} {msg}"));
        spinner.set_message(lines.join("\n"));
    }

    fn warn(&self, app: &str, message: &str) {
        self.console.err(Text::warning(format_args!("{}{message}", self.tag(app))));
    }

    fn say(&self, app: &str, news: impl Display) {
        self.console.err(Text::line(style::PLAIN, format_args!("{}{news}", self.tag(app))));
    }

    /// Says what the live display shows in its own way.
    fn log(&self, app: &str, news: impl Display) {
        if !self.console.is_live() {
            self.say(app, news);
        }
    }

    fn tag(&self, app: &str) -> String {
        if self.names_apps { format!("[{app}] ") } else { String::new() }
    }

    fn is_throttled(&self) -> bool {
        self.throttled.is_some_and(|last| last.elapsed() < THROTTLING_SHOWN_FOR)
    }

    fn outstanding(&self) -> Text {
        let mut text = Text::default();
        if self.is_throttled() && !self.apps.is_empty() {
            text.push(THROTTLING).end();
        }
        for (app, Activity { lock_holder, unsent, awaited, soaks_until }) in &self.apps {
            let headline = match (lock_holder, unsent, awaited.len()) {
                (Some(holder), ..) => format!("waiting for the lock, which {holder} holds"),
                (None, 0, 0) if let Some(end) = soaks_until => {
                    format!("soaking for {} s more", end.saturating_duration_since(Instant::now()).as_secs())
                }
                (None, 0, 0) => "waiting for the server".to_owned(),
                (None, unsent, 0) => format!("{unsent} still to send"),
                (None, _, 1) => "waiting for 1 object".to_owned(),
                (None, _, count) => format!("waiting for {count} objects"),
            };
            text.push(self.tag(app)).push(headline).end();
            for (object, reason) in awaited.iter().take(MOST_AWAITED) {
                text.push(format_args!("  {object}: {reason}")).end();
            }
            if awaited.len() > MOST_AWAITED {
                text.push(format_args!("  and {} more", awaited.len() - MOST_AWAITED)).end();
            }
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_awaited_objects_are_named_and_the_rest_counted() {
        moorline_sandbox::testing::capped(64, || {
            let job =
                |number| (ObjectId::new("batch", "Job", "n", format!("j{number:04}")), "running".into());
            let activity = Activity { awaited: (0..5000).map(job).collect(), ..Activity::default() };
            let mut narrator = Narrator::new(&Console::new(clap::ColorChoice::Auto), false);
            narrator.apps.insert("shop".to_owned(), activity);
            let text = narrator.outstanding().without_style();
            assert!(text.starts_with("waiting for 5000 objects\n"), "{text}");
            assert!(text.ends_with("  Job n/j0009: running\n  and 4990 more\n"), "{text}");
        });
    }
}
