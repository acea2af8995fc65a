//! Putting a stack in a cluster.

mod crds;
mod rights;

use futures::StreamExt;
use moorline_engine::{App, Cluster, Error, Event, InvalidApp, Options, Reach, Run};
use moorline_manifest::{Meta, Object, Origin, Problem, Problems, clean_object, convert};
use moorline_plan::order::{DEPENDS_ON, dependency};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::{Definition, Package, SourceError, Templates, definition::Scope, source::stored::Stored};

/// The app of every installed CRD. It is never pruned, since a CRD takes its objects with it.
const CRDS_APP: &str = "stack-crds";
const MAX_APP_NAME: usize = 63;

/// The objects that install a stack.
#[derive(Clone, Debug)]
pub struct Installation {
    name: String,
    namespace: String,
    crds: Vec<Object>,
    own: Vec<Object>,
    changes: Vec<String>,
}

/// Why a stack cannot be installed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InstallError {
    /// The package is at fault.
    #[error(transparent)]
    Package(#[from] Problems),
    /// The templates cannot be stored.
    #[error(transparent)]
    Source(#[from] SourceError),
    /// A name or a namespace is not valid.
    #[error(transparent)]
    Name(#[from] InvalidApp),
    /// The cluster did not take the objects.
    #[error(transparent)]
    Engine(#[from] Error),
}

impl From<Problem> for InstallError {
    fn from(problem: Problem) -> Self {
        Self::Package(problem.into())
    }
}

impl Installation {
    /// Repairs a package. With `templates`, these are stored in the cluster and the image is not used.
    pub fn new(
        package: &Package,
        name: &str,
        namespace: &str,
        templates: Option<&Templates>,
    ) -> Result<Self, InstallError> {
        App::new("default", name)?;
        let (name, namespace) = (name.to_owned(), namespace.to_owned());
        let mut this = Self { name, namespace, crds: Vec::new(), own: Vec::new(), changes: Vec::new() };
        for crd in &package.crds {
            this.add_crd(package, crd.clone())?;
        }
        let mut definition = package.object.clone();
        clean_object(&mut definition)?;
        definition.edit(|value| this.repair(package, value));
        match templates {
            Some(templates) => this.store(package.definition(), templates, &mut definition)?,
            None if !package.definition().has_image() => return Err(SourceError::NoSource.into()),
            // The definition may come from a cluster in which an earlier install stored templates.
            None => definition.edit(|value| {
                for (map, key) in [("/spec/behavior/source", "stored"), ("/metadata/annotations", DEPENDS_ON)]
                {
                    value.pointer_mut(map).and_then(Value::as_object_mut).and_then(|map| map.remove(key));
                }
            }),
        }
        let claims = this.crds.iter().find(|crd| package.defines_claims(crd));
        let role = rights::cluster_role(&definition, &Definition::read(&definition)?, claims);
        this.add(role)?;
        if templates.is_some() {
            // A running controller would otherwise find no templates, and tell every claim that they are broken.
            let needed: Vec<_> = this.own.iter().map(|object| dependency(object.id())).collect();
            definition.set_annotation(DEPENDS_ON, &needed.join(","));
        }
        // With both groups installed, `kubectl get stackdefinitions` would show only the other one.
        this.crds.push(generated(crds::of_definitions(&definition.id().group))?);
        this.own.push(definition);
        Ok(this)
    }

    /// What was changed in the package, one sentence each.
    pub fn changes(&self) -> &[String] {
        &self.changes
    }

    /// Every object, CRDs first.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.crds.iter().chain(&self.own)
    }

    /// The app that holds the definition and its templates. Deleting it leaves CRDs, claims and children.
    fn app(&self, inventory_namespace: &str) -> Result<App, InvalidApp> {
        let mut name = format!("stack.{}.{}", self.namespace, self.name);
        if name.len() > MAX_APP_NAME {
            name = format!(
                "{}-{:.8}",
                name[..name.floor_char_boundary(54)].trim_end_matches('.'),
                crate::sha256(&name)
            );
        }
        App::new(inventory_namespace, name)
    }

    /// Applies the objects, hands each event to `listener`, and gives the stack's app.
    pub async fn apply(
        &self,
        cluster: &Cluster,
        inventory_namespace: &str,
        options: &Options,
        stop: &CancellationToken,
        mut listener: impl FnMut(Event),
    ) -> Result<App, InstallError> {
        let (app, crds_app) = (self.app(inventory_namespace)?, App::new(inventory_namespace, CRDS_APP)?);
        apply_shared(cluster, &crds_app, &self.crds, options, stop, &mut listener).await?;
        let mut options = options.clone();
        options.namespace.clone_from(&self.namespace);
        follow(cluster.apply(app.clone(), self.own.clone(), options), stop, listener).await?;
        Ok(app)
    }

    fn add(&mut self, value: Value) -> Result<(), Problems> {
        generated(value).map(|object| self.own.push(object))
    }

    fn add_crd(&mut self, package: &Package, mut crd: Object) -> Result<(), InstallError> {
        clean_object(&mut crd)?;
        let converted = convert(&mut crd, None);
        let mut changes = converted.map_err(|error| Problem::new(crd.origin_of(error.pointer()), error))?;
        if package.defines_claims(&crd) {
            if package.has_cluster_scoped_claims() && package.definition().scope == Scope::Namespaced {
                let message = "a cluster-scoped claim needs `permissionScope: Cluster` in the definition";
                return Err(Problem::new(crd.origin_of("/spec/scope"), message).into());
            }
            let version = &package.definition().claim_type.version;
            let changed = crd.edit(|value| crds::prepare_for_claims(value, version));
            changes.extend(changed.map_err(|fault| Problem::new(crd.origin_of("/spec/versions"), fault))?);
        }
        self.changes.extend(changes.into_iter().map(|change| format!("{}: {change}", crd.id())));
        self.crds.push(crd);
        Ok(())
    }

    fn note(&mut self, change: impl std::fmt::Display) {
        self.changes.push(format!("StackDefinition {}/{}: {change}", self.namespace, self.name));
    }

    /// `definition` has been checked, so each part that is indexed here is a map or absent.
    fn repair(&mut self, package: &Package, definition: &mut Value) {
        if package.name() != Some(&self.name) {
            self.note("given its name");
        }
        definition["metadata"]["name"] = self.name.as_str().into();
        definition["metadata"]["namespace"] = self.namespace.as_str().into();
        let (spec, location) = (&mut definition["spec"], &package.definition().source);
        if !spec["behavior"]["source"].is_object() {
            spec["behavior"]["source"] = json!({});
        }
        if spec["behavior"]["source"]["path"] != location.path {
            spec["behavior"]["source"]["path"] = location.path.as_str().into();
            self.note(format_args!("set behavior.source.path to {}", location.path));
        }
        if !location.pull_secrets.is_empty() {
            spec["behavior"]["source"]["imagePullSecrets"] =
                location.pull_secrets.iter().map(|name| json!({"name": name})).collect();
        }
        if spec.as_object_mut().and_then(|spec| spec.remove("controller")).is_some() {
            self.note("dropped controller.deployment, since `moorline stack run` serves every stack");
        }
        if spec["permissionScope"].as_str().is_none_or(str::is_empty) {
            spec["permissionScope"] = "Namespaced".into();
            self.note("set permissionScope to Namespaced, as it had none");
        }
        let listed: Value = self.crds.iter().filter_map(crds::stored_type).collect();
        if !self.crds.is_empty() && spec["customresourcedefinitions"] != listed {
            if !spec["customresourcedefinitions"].is_null() {
                self.note("listed each CRD once, with its version");
            }
            spec["customresourcedefinitions"] = listed;
        }
    }

    fn store(
        &mut self,
        checked: &Definition,
        templates: &Templates,
        definition: &mut Object,
    ) -> Result<(), InstallError> {
        checked.check_templates(templates)?;
        let (stored, config_maps) = Stored::of(templates, &self.name)?;
        for mut config_map in config_maps {
            config_map["metadata"]["namespace"] = self.namespace.as_str().into();
            self.add(config_map)?;
        }
        definition.edit(|value| value["spec"]["behavior"]["source"]["stored"] = json!(stored));
        let (count, files) = (templates.len(), if templates.len() == 1 { "file" } else { "files" });
        self.note(format_args!("stored its templates in the cluster ({count} {files})"));
        Ok(())
    }
}

fn generated(value: Value) -> Result<Object, Problems> {
    let origin = Origin::new(format!("<generated {}>", value.name()));
    Object::located(value, origin.into())
}

/// Adds objects to an app that many writers share, and from which nothing is pruned.
pub(crate) async fn apply_shared(
    cluster: &Cluster,
    app: &App,
    objects: &[Object],
    options: &Options,
    stop: &CancellationToken,
    mut listener: impl FnMut(Event),
) -> Result<(), Error> {
    let mut options = options.clone();
    (options.prune, options.create_namespace, options.namespace) = (false, false, "default".to_owned());
    options.reach = Reach::Anywhere;
    loop {
        let run = cluster.apply(app.clone(), objects.to_vec(), options.clone());
        // What other writers added is no news to this one.
        match follow(run, stop, |event| {
            if !matches!(event, Event::Removed(_)) {
                listener(event)
            }
        })
        .await
        {
            Err(Error::Superseded) => {}
            outcome => return outcome,
        }
    }
}

async fn follow(
    mut run: Run,
    stop: &CancellationToken,
    mut listener: impl FnMut(Event),
) -> Result<(), Error> {
    while let Some(Some(event)) = stop.run_until_cancelled(run.next()).await {
        listener(event);
    }
    run.stopper().stop();
    run.follow(listener).await.into_result().map(drop)
}
