//! Bounds on the memory that text may turn into. A few bytes can stand for a map, and an alias for much more.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;

/// Roughly what the smallest map that is not empty takes.
pub(super) const MAP_BYTES: usize = 640;
pub(super) const VALUE_BYTES: usize = 2 * size_of::<Value>();
/// What is kept about a document or an error.
pub(super) const RECORD_BYTES: usize = 512;
const TOTAL_BYTES: usize = 512 << 20;

/// How many documents a file, and how many items a List, may hold.
pub(super) const MAX_DOCUMENTS: usize = 250_000;

/// Bytes that are left to spend.
pub(super) struct Budget {
    left: AtomicUsize,
    refusal: &'static str,
}

impl Budget {
    /// For everything that is read.
    pub(super) fn total() -> Self {
        let refusal = "the input takes more than the limit of 512 MiB of memory; split the app";
        Self { left: TOTAL_BYTES.into(), refusal }
    }

    /// For the copies that the anchors and aliases of one file make.
    pub(super) fn for_aliases(file_size: usize) -> Self {
        let refusal = "aliases expand past the limit of 32 MiB, or 32 times the size of the file";
        Self { left: file_size.saturating_mul(32).max(32 << 20).into(), refusal }
    }

    /// Whether something has been refused.
    pub(super) fn is_spent(&self) -> bool {
        self.left.load(Ordering::Relaxed) == 0
    }

    /// After one refusal nothing more is granted, so that the rest of the input ends quickly.
    pub(super) fn spend(&self, bytes: usize) -> Result<(), &'static str> {
        let before =
            self.left.update(Ordering::Relaxed, Ordering::Relaxed, |left| left.saturating_sub(bytes));
        if bytes < before { Ok(()) } else { Err(self.refusal) }
    }
}

/// The budgets that one file is read under.
pub(super) struct Budgets<'a> {
    pub(super) total: &'a Budget,
    pub(super) aliases: Budget,
}

/// Roughly the memory that a copy of `value` takes, and how deeply it nests.
pub(super) fn measure(value: &Value) -> (usize, usize) {
    let add = |(bytes, height): (usize, usize), child| {
        let (child_bytes, child_height) = measure(child);
        (bytes + child_bytes, height.max(child_height + 1))
    };
    match value {
        Value::Array(items) => items.iter().fold((VALUE_BYTES, 1), add),
        Value::Object(fields) => {
            fields.values().fold((MAP_BYTES + fields.keys().map(String::len).sum::<usize>(), 1), add)
        }
        scalar => (VALUE_BYTES + scalar.as_str().map_or(0, str::len), 0),
    }
}

/// Roughly the memory that a JSON text will take, erring on the high side.
pub(super) fn estimate_json(text: &str) -> usize {
    let cost = |byte| match byte {
        b'{' => MAP_BYTES,
        b',' | b'[' => VALUE_BYTES,
        _ => 1,
    };
    text.bytes().map(cost).fold(RECORD_BYTES, usize::saturating_add)
}
