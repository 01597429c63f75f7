//! Logs whose fields have names: JSON lines, and the W3C extended format of IIS and CloudFront.

use std::borrow::Cow;
use std::fmt;
use std::sync::LazyLock;

use foldhash::HashMap;
use jiff::SignedDuration;
use serde::Deserializer;
use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::request::{LogEntry, LogField, number, seconds};
use crate::base::time::Millis;

/// What a name stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Meaning {
    Is(LogField),
    /// A duration: in seconds, if it has a decimal point.
    Seconds,
    /// A duration: in seconds if it has a decimal point (CloudFront), and otherwise in milliseconds (IIS).
    TimeTaken,
    /// A duration in Caddy's logs. Other programs give the name other units.
    CaddyDuration,
    /// Only Caddy writes it.
    CaddyMark,
    /// A whole line of another log, as Docker and the journal wrap them.
    InnerLine,
}

/// The names in use, the best first, in lower case and without punctuation. That of a nested JSON member starts with
/// those of its parents, so `requesturi` is both nginx's `request_uri` and Caddy's `request.uri`.
const NAMES: [(Meaning, &str); 14] = {
    use {LogField::*, Meaning::*};
    [
        (Is(Start), "startutc edgestarttimestamp starttime"),
        (Is(Time), "msec ts timeiso8601 timelocal timestamp time datetime edgeendtimestamp"),
        (Is(Date), "date"),
        (Is(Target), "requesturi clientrequesturi urloriginal httprequestrequesturl requesturl csuri"),
        (Is(RequestLine), "request requestline"),
        (Is(Path), "requestpath clientrequestpath csuristem urlpath url uri path"),
        (Is(Query), "csuriquery querystring requestquery urlquery query args"),
        (
            Is(UserAgent),
            "httpuseragent requestheadersuseragent requestuseragent clientrequestuseragent httprequestuseragent \
             csuseragent useragentoriginal useragent ua agent",
        ),
        (
            Is(Bytes),
            "bodybytessent downstreamcontentsize edgeresponsebytes scbytes httprequestresponsesize \
             httpresponsebodybytes responsesize bytessent size bytes",
        ),
        (Seconds, "requesttime"),
        (TimeTaken, "timetaken"),
        (CaddyDuration, "duration"),
        (CaddyMark, "requestremoteip requestproto"),
        (InnerLine, "log message textpayload"),
    ]
};

/// The JSON members that may be objects with known names inside.
const PARENTS: [&[u8]; 8] = [
    b"request",
    b"requestheaders",
    b"httprequest",
    b"http",
    b"httpresponse",
    b"httpresponsebody",
    b"url",
    b"useragent",
];

/// A name's row in [`NAMES`], and its place in that row.
#[derive(Clone, Copy)]
struct KnownName {
    row: usize,
    rank: usize,
}

static KNOWN_NAMES: LazyLock<HashMap<&[u8], KnownName>> = LazyLock::new(|| {
    let mut known = HashMap::default();
    for (row, (_, names)) in NAMES.iter().enumerate() {
        known.extend(names.split(' ').enumerate().map(|(rank, name)| (name.as_bytes(), KnownName { row, rank })));
    }
    known
});

fn append_plain_name(name: &[u8], output: &mut Vec<u8>) {
    output.extend(name.iter().filter(|byte| byte.is_ascii_alphanumeric()).map(u8::to_ascii_lowercase));
}

/// For each row of [`NAMES`], the value with the best name so far, and that name's rank.
#[derive(Default)]
pub(super) struct NamedValues<'a>([Option<(usize, Cow<'a, [u8]>)>; NAMES.len()]);

impl<'a> NamedValues<'a> {
    pub fn of_json(json: &'a [u8]) -> Option<Self> {
        let mut values = Self::default();
        let mut parser = serde_json::Deserializer::from_str(str::from_utf8(json).ok()?);
        parser.deserialize_map(JsonMember { values: &mut values, name: &mut Vec::with_capacity(64) }).ok()?;
        parser.end().ok()?;
        Some(values)
    }

    fn add(&mut self, name: KnownName, value: Cow<'a, [u8]>) {
        if self.0[name.row].as_ref().is_none_or(|(rank, _)| name.rank < *rank) {
            self.0[name.row] = Some((name.rank, value));
        }
    }

    fn get(&self, meaning: Meaning) -> Option<&[u8]> {
        let row = NAMES.iter().position(|(known, _)| *known == meaning)?;
        self.0[row].as_ref().map(|(_, value)| &**value)
    }

    /// The line that this one wraps, if it is no request itself.
    pub fn inner_line(&self) -> Option<&[u8]> {
        let targets = [LogField::Target, LogField::RequestLine, LogField::Path];
        self.get(Meaning::InnerLine).filter(|_| targets.iter().all(|&field| self.get(Meaning::Is(field)).is_none()))
    }

    pub fn into_entry(self) -> Option<LogEntry<'a>> {
        // Caddy's error entries repeat a request, but have no size.
        let is_caddy = self.get(Meaning::CaddyMark).is_some();
        if is_caddy && self.get(Meaning::Is(LogField::Bytes)).is_none() {
            return None;
        }
        let mut entry = LogEntry::default();
        for ((meaning, _), value) in NAMES.iter().zip(self.0) {
            let Some((_, value)) = value else { continue };
            match meaning {
                Meaning::Is(field) => entry.set(*field, value),
                Meaning::Seconds | Meaning::TimeTaken if value.contains(&b'.') => entry.duration = seconds(&value),
                Meaning::TimeTaken => entry.duration = number::<u32>(&value).map(Millis::from),
                Meaning::CaddyDuration if is_caddy => entry.duration = seconds(&value).or_else(|| with_unit(&value)),
                _ => {}
            }
        }
        Some(entry)
    }
}

/// Reads a line's object, or one of [`PARENTS`], in one pass and without building a tree.
struct JsonMember<'v, 'a> {
    values: &'v mut NamedValues<'a>,
    name: &'v mut Vec<u8>,
}

impl<'a> JsonMember<'_, 'a> {
    /// The member was text and no object, as nginx's `request` is.
    fn add_text(self, text: Cow<'a, [u8]>) {
        if let Some(&known) = KNOWN_NAMES.get(self.name.as_slice()) {
            self.values.add(known, text);
        }
    }
}

impl<'a> DeserializeSeed<'a> for JsonMember<'_, 'a> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for JsonMember<'_, 'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object, a string or null")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut members: M) -> Result<(), M::Error> {
        let parent_length = self.name.len();
        while let Some(key) = members.next_key::<&RawValue>()? {
            self.name.truncate(parent_length);
            append_plain_name(key.get().as_bytes(), self.name);
            if PARENTS.contains(&self.name.as_slice()) {
                members.next_value_seed(JsonMember { values: self.values, name: self.name })?;
            } else if let Some(&known) = KNOWN_NAMES.get(self.name.as_slice()) {
                if let Some(text) = json_text(members.next_value::<&RawValue>()?.get()) {
                    self.values.add(known, text);
                }
            } else {
                members.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<(), E> {
        self.add_text(text.as_bytes().into());
        Ok(())
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.add_text(text.as_bytes().to_vec().into());
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }
}

/// A duration such as `1.5ms`.
fn with_unit(text: &[u8]) -> Option<Millis> {
    number::<SignedDuration>(text)?.as_millis().try_into().ok()
}

/// A string without its quotes and escapes, the first item of a list, or a number as it is written.
fn json_text(json: &str) -> Option<Cow<'_, [u8]>> {
    match json.as_bytes() {
        [b'"', text @ .., b'"'] if !text.contains(&b'\\') => Some(text.into()),
        [b'"', ..] => Some(serde_json::from_str::<String>(json).ok()?.into_bytes().into()),
        // Caddy puts each header in a list, which nearly always has one plain item.
        [b'[', b'"', text @ .., b'"', b']'] if memchr::memchr2(b'"', b'\\', text).is_none() => Some(text.into()),
        [b'[', ..] => {
            let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
            items.first().map(|item| item.get()).filter(|item| item.starts_with('"')).and_then(json_text)
        }
        [b'{', ..] | b"null" => None,
        other => Some(other.into()),
    }
}

/// What the last `#Fields:` line of a W3C log has named.
pub(super) struct W3cColumns(Vec<Option<KnownName>>);

impl W3cColumns {
    /// `names` is what follows `#Fields:`.
    pub fn new(names: &[u8]) -> Self {
        let known = |name: &[u8]| {
            let mut plain = Vec::new();
            append_plain_name(name, &mut plain);
            KNOWN_NAMES.get(plain.as_slice()).copied()
        };
        Self(names.split(u8::is_ascii_whitespace).filter(|name| !name.is_empty()).map(known).collect())
    }

    /// The cells are counted from the end of the line, so that a prefix does no harm.
    pub fn entry<'a>(&self, line: &'a [u8]) -> Option<LogEntry<'a>> {
        let is_cloudfront = memchr::memchr(b'\t', line).is_some();
        let separator = if is_cloudfront { b'\t' } else { b' ' };
        let mut cells = line.rsplit(|&byte| byte == separator);
        let mut values = NamedValues::default();
        for (index, column) in self.0.iter().enumerate().rev() {
            let mut cell = cells.next()?;
            if index == 0 {
                cell = cell.rsplit(|&byte| byte == b' ').next()?;
            }
            if let Some(known) = *column {
                values.add(known, w3c_text(NAMES[known.row].0, cell, is_cloudfront));
            }
        }
        values.into_entry()
    }
}

/// IIS writes the blanks of a header as `+`. CloudFront percent-encodes them, and the `%` of every escape.
fn w3c_text(meaning: Meaning, cell: &[u8], is_cloudfront: bool) -> Cow<'_, [u8]> {
    match meaning {
        Meaning::Is(LogField::UserAgent) if is_cloudfront => {
            urlencoding::decode_binary(&urlencoding::decode_binary(cell)).into_owned().into()
        }
        Meaning::Is(LogField::UserAgent) => cell.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect(),
        Meaning::Is(LogField::Path | LogField::Query) if is_cloudfront && cell.contains(&b'%') => {
            String::from_utf8_lossy(cell).replace("%25", "%").into_bytes().into()
        }
        _ => cell.into(),
    }
}
