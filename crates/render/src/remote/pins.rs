//! The lock that a render obeys, and what its sources have turned out to be.

use std::{collections::BTreeSet, sync::OnceLock};

use moorline_fetch::net::Lock;
use moorline_manifest::{Origin, Pin, Problem};
use parking_lot::Mutex;

use crate::{Locking, context::Context, walk::exists};

#[derive(Default)]
pub(crate) struct Pins {
    /// It is read only by a render that fetches, so no other depends on it.
    lock: OnceLock<Result<Option<(Origin, Lock)>, Problem>>,
    used: Mutex<BTreeSet<Pin>>,
}

impl Pins {
    /// What the lock has for a request. Nothing if it is to be resolved.
    pub(super) fn locked(&self, context: &Context, request: &Pin) -> Result<Option<Pin>, String> {
        let lock = self.lock.get_or_init(|| read(context)).as_ref().map_err(Problem::to_string)?;
        match lock.as_ref().map(|(origin, lock)| (origin, lock.find(request))) {
            Some((origin, None)) if context.options.locking == Locking::Obey => {
                Err(format!("{origin} does not have it; run `moorline lock`"))
            }
            found => Ok(found.and_then(|(_, pin)| pin.cloned())),
        }
    }

    pub(super) fn add(&self, pin: Pin) {
        self.used.lock().insert(pin);
    }

    pub(crate) fn used(&self) -> Vec<Pin> {
        self.used.lock().iter().cloned().collect()
    }
}

fn read(context: &Context) -> Result<Option<(Origin, Lock)>, Problem> {
    let file = context.options.lock.as_deref().filter(|_| context.options.locking != Locking::Update);
    let Some(file) = file else { return Ok(None) };
    let (origin, text) = context.read_input(file);
    match exists(&context.resolve(file)) {
        true => Lock::parse(&text?, &origin).map(|lock| Some((origin, lock))),
        false => Ok(None),
    }
}
