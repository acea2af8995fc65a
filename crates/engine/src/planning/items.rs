//! What each object of the input needs: first by its metadata, and where that is not enough by a dry run.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use futures::future::join_all;
use moorline_plan::{Action, Live, Members, Need, order::defined_kind};

use super::Draft;
use crate::{
    Error, Recheck, Validation,
    api::Detail,
    error::Doing,
    input::Input,
    read::{Read, Sought, read},
    run::Scope,
    validate,
    write::Trouble,
};

/// The plan for one object of the input.
pub(crate) struct Item {
    pub(crate) need: Need,
    /// The object as it was last seen: by the plan, or in the reply to its write.
    pub(crate) live: Option<Arc<Live>>,
    /// The cluster serves its version already.
    pub(crate) is_served: bool,
    /// It is applied along the graph. A hook never is.
    pub(crate) is_sent: bool,
}

pub(super) async fn assess(scope: Scope<'_>, input: &Input, members: &Members) -> Result<Vec<Item>, Error> {
    let Scope { session, app, options } = scope;
    let mut discovery = session.discovery().await.doing("discover the cluster's types")?;
    let kinds: HashSet<_> = input.types.iter().map(|of_type| &of_type.resource).collect();
    if kinds.iter().any(|resource| discovery.version(&resource.group_kind(), &resource.version).is_none()) {
        discovery = session.discovery_since(session.began()).await.doing("discover the cluster's types")?;
    }
    let served: Vec<_> = input
        .types
        .iter()
        .map(|of_type| discovery.version(&of_type.resource.group_kind(), &of_type.resource.version))
        .collect();
    let sought: Vec<_> = (input.desired.iter().zip(&served))
        .filter_map(|(desired, served)| {
            let id = desired.id();
            let is_member = members.get(id).is_some_and(|member| member.imported_from.is_none());
            Some(Sought {
                id,
                resource: served.or_else(|| discovery.preferred(&id.group_kind()))?,
                is_member,
            })
        })
        .collect();
    let mut reads = read(scope, &sought, Detail::Whole).await.doing("read the app's objects")?;

    let is_ending = |read: &Read| matches!(read, Ok(Some(live)) if live.is_terminating());
    let ending: HashSet<_> = reads
        .iter()
        .filter(|(id, read)| id.is_namespace() && is_ending(read))
        .map(|(id, _)| &id.name)
        .collect();
    let mut items = Vec::with_capacity(input.desired.len());
    for (desired, served) in input.desired.iter().zip(served) {
        let (id, member) = (desired.id(), members.get(desired.id()));
        let (live, is_known) = match reads.remove(id).unwrap_or(Ok(None)) {
            // What is in a Namespace that is being deleted is as good as gone.
            Ok(live) => (live.filter(|_| !ending.contains(&id.namespace)), true),
            Err(error) if error.is_forbidden() => return Err(error).doing(format_args!("read {id}")),
            // This very run may mend its API, so the write looks again.
            Err(error) => (None, error.is_not_found()),
        };
        if let Some(secret) = live.as_ref().filter(|_| id.is_secret()) {
            session.hide(&secret.secret_data());
        }
        let need = match member {
            Some(_) if !is_known => Need { action: Action::Update, same_manifest: false },
            _ => Need::of(app, desired, member, live.as_deref()),
        };
        let is_resent = options.recheck == Recheck::Apply && live.is_some();
        let is_sent = desired.hook().is_none() && (need.action != Action::Unchanged || is_resent);
        items.push(Item { need, live, is_served: served.is_some(), is_sent });
    }
    Ok(items)
}

impl Draft {
    /// Checks what is new. A manifest that was applied before is checked only to drop the same fields again.
    pub(super) async fn validate(&self, scope: Scope<'_>, input: &mut Input) -> Result<(), Error> {
        let mut chosen: BTreeSet<_> = self.to_write(input).into_iter().collect();
        match scope.options.validation {
            Validation::Strict => chosen.retain(|index| !self.items[*index].need.same_manifest),
            Validation::Warn => chosen.extend(self.to_dry_run(scope, input)),
        }
        if chosen.is_empty() {
            return Ok(());
        }
        let kinds: HashSet<_> = chosen.iter().map(|index| input.desired[*index].id().group_kind()).collect();
        let unserved: HashSet<_> = (chosen.iter().filter(|index| !self.items[**index].is_served))
            .map(|index| input.desired[*index].id().group_kind())
            .collect();
        let own = input.crds().into_iter().filter(|crd| kinds.contains(&defined_kind(crd)));
        let foreseen = scope.options.siblings.crds().filter(|crd| unserved.contains(&defined_kind(crd)));
        let objects: Vec<_> = chosen.iter().map(|index| input.desired[*index].object()).collect();
        let findings = validate::examine(scope, &objects, &own.chain(foreseen).collect::<Vec<_>>()).await?;

        let mut problems = Vec::new();
        for (index, found) in chosen.into_iter().zip(findings) {
            let object = input.desired[index].object_mut();
            problems.extend(found.iter().filter_map(|finding| validate::settle(scope, object, finding)));
        }
        if problems.is_empty() { Ok(()) } else { Err(Error::Input(problems)) }
    }

    fn to_dry_run(&self, scope: Scope<'_>, input: &Input) -> Vec<usize> {
        let is_in_doubt = |index: &usize| {
            let (desired, item) = (&input.desired[*index], &self.items[*index]);
            let in_doubt = match item.need.action {
                Action::Unchanged => scope.options.recheck == Recheck::DryRun,
                Action::Update | Action::Adopt => item.need.same_manifest || desired.may_recreate(),
                _ => false,
            };
            in_doubt && item.live.is_some() && item.is_served && desired.hook().is_none()
        };
        (0..self.items.len()).filter(is_in_doubt).collect()
    }

    /// The objects of a CRD go with it, so those in the input are made again too.
    pub(super) fn refill_replaced_crds(&mut self, input: &Input) {
        let emptied: HashSet<_> = (input.desired.iter().zip(&self.items))
            .filter(|(desired, item)| desired.id().is_crd() && item.need.action == Action::Replace)
            .map(|(crd, _)| defined_kind(crd.object().value()))
            .collect();
        for (desired, item) in input.desired.iter().zip(&mut self.items).filter(|_| !emptied.is_empty()) {
            if emptied.contains(&desired.id().group_kind()) {
                let need = Need { action: Action::Create, same_manifest: false };
                *item = Item { need, live: None, is_served: false, is_sent: desired.hook().is_none() };
            }
        }
    }

    /// Asks the server which objects really drifted, and which can only be replaced.
    pub(super) async fn settle_by_dry_run(&mut self, scope: Scope<'_>, input: &Input) -> Result<(), Error> {
        let indexes = self.to_dry_run(scope, input);
        let predictions: Vec<_> =
            indexes.iter().map(|index| self.writer(scope, input, *index).predict()).collect();
        for (index, prediction) in indexes.iter().zip(join_all(predictions).await) {
            let (desired, item) = (&input.desired[*index], &mut self.items[*index]);
            item.need.action = match prediction {
                Ok(diff) if diff.fields.is_empty() && item.need.same_manifest => Action::Unchanged,
                Err(Trouble::Api(error)) if error.ends_run() => {
                    return Err(error).doing(format_args!("examine {}", desired.id()));
                }
                Err(trouble) if trouble.is_immutable() && desired.may_recreate() && scope.options.prune => {
                    Action::Replace
                }
                _ if item.need.action == Action::Adopt => Action::Adopt,
                // A rejection is for the write to meet and report.
                _ => Action::Update,
            };
            item.is_sent = item.need.action != Action::Unchanged || scope.options.recheck == Recheck::Apply;
        }
        Ok(())
    }
}
