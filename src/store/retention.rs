//! Prunes history, a small batch per transaction, keeping all that an audit at or after the horizon needs.

use foldhash::HashSet;

use super::fetches::IN_FORCE;
use super::{Mode, Query, Store, StoreError, Tx};
use crate::base::time::Moment;

const BATCH: i64 = 500;

impl Store {
    /// The time before which history may be incomplete.
    pub async fn horizon(&self) -> Result<Moment, StoreError> {
        self.transact(Mode::Read, |tx| Box::pin(tx.counter("horizon"))).await.map(Moment)
    }

    /// Makes the index that [`Self::prune`] needs. Postgres always has it: there, making it would stop every replica.
    pub async fn prepare_pruning(&self) -> Result<(), StoreError> {
        let index =
            "CREATE INDEX IF NOT EXISTS responses_by_body ON responses (substr(sha256, 1, 4)) WHERE sha256 IS NOT NULL";
        if self.is_shared() {
            Ok(())
        } else {
            self.transact(Mode::Schema, move |tx| Box::pin(tx.run(Query::new(index)))).await
        }
    }

    /// Moves the horizon up to `horizon` and deletes what only earlier times need.
    pub async fn prune(&self, horizon: Moment) -> Result<(), StoreError> {
        self.transact(Mode::Write, move |tx| Box::pin(raise(tx, "horizon", horizon.0))).await?;
        let mut after = Some((0, 0));
        while let Some(position) = after {
            after = self.transact(Mode::Write, move |tx| Box::pin(prune_fetches(tx, horizon, position))).await?;
        }
        while self.transact(Mode::Write, move |tx| Box::pin(prune_changes(tx, horizon))).await? {}
        while self.transact(Mode::Write, move |tx| Box::pin(prune_overrides(tx, horizon))).await? {}
        Ok(())
    }
}

async fn raise(tx: &mut Tx, counter: &str, value: i64) -> sqlx::Result<()> {
    tx.run(Query::new("UPDATE counters SET value = $2 WHERE name = $1 AND value < $2").text(counter).int(value)).await
}

/// Looks at the next old records past a time and id, and returns where to go on.
async fn prune_fetches(tx: &mut Tx, horizon: Moment, (at, id): (i64, i64)) -> sqlx::Result<Option<(i64, i64)>> {
    // Of each file, the record in force at the horizon stays, and the answer that it falls back on.
    let query = Query::new(format!(
        "SELECT w.fetched_at, w.id, w.file_key, w.response_id,
                coalesce((SELECT CASE WHEN w.id IN (l.id, l.basis_id) THEN 1 ELSE 0 END {IN_FORCE}), 0)
         FROM (SELECT f.id, f.fetched_at, f.file_key, f.response_id, r.resource, $1 AS at
               FROM fetches f {{response}}
               WHERE f.id > 0 AND f.fetched_at >= $2 AND f.fetched_at < $1 AND (f.fetched_at > $2 OR f.id > $3)
               ORDER BY f.fetched_at, f.id LIMIT $4) AS w"
    ));
    let mut old = tx.all::<(i64, i64, i64, i64, i32)>(query.int(horizon.0).int(at).int(id).int(BATCH)).await?;
    let last = old.iter().map(|&(at, id, ..)| (at, id)).max();
    old.retain(|&(.., needed)| needed == 0);
    if old.is_empty() {
        return Ok(last);
    }
    // Replicas take turns: two that each deleted some of a response's records would both leave the response behind.
    tx.count_up("horizon", 0).await?;
    let fetches = Query::new("DELETE FROM fetches WHERE id {among id}");
    tx.run(fetches.ints("id", old.iter().map(|&(_, id, ..)| id))).await?;

    let responses = || old.iter().map(|&(_, _, _, response_id, _)| response_id);
    let in_use = Query::new(
        "SELECT DISTINCT response_id FROM fetches WHERE file_key {among file_key} AND response_id {among id}",
    );
    let in_use = in_use.ints("file_key", old.iter().map(|&(_, _, file_key, ..)| file_key)).ints("id", responses());
    let in_use: HashSet<(i64,)> = tx.all(in_use).await?.into_iter().collect();
    let unused = responses().filter(|&id| !in_use.contains(&(id,)));
    let responses = Query::new("DELETE FROM responses WHERE id {among id} RETURNING sha256").ints("id", unused);
    let freed = tx.all::<(Option<Vec<u8>>,)>(responses).await?.into_iter().filter_map(|(sha256,)| sha256);

    // The lock comes first, so that the next statement sees every fetch that has taken up one of these bodies.
    let lock = Query::new("SELECT sha256 FROM bodies WHERE sha256 {among sha256} {skip_locked}");
    let locked = tx.all::<(Vec<u8>,)>(lock.blobs("sha256", freed)).await?.into_iter().map(|(sha256,)| sha256);
    let bodies = Query::new(
        "DELETE FROM bodies WHERE sha256 {among sha256}
           AND (SELECT 1 FROM responses r
                WHERE substr(r.sha256, 1, 4) = substr(bodies.sha256, 1, 4) AND r.sha256 = bodies.sha256 LIMIT 1) IS NULL",
    );
    tx.run(bodies.blobs("sha256", locked)).await?;
    Ok(last)
}

/// Deletes from the start of the log only, so that one number tells which cursors are too old.
async fn prune_changes(tx: &mut Tx, horizon: Moment) -> sqlx::Result<bool> {
    let oldest = Query::new("SELECT seq, changed_at FROM changes ORDER BY seq LIMIT $1").int(BATCH);
    let oldest = tx.all::<(i64, Moment)>(oldest).await?;
    let Some(&(last, _)) = oldest.iter().take_while(|(_, at)| *at < horizon).last() else { return Ok(false) };
    raise(tx, "pruned_changes", last).await?;
    tx.run(Query::new("DELETE FROM changes WHERE seq <= $1").int(last)).await.map(|()| true)
}

async fn prune_overrides(tx: &mut Tx, horizon: Moment) -> sqlx::Result<bool> {
    let old = Query::new("SELECT id FROM overrides WHERE coalesce(ended_at, expires_at) < $1 LIMIT $2 {skip_locked}");
    let old = tx.all::<(i64,)>(old.int(horizon.0).int(BATCH)).await?;
    let delete = Query::new("DELETE FROM overrides WHERE id {among id}").ints("id", old.iter().map(|&(id,)| id));
    tx.run(delete).await.map(|()| !old.is_empty())
}
