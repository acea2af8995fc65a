//! Dividing a commit into the targets that are run.

mod fleets;
mod ledger;
mod namespaces;
mod policy;
mod project;
pub(crate) mod recall;

use std::{path::PathBuf, sync::Arc, time::Duration};

use globset::{Glob, GlobSet};

pub(crate) use self::{
    fleets::Fleets,
    ledger::Ledger,
    namespaces::Namespaces,
    policy::{Annotations, PRUNE_WHITELIST, Policy, relevant, why_off},
    project::{Home, ProjectApp, app_in, name_on, of_project},
};
use crate::{
    Error, Layout, Settings,
    source::Head,
    store::Store,
    waybill::{Catalog, Waybill},
};

/// The name under which replicas share out a project. No directory or app can have it.
const PROJECT: &str = "/project";

/// What has a place in the schedule, and a line on the page: a namespace, or an app of a project.
#[derive(Clone)]
pub(crate) struct Target {
    pub(crate) name: Arc<str>,
    /// From the top of the repository.
    pub(crate) path: PathBuf,
    pub(crate) kind: Kind,
}

#[derive(Clone)]
pub(crate) enum Kind {
    Directory,
    /// A directory that is gone.
    Orphan,
    Waybill(Arc<Waybill>),
    Project(Arc<ProjectApp>),
    /// An app that is gone from the project.
    Dropped(Home),
}

impl Target {
    /// What decides on its replica. The apps of a project on one site stay together, since they wait for each other.
    pub(crate) fn share_key(&self) -> &str {
        if let Kind::Project(app) = &self.kind { &app.share_key } else { &self.name }
    }

    /// The apps that have to be ready before it runs, each after those that it needs itself.
    pub(crate) fn needs(&self) -> &[Arc<str>] {
        match &self.kind {
            Kind::Project(app) => &app.needs,
            _ => &[],
        }
    }

    /// The apps whose objects have to be applied before it runs.
    pub(crate) fn follows(&self) -> &[Arc<str>] {
        match &self.kind {
            Kind::Project(app) => &app.follows,
            _ => &[],
        }
    }

    /// Why its definition says to leave it alone.
    pub(crate) fn hold(&self) -> Option<moorline_app::Hold> {
        if let Kind::Project(app) = &self.kind { app.hold } else { None }
    }

    pub(crate) fn site(&self) -> Option<&moorline_project::Site> {
        if let Kind::Project(app) = &self.kind { app.site.as_ref() } else { None }
    }

    pub(crate) fn waybill(&self) -> Option<&Arc<Waybill>> {
        match &self.kind {
            Kind::Waybill(waybill) => Some(waybill),
            _ => None,
        }
    }

    /// The inventory of an app that is or was in a project. Under another name it may have had the same.
    pub(crate) fn inventory(&self) -> Option<(&str, &Home)> {
        match &self.kind {
            Kind::Project(app) => Some((app_in(&self.name), &app.home)),
            Kind::Dropped(home) => Some((app_in(&self.name), home)),
            _ => None,
        }
    }

    /// Whether git no longer holds it, so that a run only looks for what is left.
    pub(crate) fn is_orphan(&self) -> bool {
        matches!(self.kind, Kind::Orphan | Kind::Dropped(_))
    }

    /// Whether it runs without being forced.
    pub(crate) fn is_automatic(&self) -> bool {
        self.hold().is_none() && self.waybill().is_none_or(|waybill| waybill.spec.auto_apply)
    }

    /// The time between two runs that skip the shortcut.
    pub(crate) fn interval(&self, settings: &Settings) -> Option<Duration> {
        self.waybill().map_or(settings.full_run_interval, |waybill| waybill.interval())
    }

    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.path == other.path
            && match (&self.kind, &other.kind) {
                (Kind::Directory, Kind::Directory) | (Kind::Orphan, Kind::Orphan) => true,
                (Kind::Waybill(ours), Kind::Waybill(theirs)) => ours.asks_the_same_as(theirs),
                (Kind::Project(ours), Kind::Project(theirs)) => ours == theirs,
                _ => false,
            }
    }
}

/// The directories that the operator selected.
pub(crate) struct Filters(GlobSet);

impl Filters {
    pub(crate) fn new(layout: &Layout) -> Result<Self, Error> {
        let Layout::Directories { filters } = layout else { return Ok(Self(GlobSet::empty())) };
        let patterns = filters.iter().map(|it| it.trim().trim_start_matches("./").trim_end_matches('/'));
        let globs: Result<Vec<_>, _> =
            patterns.filter(|pattern| !pattern.is_empty()).map(Glob::new).collect();
        globs.and_then(GlobSet::new).map(Self).map_err(|error| Error::Setting(format!("--filter: {error}")))
    }

    pub(crate) fn admit(&self, directory: &str) -> bool {
        !directory.starts_with('.') && (self.0.is_empty() || self.0.is_match(directory))
    }
}

/// Lists the targets of a commit.
pub(crate) struct Lister {
    pub(crate) settings: Arc<Settings>,
    pub(crate) filters: Arc<Filters>,
    pub(crate) waybills: Arc<Catalog>,
    pub(crate) fleets: Arc<Fleets>,
}

impl Lister {
    /// `None` if they cannot be told now, in which case the earlier ones stand. `store` hears why.
    pub(crate) fn targets(
        &self,
        Head { snapshot, definitions, .. }: &Head,
        store: &Store,
    ) -> Option<Vec<Target>> {
        let base = snapshot.base();
        match &self.settings.layout {
            Layout::Directories { .. } => {
                let names = snapshot.directories().filter(|name| self.filters.admit(name));
                Some(
                    names
                        .map(|name| Target {
                            name: name.into(),
                            path: base.join(name),
                            kind: Kind::Directory,
                        })
                        .collect(),
                )
            }
            Layout::Waybills => {
                // The run reports a path that cannot be used.
                let target = |waybill: Arc<Waybill>| Target {
                    name: waybill.home().into(),
                    path: waybill.path().map(|path| base.join(path)).unwrap_or_default(),
                    kind: Kind::Waybill(waybill),
                };
                Some(self.waybills.in_force()?.into_iter().map(target).collect())
            }
            Layout::GitOps(_) => Some(definitions.as_ref()?.targets.clone()),
            Layout::Project(file) => {
                let (file, is_dry_run) = (base.join(file), self.settings.dry_run);
                let project = moorline_project::Project::load_untrusted(snapshot.root(), &file);
                let mut unlisted = None;
                let placements = match project {
                    Ok(project) => {
                        let members = self.fleets.members(&snapshot.commit().hash, &project)?;
                        let fault = |target| {
                            Some(format!("the clusters of target {target}: {}", members.fault(target)?))
                        };
                        unlisted = project.target_names().find_map(fault);
                        project.placements(&members)
                    }
                    Err(error) => Err(error),
                };
                let targets = placements.map(|all| of_project(&all, &file, is_dry_run, |_| String::new()));
                store.update_daemon(|daemon| {
                    daemon.layout_error = targets.as_ref().err().map(ToString::to_string).or(unlisted);
                });
                targets.ok()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filters(list: &str) -> Result<Filters, Error> {
        Filters::new(&Layout::Directories { filters: list.split(',').map(str::to_owned).collect() })
    }

    #[test]
    fn filters_select_directories_however_they_are_typed() {
        let cases =
            [("", "ab b1 c"), ("a*", "ab"), ("a?, b[0-9]/,", "ab b1"), ("./c,*b", "ab c"), ("*", "ab b1 c")];
        for (list, expected) in cases {
            let filters = filters(list).unwrap();
            let admitted: Vec<_> =
                [".github", "ab", "b1", "c"].into_iter().filter(|it| filters.admit(it)).collect();
            assert_eq!(admitted.join(" "), expected, "{list}");
        }
        assert!(filters("a[").is_err());
    }
}
