//! The limits on what templates may use. A few bytes of template can ask for any amount of time and memory.

use std::{
    cell::Cell,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use crate::{Error, ErrorKind, Result};

const MAX_STEPS: usize = 50_000_000;
/// For one string, and for all the output of a run.
pub(crate) const MAX_TEXT_BYTES: usize = 64 << 20;
const MAX_HELD_BYTES: usize = 256 << 20;
/// For templates that include each other, and for values within values.
const MAX_DEPTH: usize = 2000;
/// Going through so many bytes of text counts as one step.
const BYTES_PER_STEP: usize = 64;
const STEPS_BETWEEN_CHECKS: usize = 10_000;

thread_local! {
    /// The memory of the values that are alive on this thread. They cannot leave it.
    static HELD_BYTES: Cell<usize> = const { Cell::new(0) };
}

pub(crate) fn hold(bytes: usize) {
    HELD_BYTES.set(HELD_BYTES.get().saturating_add(bytes));
}

pub(crate) fn release(bytes: usize) {
    HELD_BYTES.set(HELD_BYTES.get().saturating_sub(bytes));
}

/// Memory that counts towards the limit until this is dropped.
#[derive(Default)]
pub(crate) struct Held(usize);

impl Held {
    pub(crate) fn add(&mut self, bytes: usize) {
        hold(bytes);
        self.0 += bytes;
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        release(self.0);
    }
}

/// Runs a step of a recursion, on a further piece of stack if this one is nearly used up.
pub(crate) fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    // Enough for any function that is called from there, such as the compiler of regular expressions.
    stacker::maybe_grow(512 << 10, 4 << 20, work)
}

/// Counts the work, memory and nesting of one run.
#[derive(Default)]
pub struct Meter {
    steps: Cell<usize>,
    next_check: Cell<usize>,
    depth: Cell<usize>,
    timer: Option<(Instant, Duration)>,
    is_cancelled: Arc<AtomicBool>,
}

impl Meter {
    /// A meter that also ends the run after `timeout`, or once the flag is set.
    pub fn with_timeout(timeout: Duration, is_cancelled: Arc<AtomicBool>) -> Self {
        Self { timer: Some((Instant::now(), timeout)), is_cancelled, ..Self::default() }
    }

    /// Counts work. A step is about as much as a call of a simple function.
    pub fn spend(&self, steps: usize) -> Result<()> {
        self.steps.set(self.steps.get().saturating_add(steps));
        if self.steps.get() >= self.next_check.get() {
            self.check_time()?;
        }
        self.reserve(0)
    }

    /// Counts the work of going through a text.
    pub fn scan(&self, bytes: usize) -> Result<()> {
        self.spend(1 + bytes / BYTES_PER_STEP)
    }

    /// Refuses, before it is taken, memory that would pass the limit.
    pub fn reserve(&self, bytes: usize) -> Result<()> {
        match HELD_BYTES.get().saturating_add(bytes) > MAX_HELD_BYTES {
            true => {
                Err(limit(format!("the values take more than the limit of {} MiB", MAX_HELD_BYTES >> 20)))
            }
            false => Ok(()),
        }
    }

    /// Refuses a text of this length, if it is too long.
    pub fn fit(&self, bytes: usize) -> Result<()> {
        match bytes > MAX_TEXT_BYTES {
            true => Err(limit(format!("the text is longer than the limit of {} MiB", MAX_TEXT_BYTES >> 20))),
            false => self.reserve(bytes),
        }
    }

    /// Does `work` one level further in.
    pub fn descend<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.spend(1)?;
        let depth = self.depth.get();
        if depth >= MAX_DEPTH {
            return Err(limit(format!(
                "templates or values nest deeper than the limit of {MAX_DEPTH} levels; does one contain itself?"
            )));
        }
        self.depth.set(depth + 1);
        let outcome = with_stack(work);
        self.depth.set(depth);
        outcome
    }

    #[cold]
    fn check_time(&self) -> Result<()> {
        if self.steps.get() > MAX_STEPS {
            return Err(limit(format!("this takes more than the limit of {MAX_STEPS} steps")));
        }
        if self.is_cancelled.load(Ordering::Relaxed) {
            return Err(limit("the render was cancelled".into()));
        }
        if let Some((_, timeout)) = self.timer.filter(|(started, timeout)| started.elapsed() >= *timeout) {
            return Err(limit(format!("this takes longer than the limit of {timeout:?}")));
        }
        self.next_check.set(self.steps.get() + STEPS_BETWEEN_CHECKS);
        Ok(())
    }
}

pub(crate) fn limit(message: String) -> Error {
    Error::new(ErrorKind::Limit, message)
}
