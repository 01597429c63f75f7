//! The memory that large requests and answers share, and of which no caller may take all.

use std::net::IpAddr;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use actix_web::HttpRequest;
use foldhash::HashMap;

use super::access;

const TOTAL: usize = 256 << 20;
const PER_CALLER: usize = 192 << 20;

static TAKEN: LazyLock<Mutex<HashMap<ClientId, usize>>> = LazyLock::new(Mutex::default);

/// Who sends a request. The key tells callers apart behind a load balancer, and the address those who share a key.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ClientId(Option<IpAddr>, Option<String>);

impl ClientId {
    pub fn of(request: &HttpRequest) -> Self {
        Self(request.peer_addr().map(|peer| peer.ip()), access::key_name(request))
    }
}

/// Bytes that stay taken until this is dropped.
pub(super) struct MemoryReservation {
    caller: ClientId,
    bytes: usize,
}

impl MemoryReservation {
    /// Takes `bytes`, if the caller and all callers stay within their limits.
    pub fn take(caller: ClientId, bytes: usize) -> Option<Self> {
        let mut taken = taken();
        let (own, all) = (taken.get(&caller).map_or(0, |own| *own), taken.values().sum::<usize>());
        (own + bytes <= PER_CALLER && all + bytes <= TOTAL).then(|| {
            taken.insert(caller.clone(), own + bytes);
            Self { caller, bytes }
        })
    }

    /// Gives back all but `bytes`.
    pub fn shrink_to(&mut self, bytes: usize) {
        let (mut taken, freed) = (taken(), self.bytes - bytes);
        match taken.get_mut(&self.caller) {
            Some(own) if *own > freed => *own -= freed,
            _ => drop(taken.remove(&self.caller)),
        }
        self.bytes = bytes;
    }
}

impl Drop for MemoryReservation {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

fn taken() -> MutexGuard<'static, HashMap<ClientId, usize>> {
    TAKEN.lock().unwrap_or_else(PoisonError::into_inner)
}
