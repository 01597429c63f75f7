//! Holds stored records to today's settings, which may be stricter than those that they were made under.
//!
//! Only the entries in memory are changed. The records stay as they are, and audits rest on them.

use std::sync::Arc;

use super::file_clock::FileClock;
use crate::fetch::{FetchConfig, Guard};
use crate::model::attempt::may_mean_no_file;
use crate::model::file_state::FileState;
use crate::model::lifetime::LifetimePolicy;
use crate::model::record::{Cause, Details, FetchRecord, Outcome};

pub(super) struct RecordCheck {
    policy: LifetimePolicy,
    guard: Guard,
    is_proxied: bool,
    clock: Arc<FileClock>,
}

impl RecordCheck {
    pub fn new(policy: LifetimePolicy, fetching: &FetchConfig, clock: Arc<FileClock>) -> Self {
        Self { policy, guard: fetching.guard.clone(), is_proxied: fetching.proxy.is_some(), clock }
    }

    /// The state that live answers rest on. `earlier` is the last definite answer before `latest`, if that failed.
    ///
    /// An answer that may not be used, or whose file `is_damaged`, is left out. If it is the latest, it has expired.
    pub fn live_state(&self, latest: &FetchRecord, earlier: Option<&FetchRecord>, is_damaged: bool) -> FileState {
        let mut state = FileState::new(latest, earlier);
        let is_definite = latest.answer().is_some();
        let details = latest.response.details();
        if self.is_revoked(latest, &details) || (is_definite && is_damaged) {
            return FileState { basis: None, expires_at: state.at, ..state };
        }
        if is_definite {
            state.expires_at = state.expires_at.min(latest.at + self.policy.longest_lifetime(details, latest.at));
        } else if let (Some(earlier), Some(answer)) = (earlier, &state.basis) {
            // A firewall's 4xx would otherwise allow everything, so there the old rules are the stricter reading.
            let is_too_old = latest.outcome == Outcome::Unreachable && !self.clock.may_stand_in(answer);
            // Version 0.1.0 stored some firewalls' challenges as a site's own 4xx, without the header that marks them.
            let may_be_same_challenge = latest.cause == Some(Cause::Challenge)
                && earlier.outcome == Outcome::Absent
                && !matches!(earlier.status, Some(404 | 410));
            if is_damaged
                || is_too_old
                || may_be_same_challenge
                || self.is_revoked(earlier, &earlier.response.details())
            {
                state.basis = None;
            }
        }
        if let Some(answer) = &mut state.basis {
            answer.expires_at = answer.expires_at.min(answer.at + self.policy.ttl);
        }
        state
    }

    /// A record holds only the address of its last hop, and behind a proxy not even that. Where some address is thus
    /// unknown, this notes the networks that the fetch was allowed to reach.
    pub fn note_allowed_networks(&self, details: &mut Details) {
        if self.is_proxied || !details.redirects.is_empty() {
            details.allowed_networks = self.guard.allowed_networks().iter().map(ToString::to_string).collect();
        }
    }

    /// Whether a fetch under today's settings might have ended in a refusal where this one did not.
    fn is_revoked(&self, record: &FetchRecord, details: &Details) -> bool {
        if self.policy.forbidden_denies && record.outcome == Outcome::Absent && matches!(record.status, Some(401 | 403))
        {
            return true;
        }
        // Version 0.1.0 took almost every 4xx to mean that there is no file.
        if record.outcome == Outcome::Absent && record.status.is_some_and(|status| !may_mean_no_file(status)) {
            return true;
        }
        // Behind a proxy, the recorded address is the proxy's own, which is exempt from the guard.
        let address = if self.is_proxied { None } else { record.address.as_ref().and_then(|text| text.parse().ok()) };
        let is_still_allowed = |network: &String| network.parse().is_ok_and(|network| self.guard.lists(network));
        address.is_some_and(|address| !self.guard.permits(address))
            || !details.allowed_networks.iter().all(is_still_allowed)
    }
}
