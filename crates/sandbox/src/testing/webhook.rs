use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fmt, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::CONTENT_TYPE;
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::loopback::{Reply, Server, body, broken};
use crate::Access;

type Handler = Box<dyn FnMut(&Value) -> Value + Send>;

/// An admission or conversion webhook on loopback. Until [`Self::serve`], every call to it breaks off.
///
/// Only a sandbox with [`Options::webhooks`](crate::Options::webhooks) calls admission webhooks.
pub struct Webhook {
    state: Arc<State>,
    ca_bundle: String,
    server: Server,
}

#[derive(Default)]
struct State {
    handler: Mutex<Option<Handler>>,
    calls: AtomicUsize,
}

impl Webhook {
    /// Listens with a certificate from the authority of this sandbox.
    pub fn new(sandbox: &Access) -> Self {
        let authority = sandbox.route().authority;
        let state = Arc::new(State::default());
        let shared = Arc::clone(&state);
        let server = Server::https("webhook", &authority, move |call| Arc::clone(&shared).answer(call));
        Self { state, ca_bundle: BASE64_STANDARD.encode(authority.certificate().pem()), server }
    }

    /// The `clientConfig` for a webhook configuration or a CRD: `url` and `caBundle`.
    pub fn client_config(&self) -> Value {
        json!({"url": format!("https://{}/", self.server.address), "caBundle": self.ca_bundle})
    }

    /// Starts answering. `handler` turns a review's `request` into its `response`, such as
    /// `{"allowed": true}`. The `uid` is filled in.
    pub fn serve(&self, handler: impl FnMut(&Value) -> Value + Send + 'static) {
        *self.state.handler.lock() = Some(Box::new(handler));
    }

    /// How often it has been called, whether it answered or not.
    pub fn calls(&self) -> usize {
        self.state.calls.load(Ordering::SeqCst)
    }
}

impl State {
    async fn answer(self: Arc<Self>, call: Request<Incoming>) -> Reply {
        let bytes = call.collect().await.map_err(io::Error::other)?.to_bytes();
        let review: Value = serde_json::from_slice(&bytes)?;
        let response = self.handler.lock().as_mut().map(|handler| handler(&review["request"]));
        self.calls.fetch_add(1, Ordering::SeqCst);
        let mut response = response.ok_or_else(broken)?;
        response["uid"] = review["request"]["uid"].clone();
        let reply = json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response});
        let json = Response::builder().header(CONTENT_TYPE, "application/json");
        json.body(body(reply.to_string())).map_err(io::Error::other)
    }
}

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Webhook").field("address", &self.server.address).finish_non_exhaustive()
    }
}
