use super::locked::Wait;
use super::*;
use crate::base::time::{DAY, HOUR};
use crate::model::overrides::{AgreedRate, PaceOverrides, SetDelay};

const LEASE: Millis = 500;

struct PacedHost(LockedPaces);

fn host() -> PacedHost {
    PacedHost(LockedPaces { states: Default::default(), events: Vec::new(), now: Moment(0), random: 7 })
}

fn terms(addressed_as: &str, site_delay: Option<Millis>, overrides: PaceOverrides) -> Terms {
    Terms::new(&TermsSource { addressed_as: addressed_as.into(), site_delay, overrides }, SECOND, false)
}

fn paced(name: &str, delay: Millis) -> Terms {
    terms(name, Some(delay), PaceOverrides::default())
}

fn narrow(site_delay: Option<Millis>, delay: Millis) -> Terms {
    terms("*", site_delay, PaceOverrides { narrow_delays: vec![SetDelay { id: 1, delay }], ..Default::default() })
}

fn rate(per_second: f64, concurrency: u32) -> Terms {
    let rate = Some(AgreedRate { id: 2, per_second, concurrency });
    terms("*", Some(HOUR), PaceOverrides { rate, ..Default::default() })
}

fn waiter(call: u64) -> WaiterId {
    WaiterId { replica: 1, call }
}

impl PacedHost {
    fn apply(&mut self, keys: PaceKeys, terms: &Terms, call: Option<u64>, now: i64) -> Result<Permit, Wait> {
        self.0.now = Moment(now);
        let ticket = call.map(|call| Ticket { id: waiter(call), arrived_at: None, time_left: MINUTE });
        let ask =
            Ask { keys, terms: terms.clone(), lease: LEASE, delivery_time: 0, details: Default::default(), ticket };
        match self.0.apply(&PaceOp::Ask(ask.into())) {
            PaceOpResult::Granted { permit, .. } => Ok(permit),
            PaceOpResult::Wait(wait) => Err(wait),
            other => panic!("{other:?}"),
        }
    }

    fn ask(&mut self, terms: &Terms, now: i64) -> Result<Permit, Millis> {
        self.apply(PaceKeys::new("a.example", None), terms, None, now).map_err(|wait| wait.retry_after)
    }

    fn wait(&mut self, terms: &Terms, call: u64, now: i64) -> Result<Permit, Wait> {
        self.apply(PaceKeys::new("a.example", None), terms, Some(call), now)
    }

    fn report(&mut self, permit: &Permit, response: SiteResponse, now: i64) -> ReleaseOutcome {
        self.0.now = Moment(now);
        let permit = Permit::parse(&permit.to_string()).unwrap();
        match self.0.apply(&PaceOp::Release { permit, response, key: None }) {
            PaceOpResult::Released { outcome, .. } => outcome,
            other => panic!("{other:?}"),
        }
    }

    fn release(&mut self, permit: &Permit, status: u16, now: i64) -> ReleaseOutcome {
        self.report(permit, SiteResponse { status: Some(status), ..Default::default() }, now)
    }

    fn visit(&mut self, terms: &Terms, now: i64) {
        let permit = self.ask(terms, now).unwrap();
        self.release(&permit, 200, now);
    }

    fn state(&mut self) -> &mut PaceState {
        self.0.states.get_mut("a.example").unwrap()
    }

    /// Visits as soon as it may, and gives the pause that the response causes, in seconds.
    fn pause_after(&mut self, status: Option<u16>, retry_after: Option<&str>) -> i64 {
        let now = self.0.states.get("a.example").map_or(self.0.now, |state| state.pause.until.max(self.0.now)).0;
        let permit = self.ask(&paced("*", 0), now).unwrap();
        let response =
            SiteResponse { status, retry_after: retry_after.map(Into::into), failed: status.is_none(), bytes: None };
        self.report(&permit, response, now);
        self.state().pause.end_after(Moment(now)).map_or(0, |end| end.0 - now) / SECOND
    }
}

#[test]
fn the_delay_runs_from_the_end_of_a_permit_and_a_refusal_books_nothing() {
    let mut host = host();
    let terms = paced("*", 1000);
    let first = host.ask(&terms, 0).unwrap();
    assert_eq!(host.ask(&terms, 100), Err(1001));
    assert_eq!(host.release(&first, 200, 300), ReleaseOutcome::Released);
    let before = host.state().clone();
    assert_eq!(host.ask(&terms, 1300), Err(1));
    assert_eq!(*host.state(), before);
    assert!(host.ask(&terms, 1301).is_ok());
    assert_eq!(host.ask(&terms, 1801), Err(1001), "an abandoned permit ends with its lease");
}

#[test]
fn a_renewal_lengthens_only_a_running_lease_and_only_up_to_the_longest() {
    let mut host = host();
    let terms = paced("*", 0);
    let permit = host.ask(&terms, 0).unwrap();
    for (now, lease, held_until) in [(400, SECOND, 1400), (500, 1, 1400), (600, HOUR, MAX_LEASE)] {
        host.0.now = Moment(now);
        host.0.apply(&PaceOp::Renew(permit.clone(), lease));
        assert_eq!(host.state().schedule.held_until(), Moment(held_until));
    }
    let next = host.ask(&terms, MAX_LEASE).unwrap();
    host.0.now = Moment(MAX_LEASE + LEASE);
    host.0.apply(&PaceOp::Renew(next, MINUTE));
    assert!(host.ask(&terms, MAX_LEASE + LEASE).is_ok());
}

#[test]
fn between_two_paces_the_shorter_delay_applies() {
    let mut host = host();
    host.ask(&paced("slow", HOUR), 0).unwrap();
    assert_eq!(host.ask(&paced("*", 200), 500), Err(201));
    host.ask(&paced("*", 200), 701).unwrap();
    assert_eq!(host.ask(&paced("slow", HOUR), 2000), Err(HOUR - 1499));
}

#[test]
fn a_delay_for_some_permits_spaces_only_those() {
    let mut host = host();
    host.visit(&narrow(Some(100), 2000), 0);
    host.visit(&paced("*", 100), 101);
    assert_eq!(host.ask(&narrow(Some(100), 2000), 1000), Err(1001));
    host.visit(&paced("*", 100), 1950);
    assert_eq!(host.ask(&narrow(Some(100), 2000), 2001), Err(50));
}

#[test]
fn a_delay_below_the_default_does_not_starve_those_on_the_default() {
    let mut host = host();
    let default = terms("*", None, PaceOverrides::default());
    host.visit(&default, 0);
    for now in [201, 402, 603, 804] {
        host.visit(&narrow(None, 200), now);
    }
    assert!(host.ask(&default, 1005).is_ok());
}

#[test]
fn odd_releases_are_named_and_never_end_a_newer_permit() {
    let mut host = host();
    let old = host.ask(&paced("*", 0), 0).unwrap();
    let new = host.ask(&paced("*", 0), 500).unwrap();
    assert_eq!(host.release(&old, 200, 600), ReleaseOutcome::Late);
    assert_eq!(host.release(&old, 429, 600), ReleaseOutcome::Repeated);
    let forged = old.to_string().replace("-1-0@", "-2-500@");
    assert!(new.to_string().ends_with("-2-500@a.example"));
    assert_eq!(host.release(&Permit::parse(&forged).unwrap(), 429, 600), ReleaseOutcome::Unknown);
    assert_eq!(host.ask(&paced("*", 0), 600), Err(25));
    assert_eq!(host.state().pause.end_after(Moment(600)), None);
}

#[test]
fn a_repeated_release_is_known_among_many_that_never_came() {
    let mut host = host();
    let permits: Vec<_> = (0..500).map(|turn| host.ask(&paced("*", 0), turn * LEASE).unwrap()).collect();
    let outcomes = [7, 7, 6, 8].map(|index| host.release(&permits[index], 200, 500_000));
    assert_eq!(outcomes, [ReleaseOutcome::Late, ReleaseOutcome::Repeated, ReleaseOutcome::Late, ReleaseOutcome::Late]);
}

#[test]
fn a_voided_permit_starts_no_delay() {
    let mut host = host();
    let permit = host.ask(&paced("*", HOUR), 0).unwrap();
    host.0.apply(&PaceOp::Void(permit));
    assert!(host.ask(&paced("*", HOUR), 1).is_ok());
}

#[test]
fn pauses_double_up_to_a_day_until_a_success() {
    let mut host = host();
    assert_eq!([429, 503, 500, 429, 404, 429].map(|status| host.pause_after(Some(status), None)), [5, 10, 0, 20, 0, 5]);
    assert_eq!((0..70).map(|_| host.pause_after(Some(503), None)).max(), Some(DAY / SECOND));
}

#[test]
fn a_retry_after_of_zero_or_in_the_past_counts_as_none() {
    let mut host = host();
    let headers = ["0", "Thu, 01 Jan 1970 00:00:01 GMT", "2"];
    assert_eq!(headers.map(|header| host.pause_after(Some(429), Some(header))), [5, 10, 2]);
}

#[test]
fn three_failures_in_a_row_pause_a_host_for_at_most_five_minutes() {
    let mut host = host();
    let statuses = [Some(502), None, Some(200), Some(500), None, Some(504), None];
    assert_eq!(statuses.map(|status| host.pause_after(status, None)), [0, 0, 0, 0, 0, 5, 10]);
    assert_eq!((0..20).map(|_| host.pause_after(None, None)).max(), Some(300));
}

#[test]
fn many_visits_that_meet_one_429_make_one_pause() {
    let mut host = host();
    let permits: Vec<_> = (0..16).map(|turn| host.ask(&rate(1000.0, 16), 100 + turn).unwrap()).collect();
    for permit in &permits[1..] {
        host.release(permit, 429, 200);
    }
    host.release(&permits[0], 200, 200);
    assert_eq!(host.state().pause.until, Moment(5200));
    assert_eq!(host.pause_after(Some(429), None), 10);
}

#[test]
fn no_second_sees_more_than_the_agreed_rate_and_one() {
    let mut host = host();
    let mut random = fastrand::Rng::with_seed(1);
    let mut grants = Vec::new();
    let mut now = 1000;
    while now < 61_000 {
        while host.ask(&rate(30.0, 1000), now).is_ok() {
            grants.push(now);
        }
        now += random.i64(1..30);
    }
    let busiest = grants.iter().map(|&start| grants.iter().filter(|at| (start..start + 1000).contains(at)).count());
    assert_eq!(busiest.max(), Some(31));
    assert!(grants.len() >= 60 * 30, "{}", grants.len());
}

#[test]
fn an_agreed_concurrency_is_kept_and_lets_a_waiting_outsider_in() {
    let mut host = host();
    let out = [10, 20].map(|now| host.ask(&rate(1000.0, 2), now).unwrap());
    assert!(host.ask(&rate(1000.0, 2), 30).is_err());
    assert!(host.wait(&paced("*", 1000), 1, 40).is_err());
    host.release(&out[0], 200, 50);
    assert!(host.ask(&rate(1000.0, 2), 60).is_err());
    host.release(&out[1], 200, 70);
    assert!(host.wait(&paced("*", 1000), 1, 70).is_ok());
}

#[test]
fn waiters_are_served_in_order_and_ahead_of_those_that_only_ask() {
    let mut host = host();
    let terms = paced("*", 100);
    host.visit(&terms, 0);
    for call in [1, 2] {
        assert_eq!(host.wait(&terms, call, 10).unwrap_err().queued_since, Some(Moment(10)));
    }
    assert_eq!(host.state().next_to_ask(Moment(10), true, |_| true), Some((waiter(1), Moment(101))));
    assert!(host.ask(&terms, 101).is_err());
    assert!(host.wait(&terms, 2, 101).is_err());
    assert!(host.wait(&terms, 1, 101).is_ok());
}

#[test]
fn a_waiter_whose_delay_has_not_passed_holds_up_nobody_and_a_hopeless_one_does_not_queue() {
    let mut host = host();
    host.visit(&paced("slow", 10_000), 0);
    assert!(host.wait(&paced("slow", 10_000), 1, 10).unwrap_err().queued_since.is_some());
    assert_eq!(host.wait(&paced("slow", HOUR), 2, 10).unwrap_err().queued_since, None);
    assert!(host.ask(&paced("*", 100), 101).is_ok());
}

#[test]
fn a_silent_replicas_waiters_are_dropped_within_two_seconds_and_a_full_queue_takes_no_more() {
    let mut host = host();
    host.visit(&paced("*", 100), 0);
    let queued = (0..300).filter(|&call| host.wait(&paced("*", 100), call, 0).unwrap_err().queued_since.is_some());
    assert_eq!(queued.count(), 256);
    host.state().queue.drop_absent(Moment(1000), |_| Presence::Elsewhere);
    assert!(host.ask(&paced("*", 100), 1000).is_err());
    host.state().queue.drop_absent(Moment(1999), |_| Presence::Elsewhere);
    assert!(host.ask(&paced("*", 100), 1999).is_ok());
}

#[test]
fn replicas_that_disagree_about_sharing_do_not_both_grant_a_host() {
    let alone = PaceKeys::new("www.a.example", None);
    let shared = PaceKeys::new("a.example", Some("a.example"));
    for (first, second) in [(&alone, &shared), (&shared, &alone)] {
        let mut host = host();
        assert!(host.apply(first.clone(), &paced("*", 0), None, 0).is_ok());
        assert!(host.apply(second.clone(), &paced("*", 0), None, 0).is_err());
    }
}

#[test]
fn a_clock_that_is_set_back_neither_lengthens_nor_lifts_a_pause() {
    let mut host = host();
    let year = 365 * DAY;
    let permit = host.ask(&paced("*", 1000), 2 * year).unwrap();
    host.release(&permit, 429, 2 * year);
    host.state().written_at = Moment(2 * year);
    let json = serde_json::to_string(host.state()).unwrap();
    let state =
        PaceState::read(&StoredPace { key: String::new(), json, paused_until: Moment(0) }, Moment(year)).unwrap();
    assert_eq!(state.readiness(&paced("*", 1000), Moment(year)).earliest, Moment(year + 5000));
}

#[test]
fn a_429_ends_a_run_of_failures() {
    let mut host = host();
    assert_eq!([502, 502, 429, 502].map(|status| host.pause_after(Some(status), None)), [0, 0, 5, 0]);
}

#[test]
fn a_release_that_is_too_old_to_tell_changes_nothing_unless_its_permit_is_still_out() {
    let mut host = host();
    let permits: Vec<_> = (1..300).map(|turn| host.ask(&rate(1000.0, 1000), turn).unwrap()).collect();
    for permit in permits.iter().step_by(2) {
        host.release(permit, 200, 300);
    }
    host.ask(&rate(1000.0, 1000), 300).unwrap();
    assert_eq!(host.release(&permits[0], 429, 300), ReleaseOutcome::Unknown);
    assert_eq!(host.release(&permits[1], 200, 300), ReleaseOutcome::Released);
    assert_eq!(host.state().pause.end_after(Moment(300)), None);
}

#[test]
fn a_waiter_is_not_starved_by_a_shorter_delay_on_its_own_pace() {
    let mut host = host();
    host.visit(&paced("*", 200), 0);
    assert!(host.wait(&paced("*", 1000), 1, 10).is_err());
    for now in [201, 402, 603, 804, 1005] {
        host.visit(&paced("*", 200), now);
    }
    assert!(host.wait(&paced("*", 200), 2, 1206).is_err());
    assert_eq!(host.state().next_to_ask(Moment(1206), false, |_| true), Some((waiter(1), Moment(2006))));
    assert!(host.wait(&paced("*", 1000), 1, 2006).is_ok());
}

#[test]
fn a_shared_pace_keeps_the_order_of_arrival() {
    let mut host = host();
    let keys = || PaceKeys::new("a.example", Some("a.example"));
    let held = host.apply(keys(), &paced("*", 0), None, 0).unwrap();
    assert!(host.apply(keys(), &paced("*", 0), Some(1), 10).is_err());
    host.release(&held, 200, 11);
    assert!(host.apply(keys(), &paced("*", 0), None, 11).is_err());
    assert!(host.apply(keys(), &paced("*", 0), Some(1), 12).is_ok());
}
