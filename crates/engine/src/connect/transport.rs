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
    credentials::{Authorization, provider_failure},
    dial::dialers,
    plugin::Plugin,
    pool::{Pool, Reply},
};

/// Credentials that are simply not accepted must not have their plugin run for every request.
const RELOAD_AT_MOST_EVERY: Duration = Duration::from_secs(10);

pub(super) type Transport = BoxCloneSyncService<Request<Body>, Reply, BoxError>;

pub(super) async fn open(
    mut config: Config,
    throttled: Arc<AtomicU64>,
    plugin_timeout: Option<Duration>,
) -> Result<Transport, Error> {
    let plugin = config.auth_info.exec.take().map(|exec| Plugin::new(exec, plugin_timeout));
    let (config, authorization) =
        blocking(move || Authorization::take_from(&mut config).map(|authorization| (config, authorization)))
            .await?;
    let plugin = plugin.filter(|_| matches!(authorization, Authorization::None));
    let pool = Mutex::new((new_pool(&config, plugin.as_ref()).await?, Instant::now()));
    let layers = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .map_response(|reply: http::Response<_>| reply.map(BodyExt::boxed_unsync))
        .layer(DecompressionLayer::new().gzip(!config.disable_compression));
    let sockets = Arc::new(Sockets { config, plugin, throttled, pool });
    let send = tower::service_fn(move |request| Arc::clone(&sockets).send(request));
    Ok(authorize(Transport::new(layers.service(send)), authorization))
}

/// Runs the plugin and reads the certificates anew.
async fn new_pool(config: &Config, plugin: Option<&Plugin>) -> Result<Arc<Pool>, Error> {
    let mut config = config.clone();
    if let Some(plugin) = plugin {
        plugin.renew().await?.certify(&mut config);
    }
    blocking(move || Ok(Pool::new(config.cluster_url.clone(), dialers(&config)?))).await
}

fn authorize(transport: Transport, authorization: Authorization) -> Transport {
    match authorization {
        Authorization::None => transport,
        Authorization::Token(token) => with_header(transport, move || token.clone()),
        Authorization::File(file) => with_header(transport, move || file.header()),
        Authorization::Layer(layer) => {
            let unquote = |error: BoxError| match error.downcast_ref::<AuthError>() {
                Some(error) => provider_failure(error).into(),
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

/// A pool, and when its credentials were loaded.
struct Sockets {
    config: Config,
    plugin: Option<Plugin>,
    throttled: Arc<AtomicU64>,
    pool: Mutex<(Arc<Pool>, Instant)>,
}

impl Sockets {
    async fn send(self: Arc<Self>, mut request: Request<Body>) -> Result<Reply, BoxError> {
        if let Some(plugin) = &self.plugin
            && let Some(token) = plugin.header().await?
        {
            request.headers_mut().insert(header::AUTHORIZATION, token);
        }
        let pool = Arc::clone(&self.pool.lock().0);
        let reply = pool.send(request).await?;
        if reply.status() == StatusCode::TOO_MANY_REQUESTS {
            self.throttled.fetch_add(1, Ordering::Relaxed);
        }
        if reply.status() == StatusCode::UNAUTHORIZED && self.claim_reload() {
            match new_pool(&self.config, self.plugin.as_ref()).await {
                Ok(pool) => self.pool.lock().0 = pool,
                Err(error) => tracing::debug!(%error, "cannot reload the credentials"),
            }
        }
        Ok(reply)
    }

    /// A socket keeps the certificate that it began with, also after that has expired and been renewed.
    fn claim_reload(&self) -> bool {
        let loaded_at = &mut self.pool.lock().1;
        let is_due = (self.plugin.is_some() || self.config.auth_info.client_certificate.is_some())
            && loaded_at.elapsed() > RELOAD_AT_MOST_EVERY;
        if is_due {
            *loaded_at = Instant::now();
        }
        is_due
    }
}
