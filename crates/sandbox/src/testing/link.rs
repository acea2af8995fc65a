use std::io;
use std::net::SocketAddr;
use std::ops::Deref;
use std::time::Duration;

use bytes::BytesMut;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};

use super::loopback::Server;
use crate::access::{Access, Route};

const READ_SIZE: usize = 64 * 1024;
/// Reads in flight one way, before the sender is made to wait.
const BACKLOG: usize = 4096;

/// A way into a sandbox that is far away. It dereferences to an [`Access`] with the same identity.
///
/// It delays bytes and not requests, so TCP and TLS handshakes and HTTP/2 flow control cost what they would
/// on a real network. Bandwidth is not limited. Timers round each direction up to a whole millisecond.
#[derive(Debug)]
pub struct SlowLink {
    access: Access,
    _server: Server,
}

impl SlowLink {
    /// Puts `round_trip` between the caller and `target`, which may be a [`Proxy`](super::Proxy).
    pub fn new(target: &Access, round_trip: Duration) -> Self {
        let upstream = target.address();
        let server = Server::tcp("slow-link", move |near| relay(near, upstream, round_trip));
        let access = Route { address: server.address, ..target.route() }.open().expect("a kubeconfig");
        Self { access, _server: server }
    }
}

impl Deref for SlowLink {
    type Target = Access;

    fn deref(&self) -> &Access {
        &self.access
    }
}

async fn relay(mut near: TcpStream, upstream: SocketAddr, round_trip: Duration) -> io::Result<()> {
    // For TCP's own handshake, which the system has already answered.
    sleep(round_trip).await;
    let mut far = TcpStream::connect(upstream).await?;
    far.set_nodelay(true)?;
    let ((from_near, to_near), (from_far, to_far)) = (near.split(), far.split());
    let one_way = round_trip / 2;
    tokio::try_join!(carry(from_near, to_far, one_way), carry(from_far, to_near, one_way)).map(drop)
}

async fn carry(mut from: ReadHalf<'_>, mut to: WriteHalf<'_>, delay: Duration) -> io::Result<()> {
    let (depart, mut arrive) = mpsc::channel(BACKLOG);
    let read = async move {
        let mut buffer = BytesMut::with_capacity(READ_SIZE);
        while from.read_buf(&mut buffer).await? > 0 {
            depart.send((Instant::now() + delay, buffer.split())).await.map_err(io::Error::other)?;
            buffer.reserve(READ_SIZE / 4);
        }
        Ok(())
    };
    let write = async {
        while let Some((due, bytes)) = arrive.recv().await {
            sleep_until(due).await;
            to.write_all(&bytes).await?;
        }
        to.shutdown().await
    };
    tokio::try_join!(read, write).map(drop)
}
