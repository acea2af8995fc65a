//! `moorline stack`

mod install;
mod render;
mod run;

use std::path::{Path, PathBuf};

use moorline_stacks::{Images, Package, SourceError, Templates};

use super::Context;
use crate::{error::Error, exit::Exit};

const EXAMPLES: &str = "\
Examples:
  moorline stack render -f examples/stack examples/stack/claim.yaml
  moorline stack install -f examples/stack
  moorline stack run";

/// Run Crossplane template stacks: a CRD and a directory of templates become an operator
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Render(render::Args),
    Install(install::Args),
    Run(run::Args),
}

impl Args {
    pub(crate) fn is_service(&self) -> bool {
        matches!(self.command, Command::Run(_))
    }
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<Exit, Error> {
    match args.command {
        Command::Render(args) => render::run(args, context).await,
        Command::Install(args) => install::run(args, context).await,
        Command::Run(args) => run::run(args, context).await,
    }
    .map(|()| Exit::Success)
}

#[derive(clap::Args)]
struct PackageFlags {
    /// The stack: a file of CRDs and a StackDefinition, or a directory with .registry/ or a stack.yaml
    #[arg(short, long, value_name = "PATH")]
    filename: PathBuf,
    /// The directory that stands for the root of the stack's image [default: that of -f, if it is one]
    #[arg(long, value_name = "DIR")]
    source: Option<PathBuf>,
}

impl PackageFlags {
    /// The package, and its templates unless they are to come from its image.
    fn read(&self) -> Result<(Package, Option<Templates>), Error> {
        let package = Package::read(&self.filename)?;
        let read = |root: &Path| Templates::from_directory(package.definition(), root);
        let templates = match (&self.source, package.root().map(read)) {
            (Some(source), _) => Some(read(source)?),
            (None, Some(Err(SourceError::NotFound { .. }))) if package.definition().has_image() => None,
            (None, found) => found.transpose()?,
        };
        Ok((package, templates))
    }
}

#[derive(clap::Args)]
struct ImageFlags {
    /// A registry to pull from without TLS; one on loopback needs no flag; repeatable
    #[arg(long, value_name = "HOST[:PORT]")]
    insecure_registry: Vec<String>,
}

impl From<ImageFlags> for Images {
    fn from(flags: ImageFlags) -> Self {
        let mut images = Self::from_env();
        images.insecure_registries = flags.insecure_registry;
        images
    }
}

impl From<SourceError> for Error {
    fn from(error: SourceError) -> Self {
        match error {
            SourceError::Pull { .. } => {
                Self::aborted(error).help("to use a directory instead, add --source DIR")
            }
            _ => Self::usage(error),
        }
    }
}
