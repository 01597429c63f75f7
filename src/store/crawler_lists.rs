//! Stores which crawlers were listed at which time.

use super::row::row;
use super::{Mode, Query, Store, StoreError};
use crate::base::time::Moment;
use crate::model::crawler_lists::{ListHistory, ListPeriod};

row! {
    struct PeriodRow {
        id: i64,
        names: String,
        since: Moment,
        until: Moment,
    }
}

impl From<PeriodRow> for ListPeriod {
    fn from(row: PeriodRow) -> Self {
        Self { id: row.id, names: row.names.lines().map(str::to_owned).collect(), since: row.since, until: row.until }
    }
}

impl Store {
    pub async fn crawler_lists(&self) -> Result<ListHistory, StoreError> {
        let query = Query::new("SELECT id, names, used_since, used_until FROM crawler_lists");
        let rows: Vec<PeriodRow> = self.transact(Mode::Read, |tx| Box::pin(tx.all(query))).await?;
        Ok(ListHistory::new(rows.into_iter().map(ListPeriod::from).collect()))
    }

    /// Adds a period, or moves its end.
    pub async fn save_list_period(&self, period: &ListPeriod) -> Result<(), StoreError> {
        let query = Query::new(
            "INSERT INTO crawler_lists (id, names, used_since, used_until) VALUES ($1, $2, $3, $4)
             ON CONFLICT (id) DO UPDATE SET used_until = excluded.used_until",
        );
        let query = query.int(period.id).text(period.names.join("\n").as_str()).int(period.since.0).int(period.until.0);
        self.transact(Mode::Write, |tx| Box::pin(tx.run(query))).await
    }
}
