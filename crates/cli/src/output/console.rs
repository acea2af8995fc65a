//! The two output streams, shared with the progress display.

use std::{
    io::{self, ErrorKind, Write},
    sync::Arc,
    time::Duration,
};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use parking_lot::Mutex;

use super::Text;

/// The way to standard output and standard error. Clones share everything.
///
/// A failed write never interrupts a command: a run must not stop half-way because `head` has seen enough.
#[derive(Clone)]
pub(crate) struct Console {
    bars: MultiProgress,
    failure: Arc<Mutex<Option<io::Error>>>,
}

impl Console {
    pub(crate) fn new(color: clap::ColorChoice) -> Self {
        match color {
            clap::ColorChoice::Auto => {}
            clap::ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
            clap::ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
        }
        Self { bars: MultiProgress::new(), failure: Arc::default() }
    }

    /// Prints a result for people.
    pub(crate) fn out(&self, text: Text) {
        self.write_result(anstream::stdout(), text.as_str());
    }

    /// Prints a result that its own format has escaped, such as YAML, byte for byte.
    pub(crate) fn data(&self, data: &str) {
        self.write_result(io::stdout(), data);
    }

    /// Prints progress, a warning or an error.
    pub(crate) fn err(&self, text: Text) {
        // There is nowhere left to report a failure.
        self.bars.suspend(|| anstream::stderr().write_all(text.as_str().as_bytes())).ok();
    }

    /// Whether standard error is a terminal that can redraw.
    pub(crate) fn is_live(&self) -> bool {
        !self.bars.is_hidden()
    }

    /// A progress display that stays below all that is printed, until it is dropped.
    pub(super) fn bar(&self, template: &str) -> ProgressBar {
        let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = self.bars.add(ProgressBar::no_length().with_style(style.progress_chars("=> ")));
        bar.enable_steady_tick(Duration::from_millis(100));
        bar
    }

    /// Why some of the result was lost, unless its reader had gone.
    pub(crate) fn take_failure(&self) -> Option<io::Error> {
        self.failure.lock().take()
    }

    fn write_result(&self, mut stream: impl Write, content: &str) {
        let written =
            self.bars.suspend(|| stream.write_all(content.as_bytes()).and_then(|()| stream.flush()));
        if let Some(cause) = written.err().filter(|cause| cause.kind() != ErrorKind::BrokenPipe) {
            self.failure.lock().get_or_insert(cause);
        }
    }
}
