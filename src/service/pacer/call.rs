//! One call for permits, from its first question to its answer.

use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::Pacer;
use super::group_commit::Applied;
use super::waiters::WaitingCall;
use crate::base::time::{Millis, Moment};
use crate::model::decision::{Decision, Reason, Unavailable};
use crate::model::judge::Caller;
use crate::model::pace::{Ask, PaceKeys, PaceOp, PaceOpResult, Terms, Ticket};
use crate::model::permit::{Eligibility, PermitAnswer, PermitRequest, delivery_time, lease_left};
use crate::service::PermitOptions;
use crate::store::StoreError;

/// How often permits that were too slow to commit are asked for again.
const MAX_REDELIVERIES: usize = 2;

/// Dropping a call, as when its caller hangs up, voids its permits and gives up its places in the queues.
pub struct PermitCall<'a> {
    pacer: &'a Pacer,
    caller: &'a Caller,
    options: &'a PermitOptions,
    started: Instant,
    /// The latest question and answer for each host.
    turns: Vec<Turn>,
    /// For each URL that is eligible, the index of its host's turn.
    turn_of_url: Vec<Option<usize>>,
    waiting: Option<WaitingCall>,
    /// The queues that the call is or may be in, by the key of their row.
    places: HashMap<String, Place>,
}

struct Turn {
    /// The index of the host's first eligible URL, which is the one that asks.
    url: usize,
    keys: PaceKeys,
    terms: Terms,
    delivery_time: Millis,
    answer: Result<Applied, StoreError>,
}

struct Place {
    keys: PaceKeys,
    arrived_at: Option<Moment>,
}

impl<'a> PermitCall<'a> {
    pub fn new(pacer: &'a Pacer, caller: &'a Caller, options: &'a PermitOptions) -> Self {
        Self {
            pacer,
            caller,
            options,
            started: Instant::now(),
            turns: Vec::new(),
            turn_of_url: Vec::new(),
            waiting: None,
            places: HashMap::default(),
        }
    }

    /// Asks for a permit for each host's first eligible URL. Returns true if the call should wait and ask again.
    pub async fn ask(&mut self, judged: &[Eligibility]) -> bool {
        self.pick_turns(judged);
        let may_wait = !self.options.turn_wait.is_zero();
        // A call for many hosts mostly gets some permit at once, and would then have to leave the other queues.
        if self.waiting.is_none() && (self.turns.len() > 1 || !may_wait) {
            self.submit(judged, 0).await;
            if !may_wait || self.granted().next().is_some() || !self.could_wait() {
                self.redeliver_late_permits(judged).await;
                return false;
            }
        }
        if self.waiting.is_none() {
            self.waiting = self.pacer.waiters.enter(self.turns.len());
        }
        self.submit(judged, 0).await;
        self.redeliver_late_permits(judged).await;
        self.granted().next().is_none() && self.places.values().any(|place| place.arrived_at.is_some())
    }

    /// Sleeps until a turn may have come.
    pub async fn wait(&self) {
        // Each question costs work for every host, so a call for very many may not ask very often.
        let pause = Duration::from_millis(self.turns.len() as u64 / 25);
        if !pause.is_zero() {
            tokio::time::sleep(pause.min(self.time_left())).await;
        }
        if let Some(waiting) = &self.waiting {
            waiting.sleep_until_alarm().await;
        }
    }

    /// Hands the permits over. The caller must not wait for anything between this and sending its answer.
    pub fn answer(mut self, judged: Vec<Eligibility>) -> Vec<PermitAnswer> {
        let answers: Vec<_> = judged.into_iter().enumerate().map(|(url, one)| self.answer_one(url, one)).collect();
        let granted = answers.iter().filter(|answer| matches!(answer, PermitAnswer::Granted(_))).count();
        self.pacer.metrics.count_permits(self.options.key.as_deref(), granted);
        if !self.options.turn_wait.is_zero() {
            self.pacer.metrics.observe_wait(self.started.elapsed());
        }
        answers
    }

    fn answer_one(&mut self, url: usize, eligibility: Eligibility) -> PermitAnswer {
        let request = match eligibility {
            Eligibility::Eligible(request) => request,
            Eligibility::Refused(decision) => return PermitAnswer::Refused(decision),
        };
        let turn = &mut self.turns[self.turn_of_url[url].expect("each eligible URL has a turn")];
        let lease = turn.lease_left(self.options.lease).filter(|_| turn.url == url);
        let Ok(applied) = &mut turn.answer else { return request.refuse(Unavailable::Store.into()) };
        if let PaceOpResult::Wait(wait) = applied.result {
            let paced = Decision::defer(Reason::Paced, wait.retry_after);
            return request.refuse(Decision { paused_until: wait.paused_until, ..paced });
        }
        if let PaceOpResult::Granted { expired_leases, .. } = applied.result
            && let Some(lease) = lease
            && let Some(permit) = applied.claim()
        {
            self.pacer.metrics.count_expired_leases(expired_leases);
            return request.grant(permit.to_string(), lease);
        }
        // An earlier URL of the host has the permit, or it came too late to be handed out.
        request.refuse(Decision::defer(Reason::Paced, turn.terms.pace.delay))
    }

    fn pick_turns(&mut self, judged: &[Eligibility]) {
        let mut turn_of_key = HashMap::<String, usize>::default();
        self.turns.clear();
        self.turn_of_url = vec![None; judged.len()];
        for (url, eligibility) in judged.iter().enumerate() {
            let Eligibility::Eligible(request) = eligibility else { continue };
            let keys = self.pacer.keys(request.host(), request.pacing.overrides.shared_domain.as_deref());
            let turn = *turn_of_key.entry(keys.widest().to_owned()).or_insert(self.turns.len());
            self.turn_of_url[url] = Some(turn);
            if turn == self.turns.len() {
                let terms = Terms::new(&request.pacing, self.pacer.config.default_delay, self.options.subresource);
                self.turns.push(Turn { url, keys, terms, delivery_time: 0, answer: Err(StoreError) });
            }
        }
        // Judging again may have denied a host's URLs, or an override may have moved them to another queue.
        let unwanted: Vec<Place> =
            self.places.extract_if(|key, _| !turn_of_key.contains_key(key)).map(|(_, place)| place).collect();
        self.leave(unwanted);
    }

    /// Asks for every turn, first voiding any permit that it already has. `lag` is how long the last try took.
    async fn submit(&mut self, judged: &[Eligibility], lag: Millis) {
        if let Some(waiting) = &self.waiting {
            waiting.set_alarm(self.started + self.options.turn_wait);
        }
        let mut ops = Vec::with_capacity(self.turns.len());
        for turn in &mut self.turns {
            ops.extend(turn.answer.as_mut().ok().and_then(Applied::claim).map(PaceOp::Void));
        }
        let void_count = ops.len();
        for index in 0..self.turns.len() {
            let Eligibility::Eligible(request) = &judged[self.turns[index].url] else { unreachable!("it was picked") };
            ops.push(PaceOp::Ask(self.question(index, request, lag).into()));
        }
        let answers = self.pacer.group_commit.run(ops).await;
        for (turn, answer) in self.turns.iter_mut().zip(answers.into_iter().skip(void_count)) {
            match (answer.as_ref().map(|applied| &applied.result), self.places.get_mut(turn.keys.widest())) {
                (Ok(PaceOpResult::Wait(wait)), Some(place)) if wait.queued_since.is_some() => {
                    place.arrived_at = wait.queued_since;
                }
                (Ok(_), Some(_)) => drop(self.places.remove(turn.keys.widest())),
                (Err(_), Some(place)) => place.arrived_at = None,
                (_, None) => {}
            }
            turn.answer = answer;
        }
    }

    fn question(&mut self, index: usize, request: &PermitRequest, lag: Millis) -> Ask {
        let time_left = self.time_left().as_millis() as Millis;
        let hosts = self.turns.len();
        let turn = &mut self.turns[index];
        turn.delivery_time = delivery_time(self.options.lease, turn.terms.own_delay(), hosts, lag);
        let ticket = self.waiting.as_ref().map(|waiting| {
            let new = || Place { keys: turn.keys.clone(), arrived_at: None };
            let place = self.places.entry(turn.keys.widest().to_owned()).or_insert_with(new);
            Ticket { id: waiting.id, arrived_at: place.arrived_at, time_left }
        });
        Ask {
            keys: turn.keys.clone(),
            terms: turn.terms.clone(),
            lease: self.options.lease,
            delivery_time: turn.delivery_time,
            details: request.details(
                self.caller,
                self.options.key.clone(),
                turn.terms.own_delay(),
                self.pacer.keeps_urls,
            ),
            ticket,
        }
    }

    /// A permit whose commit outlasted its booking could reach its caller just before the host's next one.
    async fn redeliver_late_permits(&mut self, judged: &[Eligibility]) {
        for _ in 0..MAX_REDELIVERIES {
            let late = self.granted().filter(|turn| turn.lease_left(self.options.lease).is_none());
            let Some(lag) = late.map(Turn::lag).max() else { return };
            self.submit(judged, lag).await;
        }
    }

    fn granted(&self) -> impl Iterator<Item = &Turn> {
        self.turns.iter().filter(|turn| turn.answer.as_ref().is_ok_and(Applied::is_granted))
    }

    /// Whether some host's turn can come in time.
    fn could_wait(&self) -> bool {
        let time_left = self.time_left().as_millis() as Millis;
        let mut results = self.turns.iter().flat_map(|turn| &turn.answer).map(|applied| &applied.result);
        results.any(|result| matches!(result, PaceOpResult::Wait(wait) if wait.retry_after < time_left))
    }

    fn time_left(&self) -> Duration {
        if self.waiting.as_ref().is_some_and(WaitingCall::must_stop) {
            return Duration::ZERO;
        }
        self.options.turn_wait.saturating_sub(self.started.elapsed())
    }

    fn leave(&self, places: impl IntoIterator<Item = Place>) {
        let Some(waiting) = &self.waiting else { return };
        for place in places {
            self.pacer.group_commit.run_later(PaceOp::Leave(place.keys, waiting.id));
        }
    }
}

impl Drop for PermitCall<'_> {
    fn drop(&mut self) {
        let places = std::mem::take(&mut self.places);
        self.leave(places.into_values());
    }
}

impl Turn {
    /// How long ago the answer was decided.
    fn lag(&self) -> Millis {
        self.answer.as_ref().map_or(0, |applied| applied.began.elapsed().as_millis() as Millis + 1)
    }

    fn lease_left(&self, lease: Millis) -> Option<Millis> {
        lease_left(lease, self.delivery_time, self.lag())
    }
}
