//! Which cluster, and as whom.

use std::{path::PathBuf, time::Duration};

use moorline_engine::connect::{self, Connection};

use crate::error::Error;

/// As in kubectl, these may stand before the command or after it.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Cluster", about = None, long_about = None)]
pub(crate) struct ConnectionFlags {
    /// The kubeconfig to read, in place of KUBECONFIG and ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context to use, in place of the current one
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The namespace of objects that name none [default: the context's]
    #[arg(short, long, global = true, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub(crate) namespace: Option<String>,
    /// The user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    impersonate: Option<String>,
    /// A group to impersonate; repeatable
    #[arg(long = "as-group", global = true, value_name = "GROUP")]
    impersonate_groups: Vec<String>,
}

impl ConnectionFlags {
    pub(crate) fn options(&self) -> connect::Options {
        let mut options = connect::Options::default();
        options.kubeconfig.clone_from(&self.kubeconfig);
        options.context.clone_from(&self.context);
        options.impersonate.clone_from(&self.impersonate);
        options.impersonate_groups.clone_from(&self.impersonate_groups);
        options
    }

    /// A credential plugin gets no longer than the command's `--timeout`.
    pub(crate) fn options_within(&self, timeout: Option<Duration>) -> connect::Options {
        let mut options = self.options();
        options.plugin_timeout = timeout;
        options
    }

    pub(crate) async fn open_within(&self, timeout: Duration) -> Result<Connection, Error> {
        Ok(Connection::open(&self.options_within(Some(timeout))).await?)
    }

    pub(crate) async fn open(&self) -> Result<Connection, Error> {
        Ok(Connection::open(&self.options()).await?)
    }
}
