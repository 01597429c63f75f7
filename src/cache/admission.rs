//! Bounds the fetches in flight, and gives each registrable domain only a small share.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use super::Unavailable;
use crate::formats::url::Host;

const QUEUED_PER_DOMAIN: usize = 512;

pub(super) struct Admission {
    slots: Semaphore,
    slots_per_domain: usize,
    domains: Mutex<HashMap<Box<str>, Domain>>,
}

struct Domain {
    slots: Arc<Semaphore>,
    queued: usize,
}

/// The right to fetch. Dropping it frees the slot.
pub(super) struct Slot<'a> {
    _own: OwnedSemaphorePermit,
    _overall: SemaphorePermit<'a>,
    _place: Place<'a>,
}

/// A place in a domain's queue.
struct Place<'a>(&'a Admission, &'a str);

impl Admission {
    pub fn new(slots: usize) -> Self {
        Self { slots: Semaphore::new(slots), slots_per_domain: slots.div_ceil(32), domains: Mutex::default() }
    }

    /// Waits for a slot, first within the host's domain, so that one domain cannot fill the overall queue.
    pub async fn enter<'a>(&'a self, host: &'a str) -> Result<Slot<'a>, Unavailable> {
        let name = Host::domain(host);
        let own = {
            let mut domains = self.domains();
            let new = || Domain { slots: Semaphore::new(self.slots_per_domain).into(), queued: 0 };
            let domain = domains.entry(name.into()).or_insert_with(new);
            if domain.queued == QUEUED_PER_DOMAIN {
                return Err(Unavailable::Overloaded);
            }
            domain.queued += 1;
            domain.slots.clone()
        };
        let place = Place(self, name);
        let own = own.acquire_owned().await.map_err(|_| Unavailable::Overloaded)?;
        let overall = self.slots.acquire().await.map_err(|_| Unavailable::Overloaded)?;
        Ok(Slot { _own: own, _overall: overall, _place: place })
    }

    /// Refuses all who wait and all who come later.
    pub fn close(&self) {
        self.slots.close();
    }

    pub fn is_closed(&self) -> bool {
        self.slots.is_closed()
    }

    fn domains(&self) -> MutexGuard<'_, HashMap<Box<str>, Domain>> {
        self.domains.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut domains = self.0.domains();
        match domains.get_mut(self.1) {
            Some(domain) if domain.queued > 1 => domain.queued -= 1,
            _ => drop(domains.remove(self.1)),
        }
    }
}
