//! Apply, await and prune a set of Kubernetes objects.
//!
//! Make a [`Cluster`] from a client, and start a [`Run`] with an [`App`], its objects and [`Options`].
//! The run is a stream of [`Event`]s that ends in a [`Report`]. The engine never prints, and takes no
//! paths to manifests. `examples/embed.rs` is a whole program.
//!
//! ```
//! use moorline_engine::{App, Cluster, DryRun, Object, Options, Origin};
//! use serde_json::json;
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let sandbox = moorline_sandbox::Sandbox::start(moorline_sandbox::Options::default().controllers(false)).await?;
//! # let client = sandbox.client();
//! let (cluster, app) = (Cluster::new(client), App::new("moorline", "shop")?);
//! let settings = |name| {
//!     let manifest = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
//!     Object::new(manifest, Origin::new("settings.json"))
//! };
//!
//! let run = cluster.apply(app.clone(), vec![settings("old")?], Options::default());
//! assert_eq!(run.finish().await.into_result()?.created, 1);
//!
//! // What leaves the input is pruned. A preview says so, and writes nothing.
//! let preview = cluster.preview(app, vec![settings("new")?], DryRun::Client, Options::default());
//! let summary = preview.finish().await.into_result()?;
//! assert_eq!((summary.created, summary.pruned), (1, 1));
//! # Ok(())
//! # }
//! ```

// The layers, from the top down. Each uses only those below it, which `tests/engine/layers.rs` checks.
mod commands;

mod execution;

mod planning;

mod record;

mod cluster;

mod terms;

pub use cluster::{
    Census, Cluster, connect,
    discovery::{Capabilities, ServedType},
    watch::{Sight, Vigil},
};
pub use commands::{Drift, Drifted, Found, Migration, Run, Soak, Stopper, Survey};
pub use moorline_manifest::{GroupKind, Object, ObjectId, Origin};
pub use moorline_plan::{
    APP_LABEL, Action, App, Diff, FieldChange, InvalidApp, Phase, Problem, Release, Siblings,
    guard::{Allow, Budget, Fate, Guard, InvalidAllow, InvalidBudget, Prunable, Refusal},
};
pub use moorline_status::{Readiness, Rules};
pub use record::inventory::{AppSummary, inventory_name};
pub use terms::{
    api_error::ApiError,
    charts::{Charts, HelmRelease, Past},
    error::{Error, ErrorKind},
    event::{Event, Failure, Log, Plan, Question, Removal, Step},
    history::{Ancestry, Ending, Provenance, Revised, Revision, RevisionDiff, Rollback, Signature, Standing},
    import::Import,
    options::{DryRun, Options, Reach, Recheck, Validation},
    report::{Report, Summary},
    saved_plan::SavedPlan,
};
