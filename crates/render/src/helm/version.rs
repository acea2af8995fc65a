//! Which Helm to render as.
//!
//! Charts used to be rendered by the `helm` on `PATH`, and nobody's objects may change by an upgrade of moorline. So
//! that program's version is the default. Asking it takes longer than a render, so it is asked only where it matters.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::Command,
    time::SystemTime,
};

use moorline_helm::Major;
use moorline_manifest::{Problem, Remedy, Setting};
use parking_lot::Mutex;

use crate::{context::Context, process, program};

/// A program, and when it was installed.
type Key = (PathBuf, Option<SystemTime>);

static ANSWERS: Mutex<BTreeMap<Key, Option<Major>>> = Mutex::new(BTreeMap::new());

pub(super) fn find(context: &Context) -> Option<Command> {
    program::command(context, "helm")
}

fn key(helm: &Command) -> Key {
    let path = Path::new(helm.get_program());
    (path.to_owned(), path.metadata().and_then(|metadata| metadata.modified()).ok())
}

/// Nothing if only the program can say.
pub(super) fn without_asking(context: &Context) -> Option<Major> {
    context.options.helm.or_else(|| match find(context) {
        Some(helm) => ANSWERS.lock().get(&key(&helm)).map(|answer| answer.unwrap_or_default()),
        None => Some(Major::default()),
    })
}

/// The program's version. Nothing if there is no program, or it is no Helm that could have rendered a chart.
pub(super) async fn ask(context: &Context, chart: &Path) -> Result<Option<Major>, Problem> {
    let Some(mut helm) = find(context) else { return Ok(None) };
    let key = key(&helm);
    if let Some(answer) = ANSWERS.lock().get(&key) {
        return Ok(*answer);
    }
    helm.args(["version", "--short"]).env("KUBECONFIG", "/dev/null").env("HELM_PLUGINS", "/dev/null");
    // A program that fails or hangs may answer next time, and the objects must not change in between.
    let output =
        process::run(helm, context.options.timeout).await.ok().filter(|output| output.status.success());
    let output = output.ok_or_else(|| {
        let message = "Helm 3 and 4 give different objects, and the helm on PATH does not say which it is";
        context.problem(chart, message).with_remedy(Remedy::new("; choose with", Setting::HelmVersion))
    })?;
    let text = String::from_utf8_lossy(&output.stdout);
    let answer = text.split('v').skip(1).find_map(|version| version.split_once('.')?.0.parse().ok());
    ANSWERS.lock().insert(key, answer);
    Ok(answer)
}
