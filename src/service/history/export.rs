//! The history in bulk, a page at a time.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{FetchView, warc};
use crate::base::digest::Digest;
use crate::base::time::Moment;
use crate::model::record::{FetchRecord, Outcome};
use crate::service::ServiceError;
use crate::store::{CompressedBody, FetchFilter, Order, Position, Store, StoreError};

const PAGE: usize = 500;
const CHUNK_BYTES: usize = 64 << 10;

/// The form of an export.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[schema(as = ExportFormat)]
pub enum Format {
    /// One record a line, with `body_base64` where the site sent a file.
    #[default]
    Jsonl,
    /// WARC 1.1: a `resource` record for each file that a site sent, and a `metadata` record for each fetch.
    Warc,
}

#[derive(Serialize)]
struct Line {
    #[serde(flatten)]
    record: FetchView,
    #[serde(skip_serializing_if = "Option::is_none")]
    body_base64: Option<String>,
}

/// An export in progress, oldest record first. It holds no database connection between pages.
pub struct Export {
    store: Store,
    filter: FetchFilter,
    format: Format,
    page: std::vec::IntoIter<FetchRecord>,
    bodies: HashMap<Digest, CompressedBody>,
    after: Option<Position>,
    chunk: Vec<u8>,
}

impl Export {
    /// Reads the first page, so that an outage shows before any bytes are sent. Records after `now` are left out.
    pub async fn start(store: Store, mut filter: FetchFilter, format: Format, now: Moment) -> Result<Self, StoreError> {
        filter.until = filter.until.or(Some(now));
        let chunk = if format == Format::Warc { warc::opening(now) } else { Vec::new() };
        let mut export =
            Self { store, filter, format, page: Default::default(), bodies: HashMap::default(), after: None, chunk };
        export.turn_page().await.map(|()| export)
    }

    /// The next bytes, or none at the end.
    pub async fn next_chunk(&mut self) -> Result<Option<Vec<u8>>, ServiceError> {
        while self.chunk.len() < CHUNK_BYTES {
            let Some(fetch) = self.page.next() else { break };
            let (sha256, format) = (sent_file(&fetch), self.format);
            self.chunk.extend(match sha256 {
                Some(sha256) => {
                    let known = self.bodies.get(&sha256).cloned();
                    self.store.read_body(sha256, known, move |body| write(format, fetch, Some(&body))).await?
                }
                None => write(format, fetch, None),
            });
            if self.page.len() == 0 {
                self.turn_page().await?;
            }
        }
        Ok(Some(std::mem::take(&mut self.chunk)).filter(|chunk| !chunk.is_empty()))
    }

    async fn turn_page(&mut self) -> Result<(), StoreError> {
        let page = self.store.fetches(self.filter.clone(), Order::OldestFirst, self.after, PAGE).await?;
        self.after = page.last().map(|fetch| (fetch.at, fetch.id));
        self.bodies = self.store.small_bodies(page.iter().filter_map(sent_file).collect()).await?;
        self.page = page.into_iter();
        Ok(())
    }
}

fn sent_file(fetch: &FetchRecord) -> Option<Digest> {
    fetch.response.version.filter(|_| fetch.outcome == Outcome::Fetched).map(|version| version.sha256)
}

fn write(format: Format, fetch: FetchRecord, body: Option<&[u8]>) -> Vec<u8> {
    match format {
        Format::Warc => warc::records(&fetch.resource.url(), &fetch.into(), body),
        Format::Jsonl => {
            let line = Line { record: fetch.into(), body_base64: body.map(|body| STANDARD.encode(body)) };
            let mut bytes = serde_json::to_vec(&line).expect("a record is plain data");
            bytes.push(b'\n');
            bytes
        }
    }
}
