//! From an app's description to its objects, and from those to a run.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use moorline_engine::{App, Census, Charts, Cluster, DryRun, Found, Object, ObjectId, Options, Run, Survey};
use moorline_manifest::{Origin, Pin, Problem};
use moorline_render::{self as render, Answer, Capabilities, Input, Inputs, Query, Source};

use crate::{RemoteChart, Spec, release::Succession, secrets::Secrets};

/// What is done with an app. The five cases are the engine's five kinds of run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// Apply the app.
    Apply,
    /// Say what an apply would do.
    Preview(DryRun),
    /// Delete the app.
    Delete,
    /// Say what a delete would do.
    PreviewDelete,
    /// Report readiness.
    Status,
}

impl Goal {
    /// Whether the goal changes the cluster.
    pub fn writes(self) -> bool {
        matches!(self, Self::Apply | Self::Delete)
    }

    /// Whether the goal needs the app's objects.
    pub fn renders(self) -> bool {
        matches!(self, Self::Apply | Self::Preview(_))
    }
}

/// What a front end decides for its apps, before each one's own [`Spec`].
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Defaults {
    /// The engine's options.
    pub options: Options,
    /// The renderer's. Its namespace is the engine's, and its release is named after the app.
    pub render: render::Options,
    /// The Kubernetes version for charts, where there is no cluster to ask.
    pub kube_version: Option<String>,
    /// Where the Secrets are that an app names for its keys and credentials. Without it, they are not read.
    pub secrets_from: Option<Cluster>,
}

/// An app with all of its settings, ready to be rendered and run.
pub struct Launch {
    app: App,
    sources: Result<Vec<Source>, Problem>,
    recipe: Option<Result<Arc<dyn crate::Recipe>, crate::Flaw>>,
    secrets: Secrets,
    settings: Defaults,
    forces_revision: bool,
}

/// An app's objects.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Rendered {
    /// The objects.
    pub objects: Vec<Object>,
    /// What their author should hear of.
    pub notices: Vec<Problem>,
    /// What the source has but no run is to apply.
    pub left_out: Vec<ObjectId>,
    /// How the charts were rendered.
    pub charts: Charts,
    /// What they have read from the cluster, for [`Launch::would_read_the_same`].
    pub reads: Vec<(Query, String)>,
    /// What each remote source has turned out to be.
    pub pins: Vec<Pin>,
    /// The files from which they were made.
    pub inputs: Inputs,
    /// Whether another render could give other objects.
    pub basis: Basis,
}

/// Of a render that has seen no cluster.
impl From<render::Rendered> for Rendered {
    fn from(render::Rendered { objects, notices, left_out, pins, inputs, .. }: render::Rendered) -> Self {
        Self { objects, notices, left_out, pins, inputs, ..Self::default() }
    }
}

/// What the objects owe to a cluster's version and types, as those of a chart may.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Basis {
    /// The render did not ask about the cluster, or it read standard input and cannot be repeated.
    #[default]
    Settled,
    /// The cluster was asked.
    Asked,
    /// There was no cluster to ask.
    Assumed,
}

impl Launch {
    /// Settles what `spec` leaves open by `defaults`.
    pub fn new(app: App, spec: &Spec, mut defaults: Defaults) -> Self {
        app.name().clone_into(&mut defaults.render.release);
        let mut settings = spec.over(defaults);
        settings.render.namespace.clone_from(&settings.options.namespace);
        let kustomization = |path: &PathBuf| match Source::is_address(path) {
            true => Source::from_argument(path),
            false => Source::Kustomization(path.clone()),
        };
        let paths =
            spec.paths.iter().map(Source::from_argument).chain(spec.kustomize.iter().map(kustomization));
        let chart = spec.chart.as_ref().map(RemoteChart::wanted).transpose();
        let sources = chart.map(|chart| paths.chain(chart.map(Source::Fetched)).collect());
        let sources = sources.map_err(|fault| Problem::new(Origin::new(format!("app {app}")), fault));
        let secrets = Secrets { keys: spec.keys_secret.clone(), pull: spec.pull_secret.clone() };
        let recipe = spec.defined.as_ref().map(|defined| defined.recipe.clone());
        Self { app, sources, recipe, secrets, settings, forces_revision: spec.upgrade }
    }

    /// The options of the run, for what only its front end knows.
    pub fn options_mut(&mut self) -> &mut Options {
        &mut self.settings.options
    }

    /// Renders for `cluster`, which is asked only if the input turns out to depend on it.
    pub async fn render(&self, cluster: Option<&Cluster>) -> Result<Rendered, render::Error> {
        let refused =
            |problem: Problem| render::Error::Input { problems: problem.into(), inputs: Inputs::default() };
        let Defaults { options, render, secrets_from, .. } = &self.settings;
        if options.rollback.is_some() {
            return Ok(Rendered::default());
        }
        let (sources, mut render) =
            (self.sources.as_ref().map_err(|problem| refused(problem.clone()))?, render.clone());
        if let Some(home) = secrets_from {
            let survey = home.survey(self.app.clone(), options.clone());
            self.secrets.add_to(&mut render, &survey, &options.namespace).await.map_err(refused)?;
        }
        match &self.recipe {
            None => self.render_from(sources, render, cluster).await,
            Some(Ok(recipe)) => recipe.render(self, render, cluster).await,
            Some(Err(flaw)) => {
                Err(render::Error::Input { problems: flaw.problems.clone(), inputs: Inputs::default() })
            }
        }
    }

    /// The same for a front end that has sources and options of its own.
    pub async fn render_from(
        &self,
        sources: &[Source],
        options: render::Options,
        cluster: Option<&Cluster>,
    ) -> Result<Rendered, render::Error> {
        let survey =
            cluster.map(|cluster| Arc::new(cluster.survey(self.app.clone(), self.settings.options.clone())));
        self.render_seeing(sources, options, cluster, survey).await
    }

    /// The same as `helm template` would: a chart learns what the cluster serves, and sees no object and no past.
    pub async fn render_as_template(
        &self,
        sources: &[Source],
        options: render::Options,
        cluster: Option<&Cluster>,
    ) -> Result<Rendered, render::Error> {
        self.render_seeing(sources, options, cluster, None).await
    }

    async fn render_seeing(
        &self,
        sources: &[Source],
        mut options: render::Options,
        cluster: Option<&Cluster>,
        survey: Option<Arc<Survey>>,
    ) -> Result<Rendered, render::Error> {
        let (cluster, kube_version) = (cluster.cloned(), self.settings.kube_version.clone());
        let basis = if cluster.is_some() { Basis::Asked } else { Basis::Assumed };
        let can_answer = cluster.is_some() || kube_version.is_some();
        let matters = Arc::new(AtomicBool::new(!can_answer));
        let was_asked = Arc::clone(&matters);
        let answer = async move {
            was_asked.store(true, Ordering::Relaxed);
            let Some(cluster) = cluster else {
                return Ok(Capabilities::new(kube_version.unwrap_or_default(), Vec::new()));
            };
            cluster.capabilities().await.map(|live| Capabilities::new(live.version, live.api_versions))
        };

        options.cluster =
            can_answer.then(|| render::Cluster::ask(answer)).map(|asked| match survey.clone() {
                Some(survey) => asked.reading(move |query| read(Arc::clone(&survey), query)),
                None => asked,
            });
        let (input, is_forced) = (Input::read(sources, &options).await?, self.forces_revision);
        let (rendered, mut charts) = match survey.filter(|_| input.has_chart()) {
            Some(survey) => {
                Box::pin(Succession { input: &input, survey: &survey, options: &options, is_forced }.render())
                    .await?
            }
            None => (input.into_rendered().await?, Charts::default()),
        };
        let render::Rendered { objects, notices, left_out, pins, inputs, charts: remarks, .. } = rendered;
        (charts.notes, charts.secrets, charts.versions) = (remarks.notes, remarks.secrets, remarks.versions);
        charts.is_new = is_forced.then_some(true).or(charts.is_new);
        // Standard input can be read only once.
        let is_settled = !matters.load(Ordering::Relaxed) || sources.contains(&Source::Stdin);
        let basis = if is_settled { Basis::Settled } else { basis };
        Ok(Rendered { objects, notices, left_out, charts, reads: remarks.reads, pins, inputs, basis })
    }

    /// Whether all that a render has read from the cluster is still as it was. A read that fails counts as a change.
    pub async fn would_read_the_same(&self, cluster: &Cluster, reads: &[(Query, String)]) -> bool {
        let survey = Arc::new(cluster.survey(self.app.clone(), self.settings.options.clone()));
        for (query, version) in reads {
            if !read(Arc::clone(&survey), query.clone()).await.is_ok_and(|now| now.version() == *version) {
                return false;
            }
        }
        true
    }

    /// Starts the run. A goal that [renders](Goal::renders) nothing takes the default for `rendered`.
    pub fn start(self, goal: Goal, cluster: &Cluster, rendered: Rendered) -> Run {
        let (app, (objects, options)) = (self.app, rendered.split(self.settings.options));
        match goal {
            Goal::Apply => cluster.apply(app, objects, options),
            Goal::Preview(dry_run) => cluster.preview(app, objects, dry_run, options),
            Goal::Delete => cluster.delete(app, options),
            Goal::PreviewDelete => cluster.preview_delete(app, options),
            Goal::Status => cluster.status(app, options),
        }
    }

    /// Starts the run that finds out whether an apply would have nothing to do. See [`Census::confirm`].
    pub fn confirm(&self, census: &Arc<Census>, rendered: Rendered) -> Run {
        let (objects, options) = rendered.split(self.settings.options.clone());
        census.confirm(self.app.clone(), objects, options)
    }
}

impl Rendered {
    /// The objects, and `options` with all else that a run has to know of them.
    fn split(self, mut options: Options) -> (Vec<Object>, Options) {
        let Self { objects, left_out, charts, pins, inputs, .. } = self;
        options.provenance.files = inputs.paths.into_iter().collect();
        (options.left_out, options.charts, options.sources) = (left_out, charts, pins);
        (objects, options)
    }
}

async fn read(survey: Arc<Survey>, query: Query) -> Result<Answer, moorline_engine::Error> {
    Ok(match survey.look_up(&query.api_version, &query.kind, &query.namespace, &query.name).await? {
        Found::Value(value) => Answer::Found(value.into()),
        Found::Nothing => Answer::Absent,
        Found::Denied(why) => Answer::Denied(why),
    })
}
