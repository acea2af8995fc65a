//! Reading and writing an inventory. Every write is conditional on what was read.

use std::sync::{Arc, LazyLock};

use futures::future::{join_all, try_join_all};
use jiff::Timestamp;
use moorline_plan::{App, Live, Members};
use serde_json::{Value, json};

use super::SecretChange;
use super::format::{self, APP_NAME_LABEL, ConfigMap, Fault, REVISION_LABEL, ROLE_LABEL, State, Store};
use crate::{
    ApiError, Error, ObjectId, Vigil,
    cluster::census::Subject,
    cluster::{
        Session,
        api::{Detail, Request},
        discovery::Resource,
    },
    terms::seen::{Role, Seen},
    terms::{Doing, charts::Version},
};

pub(crate) const MANAGER: &str = "moorline";

/// An app's inventory as it was last read or written.
#[derive(Clone)]
pub(crate) struct Inventory {
    app: App,
    /// The head's metadata; none if there is no inventory yet.
    head: Option<Live>,
    pub(crate) state: State,
    pub(crate) members: Members,
}

/// What came of a conditional write.
#[derive(Debug, PartialEq, Eq)]
#[must_use]
pub(crate) enum Write {
    Done,
    /// Another run wrote first.
    Lost,
}

impl Inventory {
    /// Reads the inventory of `app`. An app that has none has no members.
    pub(crate) async fn load(session: &Session, app: &App) -> Result<Self, Error> {
        let mut inventory = Self::empty(app);
        let mut incomplete_at = None;
        while let Some(head) = inventory.read(session, &format::head_name(app)).await? {
            match inventory.complete(session, head).await? {
                Ok(()) => break,
                // Another run may have switched to new parts, and removed these, since the head was read.
                Err((Fault::MissingPart(_), revision)) if incomplete_at != Some(revision) => {
                    incomplete_at = Some(revision)
                }
                Err((fault, _)) => return Err(inventory.unusable(&fault)),
            }
        }
        let (id, seen) = inventory.seen(inventory.head.as_ref());
        session.note_record(id, seen);
        Ok(inventory)
    }

    /// The inventory of `app` as the session's census has it, if that has it and it is sound.
    pub(crate) async fn counted(session: &Session, app: &App) -> Option<Self> {
        let mut inventory = Self::empty(app);
        let heads = Subject::records(Resource::config_maps(), format!("{ROLE_LABEL}=head"));
        let head = session.custodian().counted(&heads, &inventory.head_id()).await?;
        inventory.complete(session, head).await.ok()?.ok()?;
        let (id, seen) = inventory.seen(inventory.head.as_ref());
        session.note_record(id, seen);
        Some(inventory)
    }

    fn empty(app: &App) -> Self {
        Self { app: app.clone(), head: None, state: State::default(), members: Members::new() }
    }

    /// Takes on `head` and its parts. If they do not fit together, gives the fault and the head's revision.
    async fn complete(
        &mut self,
        session: &Session,
        head: ConfigMap,
    ) -> Result<Result<(), (Fault, u64)>, Error> {
        let state = head.state().map_err(|fault| self.unusable(&fault))?;
        let parts =
            try_join_all(Vec::from_iter(state.parts.iter().map(|name| self.read(session, name)))).await?;
        Ok(match assemble(&head, &state, parts) {
            Ok(members) => {
                (self.head, self.state, self.members) = (Some(head.metadata.into()), state, members);
                Ok(())
            }
            Err(fault) => Err((fault, state.revision)),
        })
    }

    fn head_id(&self) -> ObjectId {
        ObjectId::new("", "ConfigMap", self.app.namespace(), format::head_name(&self.app))
    }

    fn seen(&self, head: Option<&Live>) -> (ObjectId, Seen) {
        static CONFIG_MAPS: LazyLock<Arc<Resource>> = LazyLock::new(|| Resource::config_maps().into());
        let version = head.map(|head| head.metadata.resource_version.as_str().into());
        (self.head_id(), Seen { resource: Arc::clone(&CONFIG_MAPS), version, role: Role::Record(ROLE_LABEL) })
    }

    /// Tells when the stored inventory is no longer `head`, or without one no longer this.
    pub(crate) fn vigil(&self, session: &Session, head: Option<&Live>) -> Vigil {
        Vigil::over(session.cluster(), [self.seen(head.or(self.head.as_ref()))])
    }

    pub(crate) fn app(&self) -> &App {
        &self.app
    }

    pub(crate) fn version(&self) -> Version {
        Version { uid: self.head.as_ref().map(|head| head.uid().to_owned()), revision: self.state.revision }
    }

    pub(crate) fn exists(&self) -> bool {
        self.head.is_some()
    }

    /// Fails if there is no such app, or it is not where the caller expects it.
    pub(crate) fn check_exists(&self, expected: Option<&str>) -> Result<(), Error> {
        let app = &self.app;
        match self.exists() {
            true => self.check_place(expected),
            false => Err(Error::Usage(format!(
                "there is no app {app} with its inventory in namespace {}",
                app.namespace()
            ))),
        }
    }

    /// Fails if the app has nothing in the namespace where the caller expects it.
    pub(crate) fn check_place(&self, expected: Option<&str>) -> Result<(), Error> {
        let Some(expected) = expected.filter(|_| self.exists()) else { return Ok(()) };
        let mut places =
            self.members.keys().map(|id| if id.is_namespace() { &id.name } else { &id.namespace });
        if [self.app.namespace(), &self.state.namespace].contains(&expected)
            || places.any(|it| it == expected)
        {
            return Ok(());
        }
        Err(Error::Usage(format!(
            "app {} has nothing in namespace {expected}; --app and --inventory-namespace alone name an app, \
             so check those, or leave the namespace out",
            self.app
        )))
    }

    /// The same inventory, to be stored with other members.
    pub(crate) fn with_members(&self, members: Members) -> Self {
        Self { app: self.app.clone(), head: self.head.clone(), state: self.state.clone(), members }
    }

    /// Whether a request of an interrupted run may still create an object.
    pub(crate) fn is_unsettled(&self) -> bool {
        self.state.unsettled_until.is_some_and(|until| Timestamp::now() < until)
    }

    /// The stored state as it is now, without the members.
    pub(crate) async fn peek(&self, session: &Session) -> Result<Option<(Live, State)>, Error> {
        let Some(head) = self.read(session, &format::head_name(&self.app)).await? else { return Ok(None) };
        let state = head.state().map_err(|fault| self.unusable(&fault))?;
        Ok(Some((head.metadata.into(), state)))
    }

    /// Stores the state and the members as `writer`.
    pub(super) async fn save(&mut self, session: &Session, writer: &str) -> Result<Write, Error> {
        let had_parts = !self.state.parts.is_empty();
        self.state.revision = self.state.revision.wrapping_add(1);
        self.state.updated = Timestamp::from_second(Timestamp::now().as_second()).ok();
        writer.clone_into(&mut self.state.writer);
        let written = format::lay_out(&self.app, &mut self.state, &self.members)
            .map_err(|fault| self.unusable(&fault))?;
        try_join_all(written.parts.iter().map(|part| self.create_part(session, part)).collect::<Vec<_>>())
            .await?;

        let outcome = self.switch(session, |inventory| match &inventory.head {
            None => Request::create(&Resource::config_maps(), inventory.app.namespace(), &written.head),
            // A patch leaves alone whatever labels or annotations others have put on the ConfigMap.
            Some(head) => inventory.get_head().merge(&conditional(written.head.clone(), head)),
        });
        let outcome = outcome.await?;
        if outcome == Write::Done && (had_parts || !written.parts.is_empty()) {
            self.sweep_parts(session).await;
        }
        Ok(outcome)
    }

    /// Stores the state alone.
    pub(super) async fn save_state(&mut self, session: &Session) -> Result<Write, Error> {
        let patch = json!({"data": format::head_data(&self.state), "metadata": {}});
        self.switch(session, |inventory| {
            inventory.get_head().merge(&inventory.head.as_ref().map(|head| conditional(patch.clone(), head)))
        })
        .await
    }

    /// Deletes the inventory, if it is still as it was read.
    pub(crate) async fn remove(&mut self, session: &Session) -> Result<Write, Error> {
        while let Some(head) = &self.head {
            match session.custodian().send(&self.get_head().delete(head)).await {
                Err(error) if error.is_conflict() => match self.peek(session).await? {
                    Some((head, state)) if state.writer == self.state.writer => self.head = Some(head),
                    _ => return Ok(Write::Lost),
                },
                Err(error) if !error.is_not_found() => return self.cannot("delete", error),
                _ => self.head = None,
            }
        }
        if !std::mem::take(&mut self.state.parts).is_empty() {
            self.sweep_parts(session).await;
        }
        if self.state.delete_hooks.take().is_some_and(|hooks| hooks.store == Store::Secret) {
            SecretChange::Remove.make(session, &self.app).await.ok();
        }
        Ok(Write::Done)
    }

    /// Sends a conditional write of the head until it is known whether it won.
    async fn switch(
        &mut self,
        session: &Session,
        request: impl Fn(&Self) -> Request,
    ) -> Result<Write, Error> {
        loop {
            match self.write(session, &request(self)).await {
                Ok(head) => {
                    let (id, seen) = self.seen(Some(&head));
                    session.note_seen(id, seen);
                    self.head = Some(head);
                    return Ok(Write::Done);
                }
                Err(error) if error.is_conflict() || error.is_not_found() && self.exists() => {}
                Err(error) => return self.cannot("write", error),
            }
            // The conflict may be with ourselves: a retry after a lost reply, or a renewal that landed late.
            let Some((head, stored)) =
                self.peek(session).await?.filter(|(_, stored)| stored.writer == self.state.writer)
            else {
                return Ok(Write::Lost);
            };
            self.head = Some(head);
            if stored == self.state {
                return Ok(Write::Done);
            }
        }
    }

    async fn create_part(&self, session: &Session, part: &Value) -> Result<(), Error> {
        match self
            .write(session, &Request::create(&Resource::config_maps(), self.app.namespace(), part))
            .await
        {
            // The name is this write's alone, so it can only exist from a try whose reply was lost.
            Err(error) if !error.is_conflict() => self.cannot("write", error),
            _ => Ok(()),
        }
    }

    /// Sends a write, and makes the inventory's namespace first if that is what is missing.
    async fn write(&self, session: &Session, request: &Request) -> Result<Live, ApiError> {
        let (session, request) =
            (session.custodian(), request.clone().manager(MANAGER).detail(Detail::Metadata));
        match session.call(&request).await {
            Err(error) if error.missing() == Some(("namespaces", self.app.namespace())) => {
                session.ensure_namespace(self.app.namespace()).await?;
                session.call(&request).await
            }
            reply => reply,
        }
    }

    /// Deletes the parts that no head can refer to any more. Those of a later revision may be on their
    /// way in. A part that stays is only litter, which the next write removes.
    async fn sweep_parts(&self, session: &Session) {
        let (session, config_maps, namespace) =
            (session.custodian(), Resource::config_maps(), self.app.namespace());
        let selector = format!("{ROLE_LABEL}=part,{APP_NAME_LABEL}={}", self.app);
        let request =
            Request::list(&config_maps, namespace, Detail::Metadata).query("labelSelector", &selector);
        let parts: Vec<Live> = session.list(request).await.unwrap_or_default();
        let is_dead = |part: &&Live| {
            let revision = part.label(REVISION_LABEL).and_then(|revision| revision.parse::<u64>().ok());
            revision.is_some_and(|revision| revision <= self.state.revision)
                && !self.state.parts.contains(&part.metadata.name)
        };
        let deletions: Vec<_> = parts
            .iter()
            .filter(is_dead)
            .map(|part| Request::get(&config_maps, namespace, &part.metadata.name).delete(part))
            .collect();
        join_all(deletions.iter().map(|deletion| session.send(deletion)).collect::<Vec<_>>()).await;
    }

    async fn read(&self, session: &Session, name: &str) -> Result<Option<ConfigMap>, Error> {
        let request = Request::get(&Resource::config_maps(), self.app.namespace(), name);
        session.custodian().find(&request).await.or_else(|error| self.cannot("read", error))
    }

    fn get_head(&self) -> Request {
        Request::get(&Resource::config_maps(), self.app.namespace(), &format::head_name(&self.app))
    }

    fn cannot<T>(&self, verb: &str, error: ApiError) -> Result<T, Error> {
        Err(error).doing(format_args!("{verb} the inventory in namespace {}", self.app.namespace()))
    }

    pub(super) fn unusable(&self, fault: &Fault) -> Error {
        Error::Inventory { app: self.app.clone(), fault: fault.to_string() }
    }
}

fn conditional(mut patch: Value, head: &Live) -> Value {
    patch["metadata"]["resourceVersion"] = head.metadata.resource_version.as_str().into();
    patch
}

fn assemble(head: &ConfigMap, state: &State, parts: Vec<Option<ConfigMap>>) -> Result<Members, Fault> {
    let mut packed = head.chunk()?;
    for (name, part) in state.parts.iter().zip(parts) {
        packed.extend(part.ok_or_else(|| Fault::MissingPart(name.clone()))?.chunk()?);
    }
    format::unpack(state, &packed)
}

impl Session {
    /// Makes a namespace that no app tracks, unless it exists.
    pub(crate) async fn ensure_namespace(&self, name: &str) -> Result<(), ApiError> {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        match self.send(&Request::create(&Resource::namespaces(), "", &namespace).manager(MANAGER)).await {
            Err(error) if !error.is_conflict() => Err(error),
            _ => Ok(()),
        }
    }
}
