//! From a claim to its children.

mod overlay;

use std::mem::take;

use moorline_app::{Launch, Rendered};
use moorline_engine::Cluster;
use moorline_manifest::{LAST_APPLIED, Meta, Object, Problem, Problems, hook};
use moorline_render::{Bases, Confinement, Options, Source, Values};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    Definition, SourceError, Templates,
    definition::{Engine, unknown_annotations},
    patchers, permissions,
    types::Types,
};

const DELETION_PRIORITY: &str = "templatestacks.crossplane.io/deletion-priority";

/// A claim's app, and its cluster.
pub(crate) type Live<'a> = (&'a Launch, &'a Cluster);

/// A definition with its templates, ready to render claims.
#[derive(Debug)]
pub struct Stack {
    pub(crate) definition: Definition,
    pub(crate) digest: String,
    /// Holds the templates at the definition's path, so that messages name files as their author knows them.
    root: TempDir,
    /// A chart is parsed once, for all claims.
    bases: Bases,
}

// All that changes in it is a cache of charts that were parsed whole.
impl std::panic::UnwindSafe for Stack {}
impl std::panic::RefUnwindSafe for Stack {}

/// What a claim renders to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Children {
    /// The children, as they are applied.
    pub objects: Vec<Object>,
    /// The CRDs of a chart's `crd-install` hooks. All claims share them, and none owns them.
    pub shared: Vec<Object>,
    /// What the stack's author should hear of.
    pub notices: Vec<Problem>,
    /// The children that the definition's scope or rules forbid. If there are any, nothing is applied.
    pub forbidden: Vec<Problem>,
}

/// Why a claim has no children.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RenderError {
    /// The claim or the templates are at fault.
    #[error("{0}")]
    Input(#[from] Problems),
    /// The cluster could not be asked what it serves.
    #[error("{0}")]
    Cluster(String),
}

impl From<Problem> for RenderError {
    fn from(problem: Problem) -> Self {
        Self::Input(problem.into())
    }
}

impl From<moorline_render::Error> for RenderError {
    fn from(error: moorline_render::Error) -> Self {
        match error {
            moorline_render::Error::Input { problems, .. } => Self::Input(problems),
            other => Self::Cluster(other.to_string()),
        }
    }
}

impl Stack {
    /// Puts the templates in a temporary directory, which goes with the stack.
    pub fn new(definition: Definition, templates: &Templates) -> Result<Self, SourceError> {
        definition.check_templates(templates)?;
        let root = tempfile::Builder::new().prefix("moorline-stack-").tempdir();
        let root = root.map_err(SourceError::file(std::env::temp_dir()))?;
        templates.write_to(&root.path().join(&definition.source.path))?;
        Ok(Self { definition, digest: templates.digest(), root, bases: Bases::default() })
    }

    /// Renders a claim without a cluster. Which kinds are cluster-scoped is known only of the built-in
    /// ones, and of those that the children define.
    ///
    /// Of `base`, only the timeout, the environment and the cluster's capabilities are used.
    pub async fn children(&self, claim: &Object, base: &Options) -> Result<Children, RenderError> {
        let mut rendered = self.render(claim, base, None).await?;
        let types = Types::defined_in(&rendered.objects);
        let mut children = self.patch_and_check(claim, &mut rendered, &types);
        children.notices.extend(self.warnings(claim, &children));
        Ok(children)
    }

    /// The objects as the engine makes them, before any patcher. A chart sees the cluster of `live`.
    pub(crate) async fn render(
        &self,
        claim: &Object,
        base: &Options,
        live: Option<Live<'_>>,
    ) -> Result<Rendered, RenderError> {
        self.definition.check_type(claim)?;
        let mut rendered = self.run_engine(claim, base, live).await?;
        // A claim often goes with its namespace, where no hook could be made any more.
        leave_out(&mut rendered, "a claim's deletion runs no hooks, and it has no rollback", |object| {
            hook::is_deferred(object)
        });
        rendered.objects.iter().try_for_each(check_priority)?;
        Ok(rendered)
    }

    async fn run_engine(
        &self,
        claim: &Object,
        base: &Options,
        live: Option<Live<'_>>,
    ) -> Result<Rendered, RenderError> {
        let mut options = self.options(base);
        let (path, spec) = (self.definition.source.path.as_str(), spec_of(claim)?);
        match &self.definition.engine {
            Engine::Kustomize(settings) => {
                return overlay::build(settings, self.root.path(), path, claim, &options)
                    .await
                    .map(Rendered::from);
            }
            Engine::Helm2 | Engine::Helm3 => {
                options.release = claim.name().to_owned();
                options.namespace = patchers::default_namespace(claim).to_owned();
                options.values = vec![Values::Data(spec)];
                options.bases = Some(self.bases.clone());
            }
            Engine::Jinja => {
                options.variables.set_data("spec", &spec);
                options.variables.set_data("metadata", &stable_metadata(claim));
            }
        }
        let sources = [Source::Path(path.into())];
        let mut rendered = match live {
            Some((launch, cluster)) => launch.render_from(&sources, options, Some(cluster)).await?,
            None => moorline_render::render(&sources, &options).await?.into(),
        };
        if self.definition.engine == Engine::Helm3 {
            leave_out_extras(&mut rendered, path);
        }
        Ok(rendered)
    }

    fn options(&self, base: &Options) -> Options {
        let mut confinement = Confinement::new(self.root.path());
        confinement.remote_hosts = Some(Vec::new());
        let mut options = Options::default();
        options.confinement = Some(confinement);
        options.timeout = base.timeout;
        options.env.clone_from(&base.env);
        options.cluster.clone_from(&base.cluster);
        options
    }

    /// The children as the controller applies them. Its log is the only place for a warning.
    pub(crate) fn finish(&self, claim: &Object, rendered: &mut Rendered, types: &Types) -> Children {
        let children = self.patch_and_check(claim, rendered, types);
        for warning in self.warnings(claim, &children) {
            tracing::warn!(claim = %claim.id(), "{}", warning.message);
        }
        children
    }

    fn warnings(&self, claim: &Object, children: &Children) -> Vec<Problem> {
        let objects = [claim].into_iter().chain(&children.objects);
        [self.definition.warnings.clone(), unknown_annotations(objects)].concat()
    }

    /// Runs the patchers, and checks the result against the definition's permissions.
    fn patch_and_check(&self, claim: &Object, rendered: &mut Rendered, types: &Types) -> Children {
        let (mut objects, notices) = (take(&mut rendered.objects), take(&mut rendered.notices));
        for child in objects.iter_mut().filter(|child| !is_crd_hook(child)) {
            patchers::patch(child, types.of(child).namespaced, claim);
        }
        let forbidden = permissions::check(&self.definition, claim, &objects, types);
        let (shared, objects) = objects.into_iter().partition(is_crd_hook);
        Children { objects, shared, notices, forbidden }
    }
}

impl Definition {
    /// Fails unless the templates are of the kind that the engine renders.
    pub(crate) fn check_templates(&self, templates: &Templates) -> Result<(), SourceError> {
        let names: &[_] = match self.engine {
            Engine::Helm2 | Engine::Helm3 => &["Chart.yaml"],
            Engine::Kustomize(_) => &moorline_render::KUSTOMIZATION_FILES,
            Engine::Jinja => &[],
        };
        match names.first() {
            Some(file) if !names.iter().any(|name| templates.has(name)) => {
                Err(SourceError::WrongEngine { path: self.source.path.clone(), file })
            }
            _ => Ok(()),
        }
    }
}

/// Crossplane found this fault only when the claim was deleted.
fn check_priority(child: &Object) -> Result<(), Problem> {
    match child.annotation(DELETION_PRIORITY).map(str::parse::<i64>) {
        Some(Err(_)) => {
            let message =
                format!("{}: the annotation {DELETION_PRIORITY} must be a whole number", child.id());
            Err(Problem::new(child.origin_of("/metadata/annotations"), message))
        }
        _ => Ok(()),
    }
}

fn spec_of(claim: &Object) -> Result<Value, Problem> {
    match &claim.value()["spec"] {
        Value::Null => Ok(json!({})),
        spec @ Value::Object(_) => Ok(spec.clone()),
        _ => Err(Problem::new(claim.origin_of("/spec"), "the claim's spec must be a map")),
    }
}

/// The metadata that changes only when someone edits the claim.
pub(crate) fn stable_metadata(claim: &Object) -> Value {
    let map = |key| claim.metadata()[key].as_object().cloned().unwrap_or_default();
    let mut annotations = map("annotations");
    annotations.remove(LAST_APPLIED);
    json!({
        "name": claim.name(),
        "namespace": claim.namespace(),
        "uid": claim.uid(),
        "labels": map("labels"),
        "annotations": annotations,
    })
}

fn is_crd_install(object: &Object) -> bool {
    object.annotation(hook::HELM).is_some_and(|events| events.contains("crd-install"))
}

fn is_crd_hook(object: &Object) -> bool {
    object.id().is_crd() && is_crd_install(object)
}

/// Crossplane's `helm3` engine applied neither hooks nor `crds/`, so its stacks have no rules for them.
fn leave_out_extras(rendered: &mut Rendered, chart: &str) {
    let is_extra = |object: &Object| {
        let file = object.origin().file().strip_prefix(chart).unwrap_or_default();
        let is_in_crds = file.split('/').find(|part| matches!(*part, "crds" | "templates")) == Some("crds");
        !is_crd_install(object) && (is_in_crds || object.annotation(hook::HELM).is_some())
    };
    leave_out(rendered, "the helm3 engine applies no hooks and no crds/", is_extra);
}

fn leave_out(rendered: &mut Rendered, reason: &str, chosen: impl Fn(&Object) -> bool) {
    for object in rendered.objects.extract_if(.., |object| chosen(object)) {
        rendered
            .notices
            .push(Problem::new(object.origin().clone(), format!("{} is left out: {reason}", object.id())));
        rendered.left_out.push(object.id().clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{claim, definition_object};

    #[tokio::test]
    async fn an_unknown_annotation_on_a_definition_a_claim_or_a_child_is_a_notice() {
        let mut object = definition_object(&json!({}));
        object.set_annotation("moorline.dev/alow", "cascade");
        let annotations = json!({"moorline.dev/maxprune": "1", "moorline.dev/allow": "empty"});
        let claim = claim(&json!({"metadata": {"annotations": annotations}}));
        let child =
            "{apiVersion: v1, kind: Secret, metadata: {name: a, annotations: {moorline.dev/purne: x}}}";
        let mut templates = Templates::default();
        templates.insert("a.yaml".to_owned(), child.into()).unwrap();

        let stack = Stack::new(Definition::read(&object).unwrap(), &templates).unwrap();
        let notices = stack.children(&claim, &Options::default()).await.unwrap().notices;
        let nearest: Vec<_> =
            notices.iter().map(|notice| notice.message.rsplit('/').next().unwrap()).collect();
        assert_eq!(nearest, ["allow", "max-prune", "prune"]);
    }
}
