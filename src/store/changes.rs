//! The log of changes, which replicas and the public feed both follow.

use foldhash::HashMap;

use super::{Mode, Query, Store, StoreError, Tx, overrides};
use crate::base::time::Moment;
use crate::model::overrides::Override;
use crate::model::resource::Resource;

/// What happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, sqlx::Type)]
#[repr(i16)]
pub enum Event {
    /// A file changed, and says something else to some agent.
    RulesChanged = 1,
    /// A file changed in text only.
    TextChanged = 2,
    /// An override was made.
    OverrideCreated = 3,
    /// An override was ended.
    OverrideEnded = 4,
    /// A site failed, recovered or was blocked. Only replicas are told.
    ReachChanged = 5,
}

/// One entry of the log.
#[derive(Clone, Debug)]
pub struct Change {
    /// Its place. Entries become visible in this order, without gaps.
    pub seq: i64,
    /// When it happened.
    pub at: Moment,
    /// What happened.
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
}

/// A stretch of the log.
#[derive(Debug, Default)]
pub struct ChangePage {
    /// The entries, oldest first.
    pub changes: Vec<Change>,
    /// The overrides that they name, as they are now.
    pub overrides: HashMap<i64, Override>,
    /// The last entry that has been pruned.
    pub pruned: i64,
    /// The last entry written.
    pub head: i64,
}

impl Store {
    /// Up to `limit` entries past `after`, of those that the public feed shows.
    pub async fn changes(&self, after: i64, limit: usize) -> Result<ChangePage, StoreError> {
        self.transact(Mode::Scan, move |tx| Box::pin(page(tx, after, limit, Some(Event::ReachChanged)))).await
    }

    /// Up to `limit` entries past `after`, for a replica. The result also sets [`Self::is_down`].
    pub async fn poll_changes(&self, after: i64, limit: usize) -> Result<ChangePage, StoreError> {
        self.transact(Mode::Poll, move |tx| Box::pin(page(tx, after, limit, None))).await
    }
}

async fn page(tx: &mut Tx, after: i64, limit: usize, hidden: Option<Event>) -> sqlx::Result<ChangePage> {
    let counters: HashMap<String, i64> =
        tx.all(Query::new("SELECT name, value FROM counters")).await?.into_iter().collect();
    let counter = |name: &str| counters.get(name).copied().ok_or(sqlx::Error::RowNotFound);
    let mut page =
        ChangePage { pruned: counter("pruned_changes")?, head: counter("changes")?, ..ChangePage::default() };
    if after >= page.head {
        return Ok(page);
    }
    let query = Query::new(
        "SELECT seq, changed_at, event, subject, resource FROM changes WHERE seq > $1 AND event <> $2 ORDER BY seq LIMIT $3",
    );
    let query = query.int(after).int(hidden.map_or(0, |event| event as i64)).int(limit as i64);
    for (seq, at, event, subject, resource) in tx.all::<(i64, Moment, Event, i64, Option<String>)>(query).await? {
        page.changes.push(Change { seq, at, event, subject, resource: resource.as_deref().map(Resource::named) });
    }
    let named = page.changes.iter().filter(|change| change.resource.is_none()).map(|change| change.subject);
    page.overrides = overrides::by_ids(tx, named.collect()).await?.into_iter().map(|found| (found.id, found)).collect();
    Ok(page)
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
