//! The objects of a run, resolved against the types that the cluster and the input define.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use moorline_manifest::{
    GroupKind, Object, ObjectId, clean_object,
    hook::{is_deferred, is_for_rollback},
    is_left_out,
};
use moorline_plan::{
    Desired, Digest, Hook, Problem, annotations,
    order::{Edge, Graph, defined_kind},
};
use moorline_status::Rule;

use super::rollback::Restoring;
use crate::{
    ApiError, Error,
    cluster::{
        Scope,
        api::Warnings,
        discovery::{Discovery, Resource, Versions},
    },
    record::inventory::is_reserved,
    terms::Doing,
};

/// The checked input. It is the same for each plan that a run makes.
pub(crate) struct Input {
    pub(super) entries: Vec<Entry>,
    /// The objects that took the default namespace.
    pub(super) defaulted: Vec<ObjectId>,
    /// Of all hooks among the entries, if there are any.
    pub(super) hooks_digest: Option<Digest>,
    /// The hooks that run when the app is deleted. One that an apply runs too is also an entry.
    pub(super) delete_hooks: Vec<Desired>,
    /// The hooks that no apply runs.
    deferred: Vec<Desired>,
    /// The revision that this is, if it does not come from a source.
    pub(super) restoring: Option<Restoring>,
    /// What the source has but no apply is to write. A member among these is released, and not pruned.
    pub(super) left_out: HashSet<ObjectId>,
    /// The members that stay though they are not in the input: for a rollback, or a deletion that is not yet to end the app.
    pub(crate) staying: Option<HashSet<ObjectId>>,
    /// The input lives as long as its run, and so does the collecting.
    _warnings: Warnings,
}

/// One object of the input. Others refer to it by its index.
#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) desired: Arc<Desired>,
    pub(crate) of_type: Type,
    /// What has to be there before it is sent.
    pub(crate) after: Vec<Edge>,
    /// The objects of lower waves have to be ready before it is sent.
    pub(crate) wave: i64,
}

/// How an object of the input is addressed.
#[derive(Clone)]
pub(crate) struct Type {
    pub(crate) resource: Arc<Resource>,
    /// A CRD of this change defines it, so the server may not serve it yet.
    pub(crate) is_declared: bool,
}

impl Input {
    /// Checks every object, and gives all that is wrong at once.
    ///
    /// With `foresee`, the CRDs of sibling apps count as if they had been applied.
    #[tracing::instrument(level = "debug", skip_all)]
    pub(crate) async fn resolve(
        scope: Scope<'_>,
        mut objects: Vec<Object>,
        foresee: bool,
    ) -> Result<Self, Error> {
        objects.retain(|object| !is_left_out(object.value()));
        let never_run: Vec<_> = objects.extract_if(.., |object| Hook::is_never_run(object)).collect();
        let is_due = |hook: &Object| scope.options.rollback.is_some() && is_for_rollback(hook);
        let deferred: Vec<_> =
            objects.extract_if(.., |object| is_deferred(object) && !is_due(object)).collect();
        let left_out = never_run.iter().chain(&deferred).map(Object::id).chain(&scope.options.left_out);
        // Their types need not be served, so it is not known which of them have a namespace.
        let places = |id: &ObjectId| {
            let namespace = if id.namespace.is_empty() { &scope.options.namespace } else { &id.namespace };
            ["", namespace].map(|namespace| ObjectId { namespace: namespace.to_owned(), ..id.clone() })
        };
        let left_out = left_out.flat_map(places).collect();
        Ok(Self { left_out, ..Self::of(scope, objects, deferred, foresee).await? })
    }

    /// The input of one phase of a deletion.
    pub(super) async fn of_delete_hooks(scope: Scope<'_>, hooks: Vec<Object>) -> Result<Self, Error> {
        Self::of(scope, hooks, Vec::new(), false).await
    }

    async fn of(
        scope: Scope<'_>,
        mut objects: Vec<Object>,
        deferred: Vec<Object>,
        foresee: bool,
    ) -> Result<Self, Error> {
        let _warnings = Warnings::collect(scope.session);
        scope.options.charts.secrets.iter().for_each(|data| scope.session.hide_everywhere(data));
        let mut problems: Vec<_> = objects.iter_mut().flat_map(|object| clean(scope, object)).collect();
        let types = Types::of(scope, &objects, foresee).await?;

        let (mut desired, mut resolved, mut defaulted) = (Vec::new(), Vec::new(), Vec::new());
        let mut indexes = HashMap::new();
        for mut object in objects {
            let found = match types.find(&object) {
                Some(found) => found,
                None => {
                    problems.push(types.unknown(&object)?);
                    continue;
                }
            };
            if found.place(scope, &mut object) {
                defaulted.push(object.id().clone());
            }
            match admit(scope, object) {
                Err(problem) => problems.push(problem),
                Ok(next) => match indexes.get(next.id()).and_then(|index| desired.get(*index)) {
                    Some(first) => problems.extend(clash(first, &next)),
                    None => {
                        indexes.insert(next.id().clone(), desired.len());
                        desired.push(next);
                        resolved.push(found);
                    }
                },
            }
        }
        for warning in annotations::warnings(desired.iter().map(Desired::object)) {
            scope.session.warn(warning.to_string());
        }
        if !problems.is_empty() {
            return Err(Error::Input(problems));
        }
        let graph = Graph::new(&desired).map_err(Error::Input)?;
        let hooks_digest = Hook::digest_of_all(&desired);
        let runs_at_deletion = |hook: &Hook| hook.phases().iter().any(|phase| phase.is_of_deletion());
        let deferred =
            Vec::from_iter(deferred.into_iter().filter_map(|hook| types.admit_deferred(scope, hook)));
        let all = desired.iter().chain(&deferred);
        let delete_hooks =
            all.filter(|desired| desired.hook().is_some_and(runs_at_deletion)).cloned().collect();

        let waves = graph.waves(&desired);
        let entry = |(index, (desired, of_type))| Entry {
            desired: Arc::new(desired),
            of_type,
            after: graph.edges(index).to_vec(),
            wave: waves[index],
        };
        let entries = desired.into_iter().zip(resolved).enumerate().map(entry).collect();
        Ok(Self {
            entries,
            defaulted,
            hooks_digest,
            delete_hooks,
            deferred,
            restoring: None,
            left_out: HashSet::new(),
            staying: None,
            _warnings,
        })
    }

    /// All that a revision of it has.
    pub(super) fn manifests(&self) -> impl Iterator<Item = &Desired> {
        self.entries.iter().map(|entry| &*entry.desired).chain(&self.deferred)
    }

    pub(crate) fn digest(&self) -> Digest {
        Digest::of_all(self.manifests().map(Desired::digest))
    }

    pub(super) fn is_new_rollback(&self) -> bool {
        self.restoring.as_ref().is_some_and(|restoring| restoring.is_new)
    }
}

impl Type {
    /// Gives the object its final namespace, and says whether that is the default one.
    fn place(&self, scope: Scope<'_>, object: &mut Object) -> bool {
        let takes_default = self.resource.namespaced && object.id().namespace.is_empty();
        if takes_default {
            object.set_namespace(&scope.options.namespace);
        } else if !self.resource.namespaced && !object.id().namespace.is_empty() {
            object.set_namespace("");
        }
        takes_default
    }
}

/// Also learns a Secret's values, to hide them.
fn clean(scope: Scope<'_>, object: &mut Object) -> Vec<Problem> {
    let faults = clean_object(object).err().into_iter().flat_map(|all| all.0);
    if object.id().is_secret() {
        scope.session.hide(&object.value()["data"]);
    }
    let name = format!("{}: ", object.id());
    faults
        .map(|fault| {
            let mut problem = Problem::new(object, "", fault.message.trim_start_matches(&name));
            problem.origin = fault.origin;
            problem
        })
        .collect()
}

/// Checks an object whose namespace is final.
fn admit(scope: Scope<'_>, object: Object) -> Result<Desired, Problem> {
    let (id, home) = (object.id(), &scope.options.namespace);
    if !scope.options.reaches(id) {
        return Err(match id.namespace.as_str() {
            "" => Problem::new(
                &object,
                "/kind",
                format!("it is cluster-scoped, and this app is confined to namespace {home}"),
            ),
            _ => Problem::new(
                &object,
                "/metadata/namespace",
                format!("this app is confined to namespace {home}"),
            ),
        });
    }
    if id.type_parts() == ("", "ConfigMap") && is_reserved(&id.name) {
        return Err(Problem::new(
            &object,
            "/metadata/name",
            "names like this are kept for inventories: choose another",
        ));
    }
    if let Err(invalid) = Rule::annotated_on(&object) {
        return Err(Problem::in_annotation(&object, invalid.name(), &invalid));
    }
    Desired::new(scope.app, object)
}

/// The same object twice is harmless, and comes of two paths that include one file.
fn clash(first: &Desired, second: &Desired) -> Option<Problem> {
    let (first, second) = (first.object(), second.object());
    let message = || format!("it is also defined, differently, at {}: remove one of them", first.origin());
    (first.value() != second.value()).then(|| Problem::new(second, "", message()))
}

/// Every type that an object of the input may have.
struct Types {
    discovery: Arc<Discovery>,
    /// What a CRD in the input says counts, since it replaces the one in the cluster.
    declared: HashMap<GroupKind, Vec<Arc<Resource>>>,
    /// What was awaited, since a CRD in the cluster defines it.
    awaited: Versions,
}

impl Types {
    async fn of(scope: Scope<'_>, objects: &[Object], foresee: bool) -> Result<Self, Error> {
        let own = objects.iter().filter(|object| object.id().is_crd()).map(Object::value);
        let crds = scope.options.siblings.crds().filter(|_| foresee).chain(own);
        let versions = |crd| Resource::defined_by(crd).into_iter().map(Arc::new).collect();
        let declared = crds.map(|crd| (defined_kind(crd), versions(crd))).collect();
        let discovery = scope.session.discovery().await.doing("discover the cluster's types")?;
        let mut types = Self { discovery, declared, awaited: Versions::new() };
        if objects.iter().any(|object| types.find(object).is_none()) {
            let fresh = scope.session.discovery_since(scope.session.began()).await;
            types.discovery = fresh.doing("discover the cluster's types")?;
            let missing = objects.iter().filter(|object| types.find(object).is_none());
            let missing = missing.map(|object| (object.id().group_kind(), object.version().to_owned()));
            let missing = missing.filter(|(kind, _)| !types.declared.contains_key(kind)).collect();
            let caught_up = scope.session.await_types(Arc::clone(&types.discovery), missing).await;
            (types.discovery, types.awaited) = caught_up.doing("discover the cluster's types")?;
        }
        Ok(types)
    }

    fn versions(&self, kind: &GroupKind) -> &[Arc<Resource>] {
        self.declared.get(kind).map_or_else(|| self.discovery.versions(kind), Vec::as_slice)
    }

    fn find(&self, object: &Object) -> Option<Type> {
        let kind = object.id().group_kind();
        let resource = self.versions(&kind).iter().find(|resource| resource.version == object.version())?;
        Some(Type { resource: Arc::clone(resource), is_declared: self.declared.contains_key(&kind) })
    }

    /// A fault in a hook that this run does not run is no reason to refuse the rest.
    fn admit_deferred(&self, scope: Scope<'_>, mut hook: Object) -> Option<Desired> {
        let kind = if is_for_rollback(&hook) { "rollback" } else { "delete" };
        let admitted = match (clean(scope, &mut hook).pop(), self.find(&hook)) {
            (Some(problem), _) => Err(problem),
            (None, None) => Err(Problem::new(&hook, "", "its kind is not served in this version")),
            (None, Some(found)) => {
                found.place(scope, &mut hook);
                admit(scope, hook)
            }
        };
        admitted
            .inspect_err(|problem| scope.session.warn(format!("{problem}; this {kind} hook is left out")))
            .ok()
    }

    /// Says why an object has no type. If its API is down, that is no fault of the input.
    fn unknown(&self, object: &Object) -> Result<Problem, Error> {
        let (kind, api_version) = (object.id().group_kind(), object.api_version());
        if self.discovery.silent_groups().contains(&kind.group) && !self.declared.contains_key(&kind) {
            let cause = ApiError::unavailable(format!(
                "the API group {} does not answer; `kubectl get apiservices` says why",
                kind.group
            ));
            return Err(cause).doing(format_args!("apply {}", object.id()));
        }
        if self.awaited.contains(&(kind.clone(), object.version().to_owned())) {
            let cause = ApiError::unavailable(format!(
                "a CRD defines kind {} in {api_version}, but the server does not serve it yet; try again",
                kind.kind
            ));
            return Err(cause).doing(format_args!("apply {}", object.id()));
        }
        let same_name =
            self.discovery.resources().filter(|other| other.kind.eq_ignore_ascii_case(&kind.kind));
        let near: Vec<_> = match self.versions(&kind) {
            [] => same_name.collect(),
            versions => versions.iter().collect(),
        };
        let near: Vec<_> =
            near.iter().map(|other| format!("{} in {}", other.kind, other.api_version())).collect();
        let advice = match near.is_empty() {
            true => "install its CRD first, or add that to the input".to_owned(),
            false => format!("there is {}", near.join(", and ")),
        };
        let message =
            format!("neither the server nor the input defines kind {} in {api_version}: {advice}", kind.kind);
        Ok(Problem::new(object, "", message))
    }
}
