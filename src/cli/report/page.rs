//! A report as one HTML page.

use std::cmp::Reverse;

use super::DailyTotals;
use super::overview::{Overview, refused_by, write_limits, write_method};
use super::rows::{self, OutcomeClass, number, refusals};
use crate::cli::coverage::Coverage;
use crate::cli::html::Html;
use crate::cli::table::Column::{Left, Right};
use crate::model::totals::{ReportBy, ReportRow};

/// A crawl can have millions of hosts, which no browser shows.
const MAX_ROWS: usize = 400;

/// The rows with the most permits.
#[derive(Default)]
struct Busiest {
    rows: Vec<ReportRow>,
    /// How many there were in all.
    count: usize,
}

/// A site for which permits were refused. Every one is listed.
struct RefusingSite {
    host: String,
    refusals: i64,
    grounds: String,
}

pub fn render(totals: &DailyTotals, by: ReportBy) -> anyhow::Result<Html> {
    let overview = Overview::read(totals)?;
    let mut busiest = Busiest::default();
    let mut refusing = Vec::new();
    totals.read(ReportBy::Host, |page| {
        refusing.extend(page.iter().filter(|row| refusals(row) > 0).map(RefusingSite::new));
        if by == ReportBy::Host {
            busiest.add(page);
        }
        Ok(())
    })?;
    if by != ReportBy::Host {
        totals.read(by, |page| {
            busiest.add(page);
            Ok(())
        })?;
    }
    refusing.sort_by_key(|site| Reverse(site.refusals));
    let coverage = Coverage::ask(totals.client)?;
    let limits: Vec<String> = coverage.history_limit(totals.period).into_iter().chain(coverage.key_limit()).collect();

    let title = totals.selection.host.as_ref().map_or("Crawl report".into(), |host| format!("Crawl report for {host}"));
    Ok(Html::page(&title, |html| {
        html.markup(r#"<p class="period">"#).text(scope(totals, &overview)).close("p");
        write_limits(html, &limits);
        overview.write_figures(html);
        overview.write_charts(html);
        write_refusing(html, refusing);
        busiest.write(html, by);
        write_method(html);
    }))
}

fn scope(totals: &DailyTotals, overview: &Overview) -> String {
    let mut scope = match overview.dates().as_slice() {
        [first, .., last] => format!("{first} to {last}, in UTC."),
        dates => format!("{}, in UTC.", dates.concat()),
    };
    if let Some(agent) = &totals.selection.agent {
        scope += &format!(" Only the crawler {agent}.");
    }
    if let Some(key) = &totals.selection.key {
        scope += &format!(" Only the API key {key}.");
    }
    scope
}

impl RefusingSite {
    fn new(row: &ReportRow) -> Self {
        Self { host: row.name().to_owned(), refusals: refusals(row), grounds: refused_by(row) }
    }
}

fn write_refusing(html: &mut Html, sites: Vec<RefusingSite>) {
    html.element("h2", "Sites that refused");
    if sites.is_empty() {
        html.element("p", "No refusal is on record for this period.");
        return;
    }
    let row = |site: RefusingSite| [site.host, number(site.refusals), site.grounds];
    html.table([Left("Site"), Right("Refused"), Left("By")], sites.into_iter().map(row));
}

impl Busiest {
    fn add(&mut self, page: Vec<ReportRow>) {
        self.count += page.len();
        self.rows.extend(page);
        self.rows.sort_by_key(|row| Reverse(row.permits));
        self.rows.truncate(MAX_ROWS);
    }

    fn write(mut self, html: &mut Html, by: ReportBy) {
        if self.rows.is_empty() {
            return;
        }
        let name = match by {
            ReportBy::Host => "Site",
            ReportBy::Agent => "Crawler",
            ReportBy::Key => "API key",
            ReportBy::Day => "Day",
        };
        if by == ReportBy::Day {
            self.rows.sort_by(|a, b| a.name().cmp(b.name()));
        }
        html.element("h2", format_args!("{name} totals"));
        if self.count > MAX_ROWS {
            let count = number(self.count as i64);
            html.element("p", format_args!("The {MAX_ROWS} busiest of {count}. The report as CSV has them all."));
        }
        let row = |row: &ReportRow| {
            [
                rows::name(row).to_owned(),
                number(row.permits),
                number(OutcomeClass::Success.count(row)),
                number(refusals(row)),
                rows::size(row.bytes),
            ]
        };
        let columns = [Left(name), Right("Permitted"), Right("Delivered"), Right("Refused"), Right("Data")];
        html.table(columns, self.rows.iter().map(row));
    }
}
