//! Which crawlers were listed at which time. An audit needs it to know whose files answered a visit.
//!
//! Each replica keeps extending the period of the list that it runs with. Periods overlap while a new list is rolled
//! out, and a list whose replicas are all gone stops counting even if it is the newest.

use crate::base::time::{Millis, Moment, SECOND};

pub const EXTEND_EVERY: Millis = 10 * SECOND;

/// How long past its `until` a list may still have been in use.
const MARGIN: Millis = 2 * EXTEND_EVERY;

/// A time in which some replica ran with these crawlers.
#[derive(Clone, Debug)]
pub struct ListPeriod {
    pub id: i64,
    /// Sorted.
    pub names: Vec<String>,
    pub since: Moment,
    pub until: Moment,
}

impl ListPeriod {
    pub fn lists(&self, name: &str) -> bool {
        self.names.iter().any(|listed| listed == name)
    }
}

pub struct ListHistory(Vec<ListPeriod>);

impl ListHistory {
    pub fn new(mut periods: Vec<ListPeriod>) -> Self {
        periods.sort_by_key(|period| std::cmp::Reverse(period.since));
        Self(periods)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn ever_listed(&self, name: &str) -> bool {
        self.0.iter().any(|period| period.lists(name))
    }

    /// The lists that were in use at a time, newest first. While no replica ran, those that were in use last.
    pub fn in_use(&self, at: Moment) -> impl Iterator<Item = &ListPeriod> {
        let started = self.0.iter().filter(move |period| period.since <= at);
        let last_use = move |period: &ListPeriod| at.min(period.until + MARGIN);
        let latest = started.clone().map(last_use).max();
        started.filter(move |period| Some(last_use(period)) == latest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::time::HOUR;

    /// The periods are numbered from 0, and all times are in hours.
    fn ids_in_use(periods: &[[i64; 2]], at: i64) -> Vec<i64> {
        let period = |(id, &[since, until]): (i64, &[i64; 2])| ListPeriod {
            id,
            names: Vec::new(),
            since: Moment(since * HOUR),
            until: Moment(until * HOUR),
        };
        let history = ListHistory::new((0..).zip(periods).map(period).collect());
        history.in_use(Moment(at * HOUR)).map(|period| period.id).collect()
    }

    #[test]
    fn a_list_counts_from_its_start_until_another_takes_over() {
        let periods = [[1, 3], [5, 7]];
        assert!(ids_in_use(&periods, 0).is_empty());
        assert_eq!([2, 4, 5, 9].map(|at| ids_in_use(&periods, at)), [[0], [0], [1], [1]]);
    }

    #[test]
    fn a_rollout_that_is_given_up_counts_only_while_it_lasts() {
        let periods = [[1, 9], [3, 5]];
        assert_eq!(ids_in_use(&periods, 4), [1, 0]);
        assert_eq!(ids_in_use(&periods, 6), [0]);
    }
}
