//! What the controller remembers of a claim between reconciles. None of it is needed after a restart.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use futures::{StreamExt, channel::mpsc};
use kube::{api::ObjectMeta, runtime::reflector::ObjectRef};
use moorline_app::Rendered;
use moorline_engine::{App, Charts, Cluster, ObjectId};
use moorline_manifest::{Object, Origin};
use moorline_render::Query;
use parking_lot::Mutex;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{claims::Watched, metrics::Counted, reconcile::Inheritance};

/// The least time between two looks at a claim whose children's status keeps moving.
const STATUS_PACE: Duration = Duration::from_secs(1);

/// Asks for a reconcile of one claim.
pub(super) struct Wake {
    reference: ObjectRef<Watched>,
    queue: mpsc::UnboundedSender<ObjectRef<Watched>>,
    /// Tells the reconcile under way that a newer one waits.
    outdated: Mutex<CancellationToken>,
    /// Whether the status of any child says something about its readiness.
    pub(super) has_signals: AtomicBool,
    /// How many children have been changed or deleted since the last run began.
    pub(super) drifted: AtomicUsize,
}

impl Wake {
    /// Ends the reconcile under way, which may be waiting for a child that will never be ready.
    pub(super) fn now(&self) {
        self.outdated.lock().cancel();
        self.next();
    }

    fn next(&self) {
        // The queue closes only when the worker stops.
        self.queue.unbounded_send(self.reference.clone()).ok();
    }

    /// A token for a reconcile that is about to read the claim.
    pub(super) fn begin(&self, stop: &CancellationToken) -> CancellationToken {
        let token = stop.child_token();
        *self.outdated.lock() = token.clone();
        token
    }
}

pub(super) struct Tracked {
    pub(super) wake: Arc<Wake>,
    pub(super) memory: Mutex<Memory>,
}

#[derive(Default)]
pub(super) struct Memory {
    edits: Option<u64>,
    drift: Option<AbortOnDropHandle<()>>,
    pub(super) rendered: Option<Rendering>,
    pub(super) failures: u32,
    pub(super) counted: Option<Counted>,
    /// The garbage collector removes the `orphan` finalizer, often before a reconcile sees it.
    pub(super) was_orphaning: bool,
    pub(super) inheritance: Inheritance,
}

impl Tracked {
    pub(super) fn new(
        reference: ObjectRef<Watched>,
        queue: mpsc::UnboundedSender<ObjectRef<Watched>>,
    ) -> Arc<Self> {
        let wake = Wake {
            reference,
            queue,
            outdated: Mutex::default(),
            has_signals: true.into(),
            drifted: 0.into(),
        };
        Arc::new(Self { wake: Arc::new(wake), memory: Mutex::default() })
    }

    pub(super) fn reference(&self) -> &ObjectRef<Watched> {
        &self.wake.reference
    }

    /// Wakes the claim unless the change is of the kind that the controller itself makes.
    pub(super) fn see(&self, metadata: &ObjectMeta) {
        let mut hasher = DefaultHasher::new();
        (metadata.generation, &metadata.labels, &metadata.annotations, metadata.deletion_timestamp.is_some())
            .hash(&mut hasher);
        let mut memory = self.memory.lock();
        memory.was_orphaning |= metadata.deletion_timestamp.is_some()
            && metadata.finalizers.iter().flatten().any(|name| name == "orphan");
        if memory.edits.replace(hasher.finish()) != Some(hasher.finish()) {
            self.wake.now();
        }
    }

    /// Wakes the claim whenever someone changes one of its children, until [`Self::let_go`].
    pub(super) fn watch_children(&self, cluster: &Cluster, app: &App) {
        self.memory.lock().drift.get_or_insert_with(|| {
            let (mut changes, wake) = (cluster.drift_and_status(app.clone()), Arc::clone(&self.wake));
            AbortOnDropHandle::new(tokio::spawn(async move {
                while let Some(change) = changes.next().await {
                    if !change.objects.is_empty() {
                        wake.drifted.fetch_add(change.objects.len(), Ordering::Relaxed);
                        wake.now();
                    } else if wake.has_signals.load(Ordering::Relaxed) {
                        wake.next();
                        tokio::time::sleep(STATUS_PACE).await;
                    }
                }
            }))
        });
    }

    pub(super) fn let_go(&self) {
        let mut memory = self.memory.lock();
        (memory.drift, memory.rendered, memory.counted) = (None, None, None);
    }
}

/// The children of a claim as text, which takes a fraction of their memory. Repairing drift and following
/// readiness thus start no program.
pub(super) struct Rendering {
    /// A digest of the claim and of its stack.
    input: String,
    children: Vec<(Origin, Box<str>)>,
    left_out: Vec<ObjectId>,
    charts: Charts,
    reads: Vec<(Query, String)>,
}

impl Rendering {
    pub(super) fn new(input: String, rendered: &Rendered) -> Self {
        let children =
            rendered.objects.iter().map(|child| (child.origin().clone(), child.value().to_string().into()));
        Self {
            input,
            children: children.collect(),
            left_out: rendered.left_out.clone(),
            charts: rendered.charts.repeated(),
            reads: rendered.reads.clone(),
        }
    }

    pub(super) fn has_chart(&self) -> bool {
        self.charts.release.is_some()
    }

    pub(super) fn children_for(&self, input: &str) -> Option<Rendered> {
        let revive = |(origin, text): &(Origin, Box<str>)| {
            Object::new(serde_json::from_str(text).ok()?, origin.clone()).ok()
        };
        let mut rendered = Rendered::default();
        rendered.objects =
            (self.input == input).then(|| self.children.iter().map(revive).collect::<Option<_>>())??;
        (rendered.left_out, rendered.charts) = (self.left_out.clone(), self.charts.clone());
        rendered.reads.clone_from(&self.reads);
        Some(rendered)
    }
}
