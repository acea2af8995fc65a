//! Rendering a claim in the controller, and what must hold before its children are applied.

use std::time::{Duration, Instant};

use moorline_app::Rendered;
use moorline_engine::{App, Options, Reach};
use moorline_manifest::{Meta, Object, Problems};
use moorline_render::Capabilities;
use serde_json::json;

use super::{Reconcile, progress::Fault};
use crate::{
    Stack,
    controller::{registry::Entry, tracked::Rendering},
    install::apply_shared,
    stack::stable_metadata,
    types::Types,
};

const RENDER_TIMEOUT: Duration = Duration::from_secs(60);

impl Reconcile<'_> {
    /// The children to apply. They are rendered only if the claim or its stack has changed, or what a chart has read.
    pub(super) async fn children(
        &self,
        entry: &Entry,
        stack: &Stack,
        options: &Options,
    ) -> Result<Rendered, Fault> {
        let of_stack = (entry.object.uid(), entry.object.generation(), &stack.digest);
        let input = crate::sha256(
            json!([of_stack, stable_metadata(self.claim), self.claim.generation()]).to_string(),
        );
        let mut launch = self.launch(Some(entry))?;
        // Whoever may write a claim has a say in what its chart looks up, and need not have the controller's rights.
        *launch.options_mut() = options.clone();
        launch.options_mut().reach = Reach::Namespace;
        let known = self.tracked.memory.lock().rendered.as_ref().and_then(|known| known.children_for(&input));
        if let Some(children) = known
            && launch.would_read_the_same(&self.shared.cluster, &children.reads).await
        {
            return Ok(children);
        }
        let started = Instant::now();
        let rendered =
            stack.render(self.claim, &self.render_options(), Some((&launch, &self.shared.cluster))).await;
        self.shared.metrics.render_seconds.observe(started.elapsed().as_secs_f64());
        let mut rendered = rendered.map_err(|error| Fault::unsynced("RenderFailed", error))?;
        let types = Types::in_cluster(&self.shared.cluster, &rendered.objects).await;
        let types = types.map_err(|error| {
            Fault::unsynced("ApplyFailed", format!("cannot discover the children's types: {error}"))
        })?;
        let children = stack.finish(self.claim, &mut rendered, &types);
        if !children.forbidden.is_empty() {
            return Err(Fault::unsynced("Forbidden", Problems(children.forbidden)));
        }
        for notice in &children.notices {
            tracing::debug!(claim = %self.claim.id(), "{notice}");
        }
        self.apply_shared(&children.shared, options).await?;
        rendered.objects = children.objects;
        // A type that was only guessed is checked again once the cluster serves it.
        let is_final = types.knows_all(&rendered.objects);
        self.tracked.memory.lock().rendered = is_final.then(|| Rendering::new(input, &rendered));
        Ok(rendered)
    }

    fn render_options(&self) -> moorline_render::Options {
        let cluster = self.shared.cluster.clone();
        let mut options = moorline_render::Options::default();
        options.timeout = RENDER_TIMEOUT;
        options.env.clone_from(&self.shared.settings.env);
        options.cluster = Some(moorline_render::Cluster::ask(async move {
            cluster.capabilities().await.map(|found| Capabilities::new(found.version, found.api_versions))
        }));
        options
    }

    async fn apply_shared(&self, crds: &[Object], options: &Options) -> Result<(), Fault> {
        if crds.is_empty() {
            return Ok(());
        }
        let name = format!("stack-crds-{:.10}", crate::sha256(self.worker.claim_type.kind.to_string()));
        let app =
            App::new(self.app.namespace(), name).map_err(|error| Fault::unsynced("ApplyFailed", error))?;
        let _alone = self.worker.shared_crds.lock().await;
        apply_shared(&self.shared.cluster, &app, crds, options, &self.outdated, drop)
            .await
            .map_err(Fault::of_run)
    }
}
