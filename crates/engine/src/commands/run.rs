//! Starting a run, and following it.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use futures::{Stream, StreamExt};
use moorline_manifest::Object;
use moorline_plan::App;
use tokio::{sync::mpsc, task::JoinHandle};
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::Instrument;

use super::{course, status};
use crate::{
    Cluster, DryRun, Error, Event, Options, Report,
    cluster::{Scope, Session},
    planning::Purpose,
};

impl Cluster {
    /// Makes the cluster hold exactly `objects` for `app`: plans, applies, waits and prunes.
    ///
    /// Like every run, it starts at once on the current Tokio runtime.
    pub fn apply(&self, app: App, objects: Vec<Object>, options: Options) -> Run {
        self.reconcile(app, Purpose::Apply, objects, None, options)
    }

    /// Says what [`apply`](Self::apply) would do, refusals included, and writes nothing.
    pub fn preview(&self, app: App, objects: Vec<Object>, dry_run: DryRun, options: Options) -> Run {
        self.reconcile(app, Purpose::Apply, objects, Some(dry_run), options)
    }

    /// Prunes every member of `app`, with no budget, and then its inventory.
    ///
    /// It succeeds for an app that does not exist, and fails if a member that is not marked to be kept remains.
    pub fn delete(&self, app: App, options: Options) -> Run {
        self.reconcile(app, Purpose::Delete, Vec::new(), None, options)
    }

    /// Says what [`delete`](Self::delete) would do, and writes nothing.
    pub fn preview_delete(&self, app: App, options: Options) -> Run {
        self.reconcile(app, Purpose::Delete, Vec::new(), Some(DryRun::Client), options)
    }

    /// Reports the readiness of each member of `app`: as it is now, or with [`Options::wait`] once it is settled.
    ///
    /// Members that are not ready are no error; see [`Report::is_ready`].
    pub fn status(&self, app: App, options: Options) -> Run {
        let span = tracing::info_span!("status", %app);
        Run::start(self, options, span, |session, options| async move {
            status::report(Scope { session: &session, app: &app, options: &options }).await
        })
    }

    fn reconcile(
        &self,
        app: App,
        purpose: Purpose,
        objects: Vec<Object>,
        dry_run: Option<DryRun>,
        options: Options,
    ) -> Run {
        let span = tracing::info_span!("run", %app, ?purpose, dry_run = dry_run.is_some());
        Run::start(self, options, span, move |session, options| async move {
            course::run(Scope { session: &session, app: &app, options: &options }, purpose, objects, dry_run)
                .await
        })
    }
}

/// A run under way, and the stream of its events. The stream ends when the run does.
///
/// Dropping it stops the run, which still records and unlocks for as long as the runtime lives.
#[derive(Debug)]
#[must_use = "dropping a run stops it"]
pub struct Run {
    events: mpsc::UnboundedReceiver<Event>,
    task: JoinHandle<Report>,
    stopper: Stopper,
    _stop_on_drop: DropGuard,
}

/// Stops a run from elsewhere.
#[derive(Clone, Debug)]
pub struct Stopper(CancellationToken);

impl Stopper {
    /// Lets the run start no more writes. It records what it did, unlocks and ends with [`Error::Stopped`].
    pub fn stop(&self) {
        self.0.cancel();
    }
}

impl Run {
    pub(crate) fn start<F>(
        cluster: &Cluster,
        options: Options,
        span: tracing::Span,
        work: impl FnOnce(Session, Options) -> F,
    ) -> Self
    where
        F: Future<Output = Result<(), Error>> + Send + 'static,
    {
        let (listener, events) = mpsc::unbounded_channel();
        let stop = CancellationToken::new();
        let session =
            Session::new(cluster, options.timeout).for_run(listener, stop.clone(), options.rehearsal);
        let work = Box::pin(work(session.clone(), options).instrument(span));
        let task = tokio::spawn(async move {
            let error = work.await.err();
            Report { error, ..session.take_report() }
        });
        Self { events, task, stopper: Stopper(stop.clone()), _stop_on_drop: stop.drop_guard() }
    }

    /// A handle that stops this run.
    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    /// Hands each remaining event to `listener`, and then gives the report.
    pub async fn follow(mut self, mut listener: impl FnMut(Event)) -> Report {
        while let Some(event) = self.next().await {
            listener(event);
        }
        let crashed = |error: tokio::task::JoinError| Report {
            error: Some(Error::Crashed(error.to_string())),
            ..Report::default()
        };
        (&mut self.task).await.unwrap_or_else(crashed)
    }

    /// Waits for the end, and gives the report.
    pub async fn finish(self) -> Report {
        self.follow(drop).await
    }
}

impl Stream for Run {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Event>> {
        self.events.poll_recv(context)
    }
}
