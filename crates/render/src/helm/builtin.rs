//! Rendering in process.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use moorline_helm::{Chance, Chart, Major, Rendering, Request};
use moorline_manifest::{Findings, Object, parallel};

use super::{Failure, Job, as_installed, generated, source, version};
use crate::pipeline::blocking;

type Outcome = Result<Rendering, Failure>;

/// Ends the renders on other threads when the future that awaits them is dropped.
#[derive(Default)]
struct Cancel(Arc<AtomicBool>);

impl Drop for Cancel {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

struct Renderer {
    chart: Arc<Chart>,
    request: Request,
}

pub(super) async fn render(job: &Arc<Job>) -> Result<Findings<Object>, Failure> {
    let (cancel, context) = (Cancel::default(), &job.context);
    let (shared, is_cancelled) = (Arc::clone(job), Arc::clone(&cancel.0));
    let renderer = Arc::new(blocking(move || Renderer::new(&shared, is_cancelled)).await?);

    let (helm, with_stand_ins) = match version::without_asking(context) {
        Some(helm) => (helm, None),
        None => {
            let shared = Arc::clone(&renderer);
            let both = blocking(move || {
                parallel::map(&[Major::Three, Major::Four], |it| shared.run(*it, Chance::Fixed))
            });
            let mut both = both.await.into_iter();
            let (three, four) = (both.next(), both.next());
            let differ = three.as_ref().zip(four.as_ref()).is_some_and(|(three, four)| !agree(three, four));
            match if differ { version::ask(context, &job.path).await? } else { None } {
                Some(Major::Three) => (Major::Three, three),
                _ => (Major::Four, four),
            }
        }
    };
    let is_raw = context.options.raw;
    blocking(move || renderer.finish(helm, with_stand_ins, is_raw)).await
}

fn agree(three: &Outcome, four: &Outcome) -> bool {
    match (three, four) {
        (Ok(Rendering { objects: three, .. }), Ok(Rendering { objects: four, .. })) => {
            three.errors.is_empty() == four.errors.is_empty()
                && three.items.iter().map(Object::value).eq(four.items.iter().map(Object::value))
        }
        (Err(three), Err(four)) => three.kind == four.kind,
        _ => false,
    }
}

impl Renderer {
    fn new(job: &Job, is_cancelled: Arc<AtomicBool>) -> Result<Self, Failure> {
        let (context, options) = (&job.context, &job.context.options);
        let load = || Ok(Arc::new(Chart::load(source::files(context, &job.path)?)?));
        let chart = context.bases.chart(&job.path, context.root(), load)?;

        let mut request = Request::default();
        request.release.name.clone_from(&options.release);
        request.release.namespace.clone_from(&options.namespace);
        request.values.clone_from(&job.values);
        request.kube_version = job.capabilities.as_ref().map(|cluster| cluster.kube_version.clone());
        request.api_versions =
            job.capabilities.iter().flat_map(|cluster| cluster.api_versions.clone()).collect();
        // An app that the daemon has been applying must not stop because its schema is now read.
        request.is_schema_advisory = context.root().is_some();
        (request.reader, request.timeout, request.is_cancelled) =
            (context.reader(), options.timeout, is_cancelled);
        Ok(Self { chart, request })
    }

    fn run(&self, helm: Major, chance: Chance) -> Outcome {
        let mut request = self.request.clone();
        (request.helm, request.chance) = (helm, chance);
        let mut rendering = self.chart.render(&request)?;
        rendering.objects = as_installed(rendering.objects);
        Ok(rendering)
    }

    /// A render with stand-ins is the result if it needed none. Otherwise it shows which fields were made up.
    fn finish(
        &self,
        helm: Major,
        with_stand_ins: Option<Outcome>,
        is_raw: bool,
    ) -> Result<Findings<Object>, Failure> {
        let twin = match with_stand_ins {
            Some(Ok(rendering)) if !rendering.has_made_up => return Ok(rendering.objects),
            twin => twin,
        };
        let Rendering { objects: mut found, has_made_up, .. } = self.run(helm, Chance::Real)?;
        if has_made_up && !is_raw && found.errors.is_empty() {
            let twin = twin.unwrap_or_else(|| self.run(helm, Chance::Fixed));
            let twin = twin.ok().filter(|twin| twin.objects.errors.is_empty());
            let twin = twin.map_or_else(|| self.run(helm, Chance::Real), Ok)?;
            found.notices.extend(generated::mark(&mut found.items, &twin.objects.items));
        }
        Ok(found)
    }
}
