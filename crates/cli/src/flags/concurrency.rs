//! How hard a cluster is driven.

use std::num::NonZeroUsize;

#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct ConcurrencyFlag {
    /// Fix the number of requests in flight [default: 32 at the server at once, and on a slow link more, up
    /// to 128 in all]. They go over HTTP/2 unless DISABLE_HTTP2 is set and not empty, as for kubectl
    #[arg(long, value_name = "N", value_parser = count)]
    concurrency: Option<NonZeroUsize>,
}

impl ConcurrencyFlag {
    pub(crate) fn get(&self) -> Option<NonZeroUsize> {
        self.concurrency
    }
}

fn count(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().map_err(|_| "give a whole number, 1 or more")
}
