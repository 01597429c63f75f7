//! Reads a file's current record from the database, and parses its body.

use std::sync::Arc;

use super::entries::Entries;
use crate::base::time::Moment;
use crate::model::document::KnownFile;
use crate::model::resource::Resource;
use crate::store::{Batcher, RecordWithBody, Store, StoreError};

/// A file's current record, and the entry that goes into memory for it.
pub(super) struct StoredFile {
    pub record: RecordWithBody,
    pub entry: Arc<KnownFile>,
}

pub(super) struct StoredFiles {
    store: Store,
    reads: Batcher<(Resource, Moment), Option<RecordWithBody>>,
}

impl StoredFiles {
    pub fn new(store: Store) -> Self {
        let reads =
            Batcher::spawn(&store, 500, |_| 1, |store, files| async move { store.records_in_force(files).await });
        Self { store, reads: reads.lanes(2) }
    }

    /// A file that is among `entries` already is not parsed again.
    pub async fn read(&self, resource: &Resource, entries: &Entries) -> Result<Option<StoredFile>, StoreError> {
        let Some(mut record) = self.reads.submit((resource.clone(), Moment::NEVER)).await? else { return Ok(None) };
        let version = record.version();
        let body = record.body.take();
        let document = match entries.get(resource.to_ref()) {
            Some(entry) if entry.version() == version => entry.document.clone(),
            _ => self.store.load_document(resource.kind(), version, body).await?,
        };
        let entry = Arc::new(KnownFile { state: record.state(), document });
        Ok(Some(StoredFile { record, entry }))
    }
}
