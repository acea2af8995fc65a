//! Which revision of an app's charts a run is for.

use std::{collections::BTreeSet, sync::Arc};

use moorline_engine::{Charts, HelmRelease, Object, ObjectId, Past, Release, Survey};
use moorline_render::{Error, Input, Options, Rendered, Revision, Values, api_versions_of};

use crate::import_check::Differences;

/// Renders charts as `helm upgrade --install` would, but makes a new revision only if something has changed.
pub(crate) struct Succession<'a> {
    pub(crate) input: &'a Input,
    pub(crate) survey: &'a Survey,
    pub(crate) options: &'a Options,
    /// There is to be a new revision whatever has changed.
    pub(crate) is_forced: bool,
}

impl Succession<'_> {
    pub(crate) async fn render(&self) -> Result<(Rendered, Charts), Error> {
        let past = match self.survey.past().await {
            Ok(past) => past,
            // The run reports it as it would for any input, and other apps need to know these objects.
            Err(error) => return Ok((self.input.render(&blind()).await?, Charts::unfounded(error))),
        };
        match (&past.release, &past.helm) {
            (Some(release), _) => self.after_own(&past, release).await,
            (None, Some(helm)) => self.after_helm(&past, helm).await,
            (None, None) if past.is_installed => self.after_unknown(&past).await,
            (None, None) => self.new_revision(&past, Revision::default()).await,
        }
    }

    async fn after_own(&self, past: &Past, release: &Release) -> Result<(Rendered, Charts), Error> {
        if let Some(again) = self.try_render(&Revision::repeating(release)).await?
            && Release::new(release.revision, release.is_upgrade, &again.objects).digest == release.digest
            // After a rollback the cluster holds another revision, so it says nothing of this one.
            && (past.is_rolled_back || self.is_unchanged_in_secrets(&again).await? && !self.has_missed_drift(past, release, &again).await?)
        {
            return Ok(with_state(past, again, Some(release.clone()), Some(false)));
        }
        let mut next = following(release.revision, past.is_installed);
        next.names.clone_from(&release.names);
        self.new_revision(past, next).await
    }

    async fn after_helm(&self, past: &Past, helm: &HelmRelease) -> Result<(Rendered, Charts), Error> {
        let mut seen_now = Revision::default();
        (seen_now.number, seen_now.is_upgrade, seen_now.is_repeat) = (helm.revision, helm.revision > 1, true);
        // An install saw none of its own objects.
        let mut seen_then = seen_now.clone();
        seen_then.absent =
            helm.objects.iter().map(|object| placed(object.id(), &self.options.namespace)).collect();
        seen_then.unserved = helm.objects.iter().flat_map(api_versions_of).collect();

        let mut closest = None::<Differences>;
        for revision in [Some(seen_now), (helm.revision == 1).then_some(seen_then)].into_iter().flatten() {
            let Some(again) = self.try_render(&revision).await? else { continue };
            let differences = Differences::between(&helm.objects, &again.objects, &self.options.namespace);
            if differences.is_empty() && helm.is_deployed {
                let release = state_of(&revision, &again);
                return Ok(with_state(past, again, Some(release), Some(false)));
            }
            closest = closest.into_iter().chain([differences]).min_by_key(Differences::len);
        }
        let (mut rendered, charts) = self.new_revision(past, following(helm.revision, true)).await?;
        let mut differences = Differences::between(&helm.objects, &rendered.objects, &self.options.namespace);
        // What only differs by the number of the revision is no news.
        if let Some(closest) = closest {
            differences.keep_only(&closest);
        }
        let has_values = self.options.values.iter().any(|values| matches!(values, Values::File(_)));
        rendered.notices.splice(..0, differences.warning(helm, &self.options.release, has_values));
        Ok((rendered, charts))
    }

    /// For an app that release 0.1.0 or another tool has written, or that had no chart so far.
    async fn after_unknown(&self, past: &Past) -> Result<(Rendered, Charts), Error> {
        let as_then = match self.input.render(&blind()).await {
            Err(Error::Input { .. }) => None,
            rendered => Some(rendered?),
        };
        if let Some(as_then) = as_then {
            let own: BTreeSet<_> = as_then.charts.objects.iter().collect();
            if past.has_members() && !own.is_empty() && !own.iter().any(|id| self.survey.is_member(past, id))
            {
                return self.new_revision(past, Revision::default()).await;
            }
            // Until something changes, the objects stay exactly as they are.
            if !self.is_forced
                && !as_then.charts.has_missed_something
                && self.survey.is_as_applied(past, &as_then.objects)
                && self.is_unchanged_in_secrets(&as_then).await?
            {
                return Ok(with_state(past, as_then, None, None));
            }
        }
        let (rendered, mut charts) = self.new_revision(past, following(1, true)).await?;
        charts.is_new = None;
        Ok((rendered, charts))
    }

    async fn new_revision(&self, past: &Past, revision: Revision) -> Result<(Rendered, Charts), Error> {
        let rendered = self.input.render(&revision).await?;
        let release = state_of(&revision, &rendered);
        Ok(with_state(past, rendered, Some(release), Some(true)))
    }

    /// Renders an earlier revision again. If that fails, the input is not what it was.
    async fn try_render(&self, revision: &Revision) -> Result<Option<Rendered>, Error> {
        if self.is_forced {
            return Ok(None);
        }
        match self.input.render(revision).await {
            Err(Error::Input { .. }) => Ok(None),
            rendered => rendered.map(Some),
        }
    }

    /// A repeat does not see what its revision has made. If that was changed since, the chart may want to keep the change.
    async fn has_missed_drift(
        &self,
        past: &Past,
        release: &Release,
        again: &Rendered,
    ) -> Result<bool, Error> {
        let is_unseen =
            |object: &&Object| release.absent.contains(&placed(object.id(), &self.options.namespace));
        let unseen = Vec::from_iter(again.objects.iter().filter(is_unseen));
        self.survey.has_drifted(past, &unseen).await.map_err(|error| Error::Read(Arc::new(error)))
    }

    async fn is_unchanged_in_secrets(&self, rendered: &Rendered) -> Result<bool, Error> {
        let is_changed = self.survey.has_new_secret_value(&rendered.objects).await;
        Ok(!is_changed.map_err(|error| Error::Read(Arc::new(error)))?)
    }
}

fn blind() -> Revision {
    let mut revision = Revision::default();
    (revision.is_blind, revision.is_repeat) = (true, true);
    revision
}

fn following(number: u32, is_upgrade: bool) -> Revision {
    let mut revision = Revision::default();
    (revision.number, revision.is_upgrade) = (number.saturating_add(1), is_upgrade);
    revision
}

fn state_of(revision: &Revision, Rendered { objects, charts, .. }: &Rendered) -> Release {
    let mut release = Release::new(revision.number, revision.is_upgrade, objects);
    (release.absent, release.unserved, release.names) =
        (charts.absent.clone(), charts.unserved.clone(), charts.names.clone());
    release
}

fn with_state(
    past: &Past,
    rendered: Rendered,
    release: Option<Release>,
    is_new: Option<bool>,
) -> (Rendered, Charts) {
    let mut charts = Charts::after(past);
    (charts.release, charts.is_new) = (release, is_new);
    (rendered, charts)
}

/// With the default namespace, whether or not its kind has any.
pub(crate) fn placed(id: &ObjectId, default_namespace: &str) -> ObjectId {
    let namespace = if id.namespace.is_empty() { default_namespace } else { &id.namespace };
    ObjectId { namespace: namespace.to_owned(), ..id.clone() }
}
