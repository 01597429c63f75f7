//! 1,000,000 distinct origins through a cache of 256 MiB.

use crate::load::{self, memory, once_each, send_all};
use crate::support::Service;
use crate::workload::Sample;

const STEP: usize = 100_000;

pub async fn run(samples: &'static [Sample]) {
    let (site, service) = (load::web(samples), Service::start(&[("cache_size", "256MiB")]).await);
    let mut rates = Vec::new();
    for step in 0..10 {
        let requests = once_each(&site, "/v1/check", step * STEP..(step + 1) * STEP);
        let (taken, deferred) = send_all(&service.url, &requests, 4, "\"defer\"").await;
        rates.push(STEP as f64 / taken.as_secs_f64());
        let resident = memory(service.pid(), "VmRSS") >> 10;
        println!(
            "soak, {} origins: {:.0} a second, {deferred} deferred, {resident} MiB resident",
            (step + 1) * STEP,
            rates[step]
        );
    }
    let (peak, kept) = (memory(service.pid(), "VmHWM") >> 10, rates[9] / rates[1]);
    println!(
        "soak on {}: at most {peak} MiB; the last 100,000 ran at {kept:.2}x the rate of the second",
        service.database.url.scheme()
    );
    assert!(peak <= 512 && kept >= 0.8);
}
