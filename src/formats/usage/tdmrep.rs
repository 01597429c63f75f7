//! `/.well-known/tdmrep.json` (W3C TDM Reservation Protocol).

use encoding_rs::UTF_8;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use crate::formats::robots::Pattern;
use crate::formats::robots::lines::is_absolute_url;
use crate::formats::url::Target;

/// A parsed tdmrep.json. Two are equal if they differ only in spelling, or in entries that are skipped or repeated.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TdmRep {
    entries: Box<[TdmEntry]>,
    pattern_bytes: usize,
    wildcard_entries: usize,
}

/// One entry of tdmrep.json. The first that matches a URL decides.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct TdmEntry {
    /// The paths that it covers, in the form that is compared.
    #[serde(serialize_with = "pattern_text")]
    #[schema(value_type = String, example = "/articles/")]
    pub location: Pattern,
    /// Whether mining rights are reserved. Left out if the file gives neither 0 nor 1.
    pub reserved: Option<bool>,
    /// Where the terms for mining are, as the file gives it.
    #[schema(example = "https://example.com/tdm-policy.json")]
    pub policy: Option<String>,
}

fn pattern_text<S: Serializer>(pattern: &Pattern, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(pattern.as_str())
}

impl TdmRep {
    /// Reads a file. One that is not JSON is empty, and an entry that lacks a required property is skipped.
    pub fn parse(bytes: &[u8]) -> Self {
        Self::parse_start(bytes, false)
    }

    /// Reads bytes that are, if `truncated`, only the start of a file. The whole entries before the cut count.
    pub fn parse_start(bytes: &[u8], truncated: bool) -> Self {
        let text = UTF_8.decode(bytes).0;
        // A lone entry is not the array that is asked for, but its meaning is plain.
        let items: serde_json::Result<Vec<&RawValue>> = match truncated {
            true => Ok(whole_items(&text).collect()),
            false => serde_json::from_str(&text).or_else(|_| serde_json::from_str(&text).map(|item| vec![item])),
        };
        let mut locations = foldhash::HashSet::default();
        let mut entries = Vec::new();
        for entry in items.into_iter().flatten().filter_map(TdmEntry::parse) {
            let is_new = locations.insert(entry.location.as_str().to_owned());
            let matches_all = entry.location.as_str() == "/";
            if is_new {
                entries.push(entry);
            }
            // The first match decides, so no later entry ever could.
            if matches_all {
                break;
            }
        }
        let patterns = || entries.iter().map(|entry| entry.location.as_str());
        Self {
            pattern_bytes: patterns().map(str::len).sum(),
            wildcard_entries: patterns().filter(|pattern| pattern.contains('*')).count(),
            entries: entries.into(),
        }
    }

    /// The entries in file order, without those that repeat a location or follow `/`.
    pub fn entries(&self) -> &[TdmEntry] {
        &self.entries
    }

    /// The entry that governs a URL: the first that matches, not the longest.
    pub fn find(&self, target: &Target<'_>) -> Option<&TdmEntry> {
        self.entries.iter().find(|entry| entry.location.matches(target))
    }

    /// An upper bound on the work of looking up a path of this length, in about a nanosecond a unit.
    pub fn cost(&self, path_bytes: usize) -> usize {
        self.pattern_bytes + 8 * self.entries.len() + 2 * self.wildcard_entries * (path_bytes + 32)
    }

    /// The heap memory that the value holds.
    pub fn size(&self) -> usize {
        let policies: usize = self.entries.iter().flat_map(|entry| &entry.policy).map(String::capacity).sum();
        size_of_val(&*self.entries) + self.pattern_bytes + policies
    }
}

/// The items of a JSON array, up to where it breaks off.
fn whole_items(mut rest: &str) -> impl Iterator<Item = &RawValue> {
    std::iter::from_fn(move || {
        rest = rest.trim_start().strip_prefix(['[', ','])?;
        let mut values = serde_json::Deserializer::from_str(rest).into_iter();
        let item = values.next()?.ok()?;
        rest = &rest[values.byte_offset()..];
        Some(item)
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Properties<'a> {
    location: String,
    #[serde(borrow)]
    tdm_reservation: &'a RawValue,
    #[serde(borrow)]
    tdm_policy: Option<&'a RawValue>,
}

impl TdmEntry {
    fn parse(item: &RawValue) -> Option<Self> {
        let object = Some(item.get()).filter(|text| text.starts_with('{'))?;
        let properties: Properties<'_> = serde_json::from_str(object).ok()?;
        let reserved = reservation(properties.tdm_reservation.get().trim_matches('"'));
        let location = match properties.location.trim() {
            "*" | "/*" => Pattern::parse(b"/"),
            path if path.starts_with(['/', '*']) => Pattern::parse(path.as_bytes()),
            // A guess about a path may add a restriction, never a permission.
            path if reserved == Some(true) && !is_absolute_url(path.as_bytes()) => {
                Pattern::parse(format!("/{path}").as_bytes())
            }
            _ => None,
        }?;
        let policy = properties.tdm_policy.filter(|_| reserved != Some(false));
        Some(Self { location, reserved, policy: policy.and_then(|policy| serde_json::from_str(policy.get()).ok()) })
    }
}

/// Reads a `tdm-reservation` value. Any but 0 and 1 leaves it unset.
pub(crate) fn reservation(value: &str) -> Option<bool> {
    match value.trim().parse::<f64>() {
        Ok(1.0) => Some(true),
        Ok(0.0) => Some(false),
        _ => None,
    }
}
