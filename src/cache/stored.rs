//! Reads a file's current record from the database, and parses its body.

use std::sync::Arc;

use super::entries::Entries;
use super::record_check::RecordCheck;
use crate::base::time::Moment;
use crate::model::document::{Document, KnownFile};
use crate::model::resource::Resource;
use crate::store::{Batcher, BodyError, CurrentRecord, RecordWithBody, Store, StoreError};

/// A file's current record, and the entry that goes into memory for it.
pub(super) struct StoredFile {
    pub record: RecordWithBody,
    pub entry: Arc<KnownFile>,
    /// See [`CurrentRecord::latest_at`].
    pub latest_at: Moment,
    /// Whether the stored body could not be read. The entry then has no answer.
    pub is_damaged: bool,
}

pub(super) struct StoredFiles {
    store: Store,
    check: Arc<RecordCheck>,
    reads: Batcher<Resource, Option<CurrentRecord>>,
}

impl StoredFiles {
    pub fn new(store: Store, check: Arc<RecordCheck>) -> Self {
        let reads =
            Batcher::spawn(&store, 500, |_| 1, |store, files| async move { store.current_records(files).await });
        Self { store, check, reads: reads.concurrency(2) }
    }

    /// A file that is among `entries` already is not parsed again.
    pub async fn read(&self, resource: &Resource, entries: &Entries) -> Result<Option<StoredFile>, StoreError> {
        let Some(CurrentRecord { mut record, latest_at }) = self.reads.submit(resource.clone()).await? else {
            return Ok(None);
        };
        let version = record.version();
        let body = record.body.take();
        let parsed = match version.and_then(|version| entries.parsed_versions(resource.to_ref()).remove(&version)) {
            Some(document) => Ok(document),
            None => self.store.load_document(resource.kind(), version, body).await,
        };
        let is_damaged = parsed.is_err();
        let document = match parsed {
            Ok(document) => document,
            Err(BodyError::Damaged(_)) => Document::None,
            Err(BodyError::Store(error)) => return Err(error),
        };
        let state = self.check.live_state(&record.fetch, record.earlier.as_ref(), is_damaged);
        Ok(Some(StoredFile { record, entry: Arc::new(KnownFile { state, document }), latest_at, is_damaged }))
    }
}
