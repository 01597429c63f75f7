//! All overrides by host, and which of them apply to a URL.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::compiled::CompiledOverride;
use super::host_list::HostList;
use super::{Action, Effect, Override, PaceOverrides, SetDelay};
use crate::base::time::Moment;
use crate::formats::url::{Host, Target};
use crate::model::judge::Caller;

const SHARDS: usize = 256;

type Shard = HashMap<Arc<str>, Arc<HostList>>;

/// A look-up costs one probe per label of the host. A clone shares every shard until it changes one.
#[derive(Clone, Debug)]
pub struct Overrides {
    shards: Vec<Arc<Shard>>,
    /// Whether any was ever added. Most services have none, and their checks skip the look-up.
    is_used: bool,
    /// Whether some host has had enough for [`Self::cost`] to matter.
    has_long_list: bool,
}

impl Default for Overrides {
    fn default() -> Self {
        Self { shards: std::iter::repeat_n(Arc::default(), SHARDS).collect(), is_used: false, has_long_list: false }
    }
}

/// The overrides for live answers; see [`Overrides::insert`].
impl<'a> FromIterator<&'a Override> for Overrides {
    fn from_iter<I: IntoIterator<Item = &'a Override>>(all: I) -> Self {
        let mut overrides = Self::default();
        for one in all {
            overrides.insert(one);
        }
        overrides
    }
}

impl Overrides {
    /// The overrides for audits, each of which holds only from the time when it was made.
    pub fn over_time(all: &[Override]) -> Self {
        let mut overrides = Self::default();
        for one in all {
            overrides.add(&one.host, CompiledOverride::new(one, Some(one.created_at)));
        }
        overrides
    }

    /// Adds an override for live answers. It holds at once, even if the clock shows a time before it was made.
    pub fn insert(&mut self, new: &Override) {
        self.add(&new.host, CompiledOverride::new(new, None));
    }

    pub fn end(&mut self, old: &Override) {
        let shard = Arc::make_mut(&mut self.shards[shard_of(&old.host)]);
        let Some(list) = shard.get_mut(old.host.as_str()) else { return };
        Arc::make_mut(list).end(old.id);
        if list.len() == 0 {
            shard.remove(old.host.as_str());
        }
    }

    /// What holds for a URL and caller at `now`. Of several overrides of one kind, the oldest is cited.
    #[inline]
    pub fn effect(&self, target: &Target<'_>, caller: &Caller, now: Moment) -> Effect {
        let mut effect = Effect::default();
        self.for_each_covering(target, caller, now, |one| {
            let oldest = |other: Option<i64>| Some(other.map_or(one.id, |other| other.min(one.id)));
            match one.action {
                Action::Deny => effect.deny = oldest(effect.deny),
                Action::Allow => effect.allow = oldest(effect.allow),
                Action::Delay => effect.delay = effect.delay.max(one.delay),
                Action::Rate => effect.has_rate = true,
            }
        });
        effect
    }

    /// What holds for the pace of a URL and caller at `now`.
    pub fn pacing(&self, target: &Target<'_>, caller: &Caller, now: Moment) -> PaceOverrides {
        let shared_domain = self.shared_domain(target.host(), now).map(str::to_owned);
        let mut pacing = PaceOverrides { shared_domain, ..PaceOverrides::default() };
        // In the order made, so that of two equal overrides every replica cites the older.
        let mut covering = Vec::new();
        self.for_each_covering(target, caller, now, |one| covering.push(one));
        covering.sort_unstable_by_key(|one| one.id);
        for one in covering {
            if let Some(rate) = one.rate
                && pacing.rate.is_none_or(|known| rate.per_second < known.per_second)
            {
                pacing.rate = Some(rate);
            }
            let Some(delay) = one.delay else { continue };
            if one.path.is_some() || one.agent.is_some() {
                pacing.narrow_delays.push(SetDelay { id: one.id, delay });
            } else if pacing.host_delay.is_none_or(|known| delay > known.delay) {
                pacing.host_delay = Some(SetDelay { id: one.id, delay });
            }
        }
        pacing
    }

    /// The widest domain, at or above a host, whose hosts count as one at `now`.
    ///
    /// Paths and agents play no part, since all who wait for a host must stand in one queue.
    pub fn shared_domain<'h>(&self, host: &'h str, now: Moment) -> Option<&'h str> {
        let joins = |list: &HostList| list.host_wide().any(|one| one.joins_hosts() && one.holds_at(now));
        Host::with_parents(host).filter(|domain| self.list(domain).is_some_and(joins)).last()
    }

    /// A `deny` override that covers every URL of a host for every caller. Such a host is not contacted.
    pub fn denying_host(&self, host: &str, now: Moment) -> Option<i64> {
        let denials = Host::with_parents(host).filter_map(|domain| {
            let reaching = self.list(domain)?.host_wide().filter(|one| one.subdomains || domain == host);
            reaching.filter(|one| one.denies_all() && one.holds_at(now)).map(|one| one.id).min()
        });
        denials.min()
    }

    /// An upper bound on the work of matching a URL, which is reached only where the index tells no paths apart.
    #[inline]
    pub fn cost(&self, target: &Target<'_>) -> usize {
        if !self.has_long_list {
            return 0;
        }
        let lists = Host::with_parents(target.host()).filter_map(|domain| self.list(domain));
        lists.map(HostList::len).sum::<usize>() * (target.path().len() + 32)
    }

    #[inline]
    fn for_each_covering<'a>(
        &'a self,
        target: &Target<'_>,
        caller: &Caller,
        now: Moment,
        mut visit: impl FnMut(&'a CompiledOverride),
    ) {
        if !self.is_used {
            return;
        }
        let host = target.host();
        for domain in Host::with_parents(host) {
            let Some(list) = self.list(domain) else { continue };
            for one in list.candidates(target) {
                if (one.subdomains || domain == host) && one.holds_at(now) && one.covers(target, caller) {
                    visit(one);
                }
            }
        }
    }

    fn list(&self, host: &str) -> Option<&HostList> {
        self.shards[shard_of(host)].get(host).map(Arc::as_ref)
    }

    fn add(&mut self, host: &str, new: CompiledOverride) {
        let shard = Arc::make_mut(&mut self.shards[shard_of(host)]);
        let list = Arc::make_mut(shard.entry(host.into()).or_default());
        list.insert(Arc::new(new));
        self.is_used = true;
        self.has_long_list |= list.is_indexed();
    }
}

fn shard_of(host: &str) -> usize {
    FixedState::default().hash_one(host) as usize % SHARDS
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::formats::robots::Agent;
    use crate::model::overrides::NewOverride;

    fn path(random: &mut fastrand::Rng, parts: &[&str]) -> String {
        let length = random.usize(3..8);
        format!("/{}", (0..length).map(|_| *random.choice(parts).unwrap()).collect::<String>())
    }

    #[test]
    fn the_index_finds_what_trying_each_override_finds_while_they_are_made_and_ended() {
        let mut random = fastrand::Rng::with_seed(9309);
        let caller = Caller { agent: Agent::parse("OwlBot").unwrap(), purpose: None };
        let (mut overrides, mut live, mut matches) = (Overrides::default(), Vec::new(), 0);
        for id in 0..1500 {
            if random.u32(..10) < if id < 1000 { 2 } else { 9 } && !live.is_empty() {
                let (ended, _) = live.swap_remove(random.usize(..live.len()));
                overrides.end(&ended);
            } else {
                let pattern = path(&mut random, &["a", "shop", "/", "*", "?", "é"]) + random.choice(["", "$"]).unwrap();
                let pattern = (random.u8(..100) > 0).then_some(pattern);
                let new = json!({"host": "a.example", "path": pattern, "action": "deny", "note": "test"});
                let new = serde_json::from_value::<NewOverride>(new).unwrap().validate(None, Moment(0)).unwrap();
                let made = Override { id, ..new };
                overrides.insert(&made);
                live.push((made.clone(), CompiledOverride::new(&made, None)));
            }
            let url = format!("http://a.example{}", path(&mut random, &["a", "shop", "/", "?", "é", "%2F"]));
            let target = Target::parse(&url).unwrap();
            let mut wanted: Vec<_> =
                live.iter().filter(|(_, one)| one.covers(&target, &caller)).map(|(made, _)| made.id).collect();
            let mut found = Vec::new();
            overrides.for_each_covering(&target, &caller, Moment(0), |one| found.push(one.id));
            wanted.sort();
            found.sort();
            assert_eq!(found, wanted, "{url}");
            matches += found.len();
            let closing = live.iter().filter(|(_, one)| one.denies_all()).map(|(made, _)| made.id).min();
            assert_eq!(overrides.denying_host("www.a.example", Moment(0)), closing);
        }
        assert!(matches > 3000, "{matches}");
    }
}
