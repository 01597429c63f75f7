//! A visit whose fields have been read and checked.

use std::fmt::Display;
use std::sync::Arc;

use crate::base::time::Moment;
use crate::formats::robots::Agent;
use crate::formats::url::Target;
use crate::model::audit::Visit;
use crate::model::decision::Reason;
use crate::model::judge::Caller;
use crate::model::resource::{FileKind, Resource, ResourceRef};

#[derive(Clone)]
pub(super) struct Case {
    /// Its place in the request.
    pub place: usize,
    pub caller: Arc<Caller>,
    pub target: Target<'static>,
    pub at: Moment,
    pub fetch_id: Option<i64>,
    /// Whether its agent was a listed crawler at the time, and so had files of its own.
    pub was_listed: bool,
}

/// Why a visit cannot be judged.
pub(super) struct InvalidVisit {
    pub reason: Reason,
    pub detail: String,
}

impl InvalidVisit {
    pub fn field(name: &str, cause: impl Display) -> Self {
        let reason = if name == "url" { Reason::InvalidUrl } else { Reason::InvalidVisit };
        Self { reason, detail: format!("{name}: {cause}") }
    }
}

impl Case {
    /// `caller` is that of the whole request.
    pub fn read(place: usize, visit: &Visit, caller: &Arc<Caller>, now: Moment) -> Result<Self, InvalidVisit> {
        let target = Target::parse(&visit.url).map_err(|error| InvalidVisit::field("url", error))?;
        let at = visit.at.parse().and_then(|at: Moment| at.not_after(now));
        let at = at.map_err(|error| InvalidVisit::field("at", error))?;
        let own_agent = visit.agent.as_deref().map(Agent::parse).transpose();
        let caller = match own_agent.map_err(|error| InvalidVisit::field("agent", error))? {
            // The request's fallback names belong to its own agent, and say nothing about another.
            Some(agent) if agent.name() != caller.agent.name() => Arc::new(Caller { agent, ..Caller::clone(caller) }),
            _ => caller.clone(),
        };
        Ok(Self { place, caller, target: target.into_owned(), at, fetch_id: visit.fetch_id, was_listed: false })
    }

    pub fn file(&self, kind: FileKind) -> Resource {
        let crawler = self.was_listed.then(|| self.caller.agent.name());
        ResourceRef { origin: self.target.origin(), kind, crawler }.to_resource()
    }
}
