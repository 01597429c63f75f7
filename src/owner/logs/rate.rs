//! How closely one crawler's requests follow each other.
//!
//! A log gives only a span in which each request began. The tracker looks for the most polite schedule that fits
//! those spans: it puts each request as early as its span and the delay after the one before allow. A request is too
//! soon only if even that schedule has no room for it.
//!
//! Where a time may be a request's end, its span reaches back by [`MAX_UNLOGGED_DURATION`]. A slow answer then makes a
//! long gap that excuses the short one after it. The first request after a silence has no such gap to show for it, and
//! reaches back by one delay, or every burst would be excused.

use super::request::RequestTime;
use crate::base::time::{MINUTE, Millis, Moment, SECOND};

/// The usual timeout of a server that waits for its application.
const MAX_UNLOGGED_DURATION: Millis = MINUTE;

/// Takes requests in order of time. One that goes back in time starts afresh, and so is never held against a crawler.
#[derive(Default)]
pub(super) struct RateTracker {
    current_second: Option<i64>,
    requests_this_second: u64,
    last: Option<LastRequest>,
    pub too_soon: u64,
    pub peak_per_second: u64,
}

#[derive(Clone, Copy)]
struct LastRequest {
    logged_at: Moment,
    /// Its start in the most polite schedule.
    earliest_start: Moment,
}

impl RateTracker {
    /// `delay` is what the request had to keep, or 0. It is `None` for /robots.txt, which is read to learn the delay.
    pub fn add(&mut self, time: RequestTime, delay: Option<Millis>) {
        self.count_in_its_second(time.at);
        if let Some(delay) = delay {
            self.schedule(time, delay);
        }
    }

    fn count_in_its_second(&mut self, at: Moment) {
        let second = Some(at.0.div_euclid(SECOND));
        if self.current_second != second {
            self.current_second = second;
            self.requests_this_second = 0;
        }
        self.requests_this_second += 1;
        self.peak_per_second = self.peak_per_second.max(self.requests_this_second);
    }

    fn schedule(&mut self, time: RequestTime, delay: Millis) {
        let last = self.last.filter(|last| last.logged_at <= time.at);
        let is_in_run = last.is_some_and(|last| time.at - last.logged_at <= MAX_UNLOGGED_DURATION + delay);
        let mut earliest_start = match (time.may_be_end, is_in_run) {
            (false, _) => time.at,
            (true, false) => time.at - delay,
            (true, true) => time.at - MAX_UNLOGGED_DURATION.max(delay),
        };
        if let Some(last) = last {
            let due = last.earliest_start + delay;
            if delay > 0 && due >= time.at + time.resolution {
                self.too_soon += 1;
                earliest_start = earliest_start.max(last.earliest_start);
            } else {
                earliest_start = earliest_start.max(due);
            }
        }
        self.last = Some(LastRequest { logged_at: time.at, earliest_start });
    }
}
