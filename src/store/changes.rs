//! The log of changes, which replicas and the public feed both follow.

use foldhash::{HashMap, HashSet};

use super::row::row;
use super::{FetchStamp, Mode, Query, Store, StoreError, Tx, overrides};
use crate::base::digest::Digest;
use crate::base::time::Moment;
use crate::model::overrides::Override;
use crate::model::resource::Resource;

#[derive(Clone, Copy, Debug, PartialEq, Eq, sqlx::Type)]
#[repr(i16)]
pub enum Event {
    /// A file changed, and says something else to some agent.
    RulesChanged = 1,
    /// A file changed in text only.
    TextChanged = 2,
    OverrideCreated = 3,
    OverrideEnded = 4,
    /// A site failed, recovered or was blocked. Only replicas are told.
    ReachChanged = 5,
}

/// One entry of the log.
#[derive(Clone, Debug)]
pub struct Change {
    /// Entries become visible in this order, without gaps.
    pub seq: i64,
    pub at: Moment,
    pub event: Event,
    /// The id of the fetch or the override.
    pub subject: i64,
    /// The file, if it is about one.
    pub resource: Option<Resource>,
}

impl Change {
    pub(super) fn new(at: Moment, event: Event, subject: i64, resource: Option<Resource>) -> Self {
        Self { seq: 0, at, event, subject, resource }
    }

    fn position(&self) -> LogPosition {
        let content = [self.at.0, self.event as i64, self.subject].map(i64::to_be_bytes).concat();
        let hash = *Digest::of(&content).0.first_chunk().expect("a SHA-256 has 32 bytes");
        LogPosition { seq: self.seq, fingerprint: Some(i64::from_be_bytes(hash)) }
    }
}

/// The place just past an entry of the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogPosition {
    pub seq: i64,
    /// A hash of that entry, if it is known. A database that went back in time gives the number to another entry.
    pub fingerprint: Option<i64>,
}

impl LogPosition {
    pub fn unverified(seq: i64) -> Self {
        Self { seq, fingerprint: None }
    }
}

/// A stretch of the log.
#[derive(Debug)]
pub struct ChangePage {
    /// Oldest first.
    pub changes: Vec<Change>,
    /// The overrides that they name, as they are now.
    pub overrides: HashMap<i64, Override>,
    /// Where the next page starts.
    pub next: LogPosition,
    /// False if the page does not follow on from what its reader has seen: entries between the two have been pruned,
    /// or the database has gone back in time.
    pub is_continuous: bool,
}

impl Store {
    /// Up to `limit` entries past `after`, of those that the public feed shows.
    pub async fn changes(&self, after: LogPosition, limit: usize) -> Result<ChangePage, StoreError> {
        self.transact(Mode::Scan, move |tx| Box::pin(page(tx, after, limit, Some(Event::ReachChanged)))).await
    }

    /// Up to `limit` entries past `after`, for a replica that has also seen `witnesses`. The result sets
    /// [`Self::is_down`].
    pub async fn poll_changes(
        &self,
        after: LogPosition,
        witnesses: Vec<FetchStamp>,
        limit: usize,
    ) -> Result<ChangePage, StoreError> {
        self.transact(Mode::Poll, move |tx| {
            Box::pin(async move {
                let mut page = page(tx, after, limit, None).await?;
                page.is_continuous &= holds_all(tx, witnesses).await?;
                Ok(page)
            })
        })
        .await
    }

    /// The place past entry `seq`.
    pub async fn log_position(&self, seq: i64) -> Result<LogPosition, StoreError> {
        self.transact(Mode::Read, move |tx| Box::pin(position(tx, seq))).await
    }
}

async fn page(tx: &mut Tx, after: LogPosition, limit: usize, hidden: Option<Event>) -> sqlx::Result<ChangePage> {
    let pruned = tx.counter("pruned_changes").await?;
    let head = tx.counter("changes").await?;
    let found = position(tx, after.seq).await?;
    let is_replaced = after.fingerprint.zip(found.fingerprint).is_some_and(|(seen, found)| seen != found);
    let is_continuous = (pruned..=head).contains(&after.seq) && !is_replaced;

    let mut changes = Vec::new();
    if after.seq < head {
        let query =
            Query::new(format!("{SELECT} WHERE seq > $1 AND ($2 IS NULL OR event <> $2) ORDER BY seq LIMIT $3"));
        changes = read(tx, query.int(after.seq).int(hidden.map(|event| event as i64)).int(limit as i64)).await?;
    }
    let next = match changes.last() {
        Some(last) if changes.len() == limit => last.position(),
        _ if after.seq == head => found,
        _ => position(tx, head).await?,
    };
    let named = changes.iter().filter(|change| change.resource.is_none()).map(|change| change.subject);
    let overrides = overrides::by_ids(tx, named.collect()).await?.into_iter().map(|found| (found.id, found)).collect();
    Ok(ChangePage { changes, overrides, next, is_continuous })
}

async fn position(tx: &mut Tx, seq: i64) -> sqlx::Result<LogPosition> {
    let change = read(tx, Query::new(format!("{SELECT} WHERE seq = $1")).int(seq)).await?.pop();
    Ok(change.map_or(LogPosition::unverified(seq), |change| change.position()))
}

/// Whether each of these records is still there, or is old enough to have been pruned.
async fn holds_all(tx: &mut Tx, mut stamps: Vec<FetchStamp>) -> sqlx::Result<bool> {
    let query = Query::new("SELECT id, fetched_at FROM fetches WHERE id {among id}");
    let rows = tx.all(query.ints("id", stamps.iter().map(|stamp| stamp.id))).await?;
    let found: HashSet<FetchStamp> = rows.into_iter().map(|(id, at)| FetchStamp { id, at }).collect();
    stamps.retain(|stamp| !found.contains(stamp));
    match stamps.iter().map(|missing| missing.at).max() {
        Some(latest_missing) => Ok(latest_missing < Moment(tx.counter("horizon").await?)),
        None => Ok(true),
    }
}

const SELECT: &str = "SELECT seq, changed_at, event, subject, resource FROM changes";

row! {
    struct ChangeRow {
        seq: i64,
        at: Moment,
        event: Event,
        subject: i64,
        resource: Option<String>,
    }
}

async fn read(tx: &mut Tx, query: Query) -> sqlx::Result<Vec<Change>> {
    let change = |ChangeRow { seq, at, event, subject, resource }| Change {
        seq,
        at,
        event,
        subject,
        resource: resource.as_deref().map(Resource::named),
    };
    Ok(tx.all(query).await?.into_iter().map(change).collect())
}

/// Must come last in its transaction: it locks the counter, which orders all writers of changes until they commit.
pub(super) async fn append(tx: &mut Tx, changes: &[Change]) -> sqlx::Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    let query = Query::new("INSERT INTO changes (seq, changed_at, event, subject, resource) SELECT * FROM {batch}")
        .ints("seq", tx.count_up("changes", changes.len()).await?)
        .ints("changed_at", changes.iter().map(|change| change.at.0))
        .ints("event", changes.iter().map(|change| change.event as i64))
        .ints("subject", changes.iter().map(|change| change.subject))
        .texts("resource", changes.iter().map(|change| change.resource.as_ref().map(Resource::as_str)));
    tx.run(query).await
}
