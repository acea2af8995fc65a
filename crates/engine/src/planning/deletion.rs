//! What the deletion of an app has in place of an input: the hooks that its last apply has kept.

use std::collections::HashSet;

use moorline_manifest::{Object, ObjectId, hook::is_deferred};
use moorline_plan::{Action, Desired, Phase};

use super::{Draft, Input, Purpose, RunPlan, items};
use crate::{Error, Step, cluster::Scope, record::inventory::Inventory};

impl Input {
    pub(crate) async fn recall_delete_hooks(
        &mut self,
        scope: Scope<'_>,
        inventory: &Inventory,
    ) -> Result<(), Error> {
        if !scope.options.hooks {
            return Ok(());
        }
        let hooks = inventory
            .delete_hooks(scope.session)
            .await?
            .into_iter()
            .map(|hook| Desired::new(scope.app, hook));
        self.delete_hooks = hooks.collect::<Result<_, _>>().map_err(|problem| Error::Input(vec![problem]))?;
        // What such a hook leaves behind is the only record of how it went, unless its Namespace goes too.
        let stays = |hook: &&Desired| {
            is_deferred(hook.object()) && !inventory.members.contains_key(&namespace_of(hook.id()))
        };
        self.left_out = self.delete_hooks.iter().filter(stays).map(|hook| hook.id().clone()).collect();
        Ok(())
    }

    /// The hooks of `phase` in their order, unless an earlier deletion has run them.
    pub(crate) fn delete_hooks_of(&self, phase: Phase, inventory: &Inventory) -> Vec<&Object> {
        let is_done = inventory.state.delete_hooks.as_ref().is_some_and(|hooks| hooks.done.contains(&phase));
        let hooks = phase.hooks(&self.delete_hooks).into_iter().filter(|_| !is_done);
        hooks.map(|index| self.delete_hooks[index].object()).collect()
    }

    pub(super) fn delete_steps(&self, inventory: &Inventory) -> Vec<Step> {
        let hooks = [Phase::PreDelete, Phase::PostDelete].map(|phase| self.delete_hooks_of(phase, inventory));
        hooks.concat().iter().map(|hook| Step::without_origin(hook.id(), Action::Create)).collect()
    }

    /// Spares the inventory, and the Namespaces and CRDs that the last hooks need.
    pub(crate) fn spare_for_last_hooks(&mut self, inventory: &Inventory) {
        let hooks = self.delete_hooks_of(Phase::PostDelete, inventory);
        let is_needed = |member: &&ObjectId| {
            let group = member.name.split_once('.').filter(|_| member.is_crd()).map(|(_, group)| group);
            hooks.iter().any(|hook| **member == namespace_of(hook.id()) || group == Some(&hook.id().group))
        };
        let staying: HashSet<_> = inventory.members.keys().filter(is_needed).cloned().collect();
        self.staying = Some(staying);
    }
}

fn namespace_of(id: &ObjectId) -> ObjectId {
    ObjectId::new("", "Namespace", "", &id.namespace)
}

/// A plan that runs `hooks` as one phase of a deletion, and prunes nothing.
pub(crate) async fn plan_delete_hooks(
    scope: Scope<'_>,
    phase: Phase,
    hooks: Vec<Object>,
    inventory: &Inventory,
) -> Result<RunPlan, Error> {
    let (input, mut members) = (Input::of_delete_hooks(scope, hooks).await?, inventory.members.clone());
    let items = items::assess(scope, &input, inventory, &mut members).await?;
    let mut draft = Draft::new(Purpose::Delete, members, items, input.hooks_digest);
    draft.staying = Some(draft.members.keys().chain(draft.ids()).cloned().collect());
    draft.begin(draft.phases(&[phase]));
    draft.check(scope, &input, inventory).await?;
    Ok(draft.finish())
}
