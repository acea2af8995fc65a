//! What `lookup` finds in one render.

use std::{collections::BTreeSet, sync::Arc};

use indexmap::IndexMap;
use moorline_helm::Query;
use moorline_manifest::{GroupKind, Object, ObjectId, field::items};
use parking_lot::Mutex;
use serde_json::Value;

use crate::{Answer, Remarks, Revision, context::Context, live::secrets_in};

/// The cluster as a chart sees it, and what it has asked.
pub(super) struct View {
    context: Arc<Context>,
    absent: Vec<ObjectId>,
    is_blind: bool,
    /// The chart's own objects as they are about to be.
    foreseen: Vec<Object>,
    asked: Mutex<IndexMap<Query, Answer>>,
}

impl View {
    pub(super) fn new(context: &Arc<Context>, revision: &Revision, foreseen: Vec<Object>) -> Arc<Self> {
        let (absent, is_blind) = (revision.absent.clone(), revision.is_blind);
        Arc::new(Self { context: Arc::clone(context), absent, is_blind, foreseen, asked: Mutex::default() })
    }

    pub(super) fn look_up(&self, query: &Query) -> Result<Option<Arc<Value>>, String> {
        let known = self.asked.lock().get(query).cloned();
        let answer = known.map_or_else(|| self.answer(query), Ok)?;
        let found = answer.found().filter(|_| !self.is_blind).cloned();
        self.asked.lock().insert(query.clone(), answer);
        Ok(found)
    }

    fn answer(&self, query: &Query) -> Result<Answer, String> {
        let (id, Some(live)) = (id_of(query), &self.context.live) else { return Ok(Answer::Absent) };
        if let Some(object) = self.foreseen.iter().find(|object| is_meant(&self.home(object), &id)) {
            return Ok(Answer::Found(Arc::new(object.value().clone())));
        }
        if self.hides(&id) {
            return Ok(Answer::Absent);
        }
        let mut answer = live.answers(std::slice::from_ref(query))?.pop().unwrap_or(Answer::Absent);
        if let Answer::Found(list) = &mut answer
            && query.name.is_empty()
            && let Some(listed) = Arc::make_mut(list)["items"].as_array_mut()
        {
            listed.retain(|item| !self.hides(&ObjectId::of(item)));
        }
        Ok(answer)
    }

    fn hides(&self, id: &ObjectId) -> bool {
        self.absent.iter().any(|absent| is_meant(absent, id))
    }

    fn home(&self, object: &Object) -> ObjectId {
        let id = object.id();
        let namespace = if id.namespace.is_empty() { &self.context.options.namespace } else { &id.namespace };
        ObjectId { namespace: namespace.clone(), ..id.clone() }
    }

    /// Those of the chart's Secrets and ConfigMaps that it has looked up, and that it is about to make or change.
    pub(super) fn about_to_change(&self, own: &[Object]) -> Vec<Object> {
        let asked = self.asked.lock();
        let changes = |object: &&Object| {
            let (home, data) = (self.home(object), &object.value()["data"]);
            let mut answers = asked.iter().filter(|(query, _)| is_meant(&home, &id_of(query)));
            !self.hides(&home)
                && answers.any(|(_, answer)| match answer {
                    Answer::Found(live) => live["data"] != *data,
                    Answer::Absent => true,
                    Answer::Denied(_) => false,
                })
        };
        own.iter()
            .filter(|object| moorline_plan::kinds::is_pod_config(object.id()))
            .filter(changes)
            .cloned()
            .collect()
    }

    /// Adds what the next render has to know to see the same.
    pub(super) fn remark(&self, own: &[Object], remarks: &mut Remarks) {
        let own: Vec<_> = own.iter().map(|object| self.home(object)).collect();
        let mut absent = BTreeSet::new();
        for (query, answer) in &*self.asked.lock() {
            let found = answer.found().map_or(&[][..], |found| {
                if query.name.is_empty() { items(&found["items"]) } else { std::slice::from_ref(found) }
            });
            let found: Vec<_> = found.iter().map(ObjectId::of).collect();
            let is_asked_for = |id: &&ObjectId| {
                let name = if query.name.is_empty() { &id.name } else { &query.name };
                is_meant(id, &ObjectId { name: name.clone(), ..id_of(query) })
            };
            absent.extend(
                own.iter().filter(is_asked_for).filter(|id| !found.iter().any(|found| is_meant(id, found))),
            );
            remarks.has_missed_something |=
                self.is_blind && found.iter().any(|found| !own.iter().any(|id| is_meant(id, found)));
            remarks.secrets.extend(answer.found().into_iter().flat_map(|found| secrets_in(found)).cloned());
            remarks.has_read_cluster |= self.context.live.is_some();
        }
        remarks.absent.extend(absent.into_iter().cloned());
    }

    /// Why `lookup` has found less than there may be.
    pub(super) fn warnings(&self) -> Vec<String> {
        let asked = self.asked.lock();
        if self.context.live.is_none() && !asked.is_empty() {
            return vec!["lookup finds nothing, since there is no cluster to ask".to_owned()];
        }
        let denied = asked.iter().filter_map(|(query, answer)| match answer {
            Answer::Denied(why) => {
                Some(format!("a lookup of {} objects finds nothing, since {why}", query.kind))
            }
            _ => None,
        });
        denied.collect::<BTreeSet<_>>().into_iter().collect()
    }
}

fn id_of(query: &Query) -> ObjectId {
    let kind = GroupKind::from_api_version(&query.api_version, &query.kind);
    ObjectId::new(kind.group, kind.kind, &query.namespace, &query.name)
}

/// A chart does not know which kinds have a namespace, so its `own` object always has one.
fn is_meant(own: &ObjectId, other: &ObjectId) -> bool {
    (own.type_parts(), &own.name) == (other.type_parts(), &other.name)
        && (other.namespace.is_empty() || other.namespace == own.namespace)
}
