use tokio::sync::watch;

use crate::testing::PATIENCE;

/// Holds requests until a test lets them go. Its clones are the same gate.
#[derive(Clone, Debug, Default)]
pub struct Gate {
    reached: watch::Sender<bool>,
    open: watch::Sender<bool>,
}

impl Gate {
    /// A closed gate.
    pub fn new() -> Self {
        Self::default()
    }

    /// Waits until a request has come to the gate, and panics after [`PATIENCE`].
    pub async fn reached(&self) {
        tokio::time::timeout(PATIENCE, raised(&self.reached)).await.expect("a request at the gate");
    }

    /// Lets go of the requests that wait, and of all later ones.
    pub fn open(&self) {
        self.open.send_replace(true);
    }

    pub(super) fn mark_reached(&self) {
        self.reached.send_replace(true);
    }

    pub(super) async fn pass(&self) {
        self.mark_reached();
        raised(&self.open).await;
    }
}

async fn raised(flag: &watch::Sender<bool>) {
    let _ = flag.subscribe().wait_for(|raised| *raised).await;
}
