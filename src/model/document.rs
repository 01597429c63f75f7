//! A parsed file, and the state that it belongs to.

use std::sync::Arc;

use crate::formats::compare::{self, Comparison};
use crate::formats::robots::Robots;
use crate::formats::usage::TdmRep;
use crate::model::file_state::{FileState, SiteAnswer};
use crate::model::record::Version;
use crate::model::resource::FileKind;

/// A file's state and, if its last definite answer was a file, what that says.
#[derive(Debug)]
pub struct KnownFile {
    pub state: FileState,
    pub document: Document,
}

impl KnownFile {
    /// The version of its document.
    pub fn version(&self) -> Option<Version> {
        self.state.basis?.answer.version()
    }
}

/// A parsed file.
#[derive(Clone, Debug, Default)]
pub enum Document {
    /// The site has given none.
    #[default]
    None,
    Robots(Arc<Robots>),
    TdmRep(Arc<TdmRep>),
}

impl Document {
    /// Parses a file here and now.
    pub fn parse(kind: FileKind, bytes: &[u8], truncated: bool) -> Self {
        match kind {
            FileKind::Robots => Self::Robots(Robots::parse_start(bytes, truncated).into()),
            FileKind::Tdmrep => Self::TdmRep(TdmRep::parse_start(bytes, truncated).into()),
        }
    }

    /// The file, if it is a robots.txt.
    #[inline]
    pub fn robots(&self) -> Option<&Robots> {
        if let Self::Robots(robots) = self { Some(robots) } else { None }
    }

    /// The file, if it is a tdmrep.json.
    pub fn tdmrep(&self) -> Option<&TdmRep> {
        if let Self::TdmRep(tdmrep) = self { Some(tdmrep) } else { None }
    }

    /// How the meaning changes from this document, which came with the answer `from`, to `later`.
    pub fn compare(&self, from: SiteAnswer, later: &Self, to: SiteAnswer) -> Comparison {
        // No file reads like an empty one, and a closed site like one that forbids everything.
        let stand_in =
            |answer| Robots::parse(if answer == SiteAnswer::Forbidden { b"User-agent: *\nDisallow: /" } else { b"" });
        let mut comparison =
            compare::robots(self.robots().unwrap_or(&stand_in(from)), later.robots().unwrap_or(&stand_in(to)));
        let none = TdmRep::default();
        comparison.reservations_changed = self.tdmrep().unwrap_or(&none) != later.tdmrep().unwrap_or(&none);
        comparison
    }

    /// An upper bound on the work of judging a path of this length, in the units of [`crate::base::offload::CHEAP`].
    #[inline]
    pub fn cost(&self, path_bytes: usize) -> usize {
        match self {
            Self::None => 0,
            Self::Robots(robots) => robots.cost(path_bytes),
            Self::TdmRep(tdmrep) => tdmrep.cost(path_bytes),
        }
    }

    /// The memory that it holds.
    pub fn size(&self) -> usize {
        match self {
            Self::None => 0,
            Self::Robots(robots) => robots.size(),
            Self::TdmRep(tdmrep) => tdmrep.size(),
        }
    }
}
