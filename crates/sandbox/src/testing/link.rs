use std::io;
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use parking_lot::Mutex;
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
/// on a real network. Timers round each direction up to a whole millisecond.
#[derive(Debug)]
pub struct SlowLink {
    access: Access,
    _server: Server,
}

impl SlowLink {
    /// Puts `round_trip` between the caller and `target`, which may be a [`Proxy`](super::Proxy).
    pub fn new(target: &Access, round_trip: Duration) -> Self {
        Self::narrow(target, round_trip, NonZeroU32::MAX)
    }

    /// The same, and all connections together carry only so many megabits a second each way.
    pub fn narrow(target: &Access, round_trip: Duration, megabits: NonZeroU32) -> Self {
        let lane = || Lane { delay: round_trip / 2, megabits, free_at: Mutex::new(Instant::now()) };
        let (upstream, lanes) = (target.address(), Arc::new([lane(), lane()]));
        let server = Server::tcp("slow-link", move |near| relay(near, upstream, Arc::clone(&lanes)));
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

/// One direction of the link.
struct Lane {
    delay: Duration,
    megabits: NonZeroU32,
    /// When the last byte so far will have left.
    free_at: Mutex<Instant>,
}

impl Lane {
    /// When `bytes` that are sent now reach the other end.
    fn arrival(&self, bytes: usize) -> Instant {
        let mut free_at = self.free_at.lock();
        *free_at =
            Instant::now().max(*free_at) + Duration::from_micros(8 * bytes as u64) / self.megabits.get();
        *free_at + self.delay
    }
}

async fn relay(mut near: TcpStream, upstream: SocketAddr, lanes: Arc<[Lane; 2]>) -> io::Result<()> {
    let [out, back] = &*lanes;
    // For TCP's own handshake, which the system has already answered.
    sleep(out.delay + back.delay).await;
    let mut far = TcpStream::connect(upstream).await?;
    far.set_nodelay(true)?;
    let ((from_near, to_near), (from_far, to_far)) = (near.split(), far.split());
    tokio::try_join!(carry(from_near, to_far, out), carry(from_far, to_near, back)).map(drop)
}

async fn carry(mut from: ReadHalf<'_>, mut to: WriteHalf<'_>, lane: &Lane) -> io::Result<()> {
    let (depart, mut arrive) = mpsc::channel(BACKLOG);
    let read = async move {
        let mut buffer = BytesMut::with_capacity(READ_SIZE);
        while from.read_buf(&mut buffer).await? > 0 {
            depart.send((lane.arrival(buffer.len()), buffer.split())).await.map_err(io::Error::other)?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_queue_behind_those_before_them() {
        let (busy_until, delay) = (Instant::now() + Duration::from_secs(3600), Duration::from_millis(50));
        let lane = Lane { delay, megabits: NonZeroU32::new(8).unwrap(), free_at: Mutex::new(busy_until) };
        let arrivals = [1_000, 1_000_000].map(|bytes| lane.arrival(bytes) - busy_until);
        assert_eq!(arrivals, [51, 1_051].map(Duration::from_millis));
    }
}
