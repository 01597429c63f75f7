//! The permits that are out or have lately ended, and when they let the next one be granted.

use serde::{Deserialize, Serialize};

use super::state::KEEP_IDLE_FOR;
use super::terms::{Pace, Terms};
use super::{AsNumber, is_default};
use crate::base::time::{Millis, Moment};

/// The last permit of one pace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastPermit {
    pub pace: String,
    pub agent: String,
    #[serde(with = "AsNumber")]
    pub end: Moment,
    pub delay: Millis,
    /// Whether the pace is one of [`Terms::further`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_further: bool,
}

/// A permit that has not been released. Its lease may have run out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holder {
    pub id: i64,
    pub agent: String,
    /// The name of the API key that took it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Option<String>,
    #[serde(with = "AsNumber")]
    pub granted_at: Moment,
    #[serde(with = "AsNumber")]
    pub ends_at: Moment,
    /// False if the caller asked for no lease, and so need not release.
    pub is_leased: bool,
    pub terms: Terms,
}

impl Holder {
    /// What it leaves behind on each of its paces if it ends at `end`.
    pub fn ended_at(&self, end: Moment) -> impl Iterator<Item = LastPermit> {
        let last = move |pace: &Pace, is_further| LastPermit {
            pace: pace.name.clone(),
            agent: self.agent.clone(),
            end,
            delay: pace.delay,
            is_further,
        };
        self.terms.further.iter().map(move |pace| last(pace, true)).chain([last(&self.terms.pace, false)])
    }
}

/// How soon a permit could be granted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Readiness {
    /// Not before this time. A permit that is out is taken to end at once.
    pub earliest: Moment,
    /// Whether a permit that is out must end first.
    pub awaits_release: bool,
}

impl Readiness {
    pub fn is_ready(self, now: Moment) -> bool {
        self.earliest <= now && !self.awaits_release
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            earliest: self.earliest.max(other.earliest),
            awaits_release: self.awaits_release || other.awaits_release,
        }
    }

    pub fn not_before(self, time: Moment) -> Self {
        Self { earliest: self.earliest.max(time), ..self }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Schedule {
    /// Oldest first.
    #[serde(rename = "turns", skip_serializing_if = "is_default")]
    ended: Vec<LastPermit>,
    /// One whose lease has run out stays here until the next grant.
    #[serde(skip_serializing_if = "is_default")]
    holders: Vec<Holder>,
    /// When an agreed rate permits the next grant, in microseconds since 1970.
    #[serde(skip_serializing_if = "is_default")]
    next_slot_us: i64,
}

impl Schedule {
    pub fn readiness(&self, terms: &Terms, now: Moment) -> Readiness {
        let mut earliest = now;
        let mut awaits_release = self.out(now).count() > terms.others_at_once as usize;
        for last in &self.ended {
            let delay = match last.is_further {
                true => terms.delay_after_further(&last.pace),
                false => Some(terms.delay_after_main(&last.pace, last.delay)),
            };
            if let Some(delay) = delay {
                earliest = earliest.max(after_delay(last.end, delay));
            }
        }
        for holder in &self.holders {
            let delay = terms.delay_after(&holder.terms);
            earliest = earliest.max(after_delay(holder.ends_at.min(now), delay));
            awaits_release |= now < holder.ends_at && delay > 0;
        }
        if terms.interval_us.is_some() {
            earliest = earliest.max(Moment((self.next_slot_us + 999) / 1000));
        }
        Readiness { earliest, awaits_release }
    }

    /// Books a permit, and returns how many earlier ones turn out to have outlived their lease.
    pub fn book(&mut self, holder: Holder, now: Moment) -> usize {
        let expired: Vec<Holder> = self.holders.extract_if(.., |earlier| earlier.ends_at <= now).collect();
        for earlier in &expired {
            self.note_end(earlier, earlier.ends_at);
        }
        self.ended.retain(|last| now < last.end + last.delay + KEEP_IDLE_FOR);
        if let Some(interval) = holder.terms.interval_us {
            // The generic cell rate algorithm. A grant that comes late by up to one interval costs no rate, and at
            // worst a second sees one grant more than agreed.
            self.next_slot_us = self.next_slot_us.max(now.0 * 1000 - interval) + interval;
        }
        self.holders.push(holder);
        expired.iter().filter(|earlier| earlier.is_leased).count()
    }

    /// Ends a permit now, and says whether its lease was still running.
    pub fn end(&mut self, id: i64, now: Moment) -> bool {
        let Some(holder) = self.remove(id) else { return false };
        self.note_end(&holder, now.min(holder.ends_at));
        now < holder.ends_at
    }

    /// Lets a permit last until `end`, unless its lease has run out, and says whether it now does.
    pub fn extend(&mut self, id: i64, end: Moment, now: Moment) -> bool {
        let holder = self.holders.iter_mut().find(|holder| holder.id == id && now < holder.ends_at);
        let Some(holder) = holder else { return false };
        holder.ends_at = holder.ends_at.max(end);
        true
    }

    pub fn is_unreleased(&self, id: i64) -> bool {
        self.holders.iter().any(|holder| holder.id == id)
    }

    /// Takes a permit out without starting any delay.
    pub fn remove(&mut self, id: i64) -> Option<Holder> {
        let index = self.holders.iter().position(|holder| holder.id == id)?;
        Some(self.holders.remove(index))
    }

    fn note_end(&mut self, holder: &Holder, end: Moment) {
        for mut new in holder.ended_at(end) {
            for old in self.ended.extract_if(.., |old| old.pace == new.pace && old.is_further == new.is_further) {
                new.end = new.end.max(old.end);
            }
            self.ended.push(new);
        }
    }

    /// The permits that are out at `now`, oldest first.
    pub fn out(&self, now: Moment) -> impl Iterator<Item = &Holder> {
        self.holders.iter().filter(move |holder| now < holder.ends_at)
    }

    /// The last permit of each pace, oldest first. One that is out ends with its lease.
    pub fn last_permits(&self) -> Vec<LastPermit> {
        let mut settled = Self { ended: self.ended.clone(), ..Self::default() };
        for holder in &self.holders {
            settled.note_end(holder, holder.ends_at);
        }
        settled.ended
    }

    /// The delay of the latest permit that has ended.
    pub fn latest_delay(&self) -> Millis {
        self.ended.last().map_or(0, |last| last.delay)
    }

    pub fn held_until(&self) -> Moment {
        self.holders.iter().map(|holder| holder.ends_at).max().unwrap_or_default()
    }

    /// When it last holds anyone up.
    pub fn clear_at(&self) -> Moment {
        let ended = self.ended.iter().map(|last| last.end + last.delay);
        let held = self.holders.iter().map(|holder| holder.ends_at + holder.terms.own_delay());
        ended.chain(held).fold(Moment(self.next_slot_us / 1000), Moment::max)
    }

    pub fn move_back(&mut self, step: Millis) {
        for last in &mut self.ended {
            last.end = last.end - step;
        }
        for holder in &mut self.holders {
            holder.granted_at = holder.granted_at - step;
            holder.ends_at = holder.ends_at - step;
        }
        self.next_slot_us = (self.next_slot_us - step * 1000).max(0);
    }
}

/// Both times are rounded to a millisecond, which could make the gap almost that much too short.
fn after_delay(end: Moment, delay: Millis) -> Moment {
    if delay > 0 { end + delay + 1 } else { end }
}
