//! `moorline stack render`

use std::path::PathBuf;

use moorline_render::{Capabilities, Options};
use moorline_stacks::{Images, RenderError, Stack};

use super::{Context, ImageFlags, PackageFlags};
use crate::{
    commands::render::{Syntax, warn},
    error::Error,
};

const EXAMPLES: &str = "\
Examples:
  moorline stack render -f stack.yaml --source . claim.yaml
  kubectl get site blog -o yaml | moorline stack render -f stack.yaml -";

/// Print the children of a claim; it needs no cluster
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(flatten)]
    package: PackageFlags,
    /// A file of one or more claims, or `-`
    claim: PathBuf,
    /// The Kubernetes version that charts are rendered for
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,
    #[command(flatten)]
    images: ImageFlags,
    /// A stream of YAML documents, or one JSON List
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml", help_heading = "Output")]
    output: Syntax,
}

pub(super) async fn run(args: Args, context: &Context) -> Result<(), Error> {
    let (package, templates) = args.package.read()?;
    let claims =
        package.read_claims(&args.claim, context.connection.namespace.as_deref().unwrap_or("default"))?;
    let templates = match templates {
        Some(templates) => templates,
        None => {
            context.signals.unless_stopped(Images::from(args.images).pull(package.definition())).await??
        }
    };
    let stack = Stack::new(package.definition().clone(), &templates)?;
    let mut options = Options::default();
    options.cluster = args.kube_version.map(|version| Capabilities::new(version, Vec::new()).into());
    let mut objects = Vec::new();
    for claim in &claims {
        let children = context.signals.unless_stopped(stack.children(claim, &options)).await??;
        children.notices.iter().for_each(|notice| warn(context, notice));
        for problem in &children.forbidden {
            warn(context, format_args!("{problem}; the controller will refuse this claim"));
        }
        objects.extend(children.shared.into_iter().chain(children.objects));
    }
    context.console.data(&args.output.write(objects));
    Ok(())
}

impl From<RenderError> for Error {
    fn from(error: RenderError) -> Self {
        match error {
            RenderError::Input(problems) => problems.into(),
            other => Self::aborted(other),
        }
    }
}
