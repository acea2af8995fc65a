//! The first signal asks the command to stop, and the second ends the process.

use std::{
    io::{self, IsTerminal},
    process,
    sync::{Arc, OnceLock},
};

use futures::{StreamExt, stream};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::{
    error::Error,
    exit::Exit,
    output::{Console, Text, style},
};

/// Whether the process was asked to stop, and by which signal.
#[derive(Clone, Default)]
pub(crate) struct Signals {
    stop: CancellationToken,
    first: Arc<OnceLock<u8>>,
}

impl Signals {
    pub(crate) fn listen(console: &Console) -> io::Result<Self> {
        let mut kinds = vec![SignalKind::interrupt(), SignalKind::terminate()];
        // A handler would undo `nohup`, which always takes the terminal away.
        if io::stderr().is_terminal() {
            kinds.push(SignalKind::hangup());
        }
        let arrivals = kinds.into_iter().map(|kind| {
            let (mut signal, number) = (signal(kind)?, u8::try_from(kind.as_raw_value()).unwrap_or_default());
            Ok(stream::poll_fn(move |context| signal.poll_recv(context)).map(move |()| number))
        });
        let mut arrivals = stream::select_all(arrivals.collect::<io::Result<Vec<_>>>()?);

        let signals = Self::default();
        let (Self { stop, first }, console) = (signals.clone(), console.clone());
        tokio::spawn(async move {
            while let Some(number) = arrivals.next().await {
                if first.set(number).is_err() {
                    process::exit(Exit::Signal(number).code().into());
                }
                stop.cancel();
                // A full pipe must not keep the second signal from being heard.
                let (console, note) = (console.clone(), "stopping; a second signal exits at once");
                tokio::task::spawn_blocking(move || console.err(Text::line(style::WARNING, note)));
            }
        });
        Ok(signals)
    }

    /// Cancelled by the first signal.
    pub(crate) fn token(&self) -> CancellationToken {
        self.stop.clone()
    }

    /// The number of the first signal.
    pub(crate) fn received(&self) -> Option<u8> {
        self.first.get().copied()
    }

    /// Whatever goes wrong after a signal is put down to the signal.
    pub(crate) fn explain(&self, exit: Exit) -> Exit {
        self.received().filter(|_| exit != Exit::Success).map_or(exit, Exit::Signal)
    }

    /// The same for an error.
    pub(crate) fn blame(&self, error: Error) -> Error {
        Error { exit: self.explain(error.exit), ..error }
    }

    /// Awaits work that may be dropped half-way, unless a signal comes first.
    pub(crate) async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Error> {
        self.stop.run_until_cancelled(work).await.ok_or_else(|| Error::aborted("stopped"))
    }
}
