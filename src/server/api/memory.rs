//! The memory that large requests and answers share, and of which no caller may take all.

use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use actix_web::HttpRequest;
use actix_web::web::Data;
use foldhash::HashMap;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::access;
use crate::model::decision::Unavailable;

pub struct MemoryBudget {
    total: usize,
    taken: Mutex<HashMap<ClientId, usize>>,
    /// The sum of `taken`.
    all: Gauge,
}

/// Who sends a request. The key tells callers apart behind a load balancer, and the address those who share a key.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct ClientId {
    address: Option<IpAddr>,
    key: Option<String>,
}

/// One caller's access to the budget.
#[derive(Clone)]
pub(super) struct MemoryAccount {
    budget: Arc<MemoryBudget>,
    client: ClientId,
}

/// Bytes that stay taken until this is dropped.
pub(super) struct MemoryReservation {
    account: MemoryAccount,
    bytes: usize,
}

impl MemoryBudget {
    /// One caller may take three quarters of `total`.
    pub fn new(total: usize, registry: &mut Registry) -> Self {
        let all = Gauge::default();
        registry.register("message_bytes", "Memory reserved for large requests and answers", all.clone());
        Self { total, taken: Mutex::default(), all }
    }

    fn taken(&self) -> MutexGuard<'_, HashMap<ClientId, usize>> {
        self.taken.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl MemoryAccount {
    pub fn of(request: &HttpRequest) -> Self {
        let budget = request.app_data::<Data<MemoryBudget>>().expect("the app holds the budget");
        let client = ClientId { address: request.peer_addr().map(|peer| peer.ip()), key: access::key_name(request) };
        Self { budget: budget.clone().into_inner(), client }
    }

    #[cfg(test)]
    pub fn alone(total: usize) -> Self {
        Self { budget: MemoryBudget::new(total, &mut Registry::default()).into(), client: ClientId::default() }
    }

    /// Takes `bytes`, if this caller and all callers stay within their limits.
    pub fn reserve(&self, bytes: usize) -> Result<MemoryReservation, Unavailable> {
        let mut taken = self.budget.taken();
        let own = taken.get(&self.client).copied().unwrap_or(0);
        let all = self.budget.all.get() as usize;
        if own + bytes > self.budget.total / 4 * 3 || all + bytes > self.budget.total {
            return Err(Unavailable::Overloaded);
        }
        taken.insert(self.client.clone(), own + bytes);
        self.budget.all.inc_by(bytes as i64);
        Ok(MemoryReservation { account: self.clone(), bytes })
    }
}

impl MemoryReservation {
    /// Gives back all but `bytes`.
    pub fn shrink_to(&mut self, bytes: usize) {
        let freed = self.bytes - bytes;
        let mut taken = self.account.budget.taken();
        match taken.get_mut(&self.account.client) {
            Some(own) if *own > freed => *own -= freed,
            _ => {
                taken.remove(&self.account.client);
            }
        }
        self.account.budget.all.dec_by(freed as i64);
        self.bytes = bytes;
    }
}

impl Drop for MemoryReservation {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}
