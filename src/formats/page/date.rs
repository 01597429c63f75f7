//! The dates of `unavailable_after`: ISO 8601, RFC 822, RFC 850, asctime, and their everyday mixtures.
//!
//! Each library parser takes one of these forms strictly, and none takes `03-Mar-2028 09:00:00 EST`.

use jiff::civil::{Date, DateTime};

use super::vocabulary::look_up;
use crate::base::time::{HOUR, MINUTE, Millis, Moment, SECOND};

const MONTHS: &str = "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";

/// Hours east of UTC: the zones of RFC 822, then others that are common.
#[rustfmt::skip]
const ZONES: [(&str, i64); 22] = [
    ("Z", 0), ("UT", 0), ("UTC", 0), ("GMT", 0),
    ("EST", -5), ("EDT", -4), ("CST", -6), ("CDT", -5), ("MST", -7), ("MDT", -6), ("PST", -8), ("PDT", -7),
    ("BST", 1), ("CET", 1), ("CEST", 2), ("EET", 2), ("EEST", 3), ("MSK", 3), ("JST", 9), ("KST", 9),
    ("AEST", 10), ("AEDT", 11),
];

/// Reads the date at the start of `text`, and returns the words after it too. Without a zone it is in UTC.
pub(super) fn parse(text: &str) -> Option<(Moment, &str)> {
    let mut reader = DateReader(text);
    reader.attempt(|reader| reader.name_in(WEEKDAYS));
    let (year, month, day) = reader.calendar_day()?;
    let time = reader.attempt(DateReader::time_of_day);
    let offset = reader.offset();
    let year = year.or_else(|| reader.year())?;
    let date = Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    let midnight = DateTime::from(date).duration_since(jiff::civil::date(1970, 1, 1).into()).as_secs() * SECOND;
    // A number that is left over shows that the date was not understood.
    let understood = !reader.0.bytes().any(|byte| byte.is_ascii_digit());
    understood.then_some((Moment(midnight + time.unwrap_or(0) - offset), reader.0))
}

/// The text that is still to be read.
#[derive(Clone, Copy)]
struct DateReader<'t>(&'t str);

impl<'t> DateReader<'t> {
    /// Year, month and day. In asctime the year comes later.
    fn calendar_day(&mut self) -> Option<(Option<i64>, i64, i64)> {
        if let Some(month) = self.attempt(|reader| reader.name_in(MONTHS)) {
            let day = self.day()?;
            return Some((self.attempt(|reader| reader.year().filter(|_| !reader.0.starts_with(':'))), month, day));
        }
        if let Some(digits) = self.attempt(|reader| reader.field(8..=8)) {
            return Some((Some(digits / 10_000), digits / 100 % 100, digits % 100));
        }
        if let Some(year) = self.attempt(|reader| reader.field(4..=4)) {
            let month = self.attempt(|reader| reader.name_in(MONTHS)).or_else(|| self.field(1..=2))?;
            return Some((Some(year), month, self.day()?));
        }
        let first = self.day()?;
        if let Some(month) = self.attempt(|reader| reader.name_in(MONTHS)) {
            return Some((Some(self.year()?), month, first));
        }
        let dotted = self.0.starts_with('.');
        let second = self.field(1..=2)?;
        let year = Some(self.field(4..=4)?);
        match (first, second) {
            _ if dotted || first > 12 || first == second => Some((year, second, first)),
            (_, 13..) => Some((year, first, second)),
            // 03/04/2028 is in March or in April.
            _ => None,
        }
    }

    fn day(&mut self) -> Option<i64> {
        let day = self.field(1..=2)?;
        self.attempt(|reader| reader.word_in(&[("st", ()), ("nd", ()), ("rd", ()), ("th", ())]));
        Some(day)
    }

    fn year(&mut self) -> Option<i64> {
        let long = self.attempt(|reader| reader.field(4..=4));
        long.or_else(|| self.field(2..=2).map(|year| year + if year < 70 { 2000 } else { 1900 }))
    }

    fn time_of_day(&mut self) -> Option<Millis> {
        self.attempt(|reader| reader.word_in(&[("T", ()), ("at", ())]));
        let (hour, minute, second) = match self.attempt(|reader| reader.field(6..=6)) {
            Some(digits) => (digits / 10_000, digits / 100 % 100, digits % 100),
            None => (self.field(1..=2)?, self.after_colon()?, self.attempt(Self::after_colon).unwrap_or(0)),
        };
        if self.eat(&['.']).is_some() {
            self.take(|character| character.is_ascii_digit());
        }
        let half = self.attempt(|reader| reader.word_in(&[("AM", 0), ("PM", 12)]));
        let time = half.map_or(hour, |start| start + hour % 12) * HOUR + minute * MINUTE + second * SECOND;
        (hour <= 24 && minute < 60 && second <= 60 && time <= 24 * HOUR).then_some(time)
    }

    /// A zone's name, a numeric offset, or both as in `GMT+0100`.
    fn offset(&mut self) -> Millis {
        let named = self.attempt(|reader| reader.word_in(&ZONES));
        self.attempt(Self::numeric_offset).unwrap_or(named.unwrap_or(0) * HOUR)
    }

    fn numeric_offset(&mut self) -> Option<Millis> {
        self.take(char::is_whitespace);
        let sign = if self.eat(&['+', '-'])? == '-' { -1 } else { 1 };
        let (hours, minutes) = match self.attempt(|reader| reader.number(4..=4)) {
            Some(digits) => (digits / 100, digits % 100),
            None => (self.number(1..=2)?, self.attempt(Self::after_colon).unwrap_or(0)),
        };
        (hours < 24 && minutes < 60).then_some(sign * (hours * HOUR + minutes * MINUTE))
    }

    /// The position, from 1, of the name that the next word is or abbreviates.
    fn name_in(&mut self, names: &str) -> Option<i64> {
        self.skip_punctuation();
        let word = Some(self.take(char::is_alphabetic)).filter(|word| word.len() >= 3)?;
        let fits = |name: &str| name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
        names.split(' ').position(fits).map(|index| index as i64 + 1)
    }

    fn word_in<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        self.take(char::is_whitespace);
        look_up(table, self.take(char::is_alphabetic))
    }

    fn field(&mut self, digits: std::ops::RangeInclusive<usize>) -> Option<i64> {
        self.skip_punctuation();
        self.number(digits)
    }

    fn after_colon(&mut self) -> Option<i64> {
        self.eat(&[':'])?;
        self.number(2..=2)
    }

    fn number(&mut self, digits: std::ops::RangeInclusive<usize>) -> Option<i64> {
        let number = self.take(|character| character.is_ascii_digit());
        digits.contains(&number.len()).then(|| number.parse().ok())?
    }

    fn skip_punctuation(&mut self) {
        self.take(|character| matches!(character, ',' | '-' | '/' | '.' | '"' | '\'') || character.is_whitespace());
    }

    fn eat(&mut self, any_of: &[char]) -> Option<char> {
        let first = self.0.chars().next();
        self.0 = self.0.strip_prefix(any_of)?;
        first
    }

    fn take(&mut self, wanted: impl Fn(char) -> bool) -> &'t str {
        let (taken, rest) = self.0.split_at(self.0.find(|character| !wanted(character)).unwrap_or(self.0.len()));
        self.0 = rest;
        taken
    }

    /// Moves on only if `read` succeeds.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        let value = read(&mut ahead)?;
        *self = ahead;
        Some(value)
    }
}
