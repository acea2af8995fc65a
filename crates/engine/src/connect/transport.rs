//! The layers between a client and the sockets: address, compression and credentials.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use http::{HeaderValue, Request, StatusCode, header};
use http_body_util::BodyExt;
use kube::{
    Config,
    client::{AuthError, Body, ConfigExt},
};
use parking_lot::Mutex;
use tower::{BoxError, Layer, ServiceBuilder, ServiceExt, util::BoxCloneSyncService};
use tower_http::decompression::DecompressionLayer;

use super::{
    Error, blocking,
    credentials::{Authorization, plugin_failure},
    dial::dialers,
    pool::{Pool, Reply},
};

/// A client certificate that is simply not accepted must not have its plugin run for every request.
const RELOAD_AT_MOST_EVERY: Duration = Duration::from_secs(10);

pub(super) type Transport = BoxCloneSyncService<Request<Body>, Reply, BoxError>;

pub(super) async fn open(mut config: Config, throttled: Arc<AtomicU64>) -> Result<Transport, Error> {
    blocking(move || {
        let authorization = Authorization::take_from(&mut config)?;
        let pool = Pool::new(config.cluster_url.clone(), dialers(&config)?);
        let layers = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .map_response(|reply: http::Response<_>| reply.map(BodyExt::boxed_unsync))
            .layer(DecompressionLayer::new().gzip(!config.disable_compression));
        let sockets = Arc::new(Sockets { config, throttled, pool: Mutex::new((pool, Instant::now())) });
        let send = tower::service_fn(move |request| Arc::clone(&sockets).send(request));
        Ok(authorize(Transport::new(layers.service(send)), authorization))
    })
    .await
}

fn authorize(transport: Transport, authorization: Authorization) -> Transport {
    match authorization {
        Authorization::None => transport,
        Authorization::Token(token) => with_header(transport, move || token.clone()),
        Authorization::File(file) => with_header(transport, move || file.header()),
        Authorization::Layer(layer) => {
            let unquote = |error: BoxError| match error.downcast_ref::<AuthError>() {
                Some(error) => plugin_failure(error, None).into(),
                None => error,
            };
            Transport::new(layer.layer(transport).map_err(unquote))
        }
    }
}

fn with_header(transport: Transport, value: impl Fn() -> HeaderValue + Send + Sync + 'static) -> Transport {
    let value = Arc::new(value);
    Transport::new(transport.map_request(move |mut request: Request<Body>| {
        request.headers_mut().insert(header::AUTHORIZATION, value());
        request
    }))
}

/// A pool, and when its client certificate was loaded.
struct Sockets {
    config: Config,
    throttled: Arc<AtomicU64>,
    pool: Mutex<(Arc<Pool>, Instant)>,
}

impl Sockets {
    async fn send(self: Arc<Self>, request: Request<Body>) -> Result<Reply, BoxError> {
        let pool = Arc::clone(&self.pool.lock().0);
        let reply = pool.send(request).await?;
        if reply.status() == StatusCode::TOO_MANY_REQUESTS {
            self.throttled.fetch_add(1, Ordering::Relaxed);
        }
        if reply.status() == StatusCode::UNAUTHORIZED && self.claim_reload() {
            let config = self.config.clone();
            match blocking(move || dialers(&config)).await {
                Ok(dialers) => self.pool.lock().0 = Pool::new(self.config.cluster_url.clone(), dialers),
                Err(error) => tracing::debug!(%error, "cannot reload the client certificate"),
            }
        }
        Ok(reply)
    }

    /// A socket keeps the certificate that it began with, also after that has expired and been renewed.
    fn claim_reload(&self) -> bool {
        let user = &self.config.auth_info;
        let loaded_at = &mut self.pool.lock().1;
        let is_due = (user.exec.is_some() || user.client_certificate.is_some())
            && loaded_at.elapsed() > RELOAD_AT_MOST_EVERY;
        if is_due {
            *loaded_at = Instant::now();
        }
        is_due
    }
}
