//! Periods as people type them. Months and dates are in UTC.

use anyhow::ensure;
use clap::Args;
use jiff::ToSpan;
use jiff::civil::Date;
use serde::Serialize;

use crate::base::time::{DAY, Moment};
use crate::server::settings::duration;

const FORMS: &str = "write a month like 2026-03, a date like 2026-03-03, a time like 2026-03-03T09:00:00Z, \
    a length like 30d, or today, yesterday, this-month or last-month";

#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct PeriodArgs {
    /// 2026-03, 2026-03-03, 2026-03-01..2026-03-15, 30d, today, yesterday, this-month or last-month. By default, all
    /// that is on record
    #[arg(short, long, conflicts_with_all = ["since", "until"], value_parser = |text: &str| period(text, Moment::now()))]
    period: Option<Period>,

    /// From this time, or from the start of this date or month; 7d is a week ago
    #[arg(long, value_parser = |text: &str| bound(text, Moment::now()), value_name = "TIME")]
    since: Option<Bound>,

    /// Up to this time, or to the end of this date or month
    #[arg(long, value_parser = |text: &str| bound(text, Moment::now()), value_name = "TIME")]
    until: Option<Bound>,
}

/// Both ends are included. It serializes as the API's query.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Period {
    pub since: Option<Moment>,
    pub until: Option<Moment>,
}

/// One end of a period. A month or a date lasts a while, so it matters which end it is.
#[derive(Clone, Copy)]
struct Bound {
    first: Moment,
    last: Moment,
}

impl PeriodArgs {
    pub fn read(&self) -> anyhow::Result<Period> {
        let between = Period { since: self.since.map(|since| since.first), until: self.until.map(|until| until.last) };
        let period = self.period.unwrap_or(between);
        if let Some(since) = period.since {
            ensure!(since.not_after(Moment::now()).is_ok(), "the period starts in the future, at {since}");
            ensure!(period.until.is_none_or(|until| since <= until), "the period ends before it starts; swap its ends");
        }
        Ok(period)
    }
}

impl Period {
    /// Whether it starts before `time`.
    pub fn starts_before(self, time: Moment) -> bool {
        self.since.is_none_or(|since| since < time)
    }
}

fn period(text: &str, now: Moment) -> Result<Period, String> {
    let text = text.trim();
    if let Some((since, until)) = text.split_once("..") {
        let end = |text: &str| (!text.is_empty()).then(|| bound(text, now)).transpose();
        return Ok(Period { since: end(since)?.map(|since| since.first), until: end(until)?.map(|until| until.last) });
    }
    let bound = bound(text, now)?;
    // A time or a length alone has no end of its own, and runs up to now.
    Ok(Period { since: Some(bound.first), until: Some(bound.last).filter(|&last| last > bound.first) })
}

fn bound(text: &str, now: Moment) -> Result<Bound, String> {
    let text = text.trim();
    let instant = |time: Moment| Bound { first: time, last: time };
    let ago = || duration::<1, { 36_525 * DAY }>(text).ok().map(|length| instant(now - length));
    let found = text.parse().ok().map(instant).or_else(|| calendar(&text.to_lowercase(), now)).or_else(ago);
    found.ok_or(FORMS.to_owned())
}

/// A date or a month.
fn calendar(text: &str, now: Moment) -> Option<Bound> {
    let today: Date = now.date().parse().ok()?;
    match text.replace(' ', "-").as_str() {
        "today" => days(today, today),
        "yesterday" => days(today.yesterday().ok()?, today.yesterday().ok()?),
        "this-month" => month(today),
        "last-month" => month(today.checked_sub(1.month()).ok()?),
        text if let Some(date) = date("%Y-%m-%d", text) => days(date, date),
        text => {
            let first_day = format!("{text}-01");
            ["%Y-%m-%d", "%B-%Y-%d", "%b-%Y-%d"].into_iter().find_map(|form| date(form, &first_day)).and_then(month)
        }
    }
}

/// `03-04-25` could be several dates, so a year needs all its digits.
fn date(form: &str, text: &str) -> Option<Date> {
    Date::strptime(form, text).ok().filter(|date| date.year() >= 1970)
}

fn month(day: Date) -> Option<Bound> {
    days(day.first_of_month(), day.last_of_month())
}

fn days(first: Date, last: Date) -> Option<Bound> {
    let start = |date: Date| format!("{date}T00:00:00Z").parse::<Moment>().ok();
    Some(Bound { first: start(first)?, last: start(last)? + (DAY - 1) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String, String> {
        let period = period(text, "2028-03-31T09:00:00Z".parse().unwrap())?;
        let show = |end: Option<Moment>| end.map(|end| end.to_string()).unwrap_or_default();
        Ok(format!("{}..{}", show(period.since), show(period.until)))
    }

    #[test]
    fn a_month_or_a_date_lasts_to_its_end() {
        let forms = ["2028-02", "2028-2", "February 2028", "feb 2028", "last month", " 2028-02-01 .. 2028-02-29"];
        for text in forms {
            assert_eq!(read(text).unwrap(), "2028-02-01T00:00:00.000Z..2028-02-29T23:59:59.999Z", "{text}");
        }
        assert_eq!(read("yesterday").unwrap(), "2028-03-30T00:00:00.000Z..2028-03-30T23:59:59.999Z");
        assert_eq!(read("..2027-12").unwrap(), "..2027-12-31T23:59:59.999Z");
    }

    #[test]
    fn a_length_or_a_time_runs_up_to_now() {
        assert_eq!(read("30d").unwrap(), "2028-03-01T09:00:00.000Z..");
        assert_eq!(read("2028-03-01T10:00:00+01:00").unwrap(), "2028-03-01T09:00:00.000Z..");
    }

    #[test]
    fn what_could_mean_several_periods_is_refused() {
        for text in ["", "03/04/2028", "03-04-25", "28-03", "march", "2028", "2028-02-30", "2028-03-01T09:00"] {
            assert!(read(text).unwrap_err().contains("like 2026-03"), "{text}");
        }
    }
}
