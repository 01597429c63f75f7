//! Moves the journal's events into the record of permits and the daily totals.
//!
//! A grant or a release adds just one row to the journal, which keeps its transaction short. Indexes and totals are
//! brought up to date here, in bulk, and whoever reads them empties the journal first.

use std::time::Duration;

use foldhash::HashSet;

use super::locks::Lock;
use super::row::row;
use super::{Mode, Query, Store, StoreError, Tx, permits, totals};
use crate::base::time::Moment;
use crate::model::pace::PermitEvent;
use crate::model::permit_record::{PermitKey, Replay};

/// These bound how long one move holds SQLite's one writer.
const MAX_ROWS: i64 = 2000;
const MAX_BYTES: i64 = 400 << 10;

/// How often, and how many times, an export looks whether the grants that were under way have ended.
const GRANTS_POLL: Duration = Duration::from_millis(10);
const MAX_GRANTS_POLLS: usize = 1000;

row! {
    struct JournalSize { id: i64, bytes: i64 }
}

row! {
    struct JournalRow { id: i64, events: String }
}

impl Store {
    /// Moves every event that was committed before this call.
    pub(crate) async fn empty_journal(&self) -> Result<(), StoreError> {
        let newest = Query::new("SELECT id FROM permit_journal ORDER BY id DESC LIMIT 1");
        let Some((newest,)) = self.transact(Mode::Scan, |tx| Box::pin(tx.all::<(i64,)>(newest))).await?.pop() else {
            return Ok(());
        };
        while self.transact(Mode::Bulk, move |tx| Box::pin(move_oldest(tx, newest))).await? {}
        Ok(())
    }

    /// A time, just before now, up to which every grant has been committed.
    pub(crate) async fn wait_for_grants(&self) -> Result<Moment, StoreError> {
        // On SQLite, being the one writer means that no grant is under way.
        let mode = if self.is_shared() { Mode::Read } else { Mode::Volatile };
        let now = Moment(self.transact(mode, |tx| Box::pin(tx.int(Query::new("SELECT {now}")))).await?);
        if !self.is_shared() {
            return Ok(now - 1);
        }
        let mut under_way = self.grants_under_way().await?;
        for _ in 0..MAX_GRANTS_POLLS {
            if under_way.is_empty() {
                return Ok(now - 1);
            }
            tokio::time::sleep(GRANTS_POLL).await;
            under_way = &under_way & &self.grants_under_way().await?;
        }
        Err(StoreError)
    }

    /// On Postgres, a grant has this lock on the table from before it reads the clock until it has committed.
    async fn grants_under_way(&self) -> Result<HashSet<(String,)>, StoreError> {
        let query = Query::new(
            "SELECT virtualtransaction FROM pg_locks WHERE relation = 'paces'::regclass AND mode = 'RowShareLock'
               AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
        );
        Ok(self.transact(Mode::Read, |tx| Box::pin(tx.all(query))).await?.into_iter().collect())
    }
}

/// Moves some of the oldest rows up to the id `newest`, and says whether there were any.
async fn move_oldest(tx: &mut Tx, newest: i64) -> sqlx::Result<bool> {
    tx.lock(Lock::PermitRecords).await?;
    let sizes = Query::new(
        "SELECT id, CAST(octet_length(events) AS BIGINT) FROM permit_journal WHERE id <= $1 ORDER BY id LIMIT $2",
    );
    let mut ids = Vec::new();
    let mut bytes = 0;
    for size in tx.all::<JournalSize>(sizes.int(newest).int(MAX_ROWS)).await? {
        if bytes < MAX_BYTES {
            ids.push(size.id);
            bytes += size.bytes;
        }
    }
    let take = Query::new("DELETE FROM permit_journal WHERE id {among id} RETURNING id, events");
    let mut rows = tx.all::<JournalRow>(take.ints("id", ids)).await?;
    rows.sort_unstable_by_key(|row| row.id);
    let events: Vec<(PermitKey, PermitEvent)> =
        rows.iter().flat_map(read).map(|event| (event.permit_key(), event)).collect();
    replay(tx, events).await?;
    Ok(!rows.is_empty())
}

/// A damaged row is passed over, since it would otherwise keep every later permit off the record.
fn read(row: &JournalRow) -> Vec<PermitEvent> {
    serde_json::from_str(&row.events).unwrap_or_else(|error| {
        tracing::error!(id = row.id, %error, "a row of the permit journal is damaged, and its records are lost");
        Vec::new()
    })
}

async fn replay(tx: &mut Tx, events: Vec<(PermitKey, PermitEvent)>) -> sqlx::Result<()> {
    let mut known = HashSet::default();
    let mut stored_keys = Vec::new();
    let mut last_without_url = None;
    for (key, event) in &events {
        let is_first_event = known.insert(*key);
        match event {
            PermitEvent::Granted { details, .. } if details.is_for_totals_only => {
                last_without_url = last_without_url.max(Some(key.granted_at));
            }
            PermitEvent::Granted { .. } => {}
            _ if is_first_event => stored_keys.push(*key),
            _ => {}
        }
    }
    let mut replay = Replay::default();
    for record in permits::take_out(tx, stored_keys).await? {
        replay.reopen(record);
    }
    for (key, event) in events {
        replay.apply(key, event);
    }
    let (records, changes) = replay.finish();
    permits::insert(tx, &records).await?;
    if let Some(granted_at) = last_without_url {
        permits::hide_before(tx, granted_at + 1).await?;
    }
    totals::add(tx, changes.into_changes().collect()).await
}
