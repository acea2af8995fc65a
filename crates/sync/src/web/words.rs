//! What all templates use to word things.

use std::borrow::Borrow;

use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{rights::Visitor, visit::Visit};
use crate::{
    Layout,
    status::{Action, Commit, DaemonStatus},
};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

pub(crate) fn link_to(app: &str) -> String {
    format!("/ns/{}", utf8_percent_encode(app, RESERVED))
}

pub(super) struct Words<'a> {
    commit_url: Option<&'a str>,
    /// What the layout's apps are to its users.
    pub(super) noun: &'static str,
    pub(super) now: Timestamp,
    pub(super) daemon: DaemonStatus,
    pub(super) visitor: &'a Visitor,
}

/// Why what a page shows may not be true now.
pub(super) struct Outage {
    /// For the heading and the tab.
    pub(super) short: &'static str,
    pub(super) sentence: String,
    pub(super) detail: String,
}

impl<'a> Words<'a> {
    pub(super) fn new(Visit { site, visitor, .. }: &'a Visit) -> Self {
        let settings = &site.runner.settings;
        let noun = if matches!(settings.layout, Layout::Project(_) | Layout::GitOps(_)) {
            "app"
        } else {
            "namespace"
        };
        let daemon = if matches!(visitor, Visitor::Stranger) {
            DaemonStatus::default()
        } else {
            site.runner.store.daemon()
        };
        Self { commit_url: settings.web.commit_url.as_deref(), noun, now: Timestamp::now(), daemon, visitor }
    }

    pub(super) fn outages(&self) -> Vec<Outage> {
        let DaemonStatus {
            cluster_error, source_error, fetch_overdue_since, layout_error, throttled, ..
        } = &self.daemon;
        let outage = |short, sentence: &str, detail: &str| Outage {
            short,
            sentence: sentence.to_owned(),
            detail: detail.to_owned(),
        };
        let overdue = fetch_overdue_since.map(|since| {
            format!("A fetch that began {} has not ended, so no new commit goes in.", self.age(&since))
        });
        let unlisted = format!("The {}s cannot be listed, so a new commit may not go in.", self.noun);
        [
            cluster_error.as_ref().map(|it| {
                outage(
                    "cluster unreachable",
                    "The API server does not answer, so nothing here is current.",
                    it,
                )
            }),
            source_error.as_ref().map(|it| {
                outage(
                    "repository unreachable",
                    "The repository cannot be read, so no new commit goes in.",
                    it,
                )
            }),
            throttled.then(|| {
                outage("throttled", "The API server is throttling requests, so fewer apps run at once.", "")
            }),
            overdue.map(|it| outage("fetch overdue", &it, "")),
            // Its cause may name any app, and is on the overview for those who see all.
            layout_error.as_ref().map(|_| outage("out of date", &unlisted, "")),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    pub(super) fn user(&self) -> Option<&str> {
        matches!(self.visitor, Visitor::User(_)).then(|| self.visitor.name())
    }

    pub(super) fn is_stranger(&self) -> bool {
        matches!(self.visitor, Visitor::Stranger)
    }

    pub(super) fn verb(&self, action: impl Borrow<Action>, dry_run: impl Borrow<bool>) -> String {
        format!("{}{}", if *dry_run.borrow() { "would be " } else { "" }, action.borrow().as_str())
    }

    pub(super) fn short(&self, hash: &str) -> String {
        format!("{hash:.7}")
    }

    pub(super) fn commit_link(&self, commit: &Commit) -> Option<String> {
        self.commit_url.map(|format| format.replace("%s", commit.short()))
    }

    pub(super) fn app_link(&self, app: &str) -> String {
        link_to(app)
    }

    pub(super) fn age(&self, time: &Timestamp) -> String {
        let seconds = self.now.as_second() - time.as_second();
        let span = match seconds.unsigned_abs() {
            0..2 => return "just now".to_owned(),
            span @ 2..60 => format!("{span} s"),
            span @ 60..3600 => format!("{} min", span / 60),
            span @ 3600..172_800 => format!("{} h", span / 3600),
            span => format!("{} days", span / 86400),
        };
        if seconds < 0 { format!("in {span}") } else { format!("{span} ago") }
    }

    pub(super) fn exact(&self, time: &Timestamp) -> String {
        format!("{time:.0}")
    }

    pub(super) fn label(&self, state: &str) -> String {
        state.replace('-', " ")
    }

    pub(super) fn diff_class(&self, line: &str) -> &'static str {
        match line.chars().next() {
            Some('+') => "added",
            Some('-') => "removed",
            _ => "field",
        }
    }
}
