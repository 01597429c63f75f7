//! The service over HTTP, beside its peers. Linux only. Parts: `cached`, `uncached`, `permits`, `signatures`, `turns`, `records`, `history`.
//! It uses SQLite, or Postgres under `scripts/with-postgres`.

#[path = "../common/load.rs"]
mod load;
#[path = "../../tests/support/mod.rs"]
mod support;
#[path = "../common/workload.rs"]
mod workload;

mod cached;
mod distance;
mod history;
mod peers;
mod permit_records;
mod permits;
mod signatures;
mod turns;
mod uncached;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() {
    if std::env::var_os(peers::ROLE).is_some() {
        return peers::serve().await;
    }
    rlimit::increase_nofile_limit(1 << 16).unwrap();
    let samples = workload::load().leak();
    println!("on {}", support::Database::new().await.url.scheme());
    if load::is_wanted("cached") {
        cached::run(samples).await;
    }
    if load::is_wanted("uncached") {
        uncached::run(samples).await;
    }
    if load::is_wanted("permits") {
        permits::run().await;
    }
    if load::is_wanted("signatures") {
        signatures::run().await;
    }
    if load::is_wanted("turns") {
        turns::beside_large_batches().await;
        if support::Database::new().await.is_postgres() {
            turns::run().await;
        }
    }
    if load::is_wanted("records") {
        permit_records::run().await;
    }
    if load::is_wanted("history") {
        history::run(samples).await;
    }
}
