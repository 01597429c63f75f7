//! The files that are fetched from an origin.

use std::borrow::{Borrow, Cow};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::formats::url::Origin;

const TDMREP_PATH: &str = "/.well-known/tdmrep.json";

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

/// One file of one origin. For robots.txt its name is the origin, so that a look-up builds no key.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Resource(Arc<str>);

impl Resource {
    /// A file of `origin`, which is spelled as in [`Origin`].
    pub fn new(origin: &str, kind: FileKind) -> Self {
        Self::named(&Self::name(origin, kind))
    }

    /// The resource whose [`Self::as_str`] is `name`.
    pub fn named(name: &str) -> Self {
        Self(name.into())
    }

    /// The name that [`Self::new`] would give.
    #[inline]
    pub fn name(origin: &str, kind: FileKind) -> Cow<'_, str> {
        match kind {
            FileKind::Robots => origin.into(),
            FileKind::Tdmrep => [origin, TDMREP_PATH].concat().into(),
        }
    }

    /// The key in the cache and the database.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Which file it is.
    pub fn kind(&self) -> FileKind {
        if self.0.ends_with(TDMREP_PATH) { FileKind::Tdmrep } else { FileKind::Robots }
    }

    /// Whose file it is.
    pub fn origin(&self) -> &str {
        self.0.strip_suffix(TDMREP_PATH).unwrap_or(&self.0)
    }

    /// The origin's host.
    pub fn host(&self) -> &str {
        Origin::host_of(self.origin())
    }

    /// Where it is fetched from.
    pub fn url(&self) -> String {
        match self.kind() {
            FileKind::Robots => [&self.0, "/robots.txt"].concat(),
            FileKind::Tdmrep => self.0.to_string(),
        }
    }
}

impl Borrow<str> for Resource {
    fn borrow(&self) -> &str {
        &self.0
    }
}
