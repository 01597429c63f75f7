//! The pacing state of hosts, changed by compare-and-swap.

use foldhash::{HashMap, HashSet};

use super::{Mode, Query, Store, StoreError, Tx};
use crate::base::time::Moment;

/// A host's new state.
#[derive(Debug)]
pub struct PaceRow {
    /// The host.
    pub host: String,
    /// Its state, which the store does not look into.
    pub ledger: String,
    /// When the row may be swept.
    pub idle_at: Moment,
}

/// The stored state of some hosts, and the database's time after it was read.
type Snapshot = (HashMap<String, String>, Moment);

impl Store {
    /// Reads the state of `hosts`.
    pub async fn paces(&self, hosts: Vec<String>) -> Result<Snapshot, StoreError> {
        self.transact(Mode::Read, |tx| Box::pin(async move { Ok(read(tx, &hosts).await?.0) })).await
    }

    /// Reads the state of `hosts` and writes what `change` makes of it, all in one transaction.
    ///
    /// Also returns the hosts that another replica wrote in between. Their new rows were not stored.
    pub async fn change_paces<T: Send + 'static>(
        &self,
        hosts: Vec<String>,
        change: impl FnOnce(Snapshot) -> (Vec<PaceRow>, T) + Send + 'static,
    ) -> Result<(T, HashSet<String>), StoreError> {
        self.transact(Mode::Write, |tx| {
            Box::pin(async move {
                let (snapshot, versions) = read(tx, &hosts).await?;
                let (mut rows, result) = change(snapshot);
                // Overlapping batches would deadlock unless all lock their rows in one order.
                rows.sort_unstable_by(|a, b| a.host.cmp(&b.host));
                let query = Query::new(
                    "INSERT INTO paces (host, version, prior, idle_at, ledger)
                     SELECT host, $1, prior, idle_at, ledger FROM {batch} WHERE true
                     ON CONFLICT (host) DO UPDATE
                     SET version = excluded.version, prior = excluded.prior, idle_at = excluded.idle_at, ledger = excluded.ledger
                     WHERE paces.version = excluded.prior
                     RETURNING host",
                )
                .int(fastrand::i64(1..))
                .texts("host", rows.iter().map(|row| &*row.host))
                .ints("prior", rows.iter().map(|row| versions.get(&row.host).copied().unwrap_or(0)))
                .ints("idle_at", rows.iter().map(|row| row.idle_at.0))
                .texts("ledger", rows.iter().map(|row| &*row.ledger));
                let written: HashSet<String> = tx.all::<(String,)>(query).await?.into_iter().map(|(host,)| host).collect();
                Ok((result, rows.into_iter().map(|row| row.host).filter(|host| !written.contains(host)).collect()))
            })
        })
        .await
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

async fn read(tx: &mut Tx, hosts: &[String]) -> sqlx::Result<(Snapshot, HashMap<String, i64>)> {
    // The row without a host carries the time, which saves a round trip.
    let query =
        Query::new("SELECT host, version, ledger FROM paces WHERE host {among host} UNION ALL SELECT '', {now}, ''");
    let mut rows = tx.all::<(String, i64, String)>(query.texts("host", hosts.iter().map(String::as_str))).await?;
    let clock = rows.iter().position(|(host, ..)| host.is_empty()).ok_or(sqlx::Error::RowNotFound)?;
    let now = Moment(rows.swap_remove(clock).1);
    let versions = rows.iter().map(|(host, version, _)| (host.clone(), *version)).collect();
    Ok(((rows.into_iter().map(|(host, _, ledger)| (host, ledger)).collect(), now), versions))
}
