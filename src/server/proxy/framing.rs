//! Refuses a request whose end could be read in two ways (RFC 9112 6.3).
//!
//! hyper refuses most such requests itself. Given both Transfer-Encoding and Content-Length, however, it drops the
//! second without a trace. So the bytes read since the last answer are kept, and the head is looked up in them.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, ready};

use hyper::header::{HeaderMap, TRANSFER_ENCODING};
use memchr::memmem;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::connection::MAX_HEAD_BYTES;
use super::headers::has_other_transfer_coding;
use super::refusal::Refusal;

/// The first bytes that the client has sent since it was last written to.
#[derive(Default)]
pub struct HeadRecord(Arc<Mutex<Vec<u8>>>);

/// A stream that fills a [`HeadRecord`] for as long as that exists.
pub struct RecordedStream<S> {
    stream: S,
    record: Weak<Mutex<Vec<u8>>>,
}

impl HeadRecord {
    pub fn watch<S>(&self, stream: S) -> RecordedStream<S> {
        RecordedStream { stream, record: Arc::downgrade(&self.0) }
    }

    pub fn check_framing(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        if !headers.contains_key(TRANSFER_ENCODING) {
            return Ok(());
        }
        if has_other_transfer_coding(headers) {
            return Err(Refusal::bad_request("Transfer-Encoding must be chunked and nothing else"));
        }
        let record = self.0.lock().unwrap();
        let Some(start) = memmem::find(&record, b" HTTP/1.1") else {
            return Err(Refusal::bad_request("a chunked request must wait for the answer to the one before"));
        };
        let lines = record[start..].split(|&byte| byte == b'\n');
        let head = lines.take_while(|line| !matches!(line, [] | [b'\r']));
        let mut names = head.filter_map(|line| line.split(|&byte| byte == b':').next());
        if names.any(|name| name.eq_ignore_ascii_case(b"content-length")) {
            return Err(Refusal::bad_request("the request has both Transfer-Encoding and Content-Length; send one"));
        }
        Ok(())
    }
}

impl<S> RecordedStream<S> {
    fn start_over(&self) {
        if let Some(record) = self.record.upgrade() {
            record.lock().unwrap().clear();
        }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for RecordedStream<S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let filled_before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(cx, buffer))?;
        if let Some(record) = self.record.upgrade() {
            let mut record = record.lock().unwrap();
            let read = &buffer.filled()[filled_before..];
            let kept = read.len().min(MAX_HEAD_BYTES - record.len());
            record.extend_from_slice(&read[..kept]);
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for RecordedStream<S> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.start_over();
        Pin::new(&mut self.stream).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
