//! Building in process, within the bounds of a render.

use std::{
    cell::Cell,
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use moorline_kustomize::{Error, Host, Repository};
use moorline_manifest::{Document, Findings, Object};
use tokio::sync::{mpsc, oneshot};

use crate::{context::Context, encrypted, pipeline::blocking};

const CANCELLED: &str = "the render was cancelled";

pub(super) async fn build(context: &Arc<Context>, directory: &Path) -> Result<Findings<Object>, Error> {
    let (requests, mut inbox) = mpsc::unbounded_channel();
    let (shared, directory) = (Arc::clone(context), directory.to_owned());
    let build = blocking(move || {
        let host = Bounds { context: shared, requests, started: Instant::now().into() };
        let context = &host.context;
        let built = context.bases.builder.build_with(&directory, &host)?;
        built.inputs.iter().for_each(|path| context.record(path));
        if built.follows_remote {
            context.record_unknown();
        }
        Ok(built.documents.into_iter().map(Document::into_objects).collect())
    });
    // Git runs here and not on the builder's thread, so that dropping the render ends it.
    let fetch = async {
        while let Some((repository, reply)) = inbox.recv().await {
            // Nobody listens only if the builder has panicked, which the join passes on.
            let _ = reply.send(context.checkouts.get(context, &repository).await);
        }
    };
    tokio::join!(build, fetch).0
}

type Request = (Repository, oneshot::Sender<Result<PathBuf, String>>);

struct Bounds {
    context: Arc<Context>,
    requests: mpsc::UnboundedSender<Request>,
    /// Moves on by the time spent waiting for git, which has a limit of its own.
    started: Cell<Instant>,
}

impl Host for Bounds {
    fn root(&self) -> Option<&Path> {
        self.context.root()
    }

    fn inspect(&self, content: &[u8]) -> Result<(), String> {
        match self.root() {
            Some(_) => encrypted::check_header(content).map_err(|refusal| format!("the file {refusal}")),
            None => Ok(()),
        }
    }

    fn proceed(&self) -> Result<(), String> {
        let limit = self.context.options.timeout;
        if self.requests.is_closed() {
            Err(CANCELLED.into())
        } else if self.started.get().elapsed() >= limit {
            Err(format!("the build takes longer than the limit of {limit:?}; split the app"))
        } else {
            Ok(())
        }
    }

    fn checkout(&self, repository: &Repository) -> Result<PathBuf, String> {
        let (reply, answer) = oneshot::channel();
        let waiting = Instant::now();
        let asked = self.requests.send((repository.clone(), reply)).ok();
        let answer = asked.and_then(|()| answer.blocking_recv().ok());
        self.started.update(|started| started + waiting.elapsed());
        answer.ok_or(CANCELLED)?
    }
}
