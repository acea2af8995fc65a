//! `moorline rehearse`

use std::{
    collections::{BTreeMap, btree_map::Entry},
    path::PathBuf,
    sync::Arc,
};

use moorline_engine::connect::{self, Connection};
use moorline_project::{Change, Clusters, Destination, Goal, Outcome, Spec};
use moorline_sandbox::Sandbox;

use super::{Context, sandbox::SandboxFlags};
use crate::{
    error::Error,
    exit::Exit,
    flags::{AppFlags, Apps, ChangeFlags},
    follow::Follower,
    output::{Format, Text, style},
};

const EXAMPLES: &str = "\
Examples:
  moorline rehearse -f deploy/
  moorline rehearse -f new/ --from old/ --kube-version 1.33

No kubeconfig is read, and no cluster of yours is touched.";

const UNNAMED: &str = "rehearsal";

/// Do a whole apply in a fresh, throwaway cluster on this machine
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Apply these manifests first, to rehearse an upgrade; with --project, the earlier project file
    #[arg(long, value_name = "OLD_PATH", help_heading = "Sandbox")]
    from: Option<PathBuf>,
    #[command(flatten)]
    sandbox: SandboxFlags,
    #[command(flatten)]
    change: ChangeFlags,
}

pub(crate) async fn run(args: Args, context: &Context) -> Exit {
    let follower = Follower {
        context,
        goal: Goal::Apply,
        format: args.change.run.output,
        is_diff: false,
        is_rehearsal: true,
    };
    follower.conclude(rehearse(&args, follower).await)
}

async fn rehearse(args: &Args, follower: Follower<'_>) -> Result<Vec<Arc<Outcome>>, Error> {
    let context = follower.context;
    let apps = args.change.apps.clone().or_named(UNNAMED);
    // A fault in the input is found before any sandbox is started.
    let change = prepare(args, &apps, args.change.spec()?, context).await?;
    let earlier = match &args.from {
        Some(from) => {
            let mut spec = args.change.spec()?;
            (spec.paths, spec.kustomize, spec.import) = (vec![from.clone()], Vec::new(), Vec::new());
            Some(prepare(args, &apps.for_project(from).unwrap_or(apps), spec, context).await?)
        }
        None => None,
    };

    // One sandbox stands in for each cluster that the apps name.
    let mut sandboxes = BTreeMap::<_, (Sandbox, Destination)>::new();
    let mut clusters = Clusters::default();
    for target in earlier.iter().chain([&change]).flat_map(Change::targets) {
        let (_, destination) = match sandboxes.entry(target.name()) {
            Entry::Occupied(started) => started.into_mut(),
            Entry::Vacant(missing) => {
                let sandbox = args.sandbox.start(context).await?;
                let connection = Connection::open(&connect::Options::for_file(sandbox.kubeconfig())).await?;
                let name =
                    target.name().map_or_else(|| "sandbox".to_owned(), |name| format!("sandbox for {name}"));
                let destination = Destination::new(&connection, args.change.run.concurrency.get());
                missing.insert((sandbox, destination.named(name)))
            }
        };
        clusters.insert(target, destination.clone());
    }

    if let Some(earlier) = earlier {
        let note = |note| context.console.err(Text::line(style::STRONG, note));
        note("applying the manifests of --from");
        // A program reads of the change alone, unless there is none because this fails.
        let format = if follower.format == Format::Jsonl { Format::Json } else { follower.format };
        let outcomes = Follower { format, ..follower }.follow(earlier, &clusters).await?;
        if !outcomes.iter().all(|outcome| outcome.succeeded()) {
            note("the manifests of --from did not apply, so the change was not tried");
            return Ok(outcomes);
        }
        note("rehearsing the change");
    }
    follower.follow(change, &clusters).await
}

async fn prepare(args: &Args, apps: &AppFlags, mut spec: Spec, context: &Context) -> Result<Change, Error> {
    // A real cluster may have the namespace already, but a fresh one cannot.
    spec.create_namespace = true;
    let Apps { project, mut settings } = apps.resolve_with(spec, &args.change.input, context)?;
    // Nor does it have the apps that the selected ones need.
    settings.only = project.with_needs(&settings.only);
    settings.options.rehearsal = true;
    settings.kube_version = Some(args.sandbox.kube_version.to_string());
    Ok(Change::prepare(&project, Goal::Apply, &Clusters::default(), settings).await?)
}
