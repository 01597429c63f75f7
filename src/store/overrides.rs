//! Reads and writes overrides.

use super::changes::{self, Change, Event};
use super::{Mode, Query, Store, StoreError, Tx};
use crate::base::time::Moment;
use crate::model::overrides::{Action, Override};

const COLUMNS: &str = "id, host, subdomains, path, agent, purpose, action, delay_ms, per_1000_seconds, concurrency, note, \
    created_at, created_by, expires_at, ended_at, ended_by";

#[derive(sqlx::FromRow)]
struct OverrideRow {
    id: i64,
    host: String,
    subdomains: i16,
    path: Option<String>,
    agent: Option<String>,
    purpose: Option<String>,
    action: Action,
    delay_ms: Option<i64>,
    per_1000_seconds: Option<i64>,
    concurrency: Option<i64>,
    note: String,
    created_at: Moment,
    created_by: Option<String>,
    expires_at: Option<Moment>,
    ended_at: Option<Moment>,
    ended_by: Option<String>,
}

/// Which overrides to list.
#[derive(Clone, Debug, Default)]
pub struct OverrideFilter {
    /// Only those made for this host.
    pub host: Option<String>,
    /// Only those that have neither ended nor expired by this time.
    pub live_at: Option<Moment>,
}

impl Store {
    /// Stores all of the overrides or none, and returns them with their ids.
    pub async fn add_overrides(&self, mut new: Vec<Override>) -> Result<Vec<Override>, StoreError> {
        self.transact(Mode::Bulk, |tx| {
            Box::pin(async move {
                let ids = tx.new_ids("override_ids", new.len()).await?;
                // Stamped here, after any wait for the database, because audits take this as the time of its effect.
                let now = Moment::now();
                new.iter_mut().zip(ids).for_each(|(new, id)| (new.id, new.created_at) = (id, now));
                let query = Query::new(
                    "INSERT INTO overrides (id, host, subdomains, path, agent, action, delay_ms, note, created_at,
                                            created_by, expires_at, purpose, per_1000_seconds, concurrency)
                     SELECT * FROM {batch}",
                )
                .ints("id", new.iter().map(|new| new.id))
                .texts("host", new.iter().map(|new| &*new.host))
                .ints("subdomains", new.iter().map(|new| i64::from(new.subdomains)))
                .texts("path", new.iter().map(|new| new.path.as_deref()))
                .texts("agent", new.iter().map(|new| new.agent.as_deref()))
                .ints("verb", new.iter().map(|new| new.action as i64))
                .ints("delay_ms", new.iter().map(|new| new.delay_ms))
                .texts("note", new.iter().map(|new| &*new.note))
                .ints("created_at", new.iter().map(|new| new.created_at.0))
                .texts("created_by", new.iter().map(|new| new.created_by.as_deref()))
                .ints("expires_at", new.iter().map(|new| Some(new.expires_at?.0)))
                .texts("purpose", new.iter().map(|new| new.purpose.map(<&str>::from)))
                .ints("per_1000_seconds", new.iter().map(|new| Some((new.per_second? * 1000.0).round() as i64)))
                .ints("concurrency", new.iter().map(|new| new.concurrency.map(i64::from)));
                tx.run(query).await?;
                let created = |new: &Override| Change::new(new.created_at, Event::OverrideCreated, new.id, None);
                changes::append(tx, &new.iter().map(created).collect::<Vec<_>>()).await?;
                Ok(new)
            })
        })
        .await
    }

    /// Ends an override, unless it is over already, and returns it.
    pub async fn end_override(&self, id: i64, by: Option<String>) -> Result<Option<Override>, StoreError> {
        self.transact(Mode::Bulk, move |tx| {
            Box::pin(async move {
                let query = Query::new(format!(
                    "UPDATE overrides SET ended_at = $1, ended_by = $2 WHERE id = $3 AND {LIVE} RETURNING {COLUMNS}"
                ));
                let now = Moment::now();
                match read(tx, query.int(now.0).text(by.as_deref()).int(id)).await?.pop() {
                    Some(ended) => {
                        changes::append(tx, &[Change::new(now, Event::OverrideEnded, id, None)]).await?;
                        Ok(Some(ended))
                    }
                    None => Ok(by_ids(tx, vec![id]).await?.pop()),
                }
            })
        })
        .await
    }

    /// One override, live or not.
    pub async fn find_override(&self, id: i64) -> Result<Option<Override>, StoreError> {
        Ok(self.transact(Mode::Read, move |tx| Box::pin(by_ids(tx, vec![id]))).await?.pop())
    }

    /// Up to `limit` overrides with an id below `before`, newest first.
    pub async fn overrides(
        &self,
        filter: OverrideFilter,
        before: i64,
        limit: usize,
    ) -> Result<Vec<Override>, StoreError> {
        let host = if filter.host.is_some() { "host = $2" } else { "$2 IS NULL" };
        let query = Query::new(format!(
            "SELECT {COLUMNS} FROM overrides WHERE ($1 IS NULL OR {LIVE}) AND {host} AND id < $3 ORDER BY id DESC LIMIT $4"
        ));
        let query = query.int(filter.live_at.map(|at| at.0)).text(filter.host.as_deref()).int(before).int(limit as i64);
        self.transact(Mode::Scan, |tx| Box::pin(read(tx, query))).await
    }

    /// Every override ever made for these hosts.
    pub async fn overrides_of(&self, hosts: impl IntoIterator<Item = &str>) -> Result<Vec<Override>, StoreError> {
        let query = Query::new(format!("SELECT {COLUMNS} FROM overrides WHERE host {{among host}}"));
        let query = query.texts("host", hosts);
        self.transact(Mode::Scan, |tx| Box::pin(read(tx, query))).await
    }

    /// The overrides that are live, and the place in the change log that they reflect.
    pub async fn live_overrides(&self, now: Moment) -> Result<(Vec<Override>, i64), StoreError> {
        self.transact(Mode::Scan, move |tx| {
            Box::pin(async move {
                let query = Query::new(format!("SELECT {COLUMNS} FROM overrides WHERE {LIVE}")).int(now.0);
                Ok((read(tx, query).await?, tx.counter("changes").await?))
            })
        })
        .await
    }
}

const LIVE: &str = "(ended_at IS NULL AND (expires_at IS NULL OR expires_at > $1))";

pub(super) async fn by_ids(tx: &mut Tx, ids: Vec<i64>) -> sqlx::Result<Vec<Override>> {
    let query = Query::new(format!("SELECT {COLUMNS} FROM overrides WHERE id {{among id}}"));
    read(tx, query.ints("id", ids)).await
}

async fn read(tx: &mut Tx, query: Query) -> sqlx::Result<Vec<Override>> {
    tx.all::<OverrideRow>(query).await?.into_iter().map(Override::try_from).collect()
}

impl TryFrom<OverrideRow> for Override {
    type Error = sqlx::Error;

    fn try_from(row: OverrideRow) -> sqlx::Result<Self> {
        let purpose = row.purpose.as_deref().map(str::parse).transpose();
        Ok(Self {
            id: row.id,
            host: row.host,
            subdomains: row.subdomains != 0,
            path: row.path,
            agent: row.agent,
            purpose: purpose.map_err(|error| sqlx::Error::Decode(Box::new(error)))?,
            action: row.action,
            delay_ms: row.delay_ms,
            per_second: row.per_1000_seconds.map(|count| count as f64 / 1000.0),
            concurrency: row.concurrency.map(|count| count as u32),
            note: row.note,
            created_at: row.created_at,
            created_by: row.created_by,
            expires_at: row.expires_at,
            ended_at: row.ended_at,
            ended_by: row.ended_by,
        })
    }
}
