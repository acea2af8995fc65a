//! Getting bytes from elsewhere: git, chart repositories, OCI registries and child programs, with no credential in
//! any message.

mod address;
pub mod git;
#[cfg(feature = "net")]
pub mod net;
pub mod process;

pub use address::{Address, is_loopback, without_credentials};

/// Keeps file access and parsing off the threads that serve a daemon's page, its probes and its locks.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(outcome) => outcome,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this future.
        Err(Err(_)) => std::future::pending().await,
    }
}
