//! The forward proxy, beside Squid and beside no proxy. Linux only. Parts: `pages`, `lone`, `browser`, `memory`.
//! `pages` needs Debian's squid-openssl, and `browser` needs Chromium and `npm ci` in tests/console.

#[path = "../common/load.rs"]
mod load;
#[path = "../../tests/support/mod.rs"]
mod support;
#[path = "../common/workload.rs"]
mod workload;

mod browser;
mod client;
mod memory;
mod pages;
mod squid;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    rlimit::increase_nofile_limit(1 << 16).unwrap();
    println!("on {}", support::Database::new().await.url.scheme());
    if load::is_wanted("pages") {
        pages::beside_squid().await;
    }
    if load::is_wanted("lone") {
        pages::alone().await;
    }
    if load::is_wanted("browser") {
        browser::run().await;
    }
    if load::is_wanted("memory") {
        memory::download().await;
        memory::waiting().await;
    }
}
