//! A plan in the form in which it is saved, and whether a run still agrees with one.

use std::collections::BTreeSet;

use moorline_manifest::ObjectId;
use moorline_plan::{
    Action, Concealer, Digest, FieldChange, Live, Phase,
    guard::{Fate, Refusal},
};
use serde_json::{Value, json};

use super::{Prediction, RunPlan};
use crate::{SavedPlan, cluster::Scope, record::inventory::Inventory, terms::saved_plan::SavedStep};

impl RunPlan {
    pub(crate) fn save(
        &self,
        scope: Scope<'_>,
        inventory: &Inventory,
        predictions: &[Prediction],
    ) -> SavedPlan {
        let concealer = scope.session.concealer();
        let of_manifest = |index: usize, action: &str| {
            let desired = &self.items[index].desired;
            let concealed = concealer.conceal(desired);
            let manifest = Some(concealed.as_ref().map_or(desired.digest(), Digest::of));
            SavedStep { manifest, ..step(desired.id(), action, None) }
        };
        let mut steps = Vec::new();
        for Prediction { index, action, outcome } in
            predictions.iter().filter(|it| it.action != Action::Unchanged)
        {
            let mut step = of_manifest(*index, json!(action).as_str().unwrap_or_default());
            step.uid = self.items[*index].existing().map(|live| live.uid().to_owned());
            // What the server makes up for a new object differs each time.
            if let (Action::Update | Action::Adopt, Ok(Some(diff))) = (action, outcome) {
                step.fields = diff
                    .fields
                    .iter()
                    .map(|it| concealer.text(&it.path).unwrap_or_else(|| it.path.clone()))
                    .collect();
                let overwritten = diff.fields.iter().map(|change| overwritten(&concealer, change));
                step.overwrites = Some(Digest::of(&Value::from_iter(overwritten)));
            }
            steps.push(step);
        }
        let hooks = BTreeSet::from_iter(self.hooks_of(|phase| phase != Phase::SyncFail));
        steps.extend(hooks.into_iter().map(|index| of_manifest(index, "run")));
        for departure in &self.departures {
            let live = departure.found.as_ref().map(|(live, _)| &**live);
            match departure.fate {
                Fate::Delete => steps.push(step(&departure.id, "prune", live)),
                Fate::Release => steps.push(step(&departure.id, "release", live)),
                _ => {}
            }
        }
        SavedPlan { inventory: inventory.version().uid, steps }
    }

    /// The objections of the `stale-plan` guard that no exception lifts.
    pub(crate) fn staleness(
        &self,
        scope: Scope<'_>,
        inventory: &Inventory,
        predictions: &[Prediction],
    ) -> Vec<Refusal> {
        let saved = scope.options.saved_plan.iter();
        let objections = saved.flat_map(|saved| saved.objections(&self.save(scope, inventory, predictions)));
        objections.filter(|refusal| !refusal.is_lifted(&scope.options.allow)).collect()
    }
}

/// The live value of a field, as far as a digest of it tells no secret.
fn overwritten(concealer: &Concealer, FieldChange { before, after, .. }: &FieldChange) -> Option<String> {
    // What goes, or makes way for a secret, may be a secret that nobody knows any more.
    let [before, after] = [before.as_ref()?, after.as_ref()?].map(Value::to_string);
    let is_harmless = concealer.text(&after).is_none() && concealer.checksums(&before).is_none();
    concealer.text(&before).or(is_harmless.then_some(before))
}

fn step(id: &ObjectId, action: &str, live: Option<&Live>) -> SavedStep {
    let uid = live.map(|live| live.uid().to_owned());
    SavedStep {
        object: id.clone(),
        action: action.to_owned(),
        uid,
        manifest: None,
        fields: Vec::new(),
        overwrites: None,
    }
}
