//! The body of a site's answer on its way to the client. It is read only as fast as the client takes it.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::Version;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use hyper::http::response::Parts;
use tokio::sync::OwnedSemaphorePermit;

use super::permit::HeldPermit;
use super::pool::SiteConnection;
use super::stall::StallTimer;
use super::{Proxy, headers};
use crate::fetch::is_unexpected_eof;

pub struct SiteBody {
    proxy: Arc<Proxy>,
    /// What was read ahead, and goes first.
    start: Bytes,
    rest: Incoming,
    /// Whether the site stated no end, so that closing the connection is the end (RFC 9112 6.3).
    ends_with_connection: bool,
    stall: StallTimer,
    /// Both are given up as soon as the site has sent all. Dropping them earlier closes the connection.
    in_use: Option<(SiteConnection, HeldPermit)>,
}

/// Bytes that hold a slot for as long as they exist, in hyper's write queue too.
struct CountedBytes {
    bytes: Bytes,
    _slot: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for CountedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl SiteBody {
    pub fn new(
        proxy: Arc<Proxy>,
        head: &Parts,
        body: Incoming,
        connection: SiteConnection,
        permit: HeldPermit,
    ) -> Self {
        let is_framed = head.headers.contains_key(CONTENT_LENGTH) || head.headers.contains_key(TRANSFER_ENCODING);
        let mut site_body = Self {
            start: Bytes::new(),
            rest: body,
            ends_with_connection: !is_framed && head.version != Version::HTTP_2,
            stall: StallTimer::new(proxy.config.timeout),
            in_use: Some((connection, permit)),
            proxy,
        };
        if site_body.rest.is_end_stream() {
            site_body.finish();
        }
        site_body
    }

    /// Reads at least `count` bytes, or all if there are fewer. They are still passed on, but trailers are not.
    pub async fn read_ahead(&mut self, count: usize) -> io::Result<Bytes> {
        let mut start = Vec::new();
        while start.len() < count
            && let Some(frame) = self.frame().await
        {
            start.extend_from_slice(&frame?.into_data().unwrap_or_default());
        }
        start.shrink_to_fit();
        self.start = start.into();
        Ok(self.start.clone())
    }

    /// Holds `slot` until what was read ahead has been written to the client, or dropped.
    pub fn hold_until_sent(&mut self, slot: OwnedSemaphorePermit) {
        let bytes = std::mem::take(&mut self.start);
        self.start = Bytes::from_owner(CountedBytes { bytes, _slot: slot });
    }

    fn finish(&mut self) {
        if let Some((connection, _permit)) = self.in_use.take() {
            self.proxy.sites.put_back(connection);
        }
    }

    fn count(&mut self, bytes: u64) {
        self.proxy.metrics.bytes.inc_by(bytes);
        if let Some((_, permit)) = &mut self.in_use {
            permit.note_bytes(bytes);
        }
    }
}

impl Body for SiteBody {
    type Data = Bytes;
    /// An error makes hyper break the client's connection, so that a body cut short never looks whole.
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        if !self.start.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.start)))));
        }
        if self.in_use.is_none() {
            return Poll::Ready(None);
        }
        let polled = Pin::new(&mut self.rest).poll_frame(cx);
        let frame = match ready!(self.stall.check(cx, polled))? {
            // Many servers close a TLS connection without the close_notify alert.
            Some(Err(error)) if self.ends_with_connection && is_unexpected_eof(&error) => None,
            frame => frame.transpose().map_err(io::Error::other)?,
        };
        let Some(mut frame) = frame else {
            self.finish();
            return Poll::Ready(None);
        };
        if let Some(data) = frame.data_ref() {
            self.count(data.len() as u64);
        }
        if let Some(trailers) = frame.trailers_mut() {
            *trailers = headers::end_to_end(trailers);
        }
        // hyper asks for no further frame once it has the stated length or the trailers.
        if self.rest.size_hint().exact() == Some(0) || frame.is_trailers() {
            self.finish();
        }
        Poll::Ready(Some(Ok(frame)))
    }

    fn is_end_stream(&self) -> bool {
        self.start.is_empty() && self.in_use.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        match self.rest.size_hint().exact() {
            Some(rest) => SizeHint::with_exact(self.start.len() as u64 + rest),
            None => SizeHint::default(),
        }
    }
}
