//! Overrides, and which of them apply to a URL.

mod new_override;

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

pub use new_override::{InvalidOverride, NewOverride};

use super::judge::Caller;
use crate::base::time::{Millis, Moment};
use crate::formats::robots::Pattern;
use crate::formats::url::{Host, Target};
use crate::formats::usage::Purpose;

/// What an override does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[schema(as = OverrideAction)]
#[repr(i16)]
pub enum Action {
    /// Forbids the URLs, whatever else applies.
    Deny = 1,
    /// Permits the URLs in spite of robots.txt, because the owner said so.
    Allow = 2,
    /// Replaces the default delay, and lengthens the site's.
    Delay = 3,
    /// Replaces the site's delay and the one permit at a time with a rate that the owner agreed to.
    Rate = 4,
}

/// A stored override.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Override {
    /// Its id, which decisions cite.
    #[schema(example = 17)]
    pub id: i64,
    /// The host, in lower case and punycode.
    #[schema(example = "example.com")]
    pub host: String,
    /// Whether it also covers every host below that one.
    pub subdomains: bool,
    /// The paths that it covers, as a robots.txt pattern. Without one, all.
    pub path: Option<String>,
    /// The agent that it covers. Without one, all.
    pub agent: Option<String>,
    /// For a `deny`: the one purpose that it forbids. Without one, every visit.
    pub purpose: Option<Purpose>,
    /// What it does.
    pub action: Action,
    /// The delay that it sets.
    pub delay_ms: Option<i64>,
    /// For a `rate`: how many permits are granted a second.
    pub per_second: Option<f64>,
    /// For a `rate`: how many permits may be out at once.
    pub concurrency: Option<u32>,
    /// Why it was made.
    #[schema(example = "The owner asked by mail on 3 March")]
    pub note: String,
    /// When it came into force.
    pub created_at: Moment,
    /// The name of the key that made it.
    pub created_by: Option<String>,
    /// When it ends by itself.
    pub expires_at: Option<Moment>,
    /// When it was ended.
    pub ended_at: Option<Moment>,
    /// The name of the key that ended it.
    pub ended_by: Option<String>,
}

/// The part of an override that matching needs.
#[derive(Clone, Debug)]
struct CompiledOverride {
    id: i64,
    from: Moment,
    until: Moment,
    subdomains: bool,
    path: Option<Pattern>,
    agent: Option<Box<str>>,
    action: Action,
    purpose: Option<Purpose>,
    delay: Option<Millis>,
    rate: Option<AgreedRate>,
}

/// What the overrides say about one URL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effect {
    /// An override that forbids it.
    pub deny: Option<i64>,
    /// An override that permits it.
    pub allow: Option<i64>,
    /// The longest delay set for it.
    pub delay: Option<Millis>,
    /// Whether an agreed rate replaces the site's delay.
    pub has_rate: bool,
}

/// What the overrides say about the pace of one URL.
#[derive(Clone, Debug, Default)]
pub struct PaceOverrides {
    /// The widest domain whose hosts an override paces as one.
    pub shared_domain: Option<String>,
    /// The longest delay that is set for all of the host's visits, and the override that sets it.
    pub host_delay: Option<SetDelay>,
    /// The delays that are set for the agent or the path alone.
    pub narrow_delays: Vec<SetDelay>,
    /// The lowest rate that covers it.
    pub rate: Option<AgreedRate>,
}

#[derive(Clone, Copy, Debug)]
pub struct SetDelay {
    pub id: i64,
    pub delay: Millis,
}

#[derive(Clone, Copy, Debug)]
pub struct AgreedRate {
    pub id: i64,
    pub per_second: f64,
    pub concurrency: u32,
}

/// Overrides by host. A look-up costs one probe per label of the host, however many there are.
#[derive(Clone, Debug, Default)]
pub struct Overrides(HashMap<Arc<str>, Arc<Vec<CompiledOverride>>>);

impl Overrides {
    /// Adds an override.
    pub fn insert(&mut self, new: &Override) {
        let order = CompiledOverride {
            id: new.id,
            from: new.created_at,
            until: [new.ended_at, new.expires_at].into_iter().flatten().min().unwrap_or(Moment::NEVER),
            subdomains: new.subdomains,
            path: new.path.as_ref().and_then(|path| Pattern::parse(path.as_bytes())),
            agent: new.agent.as_deref().map(Box::from),
            action: new.action,
            purpose: new.purpose,
            delay: new.delay_ms,
            rate: new.per_second.zip(new.concurrency).map(|(per_second, concurrency)| AgreedRate {
                id: new.id,
                per_second,
                concurrency,
            }),
        };
        Arc::make_mut(self.0.entry(new.host.as_str().into()).or_default()).push(order);
    }

    /// Ends an override.
    pub fn end(&mut self, old: &Override) {
        if let Some(orders) = self.0.get_mut(old.host.as_str()) {
            Arc::make_mut(orders).retain(|order| order.id != old.id);
            if orders.is_empty() {
                self.0.remove(old.host.as_str());
            }
        }
    }

    /// What holds for a URL and caller at `now`. Of several overrides of one kind, the oldest is cited.
    #[inline]
    pub fn effect(&self, target: &Target<'_>, caller: &Caller, now: Moment) -> Effect {
        let mut effect = Effect::default();
        if self.0.is_empty() {
            return effect;
        }
        for (_, order) in
            self.over(target.host()).filter(|(_, order)| order.holds_at(now) && order.covers(target, caller))
        {
            let oldest = |other: Option<i64>| Some(other.map_or(order.id, |other| other.min(order.id)));
            match order.action {
                Action::Deny => effect.deny = oldest(effect.deny),
                Action::Allow => effect.allow = oldest(effect.allow),
                Action::Delay => effect.delay = effect.delay.max(order.delay),
                Action::Rate => effect.has_rate = true,
            }
        }
        effect
    }

    /// A `deny` override that covers every URL of a host for every caller. Such a host is not contacted.
    pub fn denying_host(&self, host: &str, now: Moment) -> Option<i64> {
        let denials = self.over(host).map(|(_, one)| one).filter(|one| one.action == Action::Deny && one.holds_at(now));
        let whole = denials.filter(|one| {
            one.agent.is_none() && one.purpose.is_none() && one.path.as_ref().is_none_or(Pattern::matches_all)
        });
        whole.map(|one| one.id).min()
    }

    /// What holds for the pace of a URL and caller at `now`.
    pub fn pacing(&self, target: &Target<'_>, caller: &Caller, now: Moment) -> PaceOverrides {
        let shared_domain = self.shared_domain(target.host(), now).map(str::to_owned);
        let mut pacing = PaceOverrides { shared_domain, ..PaceOverrides::default() };
        for (_, order) in
            self.over(target.host()).filter(|(_, order)| order.holds_at(now) && order.covers(target, caller))
        {
            if let Some(rate) = order.rate
                && pacing.rate.is_none_or(|known| rate.per_second < known.per_second)
            {
                pacing.rate = Some(rate);
            }
            let Some(delay) = order.delay else { continue };
            if order.path.is_some() || order.agent.is_some() {
                pacing.narrow_delays.push(SetDelay { id: order.id, delay });
            } else if pacing.host_delay.is_none_or(|known| delay > known.delay) {
                pacing.host_delay = Some(SetDelay { id: order.id, delay });
            }
        }
        pacing
    }

    /// The widest domain, at or above a host, whose hosts count as one at `now`.
    ///
    /// Paths and agents play no part, since all who wait for a host must stand in one queue.
    pub fn shared_domain<'h>(&self, host: &'h str, now: Moment) -> Option<&'h str> {
        let widest = self.over(host).filter(|(_, order)| order.joins_hosts() && order.holds_at(now)).last();
        widest.map(|(domain, _)| domain)
    }

    /// The orders that reach a host, each with the host or domain that it was made for, narrowest first.
    fn over<'h>(&self, host: &'h str) -> impl Iterator<Item = (&'h str, &CompiledOverride)> {
        Host::with_parents(host)
            .filter_map(|domain| Some(std::iter::repeat(domain).zip(self.0.get(domain)?.iter())))
            .flatten()
            .filter(move |(domain, order)| order.subdomains || *domain == host)
    }
}

impl CompiledOverride {
    fn holds_at(&self, now: Moment) -> bool {
        (self.from..self.until).contains(&now)
    }

    fn joins_hosts(&self) -> bool {
        matches!(self.action, Action::Delay | Action::Rate) && self.subdomains
    }

    /// A restriction also binds those who fall back on the agent's name; a permission is for that agent alone.
    fn covers(&self, target: &Target<'_>, caller: &Caller) -> bool {
        let names = if matches!(self.action, Action::Allow | Action::Rate) { 1 } else { usize::MAX };
        self.agent.as_deref().is_none_or(|own| caller.agent.names().take(names).any(|name| name == own))
            && self.purpose.is_none_or(|own| caller.purpose == Some(own))
            && self.path.as_ref().is_none_or(|path| path.matches(target))
    }
}

impl<'a> FromIterator<&'a Override> for Overrides {
    fn from_iter<I: IntoIterator<Item = &'a Override>>(all: I) -> Self {
        let mut overrides = Self::default();
        all.into_iter().for_each(|one| overrides.insert(one));
        overrides
    }
}
