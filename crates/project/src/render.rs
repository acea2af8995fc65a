//! From an app's spec to its objects.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use moorline_engine::{ApiError, Cluster, Object};
use moorline_manifest::Problem;
use moorline_render::{Capabilities, Confinement, Inputs, Options, Source, Values};

use crate::{Error, Project, Settings, Spec};

/// All that is needed to render one app, but for its cluster.
pub(crate) struct Recipe {
    sources: Vec<Source>,
    options: Options,
    kube_version: Option<String>,
}

#[derive(Default)]
pub(crate) struct Rendered {
    pub(crate) objects: Vec<Object>,
    pub(crate) notices: Vec<Problem>,
    pub(crate) inputs: Inputs,
    pub(crate) basis: Basis,
}

/// What the objects owe to a cluster's version and types, as those of a chart may.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Basis {
    /// Nothing, or nothing that a second render could improve on.
    #[default]
    Settled,
    /// The cluster was asked.
    Asked,
    /// There was no cluster to ask.
    Assumed,
}

impl Recipe {
    pub(crate) fn new(name: &str, spec: &Spec, project: &Project, settings: &Settings) -> Self {
        let mut options = settings.render.clone();
        name.clone_into(&mut options.release);
        options.exclude.extend_from_slice(&spec.exclude);
        options.lenient |= spec.validate == Some(moorline_engine::Validation::Warn);
        options.skip.extend(project.file().and_then(|file| std::path::absolute(file).ok()));
        spec.var.iter().for_each(|(name, value)| options.variables.set(name, value));
        options.variable_files.extend_from_slice(&spec.vars);
        options.envsubst |= spec.envsubst;
        options.values.extend(spec.values.iter().cloned().map(Values::File));
        options.values.extend(spec.set.iter().map(|(path, value)| Values::Set(format!("{path}={value}"))));
        if let Some(root) = project.root() {
            root.clone_into(&mut options.confinement.get_or_insert_with(|| Confinement::new(root)).root);
        }
        let kustomizations = spec.kustomize.iter().cloned().map(Source::Kustomization);
        let sources = spec.paths.iter().map(Source::from_argument).chain(kustomizations).collect();
        Self { sources, options, kube_version: settings.kube_version.clone() }
    }

    /// Renders for `cluster`, which is asked only if the input turns out to depend on it.
    pub(crate) async fn render(&self, namespace: &str, cluster: Option<Cluster>) -> Result<Rendered, Error> {
        let basis = if cluster.is_some() { Basis::Asked } else { Basis::Assumed };
        let can_answer = cluster.is_some() || self.kube_version.is_some();
        let matters = Arc::new(AtomicBool::new(!can_answer));
        let (was_asked, kube_version) = (Arc::clone(&matters), self.kube_version.clone());
        let answer = async move {
            was_asked.store(true, Ordering::Relaxed);
            let Some(cluster) = cluster else {
                return Ok(Capabilities::new(kube_version.unwrap_or_default(), Vec::new()));
            };
            cluster.capabilities().await.map(|live| Capabilities::new(live.version, live.api_versions))
        };

        let mut options = self.options.clone();
        namespace.clone_into(&mut options.namespace);
        options.cluster = can_answer.then(|| moorline_render::Cluster::ask(answer));
        let rendered = moorline_render::render(&self.sources, &options).await?;
        // Standard input can be read only once.
        let is_settled = !matters.load(Ordering::Relaxed) || self.sources.contains(&Source::Stdin);
        let basis = if is_settled { Basis::Settled } else { basis };
        Ok(Rendered { objects: rendered.objects, notices: rendered.notices, inputs: rendered.inputs, basis })
    }
}

impl From<moorline_render::Error> for Error {
    fn from(error: moorline_render::Error) -> Self {
        match &error {
            moorline_render::Error::Input { problems, .. } => Self::Input(problems.clone()),
            moorline_render::Error::Cluster(cause) if let Some(cause) = cause.downcast_ref::<ApiError>() => {
                Self::Capabilities(cause.clone())
            }
            _ => Self::Usage(error.to_string()),
        }
    }
}
