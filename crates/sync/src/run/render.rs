//! Rendering from a repository that is not trusted.

use std::{collections::BTreeMap, env, ffi::OsString, sync::Arc};

use moorline_app::{Defaults, Launch, Rendered, Spec};
use moorline_engine::{App, Cluster, Reach};
use moorline_render::{self as render, Confinement};

use super::{Job, Outcome, Stage, record::Recorder};
use crate::{
    Settings,
    source::{Inputs, Snapshot, blocking},
    ssh,
    status::Fault,
    waybill::Keys,
};

/// What git and ssh need to find the operator's keys and rules for addresses.
const PASSED_ON: [&str; 4] = ["HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "SSH_AUTH_SOCK"];

/// The options of every render. Remote bases are fetched with a team's own keys, or else with the daemon's.
pub(super) fn options(settings: &Settings, snapshot: &Snapshot, keys: Option<&Keys>) -> render::Options {
    let mut confinement = Confinement::new(snapshot.root());
    confinement.remote_hosts.clone_from(&settings.remote_hosts);
    let mut options = render::Options::default();
    options.confinement = Some(confinement);
    options.timeout = settings.fetch_timeout;
    options.env = match keys {
        Some(keys) => keys.environment.iter().map(|(name, value)| (name.into(), value.into())).collect(),
        None => daemon_environment(settings),
    };
    options
}

fn daemon_environment(settings: &Settings) -> BTreeMap<OsString, OsString> {
    let inherited = PASSED_ON.into_iter().filter_map(|name| Some((name.into(), env::var_os(name)?)));
    inherited.chain([("GIT_SSH_COMMAND".into(), ssh::command(&settings.ssh).into())]).collect()
}

impl Job {
    /// The way to a run of a directory, whose app is confined to its namespace and to what has none.
    pub(super) fn launch(&self, app: App, spec: &Spec, snapshot: &Snapshot, keys: Option<&Keys>) -> Launch {
        let (settings, mut spec, mut defaults) = (&self.runner.settings, spec.clone(), Defaults::default());
        spec.paths = vec![snapshot.root().join(&self.target.path)];
        (defaults.options, defaults.render) = (settings.options(), options(settings, snapshot, keys));
        (defaults.options.reach, defaults.options.recheck) = (Reach::NamespaceAndCluster, self.recheck());
        defaults.render.timeout = defaults.render.timeout.min(spec.timeout.unwrap_or(settings.run_timeout));
        Launch::new(app, &spec, defaults)
    }

    pub(super) async fn render(
        &self,
        launch: &Launch,
        snapshot: Arc<Snapshot>,
        cluster: &Cluster,
        recorder: &mut Recorder<'_>,
    ) -> Result<Rendered, Outcome> {
        self.runner.metrics.rendered();
        let failed = |problems| Outcome::failed(Stage::Rendering, problems);
        let (read, rendered) = match launch.render(Some(cluster)).await {
            Ok(rendered) => (rendered.inputs.clone(), Ok(rendered)),
            Err(render::Error::Input { problems, inputs, .. }) => {
                (inputs, Err(failed(self.syntax().faults(&problems))))
            }
            Err(error) => return Err(failed(vec![Fault::new(error)])),
        };
        self.depends_on(&snapshot, self.check_inputs(&snapshot, &read).await?);
        rendered
            .inspect(|rendered| recorder.warnings.extend(rendered.notices.iter().map(ToString::to_string)))
    }

    /// Checks that a render saw all that the commit holds where it read, and gives that part of the repository.
    pub(super) async fn check_inputs(
        &self,
        snapshot: &Arc<Snapshot>,
        read: &render::Inputs,
    ) -> Result<Inputs, Outcome> {
        let own = snapshot.root().join(&self.target.path);
        let paths: Vec<_> = read.paths.iter().cloned().chain([own]).collect();
        let (is_incomplete, files) = (read.incomplete, Arc::clone(snapshot));
        let (verified, inputs) = blocking(move || {
            let inputs = if is_incomplete { Inputs::Everything } else { files.inputs(&paths) };
            (files.verify(&paths, inputs == Inputs::Everything), inputs)
        })
        .await;
        if let Err(incomplete) = verified {
            self.depends_on(snapshot, inputs);
            self.runner.requests.fetch.notify_one();
            return Err(Outcome::failed(Stage::Rendering, vec![Fault::new(incomplete)]));
        }
        Ok(inputs)
    }
}
