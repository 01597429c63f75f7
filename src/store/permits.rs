//! Reads, writes and prunes the record of permits.

use std::collections::BTreeSet;

use super::locks::Lock;
use super::row::row;
use super::{Mode, Order, Query, Store, StoreError, Tx};
use crate::base::time::{DAY, Millis, Moment, SECOND};
use crate::formats::url::Host;
use crate::model::pace::{MAX_LEASE, PermitDetails};
use crate::model::permit_record::{Ending, PermitKey, PermitRecord, host_key};

const COLUMNS: &str = "granted_at, fetch_id, override_id, delay_ms, bytes, host_key, serial, duration_ms, status, \
    ending, purpose, agent, api_key, url";

/// What both indexes hold of the time. A query must spell it in the same way to use them.
const INDEXED_SECOND: &str = "CAST(granted_at / 1000 - 2145916800 AS INTEGER)";

/// How many records SQLite deletes in one transaction.
const PRUNE_BATCH: i64 = 2000;

fn indexed_second(time: Moment) -> i64 {
    (time.0 / SECOND - 2_145_916_800).clamp(i32::MIN.into(), i32::MAX.into())
}

row! {
    struct PermitRow {
        granted_at: Moment,
        fetch_id: Option<i64>,
        override_id: Option<i64>,
        delay_ms: i64,
        bytes: Option<i64>,
        host_key: i32,
        serial: i32,
        duration_ms: i32,
        status: Option<i16>,
        ending: Ending,
        purpose: Option<String>,
        agent: String,
        api_key: Option<String>,
        url: String,
    }
}

/// Which permits to list. Both times are inclusive, and are those of the grants.
#[derive(Clone, Debug, Default)]
pub struct PermitFilter {
    /// With and without `www.`.
    pub host: Option<Host>,
    pub agent: Option<String>,
    pub key: Option<String>,
    pub since: Option<Moment>,
    pub until: Option<Moment>,
}

/// A visit for which a permit is looked up.
#[derive(Clone, Debug)]
pub struct PermitSearch {
    pub host: String,
    pub url: String,
    pub agent: String,
    pub at: Moment,
}

impl Store {
    /// The time from which every permit is on record.
    pub(crate) async fn permits_from(&self) -> Result<Moment, StoreError> {
        self.transact(Mode::Read, |tx| Box::pin(tx.counter("permits_from"))).await.map(Moment)
    }

    /// Up to `limit` records past `after`.
    pub(crate) async fn permits(
        &self,
        filter: PermitFilter,
        order: Order,
        mut after: Option<PermitKey>,
        limit: usize,
    ) -> Result<Vec<PermitRecord>, StoreError> {
        self.transact(Mode::Scan, move |tx| {
            Box::pin(async move {
                let since = filter.since.unwrap_or_default().max(Moment(tx.counter("permits_from").await?));
                let filter = PermitFilter { since: Some(since), ..filter };
                let host = filter.host.as_ref().map(|host| Host::without_www(host.as_str()));
                let mut found = Vec::new();
                // The index also gives the records of other hosts with the same key, so a page may need topping up.
                while found.len() < limit {
                    let wanted = limit - found.len();
                    let page = read(tx, page_query(&filter, order, after, wanted)).await?;
                    let is_last = page.len() < wanted;
                    after = page.last().map(|record| record.key);
                    found.extend(
                        page.into_iter()
                            .filter(|record| host.is_none_or(|host| Host::without_www(record.host()) == host)),
                    );
                    if is_last {
                        break;
                    }
                }
                Ok(found)
            })
        })
        .await
    }

    /// For each visit, whether its agent had a permit for its URL within `margin` of its time.
    pub(crate) async fn had_permits(&self, visits: Vec<PermitSearch>, margin: Millis) -> Result<Vec<bool>, StoreError> {
        let earliest_grant = |visit: &PermitSearch| visit.at - margin - MAX_LEASE;
        let query = Query::new(format!(
            "SELECT w.place FROM {{batch}} WHERE (
                 SELECT 1 FROM permits p
                 WHERE p.host_key = w.key AND {INDEXED_SECOND} BETWEEN w.first_second AND w.last_second
                   AND granted_at BETWEEN w.at - $1 - $2 AND w.at + $1 AND granted_at + duration_ms >= w.at - $1
                   AND p.url = w.url AND p.agent = w.agent
                 ORDER BY {INDEXED_SECOND} DESC LIMIT 1) IS NOT NULL"
        ))
        .int(margin)
        .int(MAX_LEASE)
        .ints("place", 0..visits.len() as i64)
        .ints("key", visits.iter().map(|visit| i64::from(host_key(&visit.host))))
        .ints("first_second", visits.iter().map(|visit| indexed_second(earliest_grant(visit))))
        .ints("last_second", visits.iter().map(|visit| indexed_second(visit.at + margin)))
        .ints("at", visits.iter().map(|visit| visit.at.0))
        .texts("url", visits.iter().map(|visit| &*visit.url))
        .texts("agent", visits.iter().map(|visit| &*visit.agent));
        let mut had_permit = vec![false; visits.len()];
        for (place,) in self.transact(Mode::Scan, |tx| Box::pin(tx.all::<(i64,)>(query))).await? {
            had_permit[place as usize] = true;
        }
        Ok(had_permit)
    }

    /// Takes the permits that were granted before `time` off the record, and deletes those from before `deletable`.
    pub(crate) async fn prune_permits(&self, time: Moment, deletable: Moment) -> Result<(), StoreError> {
        self.transact(Mode::Write, move |tx| Box::pin(hide_before(tx, time))).await?;
        if self.is_shared() {
            return self.transact(Mode::Write, move |tx| Box::pin(drop_partitions(tx, deletable))).await;
        }
        while self.transact(Mode::Volatile, move |tx| Box::pin(delete_some(tx, deletable))).await? {}
        Ok(())
    }
}

fn page_query(filter: &PermitFilter, order: Order, after: Option<PermitKey>, limit: usize) -> Query {
    let mut since = filter.since.unwrap_or_default();
    let mut until = filter.until.unwrap_or(Moment::NEVER);
    let (past, direction) = match order {
        Order::NewestFirst => ("<", "DESC"),
        Order::OldestFirst => (">", "ASC"),
    };
    match (order, after) {
        (Order::NewestFirst, Some(after)) => until = until.min(after.granted_at),
        (Order::OldestFirst, Some(after)) => since = since.max(after.granted_at),
        (_, None) => {}
    }
    let host = if filter.host.is_some() { "host_key = $1" } else { "$1 IS NULL" };
    Query::new(format!(
        "SELECT {COLUMNS} FROM permits
         WHERE {host} AND {INDEXED_SECOND} BETWEEN $2 AND $3 AND granted_at BETWEEN $4 AND $5
           AND ($6 IS NULL OR agent = $6) AND ($7 IS NULL OR api_key = $7)
           AND ($8 IS NULL OR granted_at <> $8 OR (host_key, serial) {past} ($9, $10))
         ORDER BY {INDEXED_SECOND} {direction}, granted_at {direction}, host_key {direction}, serial {direction} LIMIT $11"
    ))
    .int(filter.host.as_ref().map(|host| i64::from(host_key(host.as_str()))))
    .int(indexed_second(since))
    .int(indexed_second(until))
    .int(since.0)
    .int(until.0)
    .text(filter.agent.as_deref())
    .text(filter.key.as_deref())
    .int(after.map(|after| after.granted_at.0))
    .int(after.map(|after| i64::from(after.host_key)))
    .int(after.map(|after| i64::from(after.serial)))
    .int(limit as i64)
}

/// Deletes records and returns them, to be inserted again once they are changed. A few others may come with them.
pub(super) async fn take_out(tx: &mut Tx, mut keys: Vec<PermitKey>) -> sqlx::Result<Vec<PermitRecord>> {
    keys.sort_unstable();
    let mut records = Vec::new();
    for keys in keys.chunk_by(|a, b| indexed_second(a.granted_at) == indexed_second(b.granted_at)) {
        let query = Query::new(format!(
            "DELETE FROM permits WHERE host_key {{among host_key}} AND {INDEXED_SECOND} = $1
               AND granted_at BETWEEN $2 AND $3 AND serial {{among serial}} RETURNING {COLUMNS}"
        ))
        .int(indexed_second(keys[0].granted_at))
        .int(keys[0].granted_at.0)
        .int(keys[keys.len() - 1].granted_at.0)
        .ints("host_key", keys.iter().map(|key| i64::from(key.host_key)))
        .ints("serial", keys.iter().map(|key| i64::from(key.serial)));
        records.extend(read(tx, query).await?);
    }
    Ok(records)
}

pub(super) async fn insert(tx: &mut Tx, records: &[PermitRecord]) -> sqlx::Result<()> {
    if tx.is_postgres() {
        let days: BTreeSet<i64> = records.iter().map(|record| record.key.granted_at.0 / DAY).collect();
        for day in days.difference(&partition_days(tx).await?) {
            add_partition(tx, *day).await?;
        }
    }
    let details = || records.iter().map(|record| &record.details);
    let query = Query::new(format!("INSERT INTO permits ({COLUMNS}) SELECT * FROM {{batch}}"))
        .ints("granted_at", records.iter().map(|record| record.key.granted_at.0))
        .ints("fetch_id", details().map(|details| details.fetch_id))
        .ints("override_id", details().map(|details| details.override_id))
        .ints("delay_ms", details().map(|details| details.delay))
        .ints("bytes", records.iter().map(|record| record.bytes))
        .ints("host_key", records.iter().map(|record| i64::from(record.key.host_key)))
        .ints("serial", records.iter().map(|record| i64::from(record.key.serial)))
        .ints("duration_ms", records.iter().map(|record| record.duration))
        // A caller may report any 16 bits, and Postgres has no unsigned type.
        .ints("status", records.iter().map(|record| Some(i64::from(record.status?.cast_signed()))))
        .ints("ending", records.iter().map(|record| record.ending as i64))
        .texts("purpose", details().map(|details| details.purpose.map(<&str>::from)))
        .texts("agent", details().map(|details| &*details.agent))
        .texts("api_key", details().map(|details| details.key.as_deref()))
        .texts("url", details().map(|details| &*details.url));
    tx.run(query).await
}

pub(super) async fn hide_before(tx: &mut Tx, time: Moment) -> sqlx::Result<()> {
    tx.run(Query::new("UPDATE counters SET value = $1 WHERE name = 'permits_from' AND value < $1").int(time.0)).await
}

/// The days since 1970 that have a partition.
async fn partition_days(tx: &mut Tx) -> sqlx::Result<BTreeSet<i64>> {
    let query = Query::new("SELECT inhrelid::regclass::text FROM pg_inherits WHERE inhparent = 'permits'::regclass");
    let names = tx.all::<(String,)>(query).await?;
    Ok(names.iter().filter_map(|(name,)| name.rsplit_once("permits_")?.1.parse().ok()).collect())
}

/// `CREATE TABLE ... PARTITION OF` would wait for every reader, and so for all of a backup that runs over midnight.
async fn add_partition(tx: &mut Tx, day: i64) -> sqlx::Result<()> {
    let range = format!("FROM ({}) TO ({})", day * DAY, (day + 1) * DAY);
    tx.run(Query::new(format!("CREATE TABLE permits_{day} (LIKE permits)"))).await?;
    tx.run(Query::new(format!("ALTER TABLE permits ATTACH PARTITION permits_{day} FOR VALUES {range}"))).await
}

async fn drop_partitions(tx: &mut Tx, before: Moment) -> sqlx::Result<()> {
    let old: Vec<i64> = partition_days(tx).await?.range(..before.0 / DAY).copied().collect();
    for day in old {
        tx.lock(Lock::PermitRecords).await?;
        tx.run(Query::new(format!("DROP TABLE IF EXISTS permits_{day}"))).await?;
    }
    Ok(())
}

/// For SQLite. Says whether there may be more.
async fn delete_some(tx: &mut Tx, before: Moment) -> sqlx::Result<bool> {
    let query = Query::new(format!(
        "DELETE FROM permits WHERE rowid IN (SELECT rowid FROM permits WHERE {INDEXED_SECOND} < $1 LIMIT $2)"
    ));
    tx.run(query.int(indexed_second(before)).int(PRUNE_BATCH)).await?;
    Ok(tx.int(Query::new("SELECT changes()")).await? == PRUNE_BATCH)
}

async fn read(tx: &mut Tx, query: Query) -> sqlx::Result<Vec<PermitRecord>> {
    Ok(tx.all::<PermitRow>(query).await?.into_iter().map(PermitRecord::from).collect())
}

impl From<PermitRow> for PermitRecord {
    fn from(row: PermitRow) -> Self {
        Self {
            key: PermitKey { granted_at: row.granted_at, host_key: row.host_key, serial: row.serial },
            duration: row.duration_ms.into(),
            ending: row.ending,
            status: row.status.map(i16::cast_unsigned),
            bytes: row.bytes,
            details: PermitDetails {
                url: row.url,
                agent: row.agent,
                key: row.api_key,
                purpose: row.purpose.and_then(|purpose| purpose.parse().ok()),
                fetch_id: row.fetch_id,
                override_id: row.override_id,
                delay: row.delay_ms,
                is_for_totals_only: false,
            },
        }
    }
}
