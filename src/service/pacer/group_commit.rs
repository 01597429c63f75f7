//! Carries out the pacing operations of all callers, many to a transaction.
//!
//! Work is sorted into three queues, so that no kind of caller holds up another. Small calls never wait behind large
//! ones. Neither kind waits for a row that is locked: those operations move to the third queue, which does.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use tokio::sync::mpsc;

use super::waiters::Waiters;
use crate::base::time::Moment;
use crate::model::pace::{LockedPaces, PaceOp, PaceOpResult, PaceState, Permit, Presence, StoredPace};
use crate::store::{Batcher, IfLocked, PaceSnapshot, PaceWrite, Store, StoreError};

/// A call with more operations than this counts as large.
const SMALL_CALL: usize = 32;

/// Bounds how long one transaction holds its rows, and SQLite's one writer.
const MAX_OPS_PER_TRANSACTION: usize = 500;

/// How long a small call may wait for others to share its transaction. The timer rounds it up to a millisecond.
const COMMIT_DELAY: Duration = Duration::from_micros(300);

/// An operation is tried again only when another transaction has made or swept its row, so this is a safeguard.
const MAX_TRIES: usize = 16;

/// How long a host whose row was found locked goes straight to the third queue.
const BUSY_FOR: Duration = Duration::from_secs(1);

/// An operation that has been committed. If it granted a permit that nobody claims, dropping it voids the permit.
pub struct Applied {
    pub result: PaceOpResult,
    /// No later than the moment at which the database's clock was read.
    pub began: Instant,
    cleanup: mpsc::UnboundedSender<PaceOp>,
}

impl Applied {
    pub fn is_granted(&self) -> bool {
        matches!(self.result, PaceOpResult::Granted { .. })
    }

    /// Takes over the permit, if one was granted.
    pub fn claim(&mut self) -> Option<Permit> {
        let PaceOpResult::Granted { permit, .. } = &self.result else { return None };
        let permit = permit.clone();
        self.result = PaceOpResult::Done;
        Some(permit)
    }
}

impl Drop for Applied {
    fn drop(&mut self) {
        if let Some(permit) = self.claim() {
            let _ = self.cleanup.send(PaceOp::Void(permit));
        }
    }
}

/// Takes one caller's operations, and gives nothing for each that must be tried again.
type OpQueue = Batcher<Vec<Arc<PaceOp>>, Vec<Option<Applied>>>;

pub struct GroupCommit {
    small: OpQueue,
    large: OpQueue,
    busy: OpQueue,
    busy_keys: moka::sync::Cache<String, ()>,
    cleanup: mpsc::UnboundedSender<PaceOp>,
}

impl GroupCommit {
    pub fn start(store: &Store, waiters: Arc<Waiters>) -> Arc<Self> {
        let (cleanup, mut left_over) = mpsc::unbounded_channel();
        let queue = |if_locked, delay| {
            let transactions = Arc::new(Transactions { waiters: waiters.clone(), cleanup: cleanup.clone(), if_locked });
            Batcher::spawn_with_commit_delay(store, MAX_OPS_PER_TRANSACTION, Vec::len, delay, move |store, calls| {
                transactions.clone().run(store, calls)
            })
        };
        let group_commit = Arc::new(Self {
            small: queue(IfLocked::Skip, COMMIT_DELAY),
            large: queue(IfLocked::Skip, Duration::ZERO).concurrency(2),
            busy: queue(IfLocked::Wait, Duration::ZERO),
            busy_keys: moka::sync::Cache::builder().max_capacity(10_000).time_to_live(BUSY_FOR).build(),
            cleanup,
        });
        let cleaner = group_commit.clone();
        tokio::spawn(async move {
            let mut ops = Vec::new();
            while left_over.recv_many(&mut ops, MAX_OPS_PER_TRANSACTION).await > 0 {
                // If this fails, a permit ends with its lease and a waiter with its next missed heartbeat.
                cleaner.run(std::mem::take(&mut ops)).await;
            }
        });
        group_commit
    }

    /// Carries out an operation that nobody waits for.
    pub fn run_later(&self, op: PaceOp) {
        let _ = self.cleanup.send(op);
    }

    /// One result for each operation. Those on one host are applied in order.
    pub async fn run(&self, ops: Vec<PaceOp>) -> Vec<Result<Applied, StoreError>> {
        let ops: Vec<Arc<PaceOp>> = ops.into_iter().map(Arc::new).collect();
        let is_busy = |op: &Arc<PaceOp>| self.busy_keys.contains_key(op.keys().widest());
        let queue = match ops.len() {
            ..=SMALL_CALL if ops.iter().all(is_busy) => &self.busy,
            ..=SMALL_CALL => &self.small,
            _ => &self.large,
        };
        let mut results = Vec::with_capacity(ops.len());
        for chunk in ops.chunks(MAX_OPS_PER_TRANSACTION) {
            let mut applied: Vec<Option<Applied>> = chunk.iter().map(|_| None).collect();
            let failure = self.run_chunk(queue, chunk, &mut applied).await.err().unwrap_or(StoreError);
            results.extend(applied.into_iter().map(|applied| applied.ok_or(failure)));
        }
        results
    }

    async fn run_chunk(
        &self,
        first: &OpQueue,
        ops: &[Arc<PaceOp>],
        applied: &mut [Option<Applied>],
    ) -> Result<(), StoreError> {
        let mut queue = first;
        let mut open: Vec<usize> = (0..ops.len()).collect();
        for _ in 0..MAX_TRIES {
            let results = queue.submit(open.iter().map(|&index| ops[index].clone()).collect()).await?;
            for (&index, result) in open.iter().zip(results) {
                applied[index] = result;
            }
            open.retain(|&index| applied[index].is_none());
            if open.is_empty() {
                break;
            }
            for &index in open.iter().take(SMALL_CALL) {
                self.busy_keys.insert(ops[index].keys().widest().to_owned(), ());
            }
            queue = &self.busy;
        }
        Ok(())
    }
}

struct Transactions {
    waiters: Arc<Waiters>,
    cleanup: mpsc::UnboundedSender<PaceOp>,
    if_locked: IfLocked,
}

impl Transactions {
    /// Locks the rows, applies the operations of several calls, commits, and wakes the waiters whose turn is next.
    async fn run(
        self: Arc<Self>,
        store: Store,
        calls: Vec<Vec<Arc<PaceOp>>>,
    ) -> Result<Vec<Vec<Option<Applied>>>, StoreError> {
        let began = Instant::now();
        let keys: HashSet<&str> = calls.iter().flatten().flat_map(|op| op.keys().all()).collect();
        let (transaction, snapshot) = store.lock_paces(keys, self.if_locked).await?;
        let now = snapshot.now;
        let skipped: HashSet<&str> = snapshot.skipped.iter().map(String::as_str).collect();
        let mut paces = self.read(&snapshot);
        let mut apply = |op: &Arc<PaceOp>| {
            let is_skipped = op.keys().all().any(|key| skipped.contains(key));
            if is_skipped { None } else { Some(paces.apply(op)) }
        };
        let mut results: Vec<Vec<_>> = calls.iter().map(|ops| ops.iter().map(&mut apply).collect()).collect();

        if transaction.commit(changed_rows(&mut paces.states, &snapshot), &paces.events).await? {
            for state in paces.states.values() {
                let is_here = |id| self.waiters.presence(id) == Presence::Here;
                if let Some((id, ask_at)) = state.next_to_ask(now, store.is_shared(), is_here) {
                    self.waiters.wake(id, began, ask_at - now);
                }
            }
        } else {
            results.iter_mut().for_each(|results| results.fill(None));
        }
        let applied = |result| Applied { result, began, cleanup: self.cleanup.clone() };
        Ok(results.into_iter().map(|results| results.into_iter().map(|result| result.map(applied)).collect()).collect())
    }

    fn read(&self, snapshot: &PaceSnapshot) -> LockedPaces {
        let mut states = HashMap::default();
        for stored in &snapshot.rows {
            let mut state = read_state(stored, snapshot.now);
            state.queue.drop_absent(snapshot.now, |id| self.waiters.presence(id));
            states.insert(stored.key.clone(), state);
        }
        let mut random = [0; 16];
        aws_lc_rs::rand::fill(&mut random).expect("the system has a source of randomness");
        LockedPaces { states, events: Vec::new(), now: snapshot.now, random: u128::from_ne_bytes(random) }
    }
}

pub fn read_state(stored: &StoredPace, now: Moment) -> PaceState {
    PaceState::read(stored, now).unwrap_or_else(|error| {
        tracing::error!(host = stored.key, %error, "pacing state is damaged, and counts as a permit just given");
        PaceState::after_damage(stored, now)
    })
}

/// The states that differ from what is stored, stamped with the time.
fn changed_rows<'a>(states: &'a mut HashMap<String, PaceState>, snapshot: &PaceSnapshot) -> Vec<PaceWrite<'a>> {
    let stored: HashMap<&str, &str> = snapshot.rows.iter().map(|row| (&*row.key, &*row.json)).collect();
    let mut writes = Vec::new();
    for (key, state) in states {
        let old_json = stored.get(key.as_str());
        // A grant has stamped the state already, which saves comparing it.
        let is_changed = state.written_at == snapshot.now
            || match old_json {
                Some(old_json) => state.to_json() != *old_json,
                None => *state != PaceState::default(),
            };
        if is_changed {
            state.written_at = snapshot.now;
            writes.push(PaceWrite { key, state, is_new: old_json.is_none() });
        }
    }
    writes
}
