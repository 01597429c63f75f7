//! A semaphore of which a part is kept for the more urgent fetches.

use std::sync::Arc;

use tokio::sync::{AcquireError, OwnedSemaphorePermit, Semaphore};

/// How urgent a fetch is, the least urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Priority {
    /// A first fetch, among many that one call asks for.
    Batch,
    /// A first fetch for a call that needs only a few.
    Single,
    /// A fetch of a file that is known already, or one that an operator asks for.
    Renewal,
}

/// Three nested semaphores. A fetch queues at the one for its priority, and then passes the wider ones, so a long
/// queue at one priority never stands before a higher one.
pub(super) struct Slots {
    batches: Arc<Semaphore>,
    first_fetches: Arc<Semaphore>,
    all: Arc<Semaphore>,
}

pub(super) struct Slot {
    _batches: Option<OwnedSemaphorePermit>,
    _first_fetches: Option<OwnedSemaphorePermit>,
    _all: OwnedSemaphorePermit,
}

impl Slots {
    pub fn new(count: usize) -> Self {
        Self {
            batches: Semaphore::new(count - count / 8).into(),
            first_fetches: Semaphore::new(count - count / 16).into(),
            all: Semaphore::new(count).into(),
        }
    }

    pub async fn acquire(&self, priority: Priority) -> Result<Slot, AcquireError> {
        let mut batches = None;
        let mut first_fetches = None;
        if priority == Priority::Batch {
            batches = Some(self.batches.clone().acquire_owned().await?);
        }
        if priority != Priority::Renewal {
            first_fetches = Some(self.first_fetches.clone().acquire_owned().await?);
        }
        let all = self.all.clone().acquire_owned().await?;
        Ok(Slot { _batches: batches, _first_fetches: first_fetches, _all: all })
    }

    /// Refuses all who wait and all who come later.
    pub fn close(&self) {
        self.batches.close();
        self.first_fetches.close();
        self.all.close();
    }

    pub fn is_closed(&self) -> bool {
        self.all.is_closed()
    }
}
