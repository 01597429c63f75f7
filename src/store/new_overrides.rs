//! Stores new overrides, each only once.

use foldhash::HashMap;

use super::changes::{self, Change, Event};
use super::locks::Lock;
use super::overrides::{COLUMNS, LIVE, read};
use super::{Mode, Query, Store, StoreError, Tx};
use crate::base::clock::Clock;
use crate::model::overrides::Override;

/// The expression of the index `overrides_by_path`.
const INDEX_KEY: &str = "(host || substr(coalesce(path, ''), 1, 500))";
const INDEXED_PATH_BYTES: usize = 500;

pub struct AddedOverrides {
    /// For each one asked for, the override that is now in force.
    pub overrides: Vec<Override>,
    /// How many of them are new.
    pub made: usize,
}

impl Store {
    /// Stores all of the overrides or none. One whose terms are in force already, or come earlier in the list, is not
    /// stored again.
    pub async fn add_overrides(&self, wanted: Vec<Override>, clock: Clock) -> Result<AddedOverrides, StoreError> {
        self.transact(Mode::Bulk, |tx| Box::pin(add(tx, wanted, clock))).await
    }
}

async fn add(tx: &mut Tx, wanted: Vec<Override>, clock: Clock) -> sqlx::Result<AddedOverrides> {
    // Calls take turns, so that each sees what the one before it made.
    tx.lock(Lock::NewOverrides).await?;
    let keys: Vec<String> = wanted.iter().map(index_key).collect();
    let query = Query::new(format!("SELECT {COLUMNS} FROM overrides WHERE {INDEX_KEY} {{among key}} AND {LIVE}"));
    let mut existing = read(tx, query.int(clock.now().0).texts("key", keys.iter().map(String::as_str))).await?;
    // Older versions made repeats. Decisions cite the oldest of them.
    existing.sort_unstable_by_key(|one| one.id);

    // Places count through `existing` and then `new`.
    let mut place_of_identity = HashMap::default();
    for (place, one) in existing.iter().enumerate() {
        place_of_identity.entry(one.identity()).or_insert(place);
    }
    let mut new = Vec::new();
    let mut places = Vec::with_capacity(wanted.len());
    for one in &wanted {
        let next_place = existing.len() + new.len();
        let place = *place_of_identity.entry(one.identity()).or_insert(next_place);
        if place == next_place {
            new.push(one.clone());
        }
        places.push(place);
    }

    let ids = tx.new_ids("override_ids", new.len()).await?;
    // Read after any wait for the database, because audits take this as the time when the overrides took effect.
    let now = clock.now();
    for (one, id) in new.iter_mut().zip(ids) {
        one.id = id;
        one.created_at = now;
    }
    insert(tx, &new).await?;
    let changes: Vec<_> = new.iter().map(|one| Change::new(now, Event::OverrideCreated, one.id, None)).collect();
    changes::append(tx, &changes).await?;

    let all: Vec<&Override> = existing.iter().chain(&new).collect();
    Ok(AddedOverrides { overrides: places.into_iter().map(|place| all[place].clone()).collect(), made: new.len() })
}

/// What [`INDEX_KEY`] gives for an override. A pattern is ASCII, so its bytes are its characters.
fn index_key(one: &Override) -> String {
    let path = one.path.as_deref().unwrap_or_default();
    [one.host.as_str(), &path[..path.len().min(INDEXED_PATH_BYTES)]].concat()
}

async fn insert(tx: &mut Tx, new: &[Override]) -> sqlx::Result<()> {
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
    tx.run(query).await
}
