//! Bounds the memory of the calls that wait for files.

use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

/// A call that holds less than this may always wait. The limit on connections bounds the number of such calls.
const SMALL_CALL_BYTES: usize = 64 << 10;

pub struct WaitingMemory {
    limit: i64,
    taken: Gauge,
}

/// Bytes that stay taken until this is dropped, as it is when the caller hangs up.
pub struct WaitingReservation<'a> {
    taken: &'a Gauge,
    bytes: i64,
}

impl WaitingMemory {
    pub fn new(limit: usize, registry: &mut Registry) -> Self {
        let taken = Gauge::default();
        registry.register("waiting_bytes", "Memory of the calls that wait for files", taken.clone());
        Self { limit: limit as i64, taken }
    }

    pub fn reserve(&self, bytes: usize) -> Option<WaitingReservation<'_>> {
        let reservation = WaitingReservation { taken: &self.taken, bytes: bytes as i64 };
        let taken_before = self.taken.inc_by(reservation.bytes);
        let fits = bytes < SMALL_CALL_BYTES || taken_before + reservation.bytes <= self.limit;
        fits.then_some(reservation)
    }
}

impl Drop for WaitingReservation<'_> {
    fn drop(&mut self) {
        self.taken.dec_by(self.bytes);
    }
}
