//! Reads, adds to and prunes the daily totals.

use super::locks::Lock;
use super::row::row;
use super::{Mode, Query, Store, StoreError, Tx};
use crate::base::time::Moment;
use crate::formats::url::Host;
use crate::model::totals::{ReportBy, ReportRow, Sums, TotalKey, Totals};

/// The host of the rows that add up all hosts, so that a report by agent, key or day reads only a few rows.
const ALL_HOSTS: &str = "";

const PRUNE_BATCH: i64 = 2000;

/// Which totals a report is made of. Both days are inclusive, and each is given by any time in it.
#[derive(Clone, Debug, Default)]
pub struct ReportFilter {
    pub by: ReportBy,
    /// With and without `www.`.
    pub host: Option<Host>,
    pub agent: Option<String>,
    pub key: Option<String>,
    pub since: Option<Moment>,
    pub until: Option<Moment>,
}

row! {
    struct TotalRow { name: String, outcome: String, count: i64, bytes: i64 }
}

impl Store {
    pub(crate) async fn add_totals(&self, changes: Vec<(TotalKey, Sums)>) -> Result<(), StoreError> {
        self.transact(Mode::Bulk, |tx| {
            Box::pin(async move {
                tx.lock(Lock::PermitRecords).await?;
                add(tx, changes).await
            })
        })
        .await
    }

    /// Up to `limit` rows of a report, in the order of their names from past `after`.
    pub(crate) async fn report(
        &self,
        filter: ReportFilter,
        after: Option<String>,
        limit: usize,
    ) -> Result<Vec<ReportRow>, StoreError> {
        let name = match filter.by {
            ReportBy::Host => "host",
            ReportBy::Agent => "agent",
            ReportBy::Key => "api_key",
            ReportBy::Day => "day",
        };
        let host = filter.host.as_ref().map_or(ALL_HOSTS, |host| Host::without_www(host.as_str()));
        let hosts = if filter.by == ReportBy::Host && filter.host.is_none() { "host <> $1" } else { "host = $1" };
        let from = if after.is_some() { ">" } else { ">=" };
        // The `+` keeps SQLite off the index by day, with which every page would sort the rows of the whole period.
        let day = if self.is_shared() { "day" } else { "+day" };
        let rows = format!(
            "FROM daily_totals WHERE {hosts} AND {day} BETWEEN $2 AND $3 AND ($4 IS NULL OR agent = $4)
               AND ($5 IS NULL OR api_key = $5) AND count <> 0 AND {name} {from} $6"
        );
        let query = Query::new(format!(
            "SELECT {name}, outcome, CAST(sum(count) AS BIGINT), CAST(sum(bytes) AS BIGINT) {rows}
               AND {name} <= (SELECT max({name}) FROM (SELECT DISTINCT {name} {rows} ORDER BY {name} LIMIT $7) AS page)
             GROUP BY {name}, outcome ORDER BY {name}"
        ))
        .text(host)
        .text(&*filter.since.unwrap_or_default().date())
        .text(&*filter.until.unwrap_or(Moment::NEVER).date())
        .text(filter.agent.as_deref())
        .text(filter.key.as_deref())
        .text(after.as_deref().unwrap_or_default())
        .int(limit as i64);
        let totals = self.transact(Mode::Scan, |tx| Box::pin(tx.all::<TotalRow>(query))).await?;
        let row_of = |totals: &[TotalRow]| {
            let mut row = ReportRow::new(filter.by, totals[0].name.clone());
            for total in totals {
                row.add(&total.outcome, Sums { count: total.count, bytes: total.bytes });
            }
            row
        };
        Ok(totals.chunk_by(|a, b| a.name == b.name).map(row_of).collect())
    }

    /// Deletes the totals of the days that had ended by `time`.
    pub(crate) async fn prune_totals(&self, time: Moment) -> Result<(), StoreError> {
        while self.transact(Mode::Write, move |tx| Box::pin(delete_some(tx, time))).await? {}
        Ok(())
    }
}

/// The caller holds [`Lock::PermitRecords`], so the order of the rows cannot cause a deadlock.
pub(super) async fn add(tx: &mut Tx, mut changes: Vec<(TotalKey, Sums)>) -> sqlx::Result<()> {
    let mut of_all_hosts = Totals::default();
    for (key, sums) in &changes {
        of_all_hosts.add(TotalKey { host: ALL_HOSTS.into(), ..key.clone() }, sums.count, sums.bytes);
    }
    changes.extend(of_all_hosts.into_changes());
    // In the order of the index, each of its pages is visited once.
    changes.sort_unstable_by(|(a, _), (b, _)| a.host.cmp(&b.host));
    let keys = || changes.iter().map(|(key, _)| key);
    let days: Vec<String> = keys().map(|key| key.day.date()).collect();
    let outcomes: Vec<String> = keys().map(|key| key.outcome.to_string()).collect();
    let query = Query::new(
        "INSERT INTO daily_totals (host, day, agent, api_key, outcome, count, bytes) SELECT * FROM {batch} WHERE true
         ON CONFLICT (host, day, agent, api_key, outcome)
         DO UPDATE SET count = daily_totals.count + excluded.count, bytes = daily_totals.bytes + excluded.bytes",
    )
    .texts("host", keys().map(|key| &*key.host))
    .texts("day", days.iter().map(String::as_str))
    .texts("agent", keys().map(|key| &*key.agent))
    .texts("api_key", keys().map(|key| &*key.api_key))
    .texts("outcome", outcomes.iter().map(String::as_str))
    .ints("count", changes.iter().map(|(_, sums)| sums.count))
    .ints("bytes", changes.iter().map(|(_, sums)| sums.bytes));
    tx.run(query).await
}

/// Says whether it found any.
async fn delete_some(tx: &mut Tx, time: Moment) -> sqlx::Result<bool> {
    tx.lock(Lock::PermitRecords).await?;
    let old = Query::new("SELECT host FROM daily_totals WHERE day < $1 LIMIT $2").text(&*time.date()).int(PRUNE_BATCH);
    let hosts = tx.all::<(String,)>(old).await?;
    let delete = Query::new("DELETE FROM daily_totals WHERE host {among host} AND day < $1").text(&*time.date());
    tx.run(delete.texts("host", hosts.iter().map(|(host,)| &**host))).await?;
    Ok(!hosts.is_empty())
}
