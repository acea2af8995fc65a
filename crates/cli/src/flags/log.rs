//! The log of what happens inside.

use std::io;

use tracing_subscriber::EnvFilter;

use crate::error::Error;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct LogFlags {
    /// What to log to standard error: a level such as `debug`, or a filter such as `moorline_engine=trace`
    #[arg(long, global = true, env = "MOORLINE_LOG", value_name = "FILTER")]
    log_level: Option<String>,
    /// The form of the log
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl LogFlags {
    /// Starts logging, if the flags or the command's `default` ask for it.
    pub(crate) fn install(&self, default: Option<&str>) -> Result<(), Error> {
        let Some(filter) = self.log_level.as_deref().filter(|filter| !filter.is_empty()).or(default) else {
            return Ok(());
        };
        // kube quotes the bodies that it cannot read, and a body may be a Secret.
        let filter = EnvFilter::try_new(format!("{filter},kube_client=off")).map_err(|cause| {
            Error::usage(format!("--log-level {filter:?} cannot be read: {cause}"))
                .help("give one of error, warn, info, debug and trace")
        })?;
        let log = tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_writer(io::stderr)
            .log_internal_errors(false);
        let installed = match self.log_format {
            LogFormat::Text => log
                .with_ansi(anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never)
                .try_init(),
            LogFormat::Json => log.json().flatten_event(true).try_init(),
        };
        installed.map_err(|cause| Error::aborted(format!("cannot start the log: {cause}")))
    }
}
