//! Finds the records that visits are judged by.

use super::case::{Case, InvalidVisit};
use crate::base::time::{Millis, Moment, SECOND};
use crate::model::resource::FileKind;
use crate::store::{RecordWithBody, Store, StoreError};

/// How long a new record may take to reach every replica. Until then a crawler can rightly be told the old one.
const SPREAD: Millis = 2 * SECOND;

pub(super) struct VisitRecords {
    pub robots: Option<RecordWithBody>,
    pub tdmrep: Option<RecordWithBody>,
    /// The record that the visit cited, if it had been replaced and so is not used.
    pub replaced_fetch_id: Option<i64>,
}

/// The records of each case, in order.
pub(super) async fn find(store: &Store, cases: &[Case]) -> Result<Vec<Result<VisitRecords, InvalidVisit>>, StoreError> {
    let needs_tdmrep = |case: &Case| case.caller.purpose.is_some_and(|purpose| purpose.is_reservable());
    let robots = in_force(store, cases, FileKind::Robots, |case| Some(case.at)).await?;
    let tdmreps = in_force(store, cases, FileKind::Tdmrep, |case| needs_tdmrep(case).then_some(case.at)).await?;
    let mut found = Vec::with_capacity(cases.len());
    for (robots, tdmrep) in robots.into_iter().zip(tdmreps) {
        found.push(Ok(VisitRecords { robots, tdmrep, replaced_fetch_id: None }));
    }

    let citing: Vec<usize> = (0..cases.len()).filter(|&index| cases[index].fetch_id.is_some()).collect();
    if citing.is_empty() {
        return Ok(found);
    }
    let cited = store.by_ids(cases.iter().filter_map(|case| case.fetch_id).collect()).await?;
    let settled = in_force(store, cases, FileKind::Robots, |case| case.fetch_id.map(|_| case.at - SPREAD - 1)).await?;
    for (index, cited) in citing.into_iter().zip(cited) {
        let case = &cases[index];
        match (&mut found[index], cited) {
            (Ok(records), Some(cited)) if could_cite(case, &cited) => {
                apply_citation(records, cited, settled[index].as_ref(), case.at);
            }
            _ => {
                let cause = "it names no record of this origin's robots.txt that was current for this agent by then";
                found[index] = Err(InvalidVisit::field("fetch_id", cause));
            }
        }
    }
    Ok(found)
}

/// For each case that `time` gives a time for, the record of its file that was in force then.
async fn in_force(
    store: &Store,
    cases: &[Case],
    kind: FileKind,
    time: impl Fn(&Case) -> Option<Moment>,
) -> Result<Vec<Option<RecordWithBody>>, StoreError> {
    let mut places = Vec::new();
    let mut wanted = Vec::new();
    for (index, case) in cases.iter().enumerate() {
        if let Some(at) = time(case) {
            places.push(index);
            wanted.push((case.file(kind), at));
        }
    }
    let mut records = vec![None; cases.len()];
    if !wanted.is_empty() {
        for (index, record) in places.into_iter().zip(store.records_in_force(wanted).await?) {
            records[index] = record;
        }
    }
    Ok(records)
}

fn could_cite(case: &Case, cited: &RecordWithBody) -> bool {
    let fetch = &cited.fetch;
    fetch.resource == case.file(FileKind::Robots) && !fetch.superseded && fetch.at.not_after(case.at).is_ok()
}

/// Puts the cited record in the place of the one in force, unless `settled`, which every replica knew by the time of
/// the visit, had replaced it.
fn apply_citation(records: &mut VisitRecords, cited: RecordWithBody, settled: Option<&RecordWithBody>, at: Moment) {
    // During an outage, decisions cite the last answer. The record of the failure includes it, and also tells why.
    let falls_back_on_cited = |later: &RecordWithBody| {
        later.fetch.basis_id == Some(cited.fetch.id) && later.state().usable_answer(at).is_some()
    };
    if settled.is_some_and(|settled| settled.fetch.id > cited.fetch.id && !falls_back_on_cited(settled)) {
        records.replaced_fetch_id = Some(cited.fetch.id);
    } else if !records.robots.as_ref().is_some_and(falls_back_on_cited) {
        records.robots = Some(cited);
    }
}
