//! The part of an override that matching needs.

use super::{Action, AgreedRate, Override};
use crate::base::time::{Millis, Moment};
use crate::formats::robots::Pattern;
use crate::formats::url::Target;
use crate::formats::usage::Purpose;
use crate::model::judge::Caller;

#[derive(Debug)]
pub(super) struct CompiledOverride {
    pub id: i64,
    pub subdomains: bool,
    pub path: Option<Pattern>,
    pub agent: Option<Box<str>>,
    pub action: Action,
    pub delay: Option<Millis>,
    pub rate: Option<AgreedRate>,
    purpose: Option<Purpose>,
    from: Option<Moment>,
    until: Option<Moment>,
}

impl CompiledOverride {
    /// An override that holds from the time `from`, or without one at any time before its end.
    pub fn new(stored: &Override, from: Option<Moment>) -> Self {
        let id = stored.id;
        let rate = stored.per_second.zip(stored.concurrency);
        Self {
            id,
            subdomains: stored.subdomains,
            path: stored.path.as_ref().and_then(|path| Pattern::parse(path.as_bytes())),
            agent: stored.agent.as_deref().map(Box::from),
            action: stored.action,
            delay: stored.delay_ms,
            rate: rate.map(|(per_second, concurrency)| AgreedRate { id, per_second, concurrency }),
            purpose: stored.purpose,
            from,
            until: stored.ended_at.into_iter().chain(stored.expires_at).min(),
        }
    }

    pub fn holds_at(&self, now: Moment) -> bool {
        self.from.is_none_or(|from| from <= now) && self.until.is_none_or(|until| now < until)
    }

    /// Whether it makes all the hosts that it covers share one pace.
    pub fn joins_hosts(&self) -> bool {
        matches!(self.action, Action::Delay | Action::Rate) && self.subdomains
    }

    /// Whether it denies every URL to every caller.
    pub fn denies_all(&self) -> bool {
        self.action == Action::Deny
            && self.agent.is_none()
            && self.purpose.is_none()
            && self.path.as_ref().is_none_or(Pattern::matches_all)
    }

    /// A restriction also binds those who fall back on the agent's name; a permission is for that agent alone.
    pub fn covers(&self, target: &Target<'_>, caller: &Caller) -> bool {
        let covers_agent = |own: &str| match self.action {
            Action::Allow | Action::Rate => caller.agent.name() == own,
            Action::Deny | Action::Delay => caller.agent.names().any(|name| name == own),
        };
        self.agent.as_deref().is_none_or(covers_agent)
            && self.purpose.is_none_or(|own| caller.purpose == Some(own))
            && self.path.as_ref().is_none_or(|path| path.matches(target))
    }
}
