//! Reading live objects for charts. Each is read once, so that all renders of an input see the same cluster.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, OnceLock},
};

use futures::future::{BoxFuture, join_all};
use moorline_helm::Query;
use moorline_manifest::{
    Meta, Object, convert,
    field::{items, text},
};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::runtime::Handle;

use crate::{finish::depends_on_version, options::ClusterError};

const MAX_READS: usize = 5000;
const NO_ANSWER: &str = "the cluster did not answer";

/// What a cluster says to a [`Query`]. The three cases are all there are.
#[derive(Clone)]
pub enum Answer {
    /// The object, or the list.
    Found(Arc<Value>),
    /// There is no such object, or no such type.
    Absent,
    /// It may not be read, for this reason.
    Denied(String),
}

impl Answer {
    /// Equal for two answers to one query if nothing has changed in between.
    pub fn version(&self) -> String {
        let version = |object| text(&Value::metadata(object)["resourceVersion"]);
        match self {
            Self::Found(found) => std::iter::once(&**found)
                .chain(items(&found["items"]))
                .flat_map(|it| [version(it), " "])
                .collect(),
            Self::Absent => "absent".to_owned(),
            Self::Denied(_) => "denied".to_owned(),
        }
    }

    pub(crate) fn found(&self) -> Option<&Arc<Value>> {
        if let Self::Found(value) = self { Some(value) } else { None }
    }
}

pub(crate) type Read = Arc<dyn Fn(Query) -> BoxFuture<'static, Result<Answer, ClusterError>> + Send + Sync>;

/// A cluster's objects, for threads that may block.
pub(crate) struct Live {
    read: Read,
    runtime: Handle,
    answers: Mutex<HashMap<Query, Answer>>,
    /// What ends the render, whatever a template makes of it.
    pub(crate) failure: OnceLock<ClusterError>,
}

impl Live {
    pub(crate) fn new(read: Read, runtime: Handle) -> Self {
        Self { read, runtime, answers: Mutex::default(), failure: OnceLock::new() }
    }

    /// Each query so far, with the [version](Answer::version) of its answer.
    pub(crate) fn reads(&self) -> Vec<(Query, String)> {
        self.answers.lock().iter().map(|(query, answer)| (query.clone(), answer.version())).collect()
    }

    /// The `data` of each Secret that was read so far.
    pub(crate) fn secrets(&self) -> Vec<Value> {
        self.answers
            .lock()
            .values()
            .filter_map(Answer::found)
            .flat_map(|found| secrets_in(found))
            .cloned()
            .collect()
    }

    /// One answer for each query, which are sent side by side.
    pub(crate) fn answers(&self, queries: &[Query]) -> Result<Vec<Answer>, String> {
        let mut answers = self.answers.lock();
        let open = Vec::from_iter(
            queries.iter().filter(|query| !answers.contains_key(query)).collect::<HashSet<_>>(),
        );
        if answers.len() + open.len() > MAX_READS {
            return Err(format!("the charts read more than the limit of {MAX_READS} objects and lists"));
        }
        if !open.is_empty() {
            let reads =
                join_all(open.iter().map(|query| (self.read)(Query::clone(query))).collect::<Vec<_>>());
            for (query, answer) in open.into_iter().zip(wait_for(&self.runtime, reads).ok_or(NO_ANSWER)?) {
                let answer = answer.map_err(|error| self.failure.set(error).ok()).or(Err(NO_ANSWER))?;
                answers.insert(query.clone(), answer);
            }
        }
        Ok(queries.iter().filter_map(|query| answers.get(query).cloned()).collect())
    }
}

/// The `data` of each Secret in an answer.
pub(crate) fn secrets_in(found: &Value) -> impl Iterator<Item = &Value> {
    let objects = std::iter::once(found).chain(items(&found["items"]));
    objects
        .filter(|object| object["kind"] == "Secret" && object["apiVersion"] == "v1")
        .map(|secret| &secret["data"])
}

/// Blocks until `work` is done. Nothing if the runtime shuts down first.
pub(crate) fn wait_for<T: Send + 'static>(
    runtime: &Handle,
    work: impl Future<Output = T> + Send + 'static,
) -> Option<T> {
    futures::executor::block_on(runtime.spawn(work)).ok()
}

/// What asks for the live counterpart of `object`, under `name`.
pub(crate) fn query_for(
    object: &Object,
    name: &str,
    default_namespace: &str,
    kube_minor: Option<u32>,
) -> Query {
    let mut converted = depends_on_version(object).then(|| object.clone());
    converted.take_if(|object| convert(object, kube_minor).is_err());
    let id = object.id();
    Query {
        api_version: converted.as_ref().unwrap_or(object).api_version().to_owned(),
        kind: id.kind.clone(),
        namespace: if id.namespace.is_empty() { default_namespace } else { &id.namespace }.to_owned(),
        name: name.to_owned(),
    }
}
