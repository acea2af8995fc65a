//! Custom objects that have no rule of their own.

use serde_json::Value;

use crate::{
    Readiness,
    signal::Signal,
    view::{Condition, View},
};

pub(crate) fn judge(view: View<'_>, signal: &Signal) -> Readiness {
    let failure = view.failure("failureReason", "failureMessage");
    if let Some(why) = failure.or_else(|| view.when_true("Stalled").map(Condition::describe)) {
        return Readiness::Failed(why);
    }
    if let Some(reconciling) = view.when_true("Reconciling") {
        return Readiness::Pending(reconciling.describe());
    }
    match signal {
        Signal::Unpromised | Signal::NoStatus => volunteered(view),
        _ if !view.has_status() => Readiness::Pending("no status yet; is its controller running?".into()),
        Signal::Flag(pointer) => flag(view, pointer),
        Signal::Condition(kind) => Readiness::unless(view.awaits(kind)),
        Signal::Replicas(pointer) => replicas(view, pointer),
    }
}

/// With no promise there is nothing to wait for, but what a controller does say is believed.
fn volunteered(view: View<'_>) -> Readiness {
    if view.status["ready"].is_boolean() {
        flag(view, "/ready")
    } else if view.reports("Ready") {
        Readiness::unless(view.awaits("Ready"))
    } else {
        Readiness::Accepted
    }
}

fn flag(view: View<'_>, pointer: &str) -> Readiness {
    let is_set = view.status.pointer(pointer).is_some_and(|flag| flag == true);
    // A flag often stays set through a later change; a condition beside it knows better.
    let objection = view.reports("Ready").then(|| view.awaits("Ready")).flatten();
    Readiness::unless(
        objection.or_else(|| (!is_set).then(|| format!("status{} is not true", pointer.replace('/', ".")))),
    )
}

fn replicas(view: View<'_>, wanted: &str) -> Readiness {
    let wanted = view.object.pointer(wanted).and_then(Value::as_i64);
    let wanted = wanted.unwrap_or_else(|| view.status["replicas"].as_i64().unwrap_or(1));
    let reports_updates = view.status["updatedReplicas"].is_i64();
    Readiness::unless(
        view.short_of(wanted, "readyReplicas", "replicas ready").or_else(|| {
            view.short_of(wanted, "updatedReplicas", "replicas updated").filter(|_| reports_updates)
        }),
    )
}
