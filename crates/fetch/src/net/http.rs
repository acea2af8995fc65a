//! Requests: each step of a redirect is checked, and credentials stay where they belong.

use std::{collections::HashMap, io::Write, net::SocketAddr, sync::Arc, time::Duration};

use parking_lot::Mutex;
use reqwest::{
    Certificate, Client, Identity, StatusCode,
    header::{AUTHORIZATION, AsHeaderName, CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION, RETRY_AFTER},
    redirect::Policy,
};
use ring::digest::{Context, SHA256};
use url::{Position, Url};

use super::{Error, Hosts, spell};
use crate::is_loopback;

const MAX_REDIRECTS: usize = 10;
const MAX_TRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);
const SILENCE: Duration = Duration::from_secs(30);

/// How far a download has come. The last report of each has `has_ended`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Download<'a> {
    /// Its address, without credentials.
    pub name: &'a str,
    /// The bytes so far.
    pub done: u64,
    /// All bytes, if the server has said.
    pub total: Option<u64>,
    /// Whether it is over, well or not.
    pub has_ended: bool,
}

type Listener = Arc<dyn Fn(Download<'_>) + Send + Sync>;
/// The only addresses of a host, if they were checked.
type Route = Option<(String, Vec<SocketAddr>)>;

/// A way to servers. Clones share their connections.
#[derive(Clone)]
pub struct Http {
    /// Which hosts may be reached.
    pub hosts: Hosts,
    /// How long a server may send nothing.
    pub silence: Duration,
    /// Hears of each download.
    pub listener: Option<Listener>,
    clients: Arc<Mutex<HashMap<(Route, Tls), Client>>>,
}

impl Default for Http {
    fn default() -> Self {
        Self { hosts: Hosts::Any, silence: SILENCE, listener: None, clients: Arc::default() }
    }
}

/// What a server needs beyond the system's authorities, in PEM.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Tls {
    pub(super) authorities: Vec<u8>,
    /// A certificate and its key.
    pub(super) identity: Vec<u8>,
    pub(super) is_unverified: bool,
}

pub(super) struct Request {
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    pub(super) tls: Tls,
    /// The path below which its credentials hold.
    pub(super) scope: String,
    /// With this it is a POST, which is never redirected.
    pub(super) form: Option<String>,
}

impl Request {
    pub(super) fn new(mut url: Url) -> Self {
        url.set_username("").and_then(|()| url.set_password(None)).ok();
        Self { url, headers: HeaderMap::new(), tls: Tls::default(), scope: String::new(), form: None }
    }

    pub(super) fn authorized(mut self, value: Option<&str>) -> Result<Self, Error> {
        if let Some(value) = value {
            let value = HeaderValue::from_str(value);
            let mut value =
                value.map_err(|_| Error::Credentials("the token has a control character".into()))?;
            value.set_sensitive(true);
            self.headers.insert(AUTHORIZATION, value);
        }
        Ok(self)
    }

    fn redirect(&mut self, location: &str) -> Result<(), Error> {
        let refusal = |why| Error::Other(format!("{} redirects {why}", host(&self.url)));
        let next = Self::new(self.url.join(location).map_err(|_| refusal("to what is no URL"))?).url;
        if next.scheme() != "https" && (next.scheme() != "http" || self.url.scheme() == "https") {
            return Err(refusal("away from https"));
        }
        if next.origin() != self.url.origin() || !is_below(next.path(), &self.scope) {
            self.headers.remove(AUTHORIZATION);
            (self.tls.identity, self.tls.is_unverified) = (Vec::new(), false);
        }
        self.url = next;
        Ok(())
    }
}

pub(super) struct Response {
    inner: reqwest::Response,
    /// The address that was asked for.
    name: String,
    had_login: bool,
}

impl Response {
    pub(super) fn status(&self) -> StatusCode {
        self.inner.status()
    }

    pub(super) fn header(&self, name: impl AsHeaderName) -> Option<&str> {
        self.inner.headers().get(name)?.to_str().ok()
    }

    pub(super) fn success(self) -> Result<Self, Error> {
        let had_login = self.had_login;
        self.success_with(had_login)
    }

    /// A registry gives a token to anybody, so only the caller knows whether there was a login.
    pub(super) fn success_with(self, had_login: bool) -> Result<Self, Error> {
        let (host, status) = (host(self.inner.url()), self.status());
        let refused =
            if had_login { "does not give it to this login" } else { "gives it to nobody without a login" };
        match status {
            StatusCode::OK => Ok(self),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                Err(Error::Refused(format!("{host} {refused} ({status})")))
            }
            _ => Err(Error::Other(format!("{} answers {status}", self.name))),
        }
    }
}

impl Http {
    /// Follows redirects, and tries again while the server is busy.
    pub(super) async fn send(&self, mut request: Request) -> Result<Response, Error> {
        let name = format!("{}://{}{}", request.url.scheme(), host(&request.url), request.url.path());
        for _ in 0..=MAX_REDIRECTS {
            let had_login = request.headers.contains_key(AUTHORIZATION);
            let response =
                Response { inner: self.send_patiently(&request).await?, name: name.clone(), had_login };
            match response
                .header(LOCATION)
                .filter(|_| response.status().is_redirection() && request.form.is_none())
            {
                Some(location) => request.redirect(location)?,
                None => return Ok(response),
            }
        }
        Err(Error::Other(format!("{name} redirects more than the limit of {MAX_REDIRECTS} times")))
    }

    async fn send_patiently(
        &self,
        Request { url, headers, tls, form, .. }: &Request,
    ) -> Result<reqwest::Response, Error> {
        let route =
            self.hosts.check(url).await?.and_then(|addresses| Some((url.domain()?.to_owned(), addresses)));
        let (client, mut tries) = (self.client(route, tls)?, 0);
        loop {
            let builder = match form {
                Some(form) => client
                    .post(url.clone())
                    .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
                    .body(form.clone()),
                None => client.get(url.clone()),
            };
            let response = builder.headers(headers.clone()).send().await;
            let response = response.map_err(|error| Error::of(error, host(url), self.silence))?;
            let asked = response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
            let pause = asked.map_or(FIRST_PAUSE * 2_u32.pow(tries), Duration::from_secs);
            tries += 1;
            if !matches!(response.status().as_u16(), 429 | 502..=504)
                || tries == MAX_TRIES
                || pause > LONGEST_PAUSE
            {
                return Ok(response);
            }
            tokio::time::sleep(pause).await;
        }
    }

    fn client(&self, route: Route, tls: &Tls) -> Result<Client, Error> {
        let key = (route, tls.clone());
        if let Some(client) = self.clients.lock().get(&key) {
            return Ok(client.clone());
        }
        // It fails only if the program has chosen a provider already.
        #[expect(deprecated, reason = "kube uses ring, and a second provider would double the TLS code")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let invalid =
            |_| Error::Credentials("the certificates or the key for this server are no valid PEM".into());
        let mut builder = Client::builder()
            .user_agent(concat!("moorline/", env!("CARGO_PKG_VERSION")))
            .redirect(Policy::none())
            .connect_timeout(self.silence)
            .read_timeout(self.silence)
            .tls_certs_merge(Certificate::from_pem_bundle(&tls.authorities).map_err(invalid)?)
            .tls_danger_accept_invalid_certs(tls.is_unverified);
        if !tls.identity.is_empty() {
            builder = builder.identity(Identity::from_pem(&tls.identity).map_err(invalid)?);
        }
        if let Some((host, addresses)) = &key.0 {
            builder = builder.resolve_to_addrs(host, addresses);
        }
        let client = builder.build().map_err(|error| Error::of(error, "TLS", self.silence))?;
        Ok(self.clients.lock().entry(key).or_insert(client).clone())
    }

    /// Writes the body to `sink`, and gives that with the body's digest.
    pub(super) async fn copy<W: Write>(
        &self,
        response: Response,
        limit: u64,
        mut sink: W,
    ) -> Result<(W, String), Error> {
        let Response { mut inner, name, .. } = response;
        let mut progress =
            Progress { listener: &self.listener, name: &name, done: 0, total: inner.content_length() };
        if progress.total > Some(limit) {
            return Err(Error::TooLarge(limit));
        }
        let (host, mut digest) = (host(inner.url()).to_owned(), Context::new(&SHA256));
        while let Some(chunk) = inner.chunk().await.map_err(|error| Error::of(error, &host, self.silence))? {
            progress.done += chunk.len() as u64;
            if progress.done > limit {
                return Err(Error::TooLarge(limit));
            }
            digest.update(&chunk);
            sink.write_all(&chunk).map_err(Error::Scratch)?;
            progress.report(false);
        }
        Ok((sink, spell(digest.finish())))
    }
}

struct Progress<'a> {
    listener: &'a Option<Listener>,
    name: &'a str,
    done: u64,
    total: Option<u64>,
}

impl Progress<'_> {
    fn report(&self, has_ended: bool) {
        let Self { name, done, total, .. } = *self;
        self.listener.iter().for_each(|listener| listener(Download { name, done, total, has_ended }));
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.report(true);
    }
}

/// With its port, unless that is the usual one.
pub(super) fn host(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
}

/// Whether nobody on the way could read a password.
pub(super) fn is_private(url: &Url) -> bool {
    url.scheme() == "https" || url.host_str().is_some_and(is_loopback)
}

/// Whether `path` is `top` or in it, by whole steps.
pub(super) fn is_below(path: &str, top: &str) -> bool {
    let rest = path.trim_start_matches('/').strip_prefix(top.trim_matches('/'));
    top.trim_matches('/').is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
