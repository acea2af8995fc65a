//! Building in process, within the bounds of a render.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use moorline_kustomize::{Error, Host, Repository};
use moorline_manifest::{Document, Findings, Object};
use tokio::sync::{mpsc, oneshot};

use crate::{context::Context, encrypted, pipeline::blocking};

pub(super) async fn build(context: &Arc<Context>, directory: &Path) -> Result<Findings<Object>, Error> {
    let (requests, mut inbox) = mpsc::unbounded_channel();
    let (host, directory) = (Bounds { context: Arc::clone(context), requests }, directory.to_owned());
    let build = blocking(move || {
        let context = &host.context;
        let built = context.bases.builder().build_with(&directory, &host)?;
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

    fn checkout(&self, repository: &Repository) -> Result<PathBuf, String> {
        let (reply, answer) = oneshot::channel();
        let asked = self.requests.send((repository.clone(), reply)).ok();
        asked.and_then(|()| answer.blocking_recv().ok()).ok_or("the render was cancelled")?
    }
}
