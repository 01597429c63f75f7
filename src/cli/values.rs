//! Values as people type and read them.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use anyhow::anyhow;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde::de::value::{Error, StrDeserializer};

use super::list::{ListField, ListRow};
use crate::base::time::{DAY, Millis, Moment};
use crate::formats::url::{Host, Target, UrlError};
use crate::server::settings::duration;

/// Reads a time: RFC 3339, a date, which stands for `TIME_OF_DAY` in UTC, or a length of time ago.
pub fn past<const TIME_OF_DAY: Millis>(text: &str) -> Result<Moment, String> {
    let now = Moment::now();
    time(text, |length| now - length, |day| if day <= now { now.min(day + TIME_OF_DAY) } else { day })
}

/// Reads a time: RFC 3339, the start of a date in UTC, or a length of time from now.
pub fn future(text: &str) -> Result<Moment, String> {
    time(text, |length| Moment::now() + length, |day| day)
}

fn time(text: &str, by_length: impl Fn(Millis) -> Moment, by_day: impl Fn(Moment) -> Moment) -> Result<Moment, String> {
    (text.parse().ok())
        .or_else(|| format!("{text}T00:00:00Z").parse().ok().map(by_day))
        .or_else(|| duration::<0, { 36_525 * DAY }>(text).ok().map(by_length))
        .ok_or("write a time like 2026-03-03T09:00:00Z, a date like 2026-03-03, or a length like 36h or 7d".into())
}

/// Reads a host, or any URL of it with or without a scheme, and gives the host without `www.`.
pub fn site(text: &str) -> Result<String, UrlError> {
    let text = text.trim();
    if let Ok(host) = Host::parse(text) {
        return Ok(Host::without_www(host.as_str()).to_owned());
    }
    let url = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
    Ok(Host::without_www(Target::parse(&url)?.host()).to_owned())
}

/// Reads a variant by its name in the API.
pub fn variant<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    T::deserialize(StrDeserializer::new(&text.trim().to_lowercase().replace('-', "_")))
}

/// A variant's name in the API.
pub fn name(variant: impl Serialize) -> String {
    serde_json::from_value(serde_json::json!(variant)).expect("a unit variant is a string")
}

/// A time in UTC, to the second.
pub fn clock(moment: Moment) -> String {
    Timestamp::from_millisecond(moment.0).unwrap_or(Timestamp::MAX).strftime("%F %T").to_string()
}

/// A length of time, such as `1m 30s`.
pub fn length(millis: Millis) -> String {
    humantime::format_duration(to_duration(millis)).to_string()
}

pub fn to_duration(millis: Millis) -> Duration {
    Duration::from_millis(millis.unsigned_abs())
}

/// A count with its noun, such as `1 error` or `1,200 errors`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(number), if number == 1 { "" } else { "s" })
}

/// The value in a field of a list's row, unless it is empty.
pub fn parsed<T: FromStr<Err: Display>>(row: &ListRow, field: ListField) -> anyhow::Result<Option<T>> {
    let parse = |cell: &str| cell.to_lowercase().parse().map_err(|cause| anyhow!("{field}: {cause}"));
    row.get(field).map(parse).transpose()
}

/// The whole number in a field of a list's row, unless it is empty.
pub fn whole_number<T: FromStr>(row: &ListRow, field: ListField) -> anyhow::Result<Option<T>> {
    let Some(cell) = row.get(field) else { return Ok(None) };
    // Data frames write whole numbers so in a column that has gaps.
    let digits = cell.strip_suffix(".0").unwrap_or(cell);
    digits.parse().map(Some).map_err(|_| anyhow!("the {field} must be a whole number, in digits alone"))
}
