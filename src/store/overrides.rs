//! Reads and ends overrides.

use super::changes::{self, Change, Event};
use super::row::row;
use super::{Mode, Query, Store, StoreError, Tx, trusted_time};
use crate::base::clock::Clock;
use crate::base::time::Moment;
use crate::formats::url::Host;
use crate::model::overrides::{Action, Override};

pub(super) const COLUMNS: &str = "id, host, subdomains, path, agent, purpose, action, delay_ms, per_1000_seconds, concurrency, note, \
    created_at, created_by, expires_at, ended_at, ended_by";

/// Holds for an override that has not ended, and has not expired by the time `$1`.
pub(super) const LIVE: &str = "(ended_at IS NULL AND (expires_at IS NULL OR expires_at > $1))";

row! {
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
}

#[derive(Clone, Debug)]
pub enum HostFilter {
    MadeFor(Host),
    /// Those made for the host, and those made for a domain above it with its subdomains.
    Covering(Host),
}

/// Which overrides to list.
#[derive(Clone, Debug, Default)]
pub struct OverrideFilter {
    pub host: Option<HostFilter>,
    /// Only those that have neither ended nor expired by this time.
    pub live_at: Option<Moment>,
}

impl Store {
    /// Ends an override, unless it is over already, and returns it.
    pub async fn end_override(
        &self,
        id: i64,
        by: Option<String>,
        clock: Clock,
    ) -> Result<Option<Override>, StoreError> {
        self.transact(Mode::Bulk, move |tx| {
            Box::pin(async move {
                let now = clock.now();
                let query = Query::new(format!(
                    "UPDATE overrides SET ended_at = $2, ended_by = $3 WHERE id = $4 AND {LIVE} RETURNING {COLUMNS}"
                ));
                let query = query.int(certainly_past(tx, now).await?.0).int(now.0).text(by.as_deref()).int(id);
                let Some(ended) = read(tx, query).await?.pop() else {
                    return Ok(by_ids(tx, vec![id]).await?.pop());
                };
                changes::append(tx, &[Change::new(now, Event::OverrideEnded, id, None)]).await?;
                Ok(Some(ended))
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
        let by_host = match filter.host {
            None => "",
            Some(HostFilter::MadeFor(_)) => "AND host = $4",
            Some(HostFilter::Covering(_)) => "AND host {among host} AND (host = $4 OR subdomains = 1)",
        };
        let mut query = Query::new(format!(
            "SELECT {COLUMNS} FROM overrides WHERE ($1 IS NULL OR {LIVE}) AND id < $2 {by_host} ORDER BY id DESC LIMIT $3"
        ));
        query = query.int(filter.live_at.map(|at| at.0)).int(before).int(limit as i64);
        query = match &filter.host {
            None => query,
            Some(HostFilter::MadeFor(host)) => query.text(host.as_str()),
            Some(HostFilter::Covering(host)) => {
                query.text(host.as_str()).texts("host", Host::with_parents(host.as_str()))
            }
        };
        self.transact(Mode::Scan, |tx| Box::pin(read(tx, query))).await
    }

    /// Every override ever made for these hosts.
    pub async fn overrides_of(&self, hosts: impl IntoIterator<Item = &str>) -> Result<Vec<Override>, StoreError> {
        let query = Query::new(format!("SELECT {COLUMNS} FROM overrides WHERE host {{among host}}"));
        let query = query.texts("host", hosts);
        self.transact(Mode::Scan, |tx| Box::pin(read(tx, query))).await
    }

    /// The overrides that may be live, and the place in the change log that they reflect.
    pub async fn live_overrides(&self, now: Moment) -> Result<(Vec<Override>, i64), StoreError> {
        self.transact(Mode::Scan, move |tx| {
            Box::pin(async move {
                let query = Query::new(format!("SELECT {COLUMNS} FROM overrides WHERE {LIVE}"));
                let query = query.int(certainly_past(tx, now).await?.0);
                Ok((read(tx, query).await?, tx.counter("changes").await?))
            })
        })
        .await
    }
}

/// The time up to which overrides have expired for certain. By a clock that runs ahead, an override may only seem to
/// have expired, and it must hold again once the clock is corrected.
async fn certainly_past(tx: &mut Tx, now: Moment) -> sqlx::Result<Moment> {
    Ok(trusted_time::read(tx).await?.at_least(now))
}

pub(super) async fn by_ids(tx: &mut Tx, ids: Vec<i64>) -> sqlx::Result<Vec<Override>> {
    let query = Query::new(format!("SELECT {COLUMNS} FROM overrides WHERE id {{among id}}"));
    read(tx, query.ints("id", ids)).await
}

pub(super) async fn read(tx: &mut Tx, query: Query) -> sqlx::Result<Vec<Override>> {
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
            // The service, which has the clock, takes expiry into account with `as_of`.
            in_force: row.ended_at.is_none(),
            created_at: row.created_at,
            created_by: row.created_by,
            expires_at: row.expires_at,
            ended_at: row.ended_at,
            ended_by: row.ended_by,
        })
    }
}
