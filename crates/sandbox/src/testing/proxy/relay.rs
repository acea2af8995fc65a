use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use futures::{StreamExt, stream};
use http::header::{CONTENT_TYPE, HOST, RETRY_AFTER};
use http::{Response, StatusCode};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::Incoming;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use kube::client::ConfigExt;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::watch;

use super::{Request, Verdict};
use crate::Access;
use crate::testing::loopback::{Body, Reply, body, broken};

type Rule = Box<dyn FnMut(&Request) -> Verdict + Send>;

pub(super) struct Relay {
    pub(super) rule: Mutex<Rule>,
    pub(super) log: Mutex<Vec<Request>>,
    pub(super) watches_dropped: watch::Sender<()>,
    /// Each request that awaits the server's answer holds a receiver.
    in_flight: watch::Sender<()>,
    upstream: SocketAddr,
    /// It shows the target's client certificate, if any. A token comes with each request.
    client: Client<HttpsConnector<HttpConnector>, Body>,
}

impl Relay {
    pub(super) fn new(target: &Access) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let tls = target.config().rustls_https_connector_with_connector(tcp).expect("a TLS configuration");
        Self {
            rule: Mutex::new(Box::new(|_| Verdict::Pass)),
            log: Mutex::default(),
            watches_dropped: watch::Sender::default(),
            in_flight: watch::Sender::default(),
            upstream: target.address(),
            client: Client::builder(TokioExecutor::new()).build(tls),
        }
    }

    pub(super) async fn handle(self: Arc<Self>, call: http::Request<Incoming>) -> Reply {
        let (head, content) = call.into_parts();
        let request = Request {
            method: head.method,
            path: head.uri.path().to_owned(),
            query: head.uri.query().unwrap_or_default().to_owned(),
            version: head.version,
            headers: head.headers,
            body: content.collect().await.map_err(io::Error::other)?.to_bytes(),
        };
        // A task of its own, since a request that was sent goes on when its sender hangs up.
        tokio::spawn(async move { self.judge(&request).await }).await?
    }

    pub(super) async fn settle(&self) {
        self.in_flight.closed().await;
    }

    async fn judge(&self, request: &Request) -> Reply {
        // Both before the request shows in the log, so that a test which has seen it there can rely on them.
        let (dropped, in_flight) = (self.watches_dropped.subscribe(), self.in_flight.subscribe());
        self.log.lock().push(request.clone());
        let verdict = (self.rule.lock())(request);
        match verdict {
            Verdict::Pass => self.forward(request, dropped, in_flight).await,
            Verdict::Answer(status) => answer(status).map_err(io::Error::other),
            Verdict::Drop => Err(broken()),
            Verdict::LoseReply => self.forward(request, dropped, in_flight).await.and(Err(broken())),
            Verdict::Hold(gate) => {
                gate.pass().await;
                self.forward(request, dropped, in_flight).await
            }
            Verdict::HoldReply(gate) => {
                let reply = self.forward(request, dropped, in_flight).await;
                gate.pass().await;
                reply
            }
        }
    }

    async fn forward(
        &self,
        request: &Request,
        mut dropped: watch::Receiver<()>,
        _in_flight: watch::Receiver<()>,
    ) -> Reply {
        let mut call = http::Request::builder()
            .method(&request.method)
            .uri(format!("https://{}{}?{}", self.upstream, request.path, request.query))
            .body(body(request.body.clone()))
            .map_err(io::Error::other)?;
        call.headers_mut().clone_from(&request.headers);
        call.headers_mut().remove(HOST);
        let reply = self.client.request(call).await.map_err(io::Error::other)?;
        if !request.is_watch() {
            return Ok(reply.map(|content| content.map_err(io::Error::other).boxed_unsync()));
        }
        let cut = stream::once(async move { dropped.changed().await }).map(|_| Some(Err(broken())));
        Ok(reply.map(|events| {
            let frames =
                BodyStream::new(events.map_err(io::Error::other)).map(Some).chain(stream::iter([None]));
            let until_end = stream::select(cut, frames).scan((), |(), frame| std::future::ready(frame));
            StreamBody::new(until_end).boxed_unsync()
        }))
    }
}

fn answer(code: u16) -> http::Result<Response<Body>> {
    let status = StatusCode::from_u16(code)?;
    let reply = Response::builder().status(status);
    if status == StatusCode::TOO_MANY_REQUESTS {
        // The server sheds load before it has chosen a format, so this one is no Status.
        let plain = reply.header(RETRY_AFTER, "1").header(CONTENT_TYPE, "text/plain; charset=utf-8");
        return plain.body(body("Too many requests, please try again later.\n"));
    }
    let reason = match status {
        StatusCode::INTERNAL_SERVER_ERROR => "InternalError".to_owned(),
        StatusCode::GATEWAY_TIMEOUT => "Timeout".to_owned(),
        StatusCode::UNPROCESSABLE_ENTITY => "Invalid".to_owned(),
        other => other.canonical_reason().unwrap_or_default().replace(' ', ""),
    };
    let failure = json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure",
        "code": code, "reason": reason, "message": "injected by the test's proxy",
    });
    reply.header(CONTENT_TYPE, "application/json").body(body(failure.to_string()))
}
