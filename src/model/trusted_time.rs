//! Whether the clock can be believed, for actions that cannot be undone once it is corrected.
//!
//! Every few seconds each replica compares its clock with the last time that was believed, which is stored. A large
//! difference means either a wrong clock or a service that was off, and nothing tells the two apart. So the clock is
//! doubted until the service has run with it for an hour for each day of the difference. A replica whose clock agrees
//! with the stored time starts that count again, so one wrong clock among several is never believed.

use crate::base::time::{MINUTE, Millis, Moment};

/// A difference that is believed at once.
const TOLERANCE: Millis = MINUTE;
/// How much more is believed for each unit of running time.
const RATE: i64 = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TrustedTime {
    /// The last reading of the clock that was believed.
    pub last: Moment,
    /// How long the service has run since then.
    pub doubted_for: Millis,
}

impl TrustedTime {
    pub fn believes(self, now: Moment) -> bool {
        (now - self.last).abs() <= TOLERANCE + RATE * self.doubted_for
    }

    /// The latest time that has certainly come, when the clock shows `now`.
    pub fn at_least(self, now: Moment) -> Moment {
        if self.believes(now) { now } else { now.min(self.last) }
    }

    /// The state after the service has run for a further `ran`, at the end of which the clock shows `now`.
    pub fn after(self, ran: Millis, now: Moment) -> Self {
        let waited = Self { doubted_for: self.doubted_for + ran, ..self };
        if waited.believes(now) { Self { last: now, doubted_for: 0 } } else { waited }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::time::{DAY, HOUR};

    const START: TrustedTime = TrustedTime { last: Moment(1000 * DAY), doubted_for: 0 };

    #[test]
    fn a_step_either_way_is_believed_after_about_an_hour_for_each_day() {
        for step in [2 * DAY, -2 * DAY] {
            let doubting = START.after(HOUR, START.last + step + HOUR);
            assert_eq!(doubting.last, START.last);
            let now = START.last + step + 3 * HOUR;
            assert_eq!(doubting.after(2 * HOUR, now), TrustedTime { last: now, doubted_for: 0 });
        }
    }

    #[test]
    fn a_doubted_clock_can_move_time_back_but_not_forward() {
        let readings = [-DAY, MINUTE, DAY].map(|step| START.at_least(START.last + step) - START.last);
        assert_eq!(readings, [-DAY, MINUTE, 0]);
    }

    #[test]
    fn a_wrong_clock_beside_a_right_one_is_never_believed() {
        let mut trusted = START;
        for minute in 1..10_000 {
            let now = START.last + minute * MINUTE;
            trusted = trusted.after(MINUTE, now + DAY).after(MINUTE, now);
            assert!(!trusted.believes(now + DAY));
        }
    }
}
