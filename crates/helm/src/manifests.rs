//! From what templates have written to objects, in Helm's order, each line traced to its template.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use bstr::ByteSlice;
use moorline_gotemplate::{Output, Place};
use moorline_manifest::{Document, Findings, Object, Origin, Problem, Reader, decode, field, parallel};

use crate::{
    Major,
    error::{self, Error, Result},
    functions::NO_VALUE,
};

/// Kinds that are not listed follow, by name.
const INSTALL_ORDER: &str = "PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy \
    PodDisruptionBudget ServiceAccount Secret SecretList ConfigMap StorageClass PersistentVolume \
    PersistentVolumeClaim CustomResourceDefinition ClusterRole ClusterRoleList ClusterRoleBinding \
    ClusterRoleBindingList Role RoleList RoleBinding RoleBindingList Service DaemonSet Pod ReplicationController \
    ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress APIService";
const LAST_IN_HELM_4: &str = "MutatingWebhookConfiguration ValidatingWebhookConfiguration";
const HOOK_EVENTS: &str = "pre-install post-install pre-delete post-delete pre-upgrade post-upgrade pre-rollback \
    post-rollback test test-success";
const MAX_DOCUMENTS: usize = 250_000;
/// Each takes a search through a template's output, and a chart can have any number of faults.
const MOST_TRAILS: usize = 200;
/// Below this size, starting threads costs more than it saves.
const PARALLEL_BYTES: usize = 32 << 10;

/// One document, as a template wrote it.
pub(crate) struct Manifest {
    pub(crate) text: String,
    pub(crate) file: Origin,
    output: Arc<Output>,
    lines_before: usize,
}

/// Cuts at each line that starts with `---`, whatever follows, and trims each part.
pub(crate) fn split(output: Output, file: &Origin, helm: Major, into: &mut Vec<Manifest>) -> Result<()> {
    let (output, mut lines_before, mut counted) = (Arc::new(output), 0, 0);
    let erased = output.text().replace(NO_VALUE, "");
    let whole = decode(&erased, file).map_err(|mut problem| {
        problem.origin =
            source_line(&output, problem.origin.line()).map_or(file.clone(), |line| file.at_line(line));
        problem
    })?;
    // Helm 4 leaves the end of a file as it is.
    let mut rest = helm.choose(whole.trim(), whole.trim_start());
    let end = whole.len() - whole.trim_start().len() + rest.len();
    rest = rest.strip_prefix("---").unwrap_or(rest);
    while !rest.trim_start().is_empty() {
        let start = end - rest.trim_start().len();
        // The space after a separator belongs to it, so another right behind it is part of the document.
        let (text, after) = match rest.trim_start().split_once("\n---") {
            Some((text, after)) => (text.trim_end(), after),
            None => (rest.trim_start(), ""),
        };
        (lines_before, counted) = (lines_before + whole[counted..start].matches('\n').count(), start);
        into.push(Manifest {
            text: format!("{text}\n"),
            file: file.clone(),
            output: Arc::clone(&output),
            lines_before,
        });
        if into.len() > MAX_DOCUMENTS {
            return Err(Error::invalid(
                file,
                format_args!("the chart makes more than the limit of {MAX_DOCUMENTS} documents"),
            ));
        }
        rest = after;
    }
    Ok(())
}

fn source_line(output: &Output, line: Option<usize>) -> Option<usize> {
    output.place(line?).map(|place| place.line())
}

impl Manifest {
    fn read(&self, text: &str, reader: &Reader, traced: &Arc<AtomicUsize>) -> Findings<Document> {
        let (for_lines, for_trails, before) =
            (Arc::clone(&self.output), Arc::clone(&self.output), self.lines_before);
        let reader = reader.clone().map_lines(move |line| source_line(&for_lines, Some(before + line)));
        let traced = Arc::clone(traced);
        let reader = reader.explain_lines(move |line| {
            if traced.fetch_add(1, Ordering::Relaxed) >= MOST_TRAILS {
                return String::new();
            }
            let places = for_trails.trail(before + line);
            let values =
                places.iter().rev().map(values_at).find(|values| !values.is_empty()).unwrap_or_default();
            error::trail(&values, "through", places.get(1..).unwrap_or_default(), places.first())
        });
        reader.documents(text, &self.file)
    }
}

/// The values that a line of a template names, or else the `with` or `range` just above it.
fn values_at(place: &Place) -> Vec<String> {
    let named = |line: &[u8]| -> Vec<String> {
        let is_in_path = |byte: &&u8| byte.is_ascii_alphanumeric() || b"._".contains(byte);
        let paths = line
            .find_iter(".Values.")
            .map(|start| line[start..].iter().take_while(is_in_path).map(|it| char::from(*it)));
        paths.take(4).map(String::from_iter).collect()
    };
    let mut lines = place.lines_upwards();
    let Some(line) = lines.next().filter(|line| line.contains_str("{{")) else { return Vec::new() };
    let opener = lines.take(2).find(|line| line.contains_str(" with ") || line.contains_str(" range "));
    Some(named(line)).filter(|paths| !paths.is_empty()).or(opener.map(named)).unwrap_or_default()
}

/// The objects by kind, and then the hooks by kind.
pub(crate) fn objects(manifests: &[Manifest], helm: Major, reader: &Reader) -> Findings<Object> {
    let traced = &Arc::default();
    let read = |manifest: &Manifest| manifest.read(&manifest.text, reader, traced);
    let is_large = manifests.iter().map(|manifest| manifest.text.len()).sum::<usize>() > PARALLEL_BYTES;
    let all = if is_large { parallel::map(manifests, read) } else { manifests.iter().map(read).collect() };

    let (mut found, mut sorted) = (Findings::default(), Vec::new());
    for (manifest, documents) in manifests.iter().zip(all) {
        let documents = found.absorb(documents);
        let head = documents.first().map_or(&serde_json::Value::Null, |document| &document.value);
        let (kind, events) = (
            field::text(&head["kind"]),
            head["metadata"]["annotations"].get("helm.sh/hook").map(field::text),
        );
        let is_known =
            |event: &str| HOOK_EVENTS.split(' ').any(|known| known.eq_ignore_ascii_case(event.trim()));
        if let Some(document) =
            documents.first().filter(|_| events.is_some_and(|it| !it.split(',').all(is_known)))
        {
            let message = "this object is left out, as by Helm, since helm.sh/hook names an event that Helm does not know";
            found.notices.push(Problem::new(document.origin().clone(), message));
            continue;
        }
        let mut kinds = INSTALL_ORDER.split(' ').chain(helm.choose("", LAST_IN_HELM_4).split_whitespace());
        let rank = kinds.position(|known| known == kind).ok_or_else(|| kind.to_owned());
        sorted.push(((events.is_some(), rank), manifest, documents));
    }
    sorted.sort_by(|left, right| left.0.cmp(&right.0));
    // Helm trims the end of all that is no hook, which a block of text there would show.
    if let Some((_, manifest, documents)) = sorted.iter_mut().rfind(|((is_hook, _), ..)| !is_hook)
        && manifest.text.contains(['|', '>'])
    {
        *documents = manifest.read(&format!("{}\n", manifest.text.trim_end()), reader, traced).items;
    }
    found.append(
        sorted.into_iter().flat_map(|(.., documents)| documents).map(Document::into_objects).collect(),
    );
    found
}
