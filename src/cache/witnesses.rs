//! The records that would be missing if the database had gone back in time, by a failover or a restore.
//!
//! Most records make no entry in the change log, so the log alone cannot tell. The follower therefore also checks with
//! each poll that these records are still there. A few stand for all: a database loses its commits from some point on,
//! so it cannot lose an old record and keep a newer one. Each new record is checked once. After that, only two stay:
//! the one with the highest id, and, since replicas do not commit in the order of their ids, this replica's own last one.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::model::record::FetchRecord;
use crate::store::FetchStamp;

#[derive(Default)]
pub struct Witnesses(Mutex<Records>);

#[derive(Default)]
struct Records {
    highest: Option<FetchStamp>,
    last_own: Option<FetchStamp>,
    unchecked: Vec<Unchecked>,
}

struct Unchecked {
    stamp: FetchStamp,
    is_own: bool,
}

/// What one poll checks.
pub struct WitnessList {
    pub stamps: Vec<FetchStamp>,
    unchecked: usize,
}

impl Witnesses {
    pub(super) fn note_read(&self, record: &FetchRecord) {
        self.note(FetchStamp { id: record.id, at: record.at }, false);
    }

    pub(super) fn note_written(&self, record: &FetchRecord) {
        self.note(FetchStamp { id: record.id, at: record.at }, true);
    }

    pub fn list(&self) -> WitnessList {
        let records = self.records();
        let unchecked = records.unchecked.iter().map(|record| record.stamp);
        let stamps = unchecked.chain(records.highest).chain(records.last_own).collect();
        WitnessList { stamps, unchecked: records.unchecked.len() }
    }

    /// The database still holds all of `list`, which must be the last one taken.
    pub fn confirm(&self, list: &WitnessList) {
        let Records { highest, last_own, unchecked } = &mut *self.records();
        for Unchecked { stamp, is_own } in unchecked.drain(..list.unchecked) {
            if highest.is_none_or(|highest| highest.id < stamp.id) {
                *highest = Some(stamp);
            }
            if is_own && last_own.is_none_or(|last_own| last_own.id < stamp.id) {
                *last_own = Some(stamp);
            }
        }
    }

    pub(super) fn clear(&self) {
        *self.records() = Records::default();
    }

    fn note(&self, stamp: FetchStamp, is_own: bool) {
        let mut records = self.records();
        if is_own || records.highest.is_none_or(|highest| highest.id < stamp.id) {
            records.unchecked.push(Unchecked { stamp, is_own });
        }
    }

    fn records(&self) -> MutexGuard<'_, Records> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::time::Moment;

    fn note(witnesses: &Witnesses, id: i64, is_own: bool) {
        witnesses.note(FetchStamp { id, at: Moment(0) }, is_own);
    }

    fn ids(witnesses: &Witnesses) -> Vec<i64> {
        witnesses.list().stamps.iter().map(|stamp| stamp.id).collect()
    }

    #[test]
    fn a_record_is_checked_once_even_if_a_higher_one_follows_it() {
        let witnesses = Witnesses::default();
        note(&witnesses, 4, true);
        note(&witnesses, 5, false);
        note(&witnesses, 9, false);
        assert_eq!(ids(&witnesses), [4, 5, 9]);
        witnesses.confirm(&witnesses.list());
        note(&witnesses, 7, false);
        assert_eq!(ids(&witnesses), [9, 4]);
    }

    #[test]
    fn a_record_that_arrives_during_a_poll_waits_for_the_next() {
        let witnesses = Witnesses::default();
        note(&witnesses, 1, false);
        let list = witnesses.list();
        note(&witnesses, 2, false);
        witnesses.confirm(&list);
        assert_eq!(ids(&witnesses), [2, 1]);
    }
}
