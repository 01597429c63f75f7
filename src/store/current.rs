//! Finds a file's current record: the one made last, which a step of the clock can keep from being the latest by time.

use foldhash::HashMap;

use super::fetches::{by_id, complete, in_force};
use super::{Mode, Query, RecordWithBody, Store, StoreError, Tx};
use crate::base::time::Moment;
use crate::model::record::FetchRecord;
use crate::model::resource::Resource;

/// The id of the last backdated record of `w.resource`, if it has one that is not pruned.
pub(super) const BACKDATED_ID: &str =
    "(SELECT id FROM fetches WHERE id = (SELECT fetch_id FROM backdated_fetches b WHERE b.resource = w.resource))";

pub struct CurrentRecord {
    pub record: RecordWithBody,
    /// The latest time on any of the file's records. A new record that is not later is backdated.
    pub latest_at: Moment,
}

impl Store {
    pub async fn current_records(&self, files: Vec<Resource>) -> Result<Vec<Option<CurrentRecord>>, StoreError> {
        self.transact(Mode::Read, |tx| Box::pin(current_records(tx, files))).await
    }
}

async fn current_records(tx: &mut Tx, files: Vec<Resource>) -> sqlx::Result<Vec<Option<CurrentRecord>>> {
    let wanted: Vec<_> = files.into_iter().map(|file| (file, Moment::NEVER)).collect();
    let mut records = in_force(tx, &wanted).await?;
    let latest_times: Vec<_> = records.iter().map(|record| record.as_ref().map(|record| record.at)).collect();

    let mut backdated = backdated_records(tx, records.iter().flatten().collect()).await?;
    for latest in records.iter_mut().flatten() {
        if let Some(later) = backdated.remove(&latest.resource).filter(|backdated| backdated.id > latest.id) {
            *latest = later;
        }
    }
    let records = complete(tx, records).await?.into_iter().zip(latest_times);
    Ok(records.map(|(record, latest_at)| Some(CurrentRecord { record: record?, latest_at: latest_at? })).collect())
}

async fn backdated_records(tx: &mut Tx, of: Vec<&FetchRecord>) -> sqlx::Result<HashMap<Resource, FetchRecord>> {
    let query = Query::new("SELECT fetch_id FROM backdated_fetches WHERE resource {among resource}")
        .texts("resource", of.iter().map(|record| record.resource.as_str()));
    let ids = tx.all::<(i64,)>(query).await?.into_iter().map(|(id,)| id).collect();
    Ok(by_id(tx, ids).await?.into_values().map(|record| (record.resource.clone(), record)).collect())
}

/// Makes each of these records its file's current one, although an earlier record has a later time.
pub(super) async fn mark_backdated(tx: &mut Tx, records: Vec<&FetchRecord>) -> sqlx::Result<()> {
    let query = Query::new(
        "INSERT INTO backdated_fetches (resource, fetch_id) SELECT * FROM {batch} WHERE true
         ON CONFLICT (resource) DO UPDATE SET fetch_id = excluded.fetch_id",
    )
    .texts("resource", records.iter().map(|record| record.resource.as_str()))
    .ints("fetch_id", records.iter().map(|record| record.id));
    tx.run(query).await
}
