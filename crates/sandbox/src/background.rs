//! Work that goes on beside its owner.

use std::thread::{self, JoinHandle};

use tokio::sync::oneshot;

use crate::error::{During, Error};

/// Work on a thread and runtime of its own, which ends on drop.
///
/// The owner's runtime will not do: a test's ends with the test, and stalls while the test waits for a child.
#[derive(Debug)]
pub(crate) struct Background(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

impl Background {
    pub(crate) fn spawn(name: &str, work: impl Future<Output = ()> + Send + 'static) -> Result<Self, Error> {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().during("start a runtime")?;
        let (stop, stopped) = oneshot::channel();
        let thread = thread::Builder::new().name(name.to_owned()).spawn(move || {
            runtime.spawn(work);
            let _ = runtime.block_on(stopped);
        });
        Ok(Self(Some((stop, thread.during("start a thread")?))))
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
