//! The record of one permit, and how the journal's events make records and daily totals.

use foldhash::HashMap;

use super::pace::{PermitDetails, PermitEvent};
use super::totals::{TotalKey, TotalOutcome, Totals};
use crate::base::digest::Digest;
use crate::base::time::{Millis, Moment};
use crate::formats::url::{Host, Origin};

/// No page is larger, and sums of such sizes cannot overflow.
const MAX_BYTES: u64 = 1 << 40;

/// Names a record, and orders records by time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PermitKey {
    pub granted_at: Moment,
    pub host_key: i32,
    pub serial: i32,
}

impl PermitKey {
    fn new(host: &str, granted_at: Moment, id: i64) -> Self {
        Self { granted_at, host_key: host_key(host), serial: id as i32 & i32::MAX }
    }
}

/// Stands for a host, with and without `www.`, in an index. Other hosts can have the same key.
pub fn host_key(host: &str) -> i32 {
    let digest = Digest::of(Host::without_www(host).as_bytes());
    i32::from_be_bytes(*digest.0.first_chunk().expect("a SHA-256 has 32 bytes")) & i32::MAX
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, sqlx::Type)]
#[repr(i16)]
pub enum Ending {
    NotReleased = 0,
    Released = 1,
    /// Released, with word that the site gave no answer.
    Failed = 2,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PermitRecord {
    pub key: PermitKey,
    /// The time from the grant to the release or to the end of the lease, whichever came first.
    pub duration: Millis,
    pub ending: Ending,
    pub status: Option<u16>,
    pub bytes: Option<i64>,
    pub details: PermitDetails,
}

impl PermitRecord {
    pub fn host(&self) -> &str {
        host_of(&self.details.url)
    }

    fn total_key(&self) -> TotalKey {
        let outcome = match (self.ending, self.status) {
            (Ending::Failed, _) => TotalOutcome::Failed,
            (_, Some(status)) => TotalOutcome::Status(status),
            (_, None) => TotalOutcome::Unreported,
        };
        TotalKey::new(self.host(), self.key.granted_at, &self.details.agent, self.details.key.as_deref(), outcome)
    }
}

/// The host of a URL in the spelling that it was judged in.
fn host_of(url: &str) -> &str {
    let origin_end = url.match_indices('/').nth(2).map_or(url.len(), |(index, _)| index);
    Origin::host_of(&url[..origin_end])
}

impl PermitEvent {
    pub fn permit_key(&self) -> PermitKey {
        match self {
            Self::Granted { id, granted_at, details, .. } => PermitKey::new(host_of(&details.url), *granted_at, *id),
            Self::Renewed { id, host, granted_at, .. }
            | Self::Released { id, host, granted_at, .. }
            | Self::Voided { id, host, granted_at } => PermitKey::new(host, *granted_at, *id),
        }
    }
}

/// The records that a stretch of the journal is about, as its events leave them.
#[derive(Debug, Default)]
pub struct Replay {
    records: HashMap<PermitKey, PermitRecord>,
    /// What the stored records had added to the totals before.
    taken_back: Totals,
}

impl Replay {
    /// Adds a record that an earlier stretch made.
    pub fn reopen(&mut self, record: PermitRecord) {
        self.taken_back.add(record.total_key(), -1, -record.bytes.unwrap_or(0));
        self.records.insert(record.key, record);
    }

    /// An event about a record that has been pruned changes nothing.
    pub fn apply(&mut self, key: PermitKey, event: PermitEvent) {
        match event {
            PermitEvent::Granted { lease, details, .. } => {
                let ending = Ending::NotReleased;
                self.records
                    .insert(key, PermitRecord { key, duration: lease, ending, status: None, bytes: None, details });
            }
            PermitEvent::Renewed { lease, .. } => {
                let Some(record) = self.records.get_mut(&key) else { return };
                record.duration = record.duration.max(lease);
            }
            PermitEvent::Released { released_at, status, failed, bytes, .. } => {
                let Some(record) = self.records.get_mut(&key) else { return };
                record.duration = (released_at - key.granted_at).clamp(0, record.duration);
                record.ending = if failed { Ending::Failed } else { Ending::Released };
                record.status = status;
                record.bytes = bytes.map(|bytes| bytes.min(MAX_BYTES) as i64);
            }
            PermitEvent::Voided { .. } => drop(self.records.remove(&key)),
        }
    }

    /// The records to store, oldest first, and what to add to the totals so that they go on equalling the records.
    pub fn finish(self) -> (Vec<PermitRecord>, Totals) {
        let mut totals = self.taken_back;
        let mut records: Vec<PermitRecord> = self.records.into_values().collect();
        records.sort_unstable_by_key(|record| record.key);
        for record in &records {
            totals.add(record.total_key(), 1, record.bytes.unwrap_or(0));
        }
        (records, totals)
    }
}
