//! Keeps clients that have gone quiet from holding the connections that others need.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use socket2::{Domain, Socket, Type};

/// How long a client may take over a request's headers, and a new connection may stay silent.
pub const HEADER_DEADLINE: Duration = Duration::from_secs(5);

/// How long a connection may be idle between requests.
pub const IDLE_DEADLINE: Duration = Duration::from_secs(75);

const BACKLOG: i32 = 2048;

/// On Linux, the kernel closes a connection of this listener whose client has taken no byte of its answer for 30 s.
pub fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    #[cfg(unix)]
    socket.set_reuse_address(true)?;
    #[cfg(target_os = "linux")]
    socket.set_tcp_user_timeout(Some(Duration::from_secs(30)))?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}

/// Counts the open connections.
#[derive(Clone)]
pub struct Connections {
    open: Arc<AtomicUsize>,
    max: usize,
}

/// Counts as one connection until it is dropped.
pub struct OpenConnection(Arc<AtomicUsize>);

impl Connections {
    pub fn new(max: usize) -> Self {
        Self { open: Arc::default(), max }
    }

    pub fn open(&self) -> OpenConnection {
        self.open.fetch_add(1, Ordering::Relaxed);
        OpenConnection(self.open.clone())
    }

    /// While this holds, no connection is kept after its answer, so idle ones never take the last quarter.
    #[inline]
    pub fn is_crowded(&self) -> bool {
        self.open.load(Ordering::Relaxed) > self.max / 4 * 3
    }
}

impl Drop for OpenConnection {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
