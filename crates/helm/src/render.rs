//! The steps of a render, in order.

use std::sync::Arc;

use moorline_gotemplate::{Map, Meter, Namespace, Run};
use moorline_manifest::{Findings, Object, ObjectId, Problem, Problems};

use crate::{
    Chance, Chart, ErrorKind, MadeUp, Request, Rolls,
    chart::{is_in_range, within},
    context::{self, Job, KubeVersion},
    error::{Error, Result},
    functions::{FUNCTIONS, NO_VALUE, Surroundings},
    manifests::{self, Manifest},
    readers::Readers,
    values::{self, Node, Rules, table_at},
};

/// Helm's own limit, which leaves room for what charts add to the name.
const MAX_RELEASE_NAME: usize = 53;

/// What a chart gives.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Rendering {
    /// Those of `crds/`, then the others by kind, then the hooks. Or else why the output is no objects.
    pub objects: Findings<Object>,
    /// What `crds/` holds, if the request skips that.
    pub skipped: Vec<ObjectId>,
    /// The text of `NOTES.txt`, which may hold any value.
    pub notes: String,
    /// What the templates made up.
    pub made_up: MadeUp,
}

impl Chart {
    /// Renders the chart, as `helm template --include-crds` does.
    pub fn render(&self, request: &Request) -> Result<Rendering> {
        let meter = Meter::with_timeout(request.timeout, Arc::clone(&request.is_cancelled));
        let kube_version = KubeVersion::of(request);
        let kube_version = kube_version.ok_or_else(|| {
            Error::invalid(&self.origin, "the version of Kubernetes has to be one such as 1.34 or v1.34.1")
        })?;
        self.check_fit(request, &kube_version)?;

        let rules = Rules { helm: request.helm, keeps_nulls: false, meter: &meter };
        let given = values::of_user(&request.values, request.helm, &meter)?;
        let root = Node::settle(self, &given, rules)?;
        // Templates change the values, so each pass has its own.
        let values =
            || rules.coalesce(&root, &given).map_err(|error| Error::of_template(&error, &self.origin));
        let crds = root.all().into_iter().map(|node| node.chart.crds());
        let (mut objects, skipped): (Findings<_>, _) = match request.skips_crds {
            true => {
                (Findings::default(), crds.flat_map(|crds| &crds.items).map(|crd| crd.id().clone()).collect())
            }
            false => (crds.cloned().collect(), Vec::new()),
        };
        let pass = |values: Map, rolls, wording| {
            let capabilities = context::capabilities(&kube_version, request, &objects.items);
            let jobs = context::jobs(&root, &values, capabilities, request);
            let (readers, lookup) = (Readers::new(wording), request.lookup.clone());
            run(&jobs, &Surroundings { helm: request.helm, values, readers, lookup }, rolls, &meter)
        };

        let first_values = values()?;
        let mut notices = check_schemas(&root, &first_values, request)?;
        notices.extend(
            self.metadata.is_deprecated.then(|| Problem::new(self.origin.clone(), "the chart is deprecated")),
        );
        let Pass { manifests, notes, made_up, has_used_wording } =
            pass(first_values, request.rolls.clone(), "the text is not valid")?;
        if has_used_wording {
            // If other words change nothing, neither would Go's.
            let (one, other) =
                (pass(values()?, Chance::Fixed.into(), "a")?, pass(values()?, Chance::Fixed.into(), "b c")?);
            let files =
                one.manifests.iter().zip(&other.manifests).find(|(one, other)| one.text != other.text);
            if files.is_some() || one.manifests.len() != other.manifests.len() {
                let what =
                    "an object holds the error of a text that could not be read, and Helm's wording of that";
                return Err(Error::unsupported(files.map_or(&self.origin, |(one, _)| &one.file), what));
            }
        }
        // Helm lets the last of two equal keys win, and charts rely on it.
        let reader = request.reader.clone().last_key_wins(true);
        objects.append(manifests::objects(&manifests, request.helm, &reader));
        objects.notices.splice(..0, notices);
        Ok(Rendering { objects, skipped, notes, made_up })
    }

    /// What Helm checks before it installs a chart.
    fn check_fit(&self, request: &Request, kube_version: &KubeVersion) -> Result<()> {
        let (metadata, file) = (&self.metadata, within(&self.origin, Self::FILE_NAME));
        let declared = metadata.dependencies.iter().flatten().map(|dependency| dependency.name.as_str());
        let missing: Vec<_> =
            declared.filter(|name| self.subcharts.iter().all(|it| it.metadata.name != *name)).collect();
        let (range, version) = (&metadata.kube_version, kube_version.normal());
        let message = if !matches!(&*metadata.api_version, "v1" | "v2") {
            return Err(Error::unsupported(
                &file,
                format_args!("a chart of the apiVersion {}", metadata.api_version),
            ));
        } else if metadata.is_library() {
            "a library chart cannot be installed; it only serves other charts".into()
        } else if !missing.is_empty() {
            format!("charts/ lacks the dependencies {}; run `helm dependency build`", missing.join(", "))
        } else if !range.is_empty() && !is_in_range(&version, range) {
            format!("the chart's kubeVersion asks for Kubernetes {range}, which {version} is not")
        } else if !is_release_name(&request.release.name) {
            format!(
                "the name of a release has to be a DNS name in lower case, of at most {MAX_RELEASE_NAME} characters"
            )
        } else {
            return Ok(());
        };
        Err(Error::invalid(&file, message))
    }
}

fn is_release_name(name: &str) -> bool {
    let is_inner = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let is_label =
        |label: &str| !label.is_empty() && label.trim_matches('-') == label && label.chars().all(is_inner);
    name.len() <= MAX_RELEASE_NAME && name.split('.').all(is_label)
}

/// Gives the notices.
fn check_schemas(root: &Node<'_>, values: &Map, request: &Request) -> Result<Vec<Problem>> {
    // Its own, so that a schema that takes too much does not fail the templates.
    let meter = &Meter::with_timeout(request.timeout, Arc::clone(&request.is_cancelled));
    let (mut found, mut open) = (Findings::default(), vec![(root, values.clone(), Vec::new())]);
    while let Some((node, values, keys)) = open.pop() {
        node.chart
            .schema
            .iter()
            .for_each(|schema| found.append(schema.check(&values, &keys, &request.values, meter)));
        for child in node.children.iter().rev() {
            open.extend(
                table_at(&values, &child.name).map(|own| (child, own, [&keys[..], &[&*child.name]].concat())),
            );
        }
    }
    match found.errors.is_empty() || request.is_schema_advisory {
        true => Ok([found.errors, found.notices].concat()),
        false => Err(Error { kind: ErrorKind::Invalid, problems: Problems(found.errors) }),
    }
}

/// What one run through all the templates gives.
struct Pass {
    /// In the order of their files' names.
    manifests: Vec<Manifest>,
    notes: String,
    made_up: MadeUp,
    has_used_wording: bool,
}

fn run(jobs: &[Job<'_>], host: &Surroundings, rolls: Rolls, meter: &Meter) -> Result<Pass> {
    let mut namespace = Namespace::default();
    for Job { name, template, .. } in jobs {
        namespace
            .add(name, template.parsed()?)
            .map_err(|error| Error::of_template(&error, &template.origin))?;
    }
    let run = Run::new(&namespace, &FUNCTIONS, meter).with_host(host).with_rolls(rolls);
    let mut outputs = Vec::new();
    for job in jobs.iter().filter(|job| !job.template.is_partial()) {
        let output = run
            .render(&job.name, job.dot())
            .map_err(|error| Error::of_template(&error, &job.template.origin))?;
        outputs.push((job, output));
    }
    outputs.sort_by_key(|(job, _)| &job.name);
    // Helm shows no subchart's notes.
    let notes = outputs.iter().find(|(job, _)| job.name.split('/').skip(1).eq(["templates", "NOTES.txt"]));
    let notes = notes.map(|(_, output)| String::from_utf8_lossy(output.text()).replace(NO_VALUE, ""));
    let mut manifests = Vec::new();
    for (job, output) in outputs.into_iter().filter(|(job, _)| !job.name.ends_with("NOTES.txt")) {
        manifests::split(output, &job.template.origin, host.helm, &mut manifests)?;
    }
    Ok(Pass {
        manifests,
        notes: notes.unwrap_or_default(),
        made_up: run.made_up(),
        has_used_wording: host.readers.has_used_wording.get(),
    })
}
