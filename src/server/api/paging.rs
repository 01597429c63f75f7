//! Limits and cursors of lists.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::ApiError;
use crate::base::digest::Digest;

const MAX_LIMIT: usize = 1000;

pub(super) fn limit(asked: Option<usize>) -> Result<usize, ApiError> {
    match asked.unwrap_or(100) {
        limit @ 1..=MAX_LIMIT => Ok(limit),
        _ => Err(ApiError::field("limit", format!("it must be from 1 to {MAX_LIMIT}"))),
    }
}

/// The cursors of one list. A checksum tells a damaged one, or one of another list, from a real place.
pub(super) struct Cursors(pub &'static str);

impl Cursors {
    pub fn write(&self, [first, second]: [i64; 2]) -> String {
        let place = [first.to_be_bytes(), second.to_be_bytes()].concat();
        let checksum = Digest::of(&[self.0.as_bytes(), &place].concat());
        URL_SAFE_NO_PAD.encode([&checksum.0[..5], &place].concat())
    }

    pub fn read(&self, cursor: Option<&str>) -> Result<Option<[i64; 2]>, ApiError> {
        let read = |cursor: &str| {
            let bytes = URL_SAFE_NO_PAD.decode(cursor).ok()?;
            let ([first, second], []) = bytes.get(5..)?.as_chunks() else { return None };
            Some([*first, *second].map(i64::from_be_bytes)).filter(|&place| self.write(place) == cursor)
        };
        cursor.map(|cursor| read(cursor).ok_or_else(damaged)).transpose()
    }

    /// Cuts a list that was read with one item too many, and gives the cursor if that item was there.
    pub fn after<T>(&self, items: &mut Vec<T>, limit: usize, place: impl Fn(&T) -> [i64; 2]) -> Option<String> {
        items.get(limit)?;
        items.truncate(limit);
        items.last().map(|last| self.write(place(last)))
    }
}

/// Like [`Cursors::after`], for a list in the order of its items' names.
pub(super) fn after_name<T>(items: &mut Vec<T>, limit: usize, name: impl Fn(&T) -> &str) -> Option<String> {
    items.get(limit)?;
    items.truncate(limit);
    // The prefix keeps the cursor of an empty name from being empty.
    items.last().map(|last| URL_SAFE_NO_PAD.encode(format!(">{}", name(last))))
}

/// The name in a cursor from [`after_name`].
pub(super) fn read_name(cursor: Option<&str>) -> Result<Option<String>, ApiError> {
    let read = |cursor: &str| {
        let text = String::from_utf8(URL_SAFE_NO_PAD.decode(cursor).ok()?).ok()?;
        text.strip_prefix('>').filter(|name| !name.contains(char::is_control)).map(str::to_owned)
    };
    cursor.map(|cursor| read(cursor).ok_or_else(damaged)).transpose()
}

fn damaged() -> ApiError {
    ApiError::field("cursor", "it is damaged or from another list; pass next_cursor as it came")
}
