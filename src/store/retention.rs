//! Prunes history, keeping all that an audit at or after `pruned_before` needs.
//!
//! Old rows are found by reads, and deleted by key in small transactions, so that no permit waits long for the writer.
//! The counter that holds `pruned_before` is stored under the name `horizon`.

use super::current::BACKDATED_ID;
use super::fetches::IN_FORCE;
use super::locks::Lock;
use super::row::row;
use super::{Mode, Position, Query, Store, StoreError, Tx};
use crate::base::time::Moment;

const BATCH: i64 = 500;

/// Only pruning reads these, and they slow down every write. Postgres always has them, because making them there
/// would stop every replica.
const SQLITE_INDEXES: [&str; 2] = [
    "CREATE INDEX IF NOT EXISTS responses_by_body ON responses (substr(sha256, 1, 4)) WHERE sha256 IS NOT NULL",
    "CREATE INDEX IF NOT EXISTS fetches_by_response ON fetches (response_id)",
];

row! {
    struct OldFetch {
        at: Moment,
        id: i64,
        response_id: i64,
        /// 1 for the record in force at `pruned_before`, and for the answer that it falls back on.
        is_in_force: i32,
        /// 1 for a current record that a slow clock dated before its predecessor, and for the answer that it falls
        /// back on. Without it, that predecessor would be current again.
        is_current: i32,
    }
}

row! {
    struct OldChange {
        seq: i64,
        at: Moment,
    }
}

impl Store {
    /// The time before which history may be incomplete.
    pub async fn pruned_before(&self) -> Result<Moment, StoreError> {
        self.transact(Mode::Read, |tx| Box::pin(tx.counter("horizon"))).await.map(Moment)
    }

    /// Makes the indexes that [`Self::prune`] needs.
    pub async fn prepare_pruning(&self) -> Result<(), StoreError> {
        if !self.is_shared() {
            for index in SQLITE_INDEXES {
                self.transact(Mode::Schema, move |tx| Box::pin(tx.run(Query::new(index)))).await?;
            }
        }
        Ok(())
    }

    /// Raises [`Self::pruned_before`], and then deletes what only earlier times need.
    pub async fn prune(&self, before: Moment) -> Result<(), StoreError> {
        self.transact(Mode::Write, move |tx| Box::pin(raise(tx, "horizon", before.0))).await?;
        self.prune_fetches(before).await?;
        self.prune_changes(before).await?;
        self.prune_overrides(before).await
    }

    async fn prune_fetches(&self, before: Moment) -> Result<(), StoreError> {
        let mut after = Position::FIRST;
        loop {
            let mut old = self.transact(Mode::Scan, move |tx| Box::pin(old_fetches(tx, before, after))).await?;
            let Some(last) = old.iter().map(|fetch| Position { at: fetch.at, id: fetch.id }).max() else {
                return Ok(());
            };
            after = last;
            old.retain(|fetch| fetch.is_in_force == 0 && fetch.is_current == 0);
            if !old.is_empty() {
                self.transact(Mode::Write, |tx| Box::pin(delete_fetches(tx, old))).await?;
            }
        }
    }

    /// Deletes from the start of the log only, so that one number tells which cursors are too old.
    async fn prune_changes(&self, before: Moment) -> Result<(), StoreError> {
        loop {
            let oldest = Query::new("SELECT seq, changed_at FROM changes ORDER BY seq LIMIT $1").int(BATCH);
            let oldest = self.transact(Mode::Scan, |tx| Box::pin(tx.all::<OldChange>(oldest))).await?;
            let Some(last) = oldest.into_iter().take_while(|change| change.at < before).last() else {
                return Ok(());
            };
            self.transact(Mode::Write, move |tx| Box::pin(delete_changes(tx, last.seq))).await?;
        }
    }

    async fn prune_overrides(&self, before: Moment) -> Result<(), StoreError> {
        let old = Query::new("SELECT id FROM overrides WHERE coalesce(ended_at, expires_at) < $1").int(before.0);
        let old = self.transact(Mode::Scan, |tx| Box::pin(tx.all::<(i64,)>(old))).await?;
        for batch in old.chunks(BATCH as usize) {
            let ids = batch.iter().map(|&(id,)| id).collect();
            self.transact(Mode::Write, |tx| Box::pin(delete_overrides(tx, ids))).await?;
        }
        Ok(())
    }
}

async fn raise(tx: &mut Tx, counter: &str, value: i64) -> sqlx::Result<()> {
    tx.run(Query::new("UPDATE counters SET value = $2 WHERE name = $1 AND value < $2").text(counter).int(value)).await
}

/// The next records past `after` that are older than `before`.
async fn old_fetches(tx: &mut Tx, before: Moment, after: Position) -> sqlx::Result<Vec<OldFetch>> {
    let query = Query::new(format!(
        "SELECT w.fetched_at, w.id, w.response_id,
                coalesce((SELECT CASE WHEN w.id IN (l.id, l.basis_id) THEN 1 ELSE 0 END {IN_FORCE}), 0),
                coalesce((SELECT 1 FROM fetches c
                          WHERE c.id = {BACKDATED_ID} AND (w.id = c.id OR w.id = c.basis_id)
                            AND c.id > (SELECT id FROM fetches WHERE file_key = w.file_key AND superseded = 0
                                        ORDER BY fetched_at DESC LIMIT 1)), 0)
         FROM (SELECT f.id, f.fetched_at, f.file_key, f.response_id, r.resource, $1 AS at
               FROM fetches f {{response}}
               WHERE f.id > 0 AND f.fetched_at >= $2 AND f.fetched_at < $1 AND (f.fetched_at > $2 OR f.id > $3)
               ORDER BY f.fetched_at, f.id LIMIT $4) AS w"
    ));
    tx.all(query.int(before.0).int(after.at.0).int(after.id).int(BATCH)).await
}

/// Deletes records, then the responses that only they had, then the files that only those responses had.
async fn delete_fetches(tx: &mut Tx, old: Vec<OldFetch>) -> sqlx::Result<()> {
    // Two replicas that each deleted some of a response's records would both leave the response behind.
    tx.lock(Lock::Pruning).await?;
    let fetches = Query::new("DELETE FROM fetches WHERE id {among id}");
    tx.run(fetches.ints("id", old.iter().map(|fetch| fetch.id))).await?;

    let responses = Query::new(
        "DELETE FROM responses WHERE id {among id}
           AND (SELECT 1 FROM fetches f WHERE f.response_id = responses.id LIMIT 1) IS NULL
         RETURNING sha256",
    );
    let freed = tx.all::<(Option<Vec<u8>>,)>(responses.ints("id", old.iter().map(|fetch| fetch.response_id))).await?;

    // The rows are locked first, so that the next statement sees every fetch that has taken up one of these files.
    let lock = Query::new("SELECT sha256 FROM bodies WHERE sha256 {among sha256} {skip_locked}");
    let locked = tx.all::<(Vec<u8>,)>(lock.blobs("sha256", freed.into_iter().filter_map(|(sha256,)| sha256))).await?;
    let bodies = Query::new(
        "DELETE FROM bodies WHERE sha256 {among sha256}
           AND (SELECT 1 FROM responses r
                WHERE substr(r.sha256, 1, 4) = substr(bodies.sha256, 1, 4) AND r.sha256 = bodies.sha256 LIMIT 1) IS NULL",
    );
    tx.run(bodies.blobs("sha256", locked.into_iter().map(|(sha256,)| sha256))).await
}

async fn delete_changes(tx: &mut Tx, up_to: i64) -> sqlx::Result<()> {
    raise(tx, "pruned_changes", up_to).await?;
    tx.run(Query::new("DELETE FROM changes WHERE seq <= $1").int(up_to)).await
}

async fn delete_overrides(tx: &mut Tx, ids: Vec<i64>) -> sqlx::Result<()> {
    // Two replicas that deleted the same rows in different orders would deadlock.
    tx.lock(Lock::Pruning).await?;
    tx.run(Query::new("DELETE FROM overrides WHERE id {among id}").ints("id", ids)).await
}
