//! The steps of a render, in order.

use std::sync::Arc;

use futures::{StreamExt, stream};
use moorline_manifest::{Findings, Object, Problems, parallel};

use crate::{
    Capabilities, Error, Options, Rendered, Source,
    context::Context,
    file, finish, helm, kustomize,
    walk::{self, Unit},
};

/// How many kustomizations and charts are built at once.
const CONCURRENT_BUILDS: usize = 4;

/// Renders `sources` into the objects of one app: all of them, or every reason why not.
///
/// Dropping the future ends the child programs that it started.
pub async fn render(sources: &[Source], options: &Options) -> Result<Rendered, Error> {
    let (sources, options) = (sources.to_vec(), options.clone());
    let (context, parts) = blocking(move || read_files(&sources, options)).await;
    let mut found = Findings::default();
    let parts = found.absorb(parts);

    let has_chart = parts.iter().any(|(unit, _)| matches!(unit, Unit::Chart(_)));
    let mut capabilities = ask_cluster(&context, has_chart).await?;
    let builds: Vec<_> = parts.into_iter().map(|part| build(&context, part, capabilities.as_ref())).collect();
    for part in stream::iter(builds).buffered(CONCURRENT_BUILDS).collect::<Vec<_>>().await {
        found.append(part);
    }

    if !context.options.raw {
        if capabilities.is_none() {
            capabilities = ask_cluster(&context, found.items.iter().any(finish::depends_on_version)).await?;
        }
        let (context, minor) = (Arc::clone(&context), capabilities.as_ref().and_then(Capabilities::minor));
        found = blocking(move || finish::finish(&context, found, minor)).await;
    }
    let Findings { items: objects, errors, notices } = found;
    let inputs = context.inputs();
    match errors.is_empty() {
        true => Ok(Rendered { objects, notices, inputs }),
        false => Err(Error::Input { problems: Problems(errors), inputs }),
    }
}

/// A unit, with its objects if it is a file.
type Part = (Unit, Findings<Object>);

fn read_files(sources: &[Source], options: Options) -> (Arc<Context>, Findings<Part>) {
    let (context, errors) = Context::new(options);
    // With variables missing, templates would only add errors that mislead.
    if !errors.is_empty() {
        return (Arc::new(context), Problems(errors).into());
    }
    let mut found = Findings::default();
    let units = found.absorb(walk::units(&context, sources));
    let objects = parallel::map(&units, |unit| match unit {
        Unit::Stdin => file::read_stdin(&context, sources.len() == 1),
        Unit::File(path) => file::read(&context, path),
        Unit::Kustomization(_) | Unit::Chart(_) => Findings::default(),
    });
    found.items = units.into_iter().zip(objects).collect();
    (Arc::new(context), found)
}

async fn build(context: &Arc<Context>, part: Part, capabilities: Option<&Capabilities>) -> Findings<Object> {
    let built = match part {
        (Unit::Kustomization(directory), _) => kustomize::build(context, &directory).await,
        (Unit::Chart(directory), _) => helm::template(context, &directory, capabilities).await,
        (Unit::Stdin | Unit::File(_), objects) => return objects,
    };
    let context = Arc::clone(context);
    blocking(move || context.substitute(built)).await
}

async fn ask_cluster(context: &Context, is_needed: bool) -> Result<Option<Capabilities>, Error> {
    match context.options.cluster.as_ref().filter(|_| is_needed) {
        Some(cluster) => cluster.capabilities().await.map(Some).map_err(Error::Cluster),
        None => Ok(None),
    }
}

/// Keeps file access and parsing off the threads that serve a daemon's other work.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(outcome) => outcome,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this future.
        Err(Err(_)) => std::future::pending().await,
    }
}
