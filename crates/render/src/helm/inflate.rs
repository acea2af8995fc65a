//! The charts of a kustomization's `helmCharts`, which see what `helm template` shows them.

use std::{
    cell::RefCell,
    sync::{Arc, OnceLock, atomic::AtomicBool},
};

use moorline_helm::{MadeUp, Major, Rolls, Values};
use moorline_kustomize::Chart;
use moorline_manifest::{Document, Meta, Object, Problem, Problems, hook};

use super::{Failure, Job, as_installed, patches::as_document, values, version};
use crate::{context::Context, live::wait_for};

/// Renders the charts of one build.
pub(crate) struct Inflater {
    context: Arc<Context>,
    rolls: Rolls,
    pub(crate) made_up: RefCell<MadeUp>,
    pub(crate) notices: RefCell<Vec<Problem>>,
}

impl Inflater {
    pub(crate) fn new(context: &Arc<Context>, rolls: Rolls) -> Self {
        Self { context: Arc::clone(context), rolls, made_up: RefCell::default(), notices: RefCell::default() }
    }

    pub(crate) fn inflate(&self, chart: &Chart) -> Result<Vec<Document>, Problems> {
        if let Some(fault) = chart.values.iter().flatten().find_map(values::fault) {
            return Err(fault.into());
        }
        let job = Job {
            context: match &chart.remote_parent {
                Some(name) => self.context.within(&chart.path.with_file_name(""), name),
                None => Arc::clone(&self.context),
            },
            path: chart.path.clone(),
            chart: OnceLock::new(),
            values: chart.values.iter().cloned().map(Values::File).collect(),
            patches: Vec::new(),
            capabilities: None,
            // The build counts the objects.
            was_rendered: AtomicBool::new(true),
        };
        let mut objects = self.render(&job, chart).map_err(|failure| job.explain(failure))?;
        let is_test =
            |object: &Object| ["test", "test-success"].iter().any(|it| hook::lists(object, hook::HELM, it));
        objects.retain(|object| {
            !(chart.skips_hooks && object.annotation(hook::HELM).is_some()
                || chart.skips_tests && is_test(object))
        });
        Ok(objects.into_iter().map(as_document).collect())
    }

    fn render(&self, job: &Job, chart: &Chart) -> Result<Vec<Object>, Failure> {
        let mut request = job.request();
        request.helm = self.helm(job)?;
        request.release.name.clone_from(&chart.release);
        request
            .release
            .namespace
            .clone_from(chart.namespace.as_ref().unwrap_or(&self.context.options.namespace));
        (request.kube_version, request.api_versions) =
            (chart.kube_version.clone(), chart.api_versions.clone());
        (request.skips_crds, request.reader, request.rolls) =
            (!chart.includes_crds, job.reader(), self.rolls.clone());
        // The texts are those of all charts, one after the other.
        request.rolls.texts.drain(..self.made_up.borrow().texts.len().min(self.rolls.texts.len()));

        let rendering = job.load()?.render(&request)?;
        self.made_up.borrow_mut().append(rendering.made_up);
        let mut found = as_installed(rendering.objects);
        self.notices.borrow_mut().append(&mut found.notices);
        found.into_result().map_err(|problems| Failure { kind: moorline_helm::ErrorKind::Invalid, problems })
    }

    fn helm(&self, job: &Job) -> Result<Major, Problem> {
        if let Some(helm) = version::without_asking(&self.context) {
            return Ok(helm);
        }
        let (context, path) = (Arc::clone(&self.context), job.path.clone());
        let asked = wait_for(&self.context.runtime, async move { version::ask(&context, &path).await });
        Ok(asked.transpose()?.flatten().unwrap_or_default())
    }
}
