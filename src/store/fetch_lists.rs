//! Lists fetch records by time.

use super::fetches::{COLUMNS, file_key, read};
use super::{Mode, Query, Store, StoreError, Tx};
use crate::base::time::Moment;
use crate::formats::url::Host;
use crate::model::record::{FetchRecord, Outcome};
use crate::model::resource::{CRAWLER_MARK, FileKind, Resource, ResourceRef};

/// Whose records to list.
#[derive(Clone, Debug, Default)]
pub enum FetchScope {
    #[default]
    All,
    /// It is the shared one unless the filter names a crawler.
    File(Resource),
    /// Every scheme and port of a host, with and without `www.`. Without a kind, every kind of file.
    Host { host: Host, kind: Option<FileKind> },
}

/// Whose files, of those that a scope covers.
#[derive(Clone, Debug, Default)]
pub enum CrawlerFilter {
    #[default]
    Any,
    /// Those that unlisted agents share.
    Shared,
    /// Those of this listed crawler.
    Own(String),
}

impl CrawlerFilter {
    fn name(&self) -> Option<&str> {
        if let Self::Own(name) = self { Some(name) } else { None }
    }

    fn covers(&self, file: &Resource) -> bool {
        matches!(self, Self::Any) || file.crawler() == self.name()
    }
}

/// Which records to list. Both times are inclusive.
#[derive(Clone, Debug, Default)]
pub struct FetchFilter {
    pub scope: FetchScope,
    pub crawler: CrawlerFilter,
    pub since: Option<Moment>,
    pub until: Option<Moment>,
    pub outcome: Option<Outcome>,
}

/// A record's place in the history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub at: Moment,
    pub id: i64,
}

impl Position {
    /// Before every record.
    pub(super) const FIRST: Self = Self { at: Moment(0), id: 0 };
    /// After every record.
    const LAST: Self = Self { at: Moment::NEVER, id: i64::MAX };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    NewestFirst,
    OldestFirst,
}

impl Store {
    /// Up to `limit` records past `after`.
    pub async fn fetches(
        &self,
        filter: FetchFilter,
        order: Order,
        after: Option<Position>,
        limit: usize,
    ) -> Result<Vec<FetchRecord>, StoreError> {
        self.transact(Mode::Scan, move |tx| {
            Box::pin(async move {
                let files = match &filter.scope {
                    FetchScope::All => None,
                    FetchScope::File(file) => {
                        Some(vec![ResourceRef { crawler: filter.crawler.name(), ..file.to_ref() }.to_resource()])
                    }
                    FetchScope::Host { host, kind } => Some(files_of_host(tx, host, *kind, &filter.crawler).await?),
                };
                let text = page_text(files.is_some(), &filter, order, tx.is_postgres());
                let mut query = with_bounds(Query::new(text), &filter, order, after).int(limit as i64);
                if let Some(files) = &files {
                    query = query.texts("resource", files.iter().map(Resource::as_str));
                    query = query.ints("file_key", files.iter().map(file_key));
                } else if let Some(name) = filter.crawler.name() {
                    query = query.text([CRAWLER_MARK, name].concat().as_str());
                }
                read(tx, query).await
            })
        })
        .await
    }
}

/// Binds `$1` to `$5` of [`page_text`].
fn with_bounds(query: Query, filter: &FetchFilter, order: Order, after: Option<Position>) -> Query {
    let mut since = filter.since.unwrap_or(Position::FIRST.at);
    let mut until = filter.until.unwrap_or(Position::LAST.at);
    let after = after.unwrap_or(if order == Order::NewestFirst { Position::LAST } else { Position::FIRST });
    match order {
        Order::NewestFirst => until = until.min(after.at),
        Order::OldestFirst => since = since.max(after.at),
    }
    query.int(since.0).int(until.0).int(after.at.0).int(after.id).int(filter.outcome.map(|outcome| outcome as i64))
}

/// The query for a page of `$6` records. For given files, it reads a page of each and keeps the first of them all.
/// For all files of one crawler, `$7` is how their stored names end.
fn page_text(by_file: bool, filter: &FetchFilter, order: Order, is_postgres: bool) -> String {
    let past = if order == Order::NewestFirst { "<" } else { ">" };
    let direction = if order == Order::NewestFirst { "DESC" } else { "ASC" };
    // Each of these leaves the planner one index. Those that hold for every row are explained in the migrations.
    let indexed = match (by_file, filter.outcome.is_some()) {
        (true, _) => "f.file_key = w.file_key AND r.resource = w.resource AND ($5 IS NULL OR f.outcome = $5)",
        (false, true) => "f.duration_ms >= 0 AND f.outcome = $5",
        (false, false) => "f.id > 0",
    };
    let whose = match filter.crawler {
        CrawlerFilter::Shared if !by_file => format!("AND r.resource NOT LIKE '%{CRAWLER_MARK}%'"),
        CrawlerFilter::Own(_) if !by_file => "AND substr(r.resource, length(r.resource) - length($7) + 1) = $7".into(),
        _ => String::new(),
    };
    let first = format!("ORDER BY f.fetched_at {direction}, f.id {direction} LIMIT $6");
    let page = format!(
        "FROM fetches f {{response}}
         WHERE {indexed} {whose}
           AND f.fetched_at BETWEEN $1 AND $2 AND (f.fetched_at <> $3 OR f.id {past} $4) {first}"
    );
    if !by_file {
        format!("SELECT {COLUMNS} {page}")
    } else if is_postgres {
        format!("SELECT f.* FROM {{batch}}, LATERAL (SELECT {COLUMNS} {page}) AS f {first}")
    } else {
        format!(
            "SELECT {COLUMNS} FROM {{batch}} CROSS JOIN fetches f ON f.id IN (SELECT f.id {page}) {{response}} {first}"
        )
    }
}

/// The files on record for a host, with and without `www.`.
async fn files_of_host(
    tx: &mut Tx,
    host: &Host,
    kind: Option<FileKind>,
    crawler: &CrawlerFilter,
) -> sqlx::Result<Vec<Resource>> {
    let key = if tx.is_postgres() { r#"ltrim(resource, 'htps') COLLATE "C""# } else { "ltrim(resource, 'htps')" };
    let bare = Host::without_www(host.as_str());
    let mut files = Vec::new();
    for name in [bare.to_owned(), format!("www.{bare}")] {
        // The three ranges hold the keys in which the name is followed by nothing or a crawler, a path or a port. They
        // leave out the characters that would make it a longer name: `-`, `.`, digits, `_` and letters.
        let query = Query::new(format!(
            "SELECT resource FROM responses WHERE {key} >= $1 AND {key} < $1 || '-'
             UNION SELECT resource FROM responses WHERE {key} >= $1 || '/' AND {key} < $1 || '0'
             UNION SELECT resource FROM responses WHERE {key} >= $1 || ':' AND {key} < $1 || '_'"
        ));
        let rows = tx.all::<(String,)>(query.text(format!("://{name}").as_str())).await?;
        files.extend(rows.iter().map(|(resource,)| Resource::named(resource)));
    }
    files.retain(|file| crawler.covers(file) && kind.is_none_or(|kind| file.kind() == kind));
    Ok(files)
}
