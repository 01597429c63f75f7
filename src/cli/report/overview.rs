//! The figures and charts that a report's page and a complaint's summary start with.

use super::DailyTotals;
use super::chart::{self, Bar, Stack};
use super::rows::{self, OutcomeClass, number, refusals};
use crate::base::time::{DAY, Moment};
use crate::cli::html::Html;
use crate::cli::period::Period;
use crate::cli::values;
use crate::model::totals::{ReportBy, ReportRow};

/// A longer period has a column for each month.
const MAX_DAILY_COLUMNS: usize = 100;

pub struct Overview {
    /// Only the days that have totals, oldest first.
    pub days: Vec<ReportRow>,
    pub sum: ReportRow,
    period: Period,
}

impl Overview {
    pub fn read(totals: &DailyTotals) -> anyhow::Result<Self> {
        let mut days = Vec::new();
        totals.read(ReportBy::Day, |page| {
            days.extend(page);
            Ok(())
        })?;
        let mut sum = ReportRow::default();
        days.iter().for_each(|day| rows::add_to(&mut sum, day));
        Ok(Self { days, sum, period: totals.period })
    }

    /// The period's days up to today. A period without a start begins with the first that has totals.
    pub fn dates(&self) -> Vec<String> {
        let last = self.period.until.unwrap_or(Moment::NEVER).min(Moment::now());
        let first_with_totals = || format!("{}T00:00:00Z", self.days.first()?.name()).parse().ok();
        let first = self.period.since.or_else(first_with_totals).unwrap_or(last).min(last);
        let starts = std::iter::successors(Some(first - first.time_of_day()), |&start| Some(start + DAY));
        starts.take_while(|&start| start <= last).map(Moment::date).collect()
    }

    pub fn write_figures(&self, html: &mut Html) {
        html.markup(r#"<dl class="figures">"#);
        let mut figure = |name: &str, value: String| {
            html.markup("<div>").element("dt", name).element("dd", value).close("div");
        };
        figure("Requests permitted", number(self.sum.permits));
        figure("Requests refused", number(refusals(&self.sum)));
        figure("Data received", rows::size(self.sum.bytes));
        html.close("dl");
    }

    pub fn write_charts(&self, html: &mut Html) {
        if self.days.is_empty() {
            return;
        }
        let dates = self.dates();
        let is_daily = dates.len() <= MAX_DAILY_COLUMNS;
        html.element("h2", if is_daily { "Requests by day" } else { "Requests by month" });
        let mut labels: Vec<&str> =
            dates.iter().map(|date| if is_daily { date.as_str() } else { &date[..7] }).collect();
        labels.dedup();
        let stacks: Vec<Stack> = labels.into_iter().map(|label| self.stack(label)).collect();
        chart::over_time(html, &stacks);

        let bar = |&class: &OutcomeClass| Bar { label: describe(class), count: class.count(&self.sum) };
        let bars: Vec<Bar> = OutcomeClass::ALL.iter().map(bar).filter(|bar| bar.count > 0).collect();
        if !bars.is_empty() {
            let title = "What came of the permitted requests";
            html.element("h2", title);
            chart::shares(html, title, &bars);
        }
    }

    /// The sums of the date or month that `label` names.
    fn stack(&self, label: &str) -> Stack {
        let days = || self.days.iter().filter(|day| day.name().starts_with(label));
        Stack {
            label: label.to_owned(),
            permitted: days().map(|day| day.permits).sum(),
            refused: days().map(refusals).sum(),
        }
    }
}

fn describe(class: OutcomeClass) -> &'static str {
    match class {
        OutcomeClass::Success => "Delivered (2xx)",
        OutcomeClass::Redirect => "Redirected or unchanged (3xx)",
        OutcomeClass::ClientError => "Not found or turned away (4xx)",
        OutcomeClass::ServerError => "Error at the site (5xx)",
        OutcomeClass::OtherStatus => "Another status",
        OutcomeClass::Failed => "No answer",
        OutcomeClass::Unreported => "Not reported by the crawler",
    }
}

/// A row's refusals in words, such as `robots.txt (31); our own override (4)`.
pub fn refused_by(row: &ReportRow) -> String {
    let describe = |(reason, &count): (&String, &i64)| {
        let ground = match reason.as_str() {
            "rule" => "a rule in robots.txt",
            "usage" => "the site's reservation against the purpose",
            "override" => "our own override, such as an opt-out",
            "forbidden" => "the site's denial of access to robots.txt",
            "unreachable" => "a robots.txt that could not be fetched",
            "blocked_address" => "an address that is not public",
            other => other,
        };
        format!("{ground} ({})", number(count))
    };
    row.refused.iter().map(describe).collect::<Vec<_>>().join("; ")
}

/// A box of the ways in which the record falls short of the period, if it does.
pub fn write_limits(html: &mut Html, limits: &[String]) {
    if !limits.is_empty() {
        html.markup(r#"<div class="limits">"#).list(limits).close("div");
    }
}

/// Explains the terms to a reader who does not know robotsd, and ends the page.
pub fn write_method(html: &mut Html) {
    html.element("h2", "How this was counted").list([
        "Before it requests a page, a crawler asks robotsd for a permit. That is granted only if the site's robots.txt \
         does not forbid the page, or if we entered an override that allows it.",
        "A permitted request is one such permit; the crawler may not have used it. A request that was made without \
         asking, or before we began to keep this record, is not counted.",
        "A refused request is one that a crawler asked a permit for and was told not to make. Asking twice counts twice.",
        "Statuses and sizes are those that the crawlers reported.",
        "Totals are kept for whole days in UTC. A host includes its www. name, and no other subdomain.",
    ]);
    let version = env!("CARGO_PKG_VERSION");
    html.element("footer", format_args!("Made by robotsd {version} on {} UTC.", values::clock(Moment::now())));
}
