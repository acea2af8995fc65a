//! Servers on a free loopback port, each on a thread of its own.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::background::Background;
use crate::pki::Authority;
use crate::sandbox::POLL_INTERVAL;

pub(super) type Body = UnsyncBoxBody<Bytes, io::Error>;

/// An error breaks the request off, with no reply.
pub(super) type Reply = io::Result<Response<Body>>;

/// It stops, and closes its connections, on drop.
#[derive(Debug)]
pub(super) struct Server {
    pub(super) address: SocketAddr,
    _thread: Background,
}

impl Server {
    pub(super) fn tcp<F>(name: &str, serve: impl Fn(TcpStream) -> F + Send + 'static) -> Self
    where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a loopback port");
        listener.set_nonblocking(true).expect("a non-blocking socket");
        let address = listener.local_addr().expect("the port's number");
        let accept = async move {
            let listener = TcpListener::from_std(listener).expect("a listener");
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => {
                        let _ = stream.set_nodelay(true);
                        tokio::spawn(serve(stream));
                    }
                    Err(_) => tokio::time::sleep(POLL_INTERVAL).await,
                }
            }
        };
        Self { address, _thread: Background::spawn(name, accept).expect("a thread") }
    }

    /// Speaks HTTP/2 and HTTP/1.1, with a certificate from the sandbox's authority.
    pub(super) fn https<F>(
        name: &str,
        authority: &Authority,
        handle: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static,
    ) -> Self
    where
        F: Future<Output = Reply> + Send + 'static,
    {
        let tls = TlsAcceptor::from(Arc::new(tls_config(authority)));
        Self::tcp(name, move |stream| {
            let (handshake, service) = (tls.accept(stream), service_fn(handle.clone()));
            async move {
                let stream = TokioIo::new(handshake.await?);
                let http = auto::Builder::new(TokioExecutor::new());
                http.serve_connection(stream, service).await.map_err(io::Error::other)
            }
        })
    }
}

fn tls_config(authority: &Authority) -> ServerConfig {
    let issued = authority.server().expect("a server certificate");
    let key = rustls::pki_types::PrivatePkcs8KeyDer::from(issued.signing_key.serialize_der());
    #[expect(deprecated, reason = "it picks ring as kube does, whose constructor is deprecated too")]
    let mut config = ServerConfig::builder()
        .with_no_client_auth()
        .with_single_cert(vec![issued.cert.der().clone()], key.into())
        .expect("a TLS configuration");
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    config
}

pub(super) fn body(text: impl Into<Bytes>) -> Body {
    Full::new(text.into()).map_err(|never| match never {}).boxed_unsync()
}

pub(super) fn broken() -> io::Error {
    io::ErrorKind::ConnectionAborted.into()
}
