//! Parses the files of past visits and judges the visits by them, in bounded memory.

use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;

use super::case::Case;
use super::records::VisitRecords;
use super::unknown;
use crate::model::audit::AuditResult;
use crate::model::decision::Reason;
use crate::model::document::{Document, KnownFile};
use crate::model::judge::{FileLookup, Judge, MissingFile, OriginFiles};
use crate::model::overrides::Overrides;
use crate::model::record::Version;
use crate::model::resource::FileKind;
use crate::service::slices::map_in_slices;
use crate::store::{BodyError, RecordWithBody, Store, StoreError};

/// Once the parsed files hold this much memory, the waiting visits are judged and the files dropped.
const MAX_HELD_BYTES: usize = 16 << 20;

pub(super) struct Judging<'s> {
    store: &'s Store,
    overrides: Arc<Overrides>,
    started: Instant,
    documents: HashMap<(FileKind, Version), Document>,
    held_bytes: usize,
    waiting: Vec<LoadedCase>,
}

struct LoadedCase {
    case: Case,
    files: OriginFiles,
    replaced_fetch_id: Option<i64>,
}

impl<'s> Judging<'s> {
    pub fn new(store: &'s Store, overrides: Overrides) -> Self {
        Self {
            store,
            overrides: Arc::new(overrides),
            started: Instant::now(),
            documents: HashMap::default(),
            held_bytes: 0,
            waiting: Vec::new(),
        }
    }

    /// Adds a case, whose result is written by the next [`Self::flush`] at the latest.
    pub async fn add(
        &mut self,
        case: Case,
        records: VisitRecords,
        results: &mut [AuditResult],
    ) -> Result<(), StoreError> {
        let mut files = OriginFiles::default();
        for record in [records.robots, records.tdmrep].into_iter().flatten() {
            let kind = record.fetch.resource.kind();
            let state = record.state();
            let file = match self.document(record).await {
                Ok(document) => KnownFile { state, document },
                Err(BodyError::Store(error)) => return Err(error),
                Err(damaged) => {
                    results[case.place] = unknown(Reason::NoRecord, damaged);
                    return Ok(());
                }
            };
            *files.get_mut(kind) = FileLookup::Known(Arc::new(file));
        }
        self.waiting.push(LoadedCase { case, files, replaced_fetch_id: records.replaced_fetch_id });
        if self.held_bytes > MAX_HELD_BYTES {
            self.flush(results).await;
        }
        tokio::task::consume_budget().await;
        Ok(())
    }

    /// Judges the cases that wait, and writes each result in its place.
    pub async fn flush(&mut self, results: &mut [AuditResult]) {
        self.documents.clear();
        self.held_bytes = 0;
        let waiting = std::mem::take(&mut self.waiting);
        let cost =
            |loaded: &LoadedCase| loaded.files.cost(&loaded.case.target) + self.overrides.cost(&loaded.case.target);
        let overrides = self.overrides.clone();
        let work = move |loaded: LoadedCase| (loaded.case.place, loaded.judge(&overrides));
        for (place, result) in map_in_slices(waiting, self.started, cost, work).await {
            results[place] = result;
        }
    }

    async fn document(&mut self, record: RecordWithBody) -> Result<Document, BodyError> {
        let kind = record.fetch.resource.kind();
        let Some(version) = record.version() else { return Ok(Document::None) };
        if let Some(document) = self.documents.get(&(kind, version)) {
            return Ok(document.clone());
        }
        let document = self.store.load_document(kind, Some(version), record.body).await?;
        self.held_bytes += document.size();
        self.documents.insert((kind, version), document.clone());
        Ok(document)
    }
}

impl LoadedCase {
    fn judge(&self, overrides: &Overrides) -> AuditResult {
        let case = &self.case;
        let judge = Judge { caller: &case.caller, overrides, now: case.at, is_behind: false };
        let result = match judge.decide(&case.target, &mut |kind| self.files.get(kind)) {
            Err(MissingFile(kind)) => {
                unknown(Reason::NoRecord, format!("{} had not been fetched yet", case.file(kind).url()))
            }
            Ok(decision) if decision.reason == Reason::Pending => {
                unknown(Reason::NoRecord, "the last record was over 30 days old")
            }
            Ok(decision) => decision.into(),
        };
        AuditResult { replaced_fetch_id: self.replaced_fetch_id, ..result }
    }
}
