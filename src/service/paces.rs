//! Showing, listing and clearing what holds a host up.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::pacer::read_state;
use super::{Service, ServiceError};
use crate::base::time::Moment;
use crate::formats::url::Host;
use crate::model::pace::{LastPermit, PaceCondition, PaceKeys, PaceState};

/// All that holds a host up.
#[skip_serializing_none]
#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Pace)]
pub struct PaceView {
    /// The host without `www.` or, where a domain's hosts count as one, `*.` and that domain.
    #[schema(example = "example.com")]
    pub host: String,
    /// The permit that is out. Where several are, the newest.
    pub holder: Option<PermitView>,
    /// How many permits are out. An agreed rate, or a browser behind the proxy, can have several.
    pub permits_out: usize,
    /// The delay of the latest permit.
    pub delay_ms: Option<i64>,
    /// When the pause ends, if the host is paused.
    pub paused_until: Option<Moment>,
    /// The status that caused the pause. A site that gave no answer has none.
    #[schema(example = 429)]
    pub pause_status: Option<u16>,
    /// The name of the API key that reported it.
    pub pause_key: Option<String>,
    /// How many visits in a row have ended in 500, 502, 504 or no answer.
    pub failures: u32,
    /// The callers that wait for a turn, in order.
    pub waiters: Vec<WaiterView>,
    /// The last permit of each pace, oldest first.
    pub paces: Vec<PermitView>,
}

/// The last permit of one pace.
#[skip_serializing_none]
#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = LastPermit)]
pub struct PermitView {
    /// The name under which the site addresses the agent, or `override` and an id.
    #[schema(example = "*")]
    pub pace: String,
    /// Who took it.
    #[schema(example = "examplebot")]
    pub agent: String,
    /// For a holder: the name of its API key.
    pub key: Option<String>,
    /// When it ended, or will at the latest.
    pub ends_at: Moment,
    /// The pace's delay.
    pub delay_ms: i64,
}

/// A caller that waits for its turn.
#[skip_serializing_none]
#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Waiter)]
pub struct WaiterView {
    /// Its crawler.
    #[schema(example = "examplebot")]
    pub agent: String,
    /// The name of its API key.
    pub key: Option<String>,
    /// When it began to wait.
    pub since: Moment,
}

impl Service {
    pub async fn pace(&self, host: &Host) -> Result<PaceView, ServiceError> {
        let keys = self.pace_keys(host);
        let snapshot = self.store.paces(keys.all()).await?;
        let states: Vec<PaceState> = snapshot.rows.iter().map(|row| read_state(row, snapshot.now)).collect();
        Ok(PaceView::new(keys.widest(), &states, snapshot.now))
    }

    /// Up to `limit` hosts in a condition, in order from past the host `after`.
    pub async fn list_paces(
        &self,
        condition: PaceCondition,
        after: &str,
        limit: usize,
    ) -> Result<Vec<PaceView>, ServiceError> {
        let snapshot = self.store.paces_in(condition, after, limit).await?;
        let now = snapshot.now;
        Ok(snapshot.rows.iter().map(|row| PaceView::new(&row.key, &[read_state(row, now)], now)).collect())
    }

    /// Forgets a host's permits, delays, pause and waiters, in the name of the API key `by`.
    pub async fn clear_pace(&self, host: &Host, by: Option<&str>) -> Result<(), ServiceError> {
        self.pacer.clear(self.pace_keys(host)).await?;
        tracing::info!(host = host.as_str(), by, "cleared a pace");
        Ok(())
    }

    fn pace_keys(&self, host: &Host) -> PaceKeys {
        let overridden_domain = self.follower.overrides().shared_domain(host.as_str(), self.clock.now());
        self.pacer.keys(host.as_str(), overridden_domain)
    }
}

impl PaceView {
    /// Merges a host's own row and its shared one, on which the same permits are booked.
    fn new(host: &str, states: &[PaceState], now: Moment) -> Self {
        let mut holders: Vec<_> = states.iter().flat_map(|state| state.schedule.out(now)).collect();
        holders.sort_by_key(|holder| (holder.granted_at, holder.id));
        holders.dedup_by_key(|holder| holder.id);
        let holder = holders.last().and_then(|holder| {
            let main = holder.ended_at(holder.ends_at).last()?;
            Some(PermitView { key: holder.key.clone(), ..main.into() })
        });

        let mut paces: Vec<LastPermit> = Vec::new();
        for last in states.iter().flat_map(|state| state.schedule.last_permits()) {
            match paces.iter_mut().find(|known| known.pace == last.pace) {
                Some(known) if known.end < last.end => *known = last,
                Some(_) => {}
                None => paces.push(last),
            }
        }
        paces.sort_by_key(|last| (last.end, last.delay));

        let pauses = states.iter().map(|state| &state.pause);
        let pause = pauses.clone().filter(|pause| now < pause.until).max_by_key(|pause| pause.until);
        let waiters = states.iter().flat_map(|state| state.queue.waiters()).filter(|waiter| waiter.is_alive(now));
        Self {
            host: host.to_owned(),
            holder,
            permits_out: holders.len(),
            delay_ms: paces.last().map(|last| last.delay),
            paused_until: pause.map(|pause| pause.until),
            pause_status: pause.and_then(|pause| pause.status),
            pause_key: pause.and_then(|pause| pause.key.clone()),
            failures: pauses.map(|pause| pause.consecutive_failures).max().unwrap_or(0),
            waiters: waiters
                .map(|waiter| WaiterView {
                    agent: waiter.agent.clone(),
                    key: waiter.key.clone(),
                    since: waiter.arrived_at,
                })
                .collect(),
            paces: paces.into_iter().map(PermitView::from).collect(),
        }
    }
}

impl From<LastPermit> for PermitView {
    fn from(last: LastPermit) -> Self {
        Self { pace: last.pace, agent: last.agent, key: None, ends_at: last.end, delay_ms: last.delay }
    }
}
