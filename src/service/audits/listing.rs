//! Finds out whose files answered each visit: its crawler's own, or the shared ones.

use super::case::Case;
use crate::store::{Store, StoreError};

/// Sets `was_listed` by the newest list that was in use at the time. While a list was being rolled out, replicas could
/// differ, and then the record that a visit cites tells which of them it asked.
pub(super) async fn note_listed(store: &Store, cases: &mut [Case]) -> Result<(), StoreError> {
    let history = store.crawler_lists().await?;
    let mut undecided = Vec::new();
    for case in cases {
        let listings: Vec<bool> = history.in_use(case.at).map(|list| list.lists(case.caller.agent.name())).collect();
        case.was_listed = listings.first() == Some(&true);
        let replicas_differed = listings.contains(&!case.was_listed);
        if replicas_differed && case.fetch_id.is_some() {
            undecided.push(case);
        }
    }
    for chunk in undecided.chunks_mut(super::CHUNK) {
        let cited = store.by_ids(chunk.iter().filter_map(|case| case.fetch_id).collect()).await?;
        for (case, cited) in chunk.iter_mut().zip(cited) {
            case.was_listed = cited.is_some_and(|cited| cited.fetch.resource.crawler().is_some());
        }
    }
    Ok(())
}
