//! How closely one crawler's requests follow each other.

use crate::base::time::{Millis, Moment, SECOND};

/// A request's place in time.
#[derive(Clone, Copy)]
pub(super) struct Beat {
    pub at: Moment,
    /// How finely the log gives `at`.
    pub resolution: Millis,
    /// The delay that it had to keep, or 0. It is `None` for /robots.txt, which is read to learn the delay.
    pub delay: Option<Millis>,
}

/// Takes beats in order of time. One that goes back in time starts afresh, and so is never held against a crawler.
#[derive(Default)]
pub(super) struct Rhythm {
    second: Streak,
    paced: Streak,
    pub too_soon: u64,
    pub peak_per_second: u64,
}

/// A time, and how many requests in a row had it.
#[derive(Default)]
struct Streak {
    time: Option<i64>,
    length: u64,
}

impl Streak {
    fn extend(&mut self, time: i64) -> u64 {
        self.length = if self.time.replace(time) == Some(time) { self.length + 1 } else { 1 };
        self.length
    }
}

impl Rhythm {
    pub fn add(&mut self, Beat { at, resolution, delay }: Beat) {
        self.peak_per_second = self.peak_per_second.max(self.second.extend(at.0.div_euclid(SECOND)));
        let Some(delay) = delay else { return };
        let gap = self.paced.time.map(|last| at.0 - last).filter(|&gap| gap >= 0);
        let others_at_this_time = self.paced.extend(at.0) as i64 - 1;
        // The true gap is below the logged one plus the resolution, and only so many delays fit in one tick.
        if gap.is_some_and(|gap| gap + resolution <= delay) || others_at_this_time.saturating_mul(delay) >= resolution {
            self.too_soon += 1;
        }
    }
}
