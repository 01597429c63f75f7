//! Asks a site for a file, and turns its answer into a record, a parsed file and a change.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::entries::Entries;
use super::load_task::LoadMode;
use super::record_check::RecordCheck;
use super::stored::StoredFile;
use crate::base::clock::Clock;
use crate::base::digest::Digest;
use crate::base::offload;
use crate::base::time::Moment;
use crate::fetch::{FetchGate, Fetcher};
use crate::model::attempt::Reply;
use crate::model::crawler::Crawlers;
use crate::model::document::{Document, KnownFile};
use crate::model::file_state::{FileState, is_in_future};
use crate::model::lifetime::{self, LifetimePolicy};
use crate::model::record::{FetchRecord, Outcome, Version};
use crate::model::resource::{FileKind, Resource};
use crate::store::{CompressedBody, Event, NewFetch};

pub(super) struct SiteReader {
    pub fetcher: Fetcher,
    pub crawlers: Arc<Crawlers>,
    pub entries: Arc<Entries>,
    pub policy: LifetimePolicy,
    pub check: Arc<RecordCheck>,
    pub clock: Clock,
}

/// The record to make, and the document that will then be in force.
pub(super) struct SiteReading {
    pub new: NewFetch,
    pub document: Document,
}

/// The file that a site sent or confirmed. One that is held already is neither compressed nor parsed again.
#[derive(Default)]
struct ReceivedFile {
    version: Option<Version>,
    body: Option<CompressedBody>,
    document: Option<Document>,
}

impl SiteReader {
    pub fn timeout(&self) -> Duration {
        self.fetcher.timeout()
    }

    pub async fn read(
        &self,
        resource: &Resource,
        mode: LoadMode,
        before: Option<&StoredFile>,
        gate: &mut impl FetchGate,
    ) -> SiteReading {
        let basis = before.and_then(|before| before.record.basis());
        // A refresh trusts nothing that is held. It stores the file again, which mends a damaged copy.
        let trusted = before.filter(|before| mode == LoadMode::IfDue && before.entry.state.basis.is_some());
        let held_version = trusted.and_then(|trusted| trusted.entry.version());
        let validators = trusted
            .and(basis)
            .filter(|basis| !is_in_future(basis.at, self.clock.now()))
            .and_then(|basis| self.policy.conditional_on(basis, self.clock.now()));
        let crawler = resource.crawler().map(|name| self.crawlers.find(name).expect("only listed crawlers have loads"));
        let mut attempt = self.fetcher.fetch_as(crawler, &resource.url(), validators.as_ref(), gate).await;
        self.check.note_allowed_networks(&mut attempt.evidence.details);
        let state = before.map(|before| state_to_follow(before, self.clock.now()));
        if let Some(before) = before {
            lifetime::reject_web_page(&mut attempt, &before.entry.document, state.as_ref(), self.clock.now());
        }
        let received = match &mut attempt.result {
            Ok(Reply::File { body, truncated }) => {
                let parsed = self.entries.parsed_versions(resource.to_ref());
                receive(resource.kind(), std::mem::take(body), *truncated, held_version, parsed).await
            }
            Ok(Reply::NotModified) => ReceivedFile { version: held_version, ..ReceivedFile::default() },
            _ => ReceivedFile::default(),
        };

        let now = self.clock.now();
        let mut fetch =
            self.policy.record(resource.clone(), attempt, received.version, state.as_ref(), now, fastrand::f64());
        let mut known = before.map(|before| &before.record.fetch).into_iter().chain(basis);
        if let Some(same) = known.find(|known| known.response == fetch.response) {
            fetch.response_id = same.response_id;
        }

        let overtaken_at = before.map(|before| before.latest_at).filter(|&latest_at| latest_at >= fetch.at);
        if let Some(overtaken_at) = overtaken_at
            && fetch.answer().is_some()
        {
            // Audits go by time, so from then on they would use the older record unless a further one is made.
            fetch.expires_at = fetch.expires_at.min(overtaken_at);
        }

        let keeps_file = received.version.is_some() || fetch.answer().is_none();
        let document = match (received.document, before) {
            (Some(parsed), _) => parsed,
            (None, Some(before)) if keeps_file => before.entry.document.clone(),
            (None, _) => Document::None,
        };
        let event = match before {
            Some(before) => change(before, &fetch, &document).await,
            None => None,
        };
        let new = NewFetch { claim: None, fetch, body: received.body, event, is_backdated: overtaken_at.is_some() };
        SiteReading { new, document }
    }

    /// The entry for a reading that has been committed as `record`.
    pub fn entry(&self, record: &FetchRecord, document: Document, before: Option<&StoredFile>) -> KnownFile {
        let state = match before {
            Some(before) if record.answer().is_none() => {
                self.check.live_state(record, before.record.basis(), before.is_damaged)
            }
            _ => FileState::new(record, None),
        };
        KnownFile { state, document }
    }
}

/// The state that the next record follows on from, and is stamped later than. A time in the future would carry over
/// into all later records, so it is replaced by one just before `now`.
fn state_to_follow(before: &StoredFile, now: Moment) -> FileState {
    let state = before.record.state();
    if !is_in_future(before.latest_at, now) {
        return FileState { at: before.latest_at, ..state };
    }
    if !is_in_future(state.at, now) {
        return state;
    }
    let at = now - 1;
    FileState { at, expires_at: at, failing_since: state.failing_since.map(|since| since.min(at)), ..state }
}

async fn receive(
    kind: FileKind,
    bytes: Vec<u8>,
    truncated: bool,
    held: Option<Version>,
    mut parsed: HashMap<Version, Document>,
) -> ReceivedFile {
    let cost = bytes.len() * offload::PER_BYTE;
    offload::run(cost, move || {
        let version = Version { sha256: Digest::of(&bytes), truncated };
        if Some(version) == held {
            return ReceivedFile { version: held, ..ReceivedFile::default() };
        }
        let document = parsed.remove(&version).unwrap_or_else(|| Document::parse(kind, &bytes, truncated));
        ReceivedFile { version: Some(version), body: Some(CompressedBody::new(&bytes)), document: Some(document) }
    })
    .await
}

/// What the change log is told when `fetch` and its `document` replace `before`.
async fn change(before: &StoredFile, fetch: &FetchRecord, document: &Document) -> Option<Event> {
    if let Some(old) = before.record.basis().and_then(FetchRecord::answer)
        && let Some(new) = fetch.answer()
        && old != new
    {
        let old_document = before.entry.document.clone();
        let new_document = document.clone();
        let rules_differ = move || !old_document.compare(old, &new_document, new).is_empty();
        let rules_differ = before.is_damaged || offload::run(offload::CHEAP, rules_differ).await;
        return Some(if rules_differ { Event::RulesChanged } else { Event::TextChanged });
    }
    (failure(&before.record.fetch) != failure(fetch)).then_some(Event::ReachChanged)
}

fn failure(fetch: &FetchRecord) -> Option<Outcome> {
    fetch.failing_since.map(|_| fetch.outcome)
}
