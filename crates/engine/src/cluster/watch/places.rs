//! Where a type is watched: in each namespace that needs it or, once those are many, in the whole cluster.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use tokio::time::Instant;

/// Past this many namespaces, one watch on the whole cluster serves the rest.
const NARROW_WATCHES: usize = 4;
pub(super) const EVERYWHERE: &str = "";
/// How long a watch that the server refused is not asked for again.
const REFUSAL_STANDS: Duration = Duration::from_secs(60);

/// The watches on one topic, by namespace. Each runs for as long as someone else holds it.
pub(super) struct Places<W> {
    running: HashMap<String, Weak<W>>,
    refused: HashMap<String, Instant>,
}

impl<W> Default for Places<W> {
    fn default() -> Self {
        Self { running: HashMap::new(), refused: HashMap::new() }
    }
}

impl<W> Places<W> {
    /// Those that cover a namespace, the widest first.
    pub(super) fn covering(&self, namespace: &str) -> impl Iterator<Item = Arc<W>> {
        [EVERYWHERE, namespace].into_iter().filter_map(|place| self.running.get(place)?.upgrade())
    }

    /// Where to start a watch that covers a namespace. Nothing if the server has refused both ways.
    pub(super) fn choose<'a>(&mut self, namespace: &'a str) -> Option<&'a str> {
        self.running.retain(|_, watch| watch.strong_count() > 0);
        self.refused.retain(|_, since| since.elapsed() < REFUSAL_STANDS);
        let wide = (self.running.len() >= NARROW_WATCHES).then_some(EVERYWHERE);
        wide.into_iter().chain([namespace]).find(|place| !self.refused.contains_key(*place))
    }

    pub(super) fn insert(&mut self, place: &str, watch: &Arc<W>) {
        self.running.insert(place.to_owned(), Arc::downgrade(watch));
    }

    pub(super) fn note_refusal(&mut self, place: &str) {
        self.refused.insert(place.to_owned(), Instant::now());
    }
}
