//! Points in time, to the millisecond.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::openapi::{KnownFormat, ObjectBuilder, RefOr, Schema, SchemaFormat, Type};

/// A length of time in milliseconds.
pub type Millis = i64;

pub const SECOND: Millis = 1000;
pub const MINUTE: Millis = 60 * SECOND;
pub const HOUR: Millis = 60 * MINUTE;
pub const DAY: Millis = 24 * HOUR;

/// Milliseconds since 1970 in UTC. It reads and prints as RFC 3339.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, sqlx::Type)]
#[sqlx(transparent)]
pub struct Moment(pub i64);

impl Moment {
    /// Later than every real time.
    pub const NEVER: Self = Self(i64::MAX);

    /// Reads the system clock.
    pub fn now() -> Self {
        SystemTime::now().into()
    }

    /// Reads an HTTP date in any of its three forms (RFC 9110 5.6.7).
    pub fn from_http(text: &str) -> Option<Self> {
        httpdate::parse_http_date(text.trim()).ok().map(Self::from)
    }

    /// Refuses a time in the future, allowing for clocks that differ a little.
    pub fn not_after(self, now: Self) -> Result<Self, TimeError> {
        if self <= now + 5 * SECOND { Ok(self) } else { Err(TimeError::Future) }
    }

    /// The date in UTC, such as `2026-03-03`.
    pub fn date(self) -> String {
        jiff::Timestamp::from_millisecond(self.0).unwrap_or(jiff::Timestamp::MAX).strftime("%F").to_string()
    }

    /// The time since midnight UTC.
    pub fn time_of_day(self) -> Millis {
        self.0.rem_euclid(DAY)
    }
}

/// The wait that a `Retry-After` header asks for (RFC 9110 10.2.3), cut to a day. A date is counted from `now`.
///
/// Of a repeated header, joined with commas or line feeds, the longest wait counts.
pub fn retry_after(header: &str, now: Moment) -> Option<Millis> {
    let items: Vec<&str> = header.split([',', '\n']).map(str::trim).collect();
    // Two of the three forms of a date hold a comma themselves.
    let split_dates = items.windows(2).filter_map(|halves| Moment::from_http(&halves.join(", ")));
    let dates = items.iter().filter_map(|item| Moment::from_http(item)).chain(split_dates);
    let counts = items.iter().filter_map(|item| item.parse::<f64>().ok());
    let counts = counts.filter(|seconds| seconds.is_finite() && *seconds >= 0.0);
    let waits = counts.map(|seconds| (seconds * 1000.0).ceil() as Millis).chain(dates.map(|date| date - now));
    waits.max().map(|wait| wait.clamp(0, DAY))
}

impl From<SystemTime> for Moment {
    fn from(time: SystemTime) -> Self {
        Self(time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64))
    }
}

impl Add<Millis> for Moment {
    type Output = Self;
    fn add(self, length: Millis) -> Self {
        Self(self.0.saturating_add(length))
    }
}

impl Sub<Millis> for Moment {
    type Output = Self;
    fn sub(self, length: Millis) -> Self {
        Self(self.0.saturating_sub(length))
    }
}

impl Sub for Moment {
    type Output = Millis;
    fn sub(self, earlier: Self) -> Millis {
        self.0.saturating_sub(earlier.0)
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", jiff::Timestamp::from_millisecond(self.0).unwrap_or(jiff::Timestamp::MAX))
    }
}

/// Why a time cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum TimeError {
    #[error("not an RFC 3339 time with a zone; write it like 2026-03-03T09:00:00Z (in a query, write + as %2B)")]
    Unreadable,
    #[error("the time is in the future; check its zone")]
    Future,
}

impl FromStr for Moment {
    type Err = TimeError;
    fn from_str(text: &str) -> Result<Self, TimeError> {
        text.trim()
            .parse::<jiff::Timestamp>()
            .map(|time| Self(time.as_millisecond()))
            .map_err(|_| TimeError::Unreadable)
    }
}

impl Serialize for Moment {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Moment {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Cow::<str>::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl utoipa::PartialSchema for Moment {
    fn schema() -> RefOr<Schema> {
        ObjectBuilder::new()
            .schema_type(Type::String)
            .format(Some(SchemaFormat::KnownFormat(KnownFormat::DateTime)))
            .description(Some("An RFC 3339 time with a zone. Replies use UTC."))
            .examples(["2026-03-03T09:00:00.000Z"])
            .into()
    }
}

impl utoipa::ToSchema for Moment {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_needs_a_zone_and_prints_in_utc() {
        assert!("2026-03-03T09:00:00".parse::<Moment>().is_err());
        assert_eq!("2026-03-03T10:00:00.1239+01:00".parse::<Moment>().unwrap().to_string(), "2026-03-03T09:00:00.123Z");
    }

    #[test]
    fn retry_after_takes_seconds_or_a_date_and_stops_at_a_day() {
        let now = "2026-03-03T09:00:00Z".parse().unwrap();
        assert_eq!(retry_after(" 120 ", now), Some(120_000));
        assert_eq!(retry_after("Tue, 03 Mar 2026 09:01:00 GMT", now), Some(60_000));
        assert_eq!(retry_after("Mon, 02 Mar 2026 09:01:00 GMT", now), Some(0));
        assert_eq!(retry_after("99999999999999999999999", now), Some(DAY));
        assert_eq!(["soon", "-1", "NaN", ""].map(|text| retry_after(text, now)), [None; 4]);
    }

    #[test]
    fn the_longest_of_repeated_retry_afters_counts() {
        let now = "2026-03-03T09:00:00Z".parse().unwrap();
        let date = "Tue, 03 Mar 2026 09:01:00 GMT";
        let headers =
            ["60, 60", "5\n60", &format!("{date}, {date}"), &format!("5, {date}"), "Tue Mar  3 09:01:00 2026"];
        assert_eq!(headers.map(|header| retry_after(header, now)), [Some(60_000); 5]);
    }
}
