//! The files that are fetched from an origin.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::formats::url::Origin;

const TDMREP_PATH: &str = "/.well-known/tdmrep.json";

/// In a stored name, this comes before the crawler. No origin holds it.
pub const CRAWLER_MARK: &str = "#";

/// Which of an origin's files is meant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum FileKind {
    /// `/robots.txt`.
    #[default]
    Robots,
    /// `/.well-known/tdmrep.json`.
    Tdmrep,
}

/// Names one file without owning anything, so that a look-up in the cache builds no key.
///
/// These fields are all that tells files apart. A new one also goes into [`Resource`] and its stored name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ResourceRef<'a> {
    /// Spelled as in [`Origin`].
    pub origin: &'a str,
    pub kind: FileKind,
    /// The listed crawler under whose User-Agent it is fetched. All other agents share the file that has none.
    pub crawler: Option<&'a str>,
}

impl ResourceRef<'_> {
    pub fn to_resource(self) -> Resource {
        let path = match self.kind {
            FileKind::Robots => "",
            FileKind::Tdmrep => TDMREP_PATH,
        };
        let crawler = self.crawler.unwrap_or_default();
        let mark = if crawler.is_empty() { "" } else { CRAWLER_MARK };
        Resource {
            stored_name: [self.origin, path, mark, crawler].concat().into(),
            origin_length: self.origin.len() as u32,
            crawler_length: crawler.len() as u16,
            kind: self.kind,
        }
    }
}

/// One file of one origin.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resource {
    /// It starts with the origin, and ends with the crawler if there is one.
    stored_name: Arc<str>,
    origin_length: u32,
    crawler_length: u16,
    kind: FileKind,
}

impl Resource {
    /// The file that unlisted agents share.
    pub fn new(origin: &str, kind: FileKind) -> Self {
        ResourceRef { origin, kind, crawler: None }.to_resource()
    }

    /// For the store alone: reads what [`Self::as_str`] wrote.
    pub fn named(stored_name: &str) -> Self {
        let (file, crawler) = match stored_name.split_once(CRAWLER_MARK) {
            Some((file, crawler)) => (file, Some(crawler)),
            None => (stored_name, None),
        };
        match file.strip_suffix(TDMREP_PATH) {
            Some(origin) => ResourceRef { origin, kind: FileKind::Tdmrep, crawler }.to_resource(),
            None => ResourceRef { origin: file, kind: FileKind::Robots, crawler }.to_resource(),
        }
    }

    /// Its name in the database: the origin for robots.txt and the URL for tdmrep.json, then `#` and any crawler.
    pub fn as_str(&self) -> &str {
        &self.stored_name
    }

    #[inline]
    pub fn to_ref(&self) -> ResourceRef<'_> {
        ResourceRef { origin: self.origin(), kind: self.kind, crawler: self.crawler() }
    }

    #[inline]
    pub fn crawler(&self) -> Option<&str> {
        let length = usize::from(self.crawler_length);
        (length > 0).then(|| &self.stored_name[self.stored_name.len() - length..])
    }

    pub fn kind(&self) -> FileKind {
        self.kind
    }

    #[inline]
    pub fn origin(&self) -> &str {
        &self.stored_name[..self.origin_length as usize]
    }

    pub fn host(&self) -> &str {
        Origin::host_of(self.origin())
    }

    pub fn url(&self) -> String {
        let path = match self.kind {
            FileKind::Robots => "/robots.txt",
            FileKind::Tdmrep => TDMREP_PATH,
        };
        [self.origin(), path].concat()
    }
}

/// The two forms hash alike, so either finds an entry.
impl Hash for Resource {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.to_ref().hash(state);
    }
}

impl moka::Equivalent<Resource> for ResourceRef<'_> {
    #[inline]
    fn equivalent(&self, key: &Resource) -> bool {
        *self == key.to_ref()
    }
}
