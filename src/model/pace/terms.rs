//! What a permit must respect, from the site's file, the overrides and the default delay.

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::base::time::Millis;
use crate::model::overrides::PaceOverrides;

/// How many connections a browser opens to one host.
const SUBRESOURCES_AT_ONCE: u32 = 6;

/// A pace is a set of permits between which one delay must pass.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pace {
    pub name: String,
    pub delay: Millis,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    /// The main pace. Each permit has one, and it spaces the permit from those of every other main pace too.
    pub pace: Pace,
    /// The paces of delay overrides for an agent or a path. Each spaces only the permits that it covers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub further: Vec<Pace>,
    /// How many other permits may be out beside this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub others_at_once: u32,
    /// Under an agreed rate, the microseconds from one grant to the next.
    #[serde(default, skip_serializing_if = "is_default")]
    pub interval_us: Option<i64>,
}

/// All that bears on the pace of one URL.
#[derive(Clone, Debug, Default)]
pub struct TermsSource {
    /// The name under which the site's file addresses the agent.
    pub addressed_as: String,
    pub site_delay: Option<Millis>,
    pub overrides: PaceOverrides,
}

impl Terms {
    pub fn new(source: &TermsSource, default_delay: Millis, is_subresource: bool) -> Self {
        let overrides = &source.overrides;
        let of_override = |id: i64, delay: Millis| Pace { name: format!("override {id}"), delay };
        let of_site = |delay: Millis| Pace { name: source.addressed_as.clone(), delay };
        let mut terms = Self {
            pace: of_site(default_delay),
            further: overrides.narrow_delays.iter().map(|narrow| of_override(narrow.id, narrow.delay)).collect(),
            others_at_once: 0,
            interval_us: None,
        };
        let host_delay = overrides.host_delay.map(|set| set.delay);
        let longest_narrow = overrides.narrow_delays.iter().max_by_key(|narrow| narrow.delay);
        if let Some(rate) = overrides.rate {
            terms.pace = of_override(rate.id, host_delay.unwrap_or(0));
            terms.others_at_once = rate.concurrency - 1;
            terms.interval_us = Some((1e6 / rate.per_second).ceil() as i64);
        } else if let Some(stated) = source.site_delay.max(host_delay) {
            terms.pace = of_site(stated);
        } else if let Some(narrow) = longest_narrow {
            // On the pace of the others, quicker permits would never let the default delay pass.
            if narrow.delay < default_delay {
                terms.pace = of_override(narrow.id, narrow.delay);
            }
        } else if is_subresource {
            terms.pace = Pace { name: "(subresources)".into(), delay: 0 };
            terms.others_at_once = SUBRESOURCES_AT_ONCE - 1;
        }
        terms
    }

    /// The delay that must pass after a permit whose main pace was `name`, with `delay`.
    pub fn delay_after_main(&self, name: &str, delay: Millis) -> Millis {
        // After another pace the shorter delay applies, so that neither starves.
        if name == self.pace.name { self.pace.delay } else { self.pace.delay.min(delay) }
    }

    /// The delay that must pass after a permit with the further pace `name`, if this one has that pace too.
    pub fn delay_after_further(&self, name: &str) -> Option<Millis> {
        self.further.iter().find(|pace| pace.name == name).map(|pace| pace.delay)
    }

    /// The delay that must pass after a permit on the terms `earlier`.
    pub fn delay_after(&self, earlier: &Self) -> Millis {
        let further = earlier.further.iter().filter_map(|pace| self.delay_after_further(&pace.name));
        further.fold(self.delay_after_main(&earlier.pace.name, earlier.pace.delay), Millis::max)
    }

    /// The delay between two permits on these terms.
    pub fn own_delay(&self) -> Millis {
        self.delay_after(self)
    }
}
