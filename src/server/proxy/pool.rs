//! Connections to sites, kept open between requests.
//!
//! A connection carries one request at a time, over HTTP/2 too. A host has few requests in flight, and so a client
//! that reads slowly can never use up a flow-control window that another needs.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::AbortHandle;
use tokio::time::Instant;

use crate::fetch::{DialFailure, DialRoute, Dialled, Dialler};
use crate::formats::url::Origin;

const MAX_IDLE: usize = 1024;
const MAX_IDLE_TIME: Duration = Duration::from_secs(30);

/// The limit on an answer's head, and on what is read ahead of the client over HTTP/1.1.
const BUFFER_BYTES: usize = 256 << 10;
const MAX_HEADERS: usize = 2000;
const HTTP2_WINDOW_BYTES: u32 = 1 << 20;

pub type Upload = UnsyncBoxBody<Bytes, hyper::Error>;

/// The right to have one connection to a site open.
pub type SocketSlot = OwnedSemaphorePermit;

/// Dropping it closes the connection.
pub struct SiteConnection {
    origin: Origin,
    pub route: DialRoute,
    pub is_reusable: bool,
    sender: RequestSender,
    task: AbortHandle,
    _slot: SocketSlot,
}

enum RequestSender {
    Http1(http1::SendRequest<Upload>),
    Http2(http2::SendRequest<Upload>),
}

struct IdleConnection {
    connection: SiteConnection,
    since: Instant,
}

pub struct SitePool {
    pub dialler: Dialler,
    /// Oldest first. It is short enough to search.
    idle: Mutex<VecDeque<IdleConnection>>,
    max_idle: usize,
    slots: Arc<Semaphore>,
}

impl SitePool {
    pub fn new(dialler: Dialler, max_connections: usize) -> Self {
        let slots = Arc::new(Semaphore::new(max_connections));
        Self { dialler, idle: Mutex::default(), max_idle: MAX_IDLE.min(max_connections / 4), slots }
    }

    /// None if as many connections are open as may be.
    pub fn free_slot(&self) -> Option<SocketSlot> {
        self.slots.clone().try_acquire_owned().ok()
    }

    pub fn take_idle(&self, origin: &Origin) -> Option<SiteConnection> {
        let mut idle = self.idle.lock().unwrap();
        let index = idle.iter().position(|idle| idle.connection.origin == *origin && !idle.connection.is_closed())?;
        idle.remove(index).map(|idle| idle.connection)
    }

    pub async fn dial(
        &self,
        origin: &Origin,
        for_upgrade: bool,
        slot: SocketSlot,
    ) -> Result<SiteConnection, DialFailure> {
        let dialled = self.dialler.dial(origin, for_upgrade).await?;
        SiteConnection::open(origin.clone(), dialled, slot).await.map_err(|error| DialFailure::of(&error))
    }

    /// Takes a connection whose answer has been read to its end. A full pool closes its oldest.
    pub fn put_back(&self, connection: SiteConnection) {
        if !connection.is_reusable || connection.is_closed() {
            return;
        }
        let mut idle = self.idle.lock().unwrap();
        idle.push_back(IdleConnection { connection, since: Instant::now() });
        if idle.len() > self.max_idle {
            idle.pop_front();
        }
    }

    pub fn close_expired(&self, now: Instant) {
        self.idle.lock().unwrap().retain(|idle| now < idle.since + MAX_IDLE_TIME && !idle.connection.is_closed());
    }
}

impl SiteConnection {
    async fn open(origin: Origin, Dialled { stream, route }: Dialled, _slot: SocketSlot) -> hyper::Result<Self> {
        let stream = TokioIo::new(stream);
        if let DialRoute::Http2 = route {
            let (sender, connection) = http2::Builder::new(TokioExecutor::new())
                .initial_stream_window_size(HTTP2_WINDOW_BYTES)
                .initial_connection_window_size(HTTP2_WINDOW_BYTES)
                .max_header_list_size(BUFFER_BYTES as u32)
                .handshake(stream)
                .await?;
            let task = tokio::spawn(connection).abort_handle();
            return Ok(Self { origin, route, is_reusable: true, sender: RequestSender::Http2(sender), task, _slot });
        }
        let (sender, connection) = http1::Builder::new()
            .preserve_header_case(true)
            .title_case_headers(true)
            // Browsers read all of these.
            .allow_obsolete_multiline_headers_in_responses(true)
            .allow_spaces_after_header_name_in_responses(true)
            .ignore_invalid_headers_in_responses(true)
            .max_headers(MAX_HEADERS)
            .max_buf_size(BUFFER_BYTES)
            .handshake(stream)
            .await?;
        let task = tokio::spawn(connection.with_upgrades()).abort_handle();
        Ok(Self { origin, route, is_reusable: true, sender: RequestSender::Http1(sender), task, _slot })
    }

    pub async fn send(&mut self, request: Request<Upload>) -> hyper::Result<Response<Incoming>> {
        match &mut self.sender {
            RequestSender::Http1(sender) => {
                sender.ready().await?;
                sender.send_request(request).await
            }
            RequestSender::Http2(sender) => sender.send_request(request).await,
        }
    }

    fn is_closed(&self) -> bool {
        match &self.sender {
            RequestSender::Http1(sender) => sender.is_closed(),
            RequestSender::Http2(sender) => sender.is_closed(),
        }
    }
}

impl Drop for SiteConnection {
    /// Left alone, the task could wait for ever on a site that has stopped reading an upload.
    fn drop(&mut self) {
        self.task.abort();
    }
}
