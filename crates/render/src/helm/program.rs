//! Rendering with `helm template`.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, LazyLock},
};

use moorline_helm::{Files, Major, Set, Values};
use moorline_manifest::{Findings, Object, Origin, Problem, Problems, to_yaml};
use regex::bytes::Regex;
use tempfile::TempDir;

use super::{Job, source, version};
use crate::{
    Capabilities, Revision, made_up,
    pipeline::{Built, blocking},
    program,
};

const MISSING: &str = "MOORLINE_HELM=program needs helm, version 3 or 4, which is not on PATH; \
    install it from https://helm.sh/docs/intro/install/";
const MAX_NESTING: usize = 8;
const DEBUG_ADVICE: &str = "Use --debug flag to render out invalid YAML";

/// The functions that use chance, the clock or the order of a map, and `tpl`, through which values can call them.
static VARYING: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r"(?x-u) \b(?: rand\w* | gen[A-Z]\w* | uuidv\w* | shuffle | htpasswd | bcrypt | encryptAES
        | now | ago | date\w* | htmlDate\w* | durationRound | keys | values | tpl )\b",
    )
    .ok()
});

pub(super) async fn render(job: &Arc<Job>, revision: &Revision) -> Result<Built, Problems> {
    if let Some(wanted) = job.context.options.helm
        && let Some(found) = version::ask(&job.context, &job.path).await?.filter(|found| *found != wanted)
    {
        let message = format!(
            "the chart is to be rendered as by Helm {wanted}, but the helm on PATH is version {found}"
        );
        return Err(job.context.problem(&job.path, message).into());
    }
    let (shared, asked) = (Arc::clone(job), revision.clone());
    let staged = Arc::new(blocking(move || Staged::new(shared, &asked)).await?);
    let mut built = if job.context.options.raw || !staged.may_vary {
        Built::from(staged.render().await?)
    } else {
        // What differs between two renders was made up at random.
        let (mut found, again) = tokio::try_join!(staged.render(), staged.render())?;
        let notices = made_up::mark(&mut found.items, &again.items);
        found.notices.extend(notices.into_iter().filter(|_| !revision.is_repeat && !revision.is_upgrade));
        found.into()
    };
    if job.context.options.skip_crds {
        let chart = job.context.origin(&job.path);
        let is_in_crds = |object: &mut Object| {
            let file = object.origin().file().strip_prefix(chart.file()).unwrap_or_default();
            file.split('/').find(|part| matches!(*part, "crds" | "templates")) == Some("crds")
        };
        built.left_out = built.objects.items.extract_if(.., is_in_crds).map(|crd| crd.id().clone()).collect();
    }
    built.remarks.unserved = job.unserved(&built.objects.items, revision);
    Ok(built)
}

/// Whether a template of the chart, or of a packed subchart, has `word` in an action.
fn mentions(files: &Files, word: &str, depth: usize) -> bool {
    let Ok(action) = Regex::new(&format!(r"(?-u)\{{\{{[^}}]*\b{word}\b")) else { return true };
    files.iter().any(|(path, content)| match path.ends_with(".tgz") {
        true => {
            depth == 0
                || Files::unpack(Origin::new(path), content)
                    .is_ok_and(|inner| mentions(&inner, word, depth - 1))
        }
        false => path.split('/').any(|name| name == "templates") && action.is_match(content),
    })
}

/// A copy of the chart and the values, so that Helm reads nothing that has not been checked, and no name of a file
/// can pass for a URL.
struct Staged {
    job: Arc<Job>,
    scratch: TempDir,
    arguments: Vec<String>,
    may_vary: bool,
}

impl Staged {
    fn new(job: Arc<Job>, revision: &Revision) -> Result<Self, Problems> {
        let files = source::files(&job.context, &job.path).map_err(|failure| failure.problems)?;
        if job.context.decryptor.has_opened_any() {
            let message = "the helm program would need what was decrypted on disk; only moorline's own renderer does without";
            return Err(job.context.problem(&job.path, message).into());
        }
        let sees_cluster = job.context.live.is_some() && !revision.is_blind;
        for (word, matters) in [("lookup", sees_cluster), (r"Release\.Revision", revision.number > 1)] {
            if matters && mentions(&files, word, MAX_NESTING) {
                let word = word.replace('\\', "");
                let message = format!(
                    "the chart uses {word}, which `helm template` cannot be told; only moorline's own renderer can"
                );
                return Err(job.context.problem(&job.path, message).into());
            }
        }
        let stage = || {
            let scratch = program::private_directory_in(&std::env::temp_dir())?;
            write_chart(&files, &scratch.path().join("chart"))?;
            write_values(&job, scratch.path()).map(|arguments| (scratch, arguments))
        };
        let (scratch, mut arguments) = stage().map_err(|error| {
            job.context.problem(&job.path, format_args!("cannot prepare the chart: {error}"))
        })?;
        arguments.extend(revision.is_upgrade.then(|| "--is-upgrade".to_owned()));
        let served = job.capabilities.iter().flat_map(|cluster| &cluster.api_versions);
        let served = served
            .filter(|served| !revision.unserved.contains(served))
            .chain(&job.context.options.api_versions);
        arguments.extend(served.map(|version| format!("--api-versions={version}")));
        let may_vary = files.iter().any(|(path, content)| {
            path.ends_with(".tgz")
                || path.split('/').any(|name| name == "templates")
                    && VARYING.as_ref().is_none_or(|it| it.is_match(content))
        });
        Ok(Self { job, scratch, arguments, may_vary })
    }

    async fn render(self: &Arc<Self>) -> Result<Findings<Object>, Problem> {
        let (context, job) = (&self.job.context, Arc::clone(&self.job));
        let origin = context.origin(&job.path);
        let command = self.command().ok_or_else(|| Problem::new(origin.clone(), MISSING))?;
        let tidy = move |said: &str| job.without_values(&said.replace(DEBUG_ADVICE, ""));
        let printed = program::run(context, command, &origin, tidy).await?;
        let staged = Arc::clone(self);
        let mut found = blocking(move || staged.objects(&printed.text)).await;
        found.notices.extend(printed.warnings);
        Ok(found)
    }

    fn command(&self) -> Option<Command> {
        let (context, scratch) = (&self.job.context, self.scratch.path());
        let mut command = version::find(context)?;
        command.current_dir(scratch).args(["template", "--include-crds"]);
        // Rendering needs no cluster and no plugin, so Helm is shown none.
        command.env("KUBECONFIG", scratch.join("none")).env("HELM_PLUGINS", scratch.join("none"));
        command.env_remove("HELM_DEBUG").arg(format!("--namespace={}", context.options.namespace));
        if context.root().is_some() {
            // A schema can refer to any file or URL.
            command.env("HOME", scratch).arg("--skip-schema-validation");
        }
        if let Some(Capabilities { kube_version, .. }) = &self.job.capabilities {
            command.arg(format!("--kube-version={kube_version}"));
        }
        command.args(&self.arguments).args(["--", &context.options.release, "./chart"]);
        Some(command)
    }

    /// Helm heads the output of each template with its path, which starts with the chart's name.
    fn objects(&self, output: &str) -> Findings<Object> {
        let Job { context, path: chart, .. } = &*self.job;
        let plain = self.job.reader();
        let reader = plain.clone().last_key_wins(true).map_lines(|_| None);
        let output = format!("\n{output}");
        let read = |(index, part): (usize, &str)| {
            let (source, text) =
                if index == 0 { ("", part) } else { part.split_once('\n').unwrap_or((part, "")) };
            let file = source.split_once('/').map_or_else(|| chart.clone(), |(_, path)| chart.join(path));
            reader.objects(format!("{text}\n"), &context.origin(&file))
        };
        self.job.post_render(output.split("\n---\n# Source: ").enumerate().map(read).collect(), &plain)
    }
}

fn write_chart(files: &Files, directory: &Path) -> io::Result<()> {
    files.iter().try_for_each(|(path, content)| {
        let target: PathBuf = directory.join(path);
        fs::create_dir_all(target.parent().unwrap_or(directory)).and_then(|()| fs::write(&target, content))
    })
}

/// Gives Helm's arguments.
fn write_values(job: &Job, scratch: &Path) -> io::Result<Vec<String>> {
    let most_documents = if job.context.options.helm == Some(Major::Three) { 1 } else { usize::MAX };
    let mut arguments = Vec::new();
    let by_file = |arguments: &mut Vec<String>, lead: String, content: &str| {
        let name = format!("values-{}", arguments.len());
        arguments.push(lead + &name);
        fs::write(scratch.join(name), content)
    };
    for values in &job.values {
        match values {
            Values::File(documents) => {
                for document in documents.iter().take(most_documents) {
                    by_file(&mut arguments, "--values=".into(), &to_yaml(&document.value))?;
                }
            }
            Values::Set(Set::File, pair) => {
                let (key, text) = pair.split_once('=').unwrap_or((pair, ""));
                by_file(&mut arguments, format!("--set-file={key}="), text)?;
            }
            Values::Set(kind, pairs) => arguments.push(format!("{}={pairs}", kind.flag())),
            _ => return Err(io::Error::other("the helm program takes no values of this kind")),
        }
    }
    Ok(arguments)
}
