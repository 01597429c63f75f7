//! Copies a WebSocket's bytes once its handshake has been judged and answered.

use std::io;
use std::time::Duration;

use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, split};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::pool::SiteConnection;

/// A socket is closed when nothing has passed either way for this long.
const MAX_IDLE: Duration = Duration::from_secs(600);

pub struct WebSocket {
    pub client: OnUpgrade,
    pub site: Upgraded,
    /// Keeps the socket counted among the connections to sites.
    pub _connection: SiteConnection,
}

impl WebSocket {
    /// Ends when either side does: WebSockets have no half-closed state (RFC 6455 7.1.1).
    pub async fn relay(self) -> io::Result<()> {
        let client = self.client.await.map_err(io::Error::other)?;
        let (from_client, to_client) = split(TokioIo::new(client));
        let (from_site, to_site) = split(TokioIo::new(self.site));
        let moved = Notify::new();
        let idle = async { while timeout(MAX_IDLE, moved.notified()).await.is_ok() {} };
        tokio::select! {
            ended = copy(from_client, to_site, &moved) => ended,
            ended = copy(from_site, to_client, &moved) => ended,
            () = idle => Ok(()),
        }
    }
}

async fn copy(mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin, moved: &Notify) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(16 << 10);
    while from.read_buf(&mut buffer).await? > 0 {
        to.write_all(&buffer).await?;
        to.flush().await?;
        buffer.clear();
        moved.notify_one();
    }
    to.shutdown().await
}
