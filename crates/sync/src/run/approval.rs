//! A plan that waits for a person's word, and the run that has it.

use std::sync::Arc;

use jiff::Timestamp;
use moorline_engine::{Allow, Guard, Options, Refusal, Report, SavedPlan};
use ring::digest::{SHA256, digest};
use serde_json::json;

use super::{Job, diff};
use crate::{
    Access,
    status::{Commit, Proposal},
};

/// Stands for a plan with its exceptions. It is what a person approves.
pub(crate) fn digest_of(plan: &SavedPlan, context: &[String]) -> String {
    hex::encode(digest(&SHA256, json!([plan, context]).to_string().as_bytes()))
}

/// Of a report whose plan was saved. With a `target`, that needs the approval too.
pub(super) fn propose(report: &Report, commit: &Arc<Commit>, target: Option<&str>) -> Option<Proposal> {
    let plan = report.plan.as_ref()?;
    if plan.refusals.iter().any(|refusal| matches!(refusal.guard, Guard::Paused | Guard::StalePlan)) {
        return None;
    }
    let saved = plan.saved.clone()?;
    let allow =
        Vec::from_iter(plan.refusals.iter().map(Refusal::exception).chain(target.map(Allow::approval)));
    let of_guards = plan.refusals.iter().map(|refusal| format!("The {} guard: {refusal}", refusal.guard));
    // No saved plan covers a Secret's values, and the commit does.
    let context = Vec::from_iter(allow.iter().map(Allow::to_string).chain([commit.hash.clone()]));
    Some(Proposal {
        digest: digest_of(&saved, &context),
        commit: Arc::clone(commit),
        time: Timestamp::now(),
        reasons: target
            .map(|target| format!("Target {target} needs an approval"))
            .into_iter()
            .chain(of_guards)
            .collect(),
        steps: diff::steps(&saved, &report.diffs),
        approved_by: None,
        grant: Arc::new((allow, saved)),
    })
}

impl Job {
    /// The plan that waits, unless the app has changed in git since.
    pub(super) fn proposal(&self) -> Option<Proposal> {
        let current = |app: &crate::status::AppStatus, _| {
            app.proposal
                .clone()
                .filter(|it| app.memory.credited().is_some_and(|commit| commit.hash == it.commit.hash))
        };
        self.runner.store.read(&self.target.name, current).flatten()
    }

    /// Adds what only this run knows: whom to credit, and an approval, which holds for its one plan.
    pub(super) fn equip(&self, options: &mut Options) {
        let (settings, store) = (&self.runner.settings, &self.runner.store);
        options.forgets_diffs = true;
        options.saves_plan = !matches!(settings.web.access, Access::Open);
        if !settings.source.has_past()
            && let Some(commit) =
                store.read(&self.target.name, |app, _| app.memory.credited().cloned()).flatten()
        {
            options
                .provenance
                .find_commit_with(move |_| std::future::ready(Some((commit.hash.clone(), false))));
        }
        if let Some(Proposal { approved_by: Some(user), grant, digest, .. }) = self.proposal() {
            options.allow.extend_from_slice(&grant.0);
            options.saved_plan = Some(Arc::new(grant.1.clone()));
            options.provenance.note = Some(format!("approved plan {digest:.12}"));
            options.provenance.on_behalf_of = Some(user);
        }
    }
}
