//! The pacing state of hosts, which a transaction locks, changes and writes back.
//!
//! On Postgres both steps are functions, which `migrations/postgres/0006_turns.sql` defines.

use super::pipeline::Pipeline;
use super::row::row;
use super::{Mode, Query, Store, StoreError, Tx};
use crate::base::time::Moment;
use crate::model::pace::{PaceCondition, PaceState, PermitEvent, StoredPace};

const SELECT_HOSTS: &str = "SELECT host, ledger, paused_until FROM paces WHERE host {among host}";
const REPLACE_ROWS: &str =
    "REPLACE INTO paces (host, ledger, idle_at, paused_until, held_until, awaited_until, failures)
    SELECT * FROM {batch}";

/// What to do about a row that another transaction has locked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfLocked {
    Skip,
    Wait,
}

/// Some hosts' rows. A host that is in neither list has none.
#[derive(Debug, Default)]
pub struct PaceSnapshot {
    pub rows: Vec<StoredPace>,
    /// The keys of rows that another transaction holds or has just deleted.
    pub skipped: Vec<String>,
    /// The database's time after the rows were read.
    pub now: Moment,
}

pub struct PaceWrite<'a> {
    pub key: &'a str,
    pub state: &'a PaceState,
    /// Whether the host had no row to lock.
    pub is_new: bool,
}

/// Holds the locks of some hosts' rows.
pub struct PaceTransaction {
    store: Store,
    pipeline: Pipeline,
}

row! {
    /// A row of `paces` or, with only `now`, the reading of the clock that each query here ends with.
    struct PaceRow {
        host: Option<String>,
        ledger: Option<String>,
        paused_until: Option<Moment>,
        now: Option<Moment>,
    }
}

fn with_clock(select: &str) -> Query {
    Query::new(format!(
        "SELECT *, CAST(NULL AS BIGINT) AS now FROM ({select}) AS found UNION ALL SELECT NULL, NULL, NULL, {{now}}"
    ))
}

impl FromIterator<PaceRow> for PaceSnapshot {
    fn from_iter<I: IntoIterator<Item = PaceRow>>(rows: I) -> Self {
        let mut snapshot = Self::default();
        for row in rows {
            match (row.host, row.ledger) {
                (Some(key), Some(json)) => {
                    snapshot.rows.push(StoredPace { key, json, paused_until: row.paused_until.unwrap_or_default() });
                }
                (Some(key), None) => snapshot.skipped.push(key),
                (None, _) => snapshot.now = row.now.unwrap_or_default(),
            }
        }
        snapshot
    }
}

impl Store {
    /// Locks and reads the rows of `keys`. Transactions that wait all lock in one order, so none can deadlock.
    pub(crate) async fn lock_paces(
        &self,
        keys: impl IntoIterator<Item = &str>,
        if_locked: IfLocked,
    ) -> Result<(PaceTransaction, PaceSnapshot), StoreError> {
        // SQLite's one writer has all rows locked.
        let query = if self.is_shared() {
            Query::new(format!("SELECT * FROM lock_paces({}, $1)", if_locked == IfLocked::Skip))
        } else {
            with_clock(SELECT_HOSTS)
        };
        let begin = Pipeline::begin::<PaceRow>(&self.0.backend, &self.0.idle_connections, query.texts("host", keys));
        let (pipeline, rows) = self.within_deadline(Mode::Write, begin).await?;
        Ok((PaceTransaction { store: self.clone(), pipeline }, rows.into_iter().collect()))
    }

    pub(crate) async fn paces(&self, keys: impl IntoIterator<Item = &str>) -> Result<PaceSnapshot, StoreError> {
        let query = with_clock(SELECT_HOSTS);
        let query = query.texts("host", keys);
        self.transact(Mode::Read, |tx| Box::pin(read(tx, query))).await
    }

    /// Up to `limit` rows in a condition, in the order of their keys from past `after`.
    pub(crate) async fn paces_in(
        &self,
        condition: PaceCondition,
        after: &str,
        limit: usize,
    ) -> Result<PaceSnapshot, StoreError> {
        let test = match condition {
            PaceCondition::Paused => "paused_until > {now}",
            PaceCondition::Held => "held_until > {now}",
            PaceCondition::Waiting => "awaited_until > {now}",
            PaceCondition::Failing => "failures > 0",
        };
        let select =
            format!("SELECT host, ledger, paused_until FROM paces WHERE host > $1 AND {test} ORDER BY host LIMIT $2");
        let query = with_clock(&select).text(after).int(limit as i64);
        self.transact(Mode::Scan, |tx| Box::pin(read(tx, query))).await
    }

    /// Deletes up to `limit` idle paces and as many claims left by dead replicas, and returns the larger count.
    pub async fn sweep(&self, limit: usize) -> Result<usize, StoreError> {
        let mut most = 0;
        let claims = self.is_shared().then_some(("claims", "resource", "expires_at + 3600000 <"));
        for (table, key, condition) in [("paces", "host", "idle_at <")].into_iter().chain(claims) {
            // Found without the write lock, since the search reads the whole table.
            let find =
                Query::new(format!("SELECT {key} FROM {table} WHERE {condition} {{now}} LIMIT $1")).int(limit as i64);
            let idle = self.transact(Mode::Scan, |tx| Box::pin(tx.all::<(String,)>(find))).await?;
            let lock =
                format!("SELECT {key} FROM {table} WHERE {key} {{among name}} AND {condition} {{now}} {{skip_locked}}");
            let lock = Query::new(lock).texts("name", idle.iter().map(|(name,)| &**name));
            let delete = Query::new(format!("DELETE FROM {table} WHERE {key} {{among name}}"));
            self.transact(Mode::Volatile, |tx| {
                Box::pin(async move {
                    let locked = tx.all::<(String,)>(lock).await?;
                    tx.run(delete.texts("name", locked.iter().map(|(name,)| &**name))).await
                })
            })
            .await?;
            most = most.max(idle.len());
        }
        Ok(most)
    }
}

async fn read(tx: &mut Tx, query: Query) -> sqlx::Result<PaceSnapshot> {
    Ok(tx.all::<PaceRow>(query).await?.into_iter().collect())
}

impl PaceTransaction {
    /// Writes the rows and the events together. Returns false, with nothing written, if another transaction has
    /// meanwhile made one of the new rows.
    pub(crate) async fn commit(self, mut rows: Vec<PaceWrite<'_>>, events: &[PermitEvent]) -> Result<bool, StoreError> {
        // Two transactions that make the same rows would deadlock unless both keep to one order.
        rows.sort_unstable_by_key(|row| (!row.is_new, row.key));
        let journal = (!events.is_empty()).then(|| serde_json::to_string(events).expect("events are plain data"));
        let mut writes = Vec::new();
        if !self.store.is_shared() {
            writes.push(with_rows(Query::new(REPLACE_ROWS), &rows));
            writes
                .extend(journal.map(|json| Query::new("INSERT INTO permit_journal (events) VALUES ($1)").text(&*json)));
        } else if !rows.is_empty() || journal.is_some() {
            let new_count = rows.partition_point(|row| row.is_new);
            let call = Query::new("SELECT write_paces($1, $2, $3, $4, $5, $6, $7, $8, $9)");
            writes.push(with_rows(call.int(new_count as i64).text(journal.as_deref()), &rows));
        }
        self.store.within_deadline(Mode::Write, self.pipeline.commit(&self.store.0.idle_connections, writes)).await
    }
}

fn with_rows(query: Query, rows: &[PaceWrite<'_>]) -> Query {
    let states = || rows.iter().map(|row| row.state);
    let json: Vec<String> = states().map(PaceState::to_json).collect();
    query
        .texts("host", rows.iter().map(|row| row.key))
        .texts("ledger", json.iter().map(String::as_str))
        .ints("idle_at", states().map(|state| state.idle_at().0))
        .ints("paused_until", states().map(|state| state.pause.until.0))
        .ints("held_until", states().map(|state| state.schedule.held_until().0))
        .ints("awaited_until", states().map(|state| state.queue.empty_at().0))
        .ints("failures", states().map(|state| i64::from(state.pause.consecutive_failures)))
}
