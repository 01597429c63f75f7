//! Notices a peer that has stopped making progress, or has left.

use std::io::{self, IoSlice};
use std::net::Shutdown;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::time::{Sleep, sleep};

/// Both are ready once the peer has closed. The first is not ready for unread bytes, so Linux needs no polling.
#[cfg(target_os = "linux")]
const CLOSE_INTEREST: Interest = Interest::PRIORITY;
#[cfg(not(target_os = "linux"))]
const CLOSE_INTEREST: Interest = Interest::READABLE;
const CLOSE_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Runs only while an operation is pending, and starts over whenever it is ready.
pub struct StallTimer {
    limit: Duration,
    timer: Option<Pin<Box<Sleep>>>,
}

impl StallTimer {
    pub fn new(limit: Duration) -> Self {
        Self { limit, timer: None }
    }

    /// Passes on what a poll gave, or an error if it has been pending for too long.
    pub fn check<T>(&mut self, cx: &mut Context<'_>, polled: Poll<T>) -> Poll<io::Result<T>> {
        if polled.is_ready() {
            self.timer = None;
            return polled.map(Ok);
        }
        let timer = self.timer.get_or_insert_with(|| Box::pin(sleep(self.limit)));
        timer.as_mut().poll(cx).map(|()| Err(io::ErrorKind::TimedOut.into()))
    }
}

/// The part of a client's socket that its requests can watch while hyper reads from it.
#[derive(Clone)]
pub struct SharedSocket(Arc<OwnedWriteHalf>);

impl SharedSocket {
    /// Ends when the peer has closed its side. hyper does not see that behind bytes that it has not read.
    pub async fn closed(&self) {
        while self.stream().ready(CLOSE_INTEREST).await.is_ok_and(|ready| !ready.is_read_closed()) {
            sleep(CLOSE_POLL_INTERVAL).await;
        }
    }

    fn stream(&self) -> &TcpStream {
        OwnedWriteHalf::as_ref(&self.0)
    }

    fn poll_write(&self, cx: &mut Context<'_>, slices: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        loop {
            ready!(self.stream().poll_write_ready(cx))?;
            match self.stream().try_write_vectored(slices) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                written => return Poll::Ready(written),
            }
        }
    }
}

/// A socket whose writes fail once the peer has stopped reading. hyper has no such limit.
pub struct WriteTimeout {
    reader: OwnedReadHalf,
    pub socket: SharedSocket,
    stall: StallTimer,
}

impl WriteTimeout {
    pub fn new(stream: TcpStream, limit: Duration) -> Self {
        let (reader, writer) = stream.into_split();
        Self { reader, socket: SharedSocket(Arc::new(writer)), stall: StallTimer::new(limit) }
    }
}

impl AsyncRead for WriteTimeout {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.reader).poll_read(cx, buffer)
    }
}

impl AsyncWrite for WriteTimeout {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = self.socket.poll_write(cx, slices)?;
        self.stall.check(cx, written)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(SockRef::from(self.socket.stream()).shutdown(Shutdown::Write))
    }
}
