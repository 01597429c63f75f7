//! The history in bulk, a page at a time.

use std::collections::VecDeque;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{FetchView, view, warc};
use crate::base::digest::Digest;
use crate::base::time::Moment;
use crate::model::record::{FetchRecord, Outcome};
use crate::service::ServiceError;
use crate::store::{CompressedBody, FetchFilter, Order, Position, Store, StoreError};

/// The response header that carries [`Export::whole_until`].
pub const WHOLE_UNTIL_HEADER: &str = "robotsd-whole-until";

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
struct ExportLine {
    #[serde(flatten)]
    record: FetchView,
    #[serde(skip_serializing_if = "Option::is_none")]
    body_base64: Option<String>,
}

/// A record that waits to be written.
struct Entry {
    record: FetchView,
    url: String,
    /// The file, if the site sent one with this fetch.
    sent_file: Option<Digest>,
}

/// An export in progress, oldest record first. It holds no database connection between pages.
pub struct Export {
    /// No record up to this time can be missing, or appear later.
    pub whole_until: Moment,
    store: Store,
    filter: FetchFilter,
    format: Format,
    page: VecDeque<Entry>,
    small_files: HashMap<Digest, CompressedBody>,
    after: Option<Position>,
    chunk: Vec<u8>,
}

impl Export {
    /// Reads the first page, so that an outage shows before any bytes are sent. Records after `now` are left out.
    pub async fn start(store: Store, filter: FetchFilter, format: Format, now: Moment) -> Result<Self, StoreError> {
        let until = filter.until.map_or(now, |until| until.min(now));
        let mut export = Self {
            whole_until: store.seal(until, now).await?,
            store,
            filter: FetchFilter { until: Some(until), ..filter },
            format,
            page: VecDeque::new(),
            small_files: HashMap::default(),
            after: None,
            chunk: if format == Format::Warc { warc::opening(now) } else { Vec::new() },
        };
        export.turn_page().await?;
        Ok(export)
    }

    /// The next bytes, or none at the end.
    pub async fn next_chunk(&mut self) -> Result<Option<Vec<u8>>, ServiceError> {
        while self.chunk.len() < CHUNK_BYTES {
            let Some(entry) = self.page.pop_front() else { break };
            let format = self.format;
            self.chunk.extend(match entry.sent_file {
                Some(sha256) => {
                    let known = self.small_files.get(&sha256).cloned();
                    self.store.read_body(sha256, known, move |body| write(format, entry, Some(&body))).await?
                }
                None => write(format, entry, None),
            });
            if self.page.is_empty() {
                self.turn_page().await?;
            }
        }
        Ok(Some(std::mem::take(&mut self.chunk)).filter(|chunk| !chunk.is_empty()))
    }

    async fn turn_page(&mut self) -> Result<(), StoreError> {
        let page = self.store.fetches(self.filter.clone(), Order::OldestFirst, self.after, PAGE).await?;
        self.after = page.last().map(|fetch| Position { at: fetch.at, id: fetch.id });
        self.small_files = self.store.small_bodies(page.iter().filter_map(sent_file).collect()).await?;
        let views = view::describe(&self.store, page.clone()).await?;
        for (fetch, record) in page.iter().zip(views) {
            self.page.push_back(Entry { record, url: fetch.resource.url(), sent_file: sent_file(fetch) });
        }
        Ok(())
    }
}

fn sent_file(fetch: &FetchRecord) -> Option<Digest> {
    fetch.response.version.filter(|_| fetch.outcome == Outcome::Fetched).map(|version| version.sha256)
}

fn write(format: Format, entry: Entry, body: Option<&[u8]>) -> Vec<u8> {
    match format {
        Format::Warc => warc::records(&entry.url, &entry.record, body),
        Format::Jsonl => {
            let line = ExportLine { record: entry.record, body_base64: body.map(|body| STANDARD.encode(body)) };
            let mut bytes = serde_json::to_vec(&line).expect("a record is plain data");
            bytes.push(b'\n');
            bytes
        }
    }
}
