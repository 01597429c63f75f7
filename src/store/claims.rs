//! The expiring right to fetch a file, which keeps replicas from fetching it at once. Only Postgres has replicas.

use foldhash::{HashMap, HashSet};

use super::current::BACKDATED_ID;
use super::fetches::{IN_FORCE, with_files};
use super::row::row;
use super::{Mode, Query, Store, StoreError, Tx};
use crate::base::time::{Millis, Moment};
use crate::model::resource::Resource;

/// One attempt's claim on a file.
#[derive(Clone, Debug)]
pub struct Claim {
    resource: Resource,
    token: i64,
}

/// What came of asking for a claim.
#[derive(Clone, Copy, Debug)]
pub struct ClaimAnswer {
    /// Whether it is ours.
    pub held: bool,
    /// The file's current record, read after the claim, so that a fetch that has just ended is not missed.
    pub latest_id: Option<i64>,
}

impl Store {
    /// A claim that is not yet taken, or none if no other process could fetch the file.
    pub fn new_claim(&self, resource: &Resource) -> Option<Claim> {
        self.is_shared().then(|| Claim { resource: resource.clone(), token: fastrand::i64(..) })
    }

    /// Takes or renews each claim, unless another one on its file is still running. A file may occur only once.
    pub async fn claim(&self, claims: Vec<Claim>, length: Millis) -> Result<Vec<ClaimAnswer>, StoreError> {
        self.transact(Mode::Volatile, move |tx| {
            Box::pin(async move {
                let take = Query::new(
                    "INSERT INTO claims (resource, token, expires_at) SELECT resource, token, {now} + $1 FROM {batch}
                     ON CONFLICT (resource) DO UPDATE SET token = excluded.token, expires_at = excluded.expires_at
                     WHERE claims.token = excluded.token OR claims.expires_at <= {now}
                     RETURNING token",
                );
                let held = tokens(tx, take.int(length), claims.iter().collect()).await?;
                let latest = current_ids(tx, &claims).await?;
                let answer = |claim: &Claim| ClaimAnswer {
                    held: held.contains(&claim.token),
                    latest_id: latest.get(claim.resource.as_str()).copied(),
                };
                Ok(claims.iter().map(answer).collect())
            })
        })
        .await
    }

    /// Gives up claims without a record.
    pub async fn release_claims(&self, claims: Vec<Claim>) -> Result<Vec<bool>, StoreError> {
        self.transact(Mode::Volatile, |tx| Box::pin(async move { end(tx, claims.iter().map(Some).collect()).await }))
            .await
    }
}

row! {
    struct CurrentIdRow {
        resource: String,
        latest_by_time: Option<i64>,
        backdated: Option<i64>,
    }
}

async fn current_ids(tx: &mut Tx, claims: &[Claim]) -> sqlx::Result<HashMap<String, i64>> {
    let files: Vec<_> = claims.iter().map(|claim| (claim.resource.clone(), Moment::NEVER)).collect();
    let query = Query::new(format!("SELECT w.resource, (SELECT l.id {IN_FORCE}), {BACKDATED_ID} FROM {{batch}}"));
    let rows: Vec<CurrentIdRow> = tx.all(with_files(query, &files)).await?;
    Ok(rows.into_iter().filter_map(|row| Some((row.resource, row.latest_by_time.max(row.backdated)?))).collect())
}

/// Ends claims, and says of each whether it was still held. Where none was needed, none was lost.
pub(super) async fn end(tx: &mut Tx, claims: Vec<Option<&Claim>>) -> sqlx::Result<Vec<bool>> {
    // One scan in the order of the index. Tokens are random, so none fits another file.
    let delete =
        Query::new("DELETE FROM claims WHERE resource {among resource} AND token {among token} RETURNING token");
    let deleted = tokens(tx, delete, claims.iter().flatten().copied().collect()).await?;
    Ok(claims.iter().map(|claim| claim.is_none_or(|claim| deleted.contains(&claim.token))).collect())
}

/// Runs a query over claims in the order of their files, which avoids deadlocks.
async fn tokens(tx: &mut Tx, query: Query, mut claims: Vec<&Claim>) -> sqlx::Result<HashSet<i64>> {
    claims.sort_unstable_by_key(|claim| claim.resource.as_str());
    let query = query
        .texts("resource", claims.iter().map(|claim| claim.resource.as_str()))
        .ints("token", claims.iter().map(|claim| claim.token));
    Ok(tx.all::<(i64,)>(query).await?.into_iter().map(|(token,)| token).collect())
}
