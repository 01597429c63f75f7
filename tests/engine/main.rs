//! The pure core: no sockets, no database.

mod agreement;
mod allocation;
mod layers;
mod reading;
mod urls;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(9309), failure_persistence: None, ..Config::default() }
}
