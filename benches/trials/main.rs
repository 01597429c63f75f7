//! Long runs with faults and hostile input, all on loopback. Each prints its figures and fails if a promise breaks.
//! Linux only. Parts: `fleet`, `hostile`, `dns`, `costly`, `flood`, `soak`, `history`, `overrides`, `failover`, `resend`,
//! `hang`, `redirects`, `queue`, `idle`. Run it under `scripts/with-postgres`.

#[path = "../common/load.rs"]
mod load;
#[path = "../../tests/support/mod.rs"]
mod support;
#[path = "../common/workload.rs"]
mod workload;

mod crowds;
mod failover;
mod fleet;
mod hostile;
mod long_history;
mod overrides;
mod soak;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("serve") => hostile::serve_with_hung_resolver(),
        _ => trials(),
    }
}

#[tokio::main]
async fn trials() {
    rlimit::increase_nofile_limit(1 << 16).unwrap();
    if load::is_wanted("fleet") {
        fleet::run(true).await;
        fleet::run(false).await;
    }
    if load::is_wanted("hostile") {
        hostile::sites().await;
    }
    if load::is_wanted("dns") {
        hostile::hung_names().await;
    }
    if load::is_wanted("costly") {
        hostile::costly_files().await;
    }
    if load::is_wanted("flood") {
        hostile::large_requests().await;
    }
    if load::is_wanted("history") {
        long_history::run().await;
    }
    if load::is_wanted("overrides") {
        overrides::run().await;
    }
    if load::is_wanted("failover") {
        failover::run().await;
    }
    if load::is_wanted("resend") {
        crowds::resending_callers().await;
    }
    if load::is_wanted("hang") {
        crowds::hanging_origins().await;
    }
    if load::is_wanted("redirects") {
        crowds::redirects_to_a_hung_host().await;
    }
    if load::is_wanted("queue") {
        crowds::full_queue().await;
    }
    if load::is_wanted("idle") {
        crowds::idle_clients().await;
    }
    if load::is_wanted("soak") {
        soak::run(workload::load().leak()).await;
    }
}
