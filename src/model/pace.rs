//! One host's pacing state and the arithmetic on it. Pure.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::base::time::{self, DAY, HOUR, Millis, Moment, SECOND};

/// How many runs of unreleased permits are remembered, to tell a late release from a repeated one.
const MAX_UNRELEASED: usize = 64;
/// The shortest wait suggested while a permit is out.
const POLL: Millis = 25;
const FIRST_PAUSE: Millis = 5 * SECOND;
/// How long state is kept after it last held anyone up.
const AFTERLIFE: Millis = HOUR;

/// A wish for a permit.
#[derive(Clone, Debug)]
pub struct Request {
    /// The caller's agent.
    pub agent: String,
    /// The name under which the site addresses it.
    pub pace: String,
    /// The delay of that pace.
    pub delay: Millis,
    /// How long the permit is to last.
    pub lease: Millis,
}

/// Names a permit among those of its host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    /// Counts up from 1.
    pub number: u64,
    /// Ties the number to one ledger, so that a permit from before a clearing or a sweep fits no later one.
    pub seal: u64,
}

/// What a crawler met while it held a permit.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The site's status.
    pub status: Option<u16>,
    /// The site's Retry-After header.
    pub retry_after: Option<String>,
}

/// What a release did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ReleaseOutcome)]
pub enum Released {
    /// It ended the permit.
    Released,
    /// The lease had run out. A 429 or 503 still paused the host.
    Late,
    /// The permit had been released before. Nothing changed.
    Repeated,
    /// No such permit is known. Nothing changed.
    Unknown,
}

/// Stores a time as its milliseconds, which is shorter and quicker than RFC 3339.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Moment")]
struct AsNumber(i64);

/// The last permit of one pace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Turn {
    /// The pace.
    pub pace: String,
    /// Who had it.
    pub agent: String,
    /// When it ended, or will at the latest.
    #[serde(with = "AsNumber")]
    pub end: Moment,
    /// The pace's delay.
    pub delay: Millis,
}

/// Its JSON form is stored, so fields may only be added.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    secret: u64,
    issued: u64,
    /// Oldest first.
    turns: Vec<Turn>,
    /// The first and last number of each run of unreleased permits.
    unreleased: Vec<[u64; 2]>,
    /// Up to this number it is no longer known which permits were released.
    forgotten: u64,
    #[serde(with = "AsNumber")]
    paused_until: Moment,
    strikes: u32,
}

impl Ledger {
    /// Grants a permit, or says how long to wait. A refusal changes nothing. `random` seeds a new ledger.
    pub fn grant(&mut self, request: &Request, now: Moment, random: u64) -> Result<Ticket, Millis> {
        if let Some(wait) = self.wait(request, now) {
            return Err(wait);
        }
        if self.issued == 0 {
            self.secret = random;
        }
        self.issued += 1;
        self.turns.retain(|turn| turn.pace != request.pace && now < turn.end + turn.delay + AFTERLIFE);
        let Request { agent, pace, delay, lease } = request.clone();
        self.turns.push(Turn { pace, agent, end: now + lease, delay });
        match self.unreleased.last_mut() {
            Some([_, last]) if *last + 1 == self.issued => *last = self.issued,
            _ => self.unreleased.push([self.issued; 2]),
        }
        while self.unreleased.len() > MAX_UNRELEASED {
            [_, self.forgotten] = self.unreleased.remove(0);
        }
        Ok(self.ticket(self.issued))
    }

    /// The least time until `request` could be granted, unless that is now. A permit that is out may end any moment.
    pub fn wait(&self, request: &Request, now: Moment) -> Option<Millis> {
        let waits = self.turns.iter().map(|turn| {
            // After another pace the shorter delay applies, so that neither starves.
            let delay = if turn.pace == request.pace { request.delay } else { request.delay.min(turn.delay) };
            match turn.end - now {
                held_for @ 1.. => delay.max(POLL.min(held_for)),
                // Both times are rounded to a millisecond, which could make the gap almost that much too short.
                ended => ended + delay + Millis::from(delay > 0),
            }
        });
        waits.chain([self.paused_until - now]).max().filter(|&wait| wait > 0)
    }

    /// Ends a permit and takes note of how the site answered.
    pub fn release(&mut self, ticket: Ticket, report: &Report, now: Moment) -> Released {
        if !(1..=self.issued).contains(&ticket.number) || ticket != self.ticket(ticket.number) {
            return Released::Unknown;
        }
        match self.unreleased.iter().position(|&[first, last]| (first..=last).contains(&ticket.number)) {
            Some(at) => {
                let [first, last] = self.unreleased[at];
                let around = [[first, ticket.number - 1], [ticket.number + 1, last]];
                self.unreleased.splice(at..=at, around.into_iter().filter(|[first, last]| first <= last));
            }
            None if ticket.number <= self.forgotten => {}
            None => return Released::Repeated,
        }
        let held = self.turns.last_mut().filter(|turn| ticket.number == self.issued && now < turn.end);
        let outcome = held.map(|turn| turn.end = now).map_or(Released::Late, |()| Released::Released);
        match report.status {
            Some(429 | 503) => self.pause(report, now),
            Some(..500) if ticket.number == self.issued => self.strikes = 0,
            _ => {}
        }
        outcome
    }

    fn pause(&mut self, report: &Report, now: Moment) {
        let first = self.turns.last().map_or(0, |turn| 2 * turn.delay).max(FIRST_PAUSE);
        let doubled = first.saturating_mul(1 << self.strikes.min(20)).min(DAY);
        let asked = report.retry_after.as_deref().and_then(|header| time::retry_after(header, now));
        self.paused_until = self.paused_until.max(now + asked.unwrap_or(doubled));
        self.strikes = self.strikes.saturating_add(1);
    }

    fn ticket(&self, number: u64) -> Ticket {
        Ticket { number, seal: self.secret ^ number.wrapping_mul(0x9E37_79B9_7F4A_7C15) }
    }

    /// The last permit of each pace, oldest first.
    pub fn turns(&self) -> &[Turn] {
        &self.turns
    }

    /// When the pause ends, if there is one at `now`.
    pub fn paused_until(&self, now: Moment) -> Option<Moment> {
        Some(self.paused_until).filter(|&end| now < end)
    }

    /// When the ledger may be forgotten.
    pub fn idle_at(&self) -> Moment {
        self.turns.iter().map(|turn| turn.end + turn.delay).fold(self.paused_until, Moment::max) + AFTERLIFE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ask(ledger: &mut Ledger, pace: &str, delay: Millis, now: i64) -> Result<Ticket, Millis> {
        ledger.grant(&Request { agent: pace.into(), pace: pace.into(), delay, lease: 500 }, Moment(now), 7)
    }

    fn release(ledger: &mut Ledger, ticket: Ticket, status: u16, now: i64) -> Released {
        ledger.release(ticket, &Report { status: Some(status), retry_after: None }, Moment(now))
    }

    #[test]
    fn the_delay_runs_from_the_end_of_a_permit_and_a_refusal_books_nothing() {
        let mut ledger = Ledger::default();
        let first = ask(&mut ledger, "*", 1000, 0).unwrap();
        assert_eq!(ask(&mut ledger, "*", 1000, 100), Err(1000));
        assert_eq!(release(&mut ledger, first, 200, 300), Released::Released);
        let before = ledger.clone();
        assert_eq!(ask(&mut ledger, "*", 1000, 1300), Err(1));
        assert_eq!(ledger, before);
        assert!(ask(&mut ledger, "*", 1000, 1301).is_ok());
        assert_eq!(ask(&mut ledger, "*", 1000, 1801), Err(1001), "an abandoned permit ends with its lease");
    }

    #[test]
    fn between_two_paces_the_shorter_delay_applies() {
        let mut ledger = Ledger::default();
        ask(&mut ledger, "slow", HOUR, 0).unwrap();
        assert_eq!(ask(&mut ledger, "*", 200, 500), Err(201));
        ask(&mut ledger, "*", 200, 701).unwrap();
        assert_eq!(ask(&mut ledger, "slow", HOUR, 2000), Err(HOUR - 1499));
    }

    #[test]
    fn odd_releases_are_named_and_never_end_a_newer_permit() {
        let mut ledger = Ledger::default();
        let old = ask(&mut ledger, "*", 0, 0).unwrap();
        let new = ask(&mut ledger, "*", 0, 500).unwrap();
        assert_eq!(release(&mut ledger, old, 200, 600), Released::Late);
        assert_eq!(release(&mut ledger, old, 429, 600), Released::Repeated);
        assert_eq!(release(&mut ledger, Ticket { number: new.number, ..old }, 429, 600), Released::Unknown);
        assert_eq!((ask(&mut ledger, "*", 0, 600), ledger.paused_until(Moment(600))), (Err(POLL), None));
    }

    #[test]
    fn a_repeated_release_is_known_among_many_that_never_came() {
        let mut ledger = Ledger::default();
        let tickets: Vec<_> = (0..500).map(|turn| ask(&mut ledger, "*", 0, turn * 500).unwrap()).collect();
        let outcomes = [7, 7, 6, 8].map(|at| release(&mut ledger, tickets[at], 200, 500_000));
        assert_eq!(outcomes, [Released::Late, Released::Repeated, Released::Late, Released::Late]);
    }

    #[test]
    fn pauses_double_up_to_a_day_until_a_success() {
        let (mut ledger, mut now) = (Ledger::default(), 0);
        let mut pause_after = |status| {
            let ticket = ask(&mut ledger, "*", 0, now).unwrap();
            release(&mut ledger, ticket, status, now);
            let pause = ledger.paused_until(Moment(now)).map_or(0, |end| end.0 - now);
            now += pause;
            pause / SECOND
        };
        assert_eq!([429, 503, 500, 429, 404, 429].map(&mut pause_after), [5, 10, 0, 20, 0, 5]);
        assert_eq!((0..70).map(|_| pause_after(503)).max(), Some(DAY / SECOND));
    }
}
