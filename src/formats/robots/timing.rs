//! The values of Crawl-delay, Request-rate and Visit-time. RFC 9309 defines none of them.

use crate::base::time::{DAY, HOUR, MINUTE, Millis, Moment, SECOND};

/// Delays saturate here.
pub const MAX_DELAY: Millis = 365 * DAY;

/// Reads a Crawl-delay: seconds, with a fraction, an exponent, a decimal comma or a trailing `s`.
pub fn crawl_delay(value: &[u8]) -> Option<Millis> {
    let text = str::from_utf8(value).ok()?;
    to_millis(number(text.strip_suffix(['s', 'S']).unwrap_or(text))? * SECOND as f64)
}

fn number(text: &str) -> Option<f64> {
    let text = text.trim();
    // Rust also reads `inf`, `NaN` and negative numbers.
    let starts_well = text.starts_with(|first: char| first.is_ascii_digit() || matches!(first, '.' | ',' | '+'));
    let ends_well = text.ends_with(|last: char| last.is_ascii_digit() || last == '.');
    if starts_well && ends_well { text.replace(',', ".").parse().ok() } else { None }
}

fn to_millis(exact: f64) -> Option<Millis> {
    // 1.1 s times 1000 is a hair over 1100 in binary, which must not round up to 1101.
    (!exact.is_nan()).then(|| (exact * (1.0 - 4.0 * f64::EPSILON)).ceil().min(MAX_DELAY as f64) as Millis)
}

/// A Request-rate such as `3/20`, `30/5m` or `200/1h 0100-0500`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    /// The time between two requests.
    pub delay: Millis,
    /// The part of the day in which it holds.
    pub window: Option<Window>,
}

impl Rate {
    /// Reads a value. A rate whose window is unreadable holds all day.
    pub fn parse(value: &[u8]) -> Option<Self> {
        let (requests, rest) = str::from_utf8(value).ok()?.split_once('/')?;
        let rest = rest.trim_start();
        let (period, window) = rest.split_once([' ', '\t']).unwrap_or((rest, ""));
        let count = period.trim_end_matches(|last: char| last.is_ascii_alphabetic());
        let unit = match period[count.len()..].to_ascii_lowercase().as_str() {
            "" | "s" => SECOND,
            "m" => MINUTE,
            "h" => HOUR,
            "d" => DAY,
            _ => return None,
        };
        let requests = number(requests).filter(|&requests| requests > 0.0)?;
        let delay = to_millis(number(count)? * unit as f64 / requests)?;
        Some(Self { delay, window: Window::parse(window.as_bytes()) })
    }
}

/// A part of each day in UTC. It may run over midnight, and it includes the minute that it ends in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Window {
    start: Millis,
    length: Millis,
}

impl Window {
    /// Reads `0200-0530`, `02:00-05:30`, `02.00-05.30` or `0200 0530`.
    pub fn parse(value: &[u8]) -> Option<Self> {
        let text = str::from_utf8(value).ok()?;
        let mut times = text.split(['-', ' ', '\t']).filter(|part| !matches!(*part, "" | "UTC" | "GMT"));
        let start = time_of_day(times.next()?)?;
        let end = time_of_day(times.next()?)?;
        let length = match (end - start).rem_euclid(DAY) {
            0 => DAY,
            length => length + MINUTE,
        };
        times.next().is_none().then_some(Self { start, length })
    }

    /// How long it is until the window opens: 0 while it is open.
    pub fn opens_in(self, now: Moment) -> Millis {
        let since_start = (now.time_of_day() - self.start).rem_euclid(DAY);
        if since_start < self.length { 0 } else { DAY - since_start }
    }
}

fn time_of_day(text: &str) -> Option<Millis> {
    let (hours, minutes) = text.split_once([':', '.']).or_else(|| text.split_at_checked(text.len().checked_sub(2)?))?;
    let hours = Millis::from(hours.parse::<u8>().ok()?);
    let minutes = Millis::from(minutes.parse::<u8>().ok()?);
    Some(hours * HOUR + minutes * MINUTE).filter(|&time| minutes < 60 && time <= DAY)
}
