//! Asks a site for a file, and turns its answer into a record, a parsed file and a change.

use std::time::Duration;

use super::load_task::LoadMode;
use super::stored::StoredFile;
use crate::base::clock::Clock;
use crate::base::digest::Digest;
use crate::base::offload;
use crate::fetch::{FetchGate, Fetcher};
use crate::model::attempt::Reply;
use crate::model::document::Document;
use crate::model::lifetime::{self, LifetimePolicy};
use crate::model::record::{FetchRecord, Outcome, Version};
use crate::model::resource::{FileKind, Resource};
use crate::store::{CompressedBody, Event, NewFetch};

pub(super) struct SiteReader {
    pub fetcher: Fetcher,
    pub policy: LifetimePolicy,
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
        let held_version = before.and_then(|before| before.entry.version());
        let validators = match (mode, basis) {
            (LoadMode::IfDue, Some(basis)) => self.policy.conditional_on(basis, self.clock.now()),
            _ => None,
        };
        let mut attempt = self.fetcher.fetch_with_gate(&resource.url(), validators.as_ref(), gate).await;
        let state = before.map(|before| before.record.state());
        if let Some(before) = before {
            lifetime::reject_web_page(&mut attempt, &before.entry.document, state.as_ref(), self.clock.now());
        }
        let received = match &mut attempt.result {
            Ok(Reply::File { body, truncated }) => {
                receive(resource.kind(), std::mem::take(body), *truncated, held_version).await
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
        SiteReading { new: NewFetch { claim: None, fetch, body: received.body, event }, document }
    }
}

async fn receive(kind: FileKind, bytes: Vec<u8>, truncated: bool, held: Option<Version>) -> ReceivedFile {
    let cost = bytes.len() * offload::PER_BYTE;
    offload::run(cost, move || {
        let version = Some(Version { sha256: Digest::of(&bytes), truncated });
        if version == held {
            return ReceivedFile { version, ..ReceivedFile::default() };
        }
        let document = Document::parse(kind, &bytes, truncated);
        ReceivedFile { version, body: Some(CompressedBody::new(&bytes)), document: Some(document) }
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
        let rules_differ = offload::run(offload::CHEAP, rules_differ).await;
        return Some(if rules_differ { Event::RulesChanged } else { Event::TextChanged });
    }
    (failure(&before.record.fetch) != failure(fetch)).then_some(Event::ReachChanged)
}

fn failure(fetch: &FetchRecord) -> Option<Outcome> {
    fetch.failing_since.map(|_| fetch.outcome)
}
