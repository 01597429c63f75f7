//! Runs the service until it is told to stop.

pub(crate) mod api;
mod keys;
pub mod settings;

use std::io::IsTerminal;
use std::sync::Arc;
use std::time::Duration;

use actix_web::HttpServer;
use anyhow::Context;
use prometheus_client::registry::Registry;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::base::clock::Clock;
use crate::fetch::DnsLookup;
use crate::fetch::Fetcher;
use crate::service::Service;
use crate::store::Store;
pub use api::openapi;
use api::{Access, Api};
use settings::{LogFormat, Settings};

/// How long requests in progress may take after a signal.
const DRAIN_SECONDS: u64 = 25;

/// Serves until SIGTERM or SIGINT, then finishes the requests and fetches in progress.
pub fn serve(settings: &Settings, lookup: DnsLookup) -> anyhow::Result<()> {
    start_logging(settings);
    // Clients, fetches, and look-ups that outlive their fetch each have a share, so that none can take all sockets.
    let files = rlimit::increase_nofile_limit(1 << 20).unwrap_or(1024) as usize;
    let (max_clients, max_fetches) = (files / 3, usize::from(settings.max_fetches.get()).min(files / 4));
    // Name look-ups that hang must leave threads for costly jobs.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().max_blocking_threads(max_fetches + 512).enable_all().build()?;
    let result = runtime.block_on(run(settings, lookup, max_fetches, max_clients));
    runtime.shutdown_background();
    result
}

async fn run(settings: &Settings, lookup: DnsLookup, max_fetches: usize, max_clients: usize) -> anyhow::Result<()> {
    let access = Access::new(settings.keys()?, settings.no_auth);
    let stop = stop_signal()?;
    let mut registry = Registry::with_prefix("robotsd");
    let fetcher = Fetcher::new(settings.fetch_config(lookup, max_fetches)?).context("cannot set up the HTTP client")?;
    let database = settings.database()?;
    let unusable = || format!("cannot use the database {database} (ROBOTSD_DATABASE_URL)");
    let store = Store::open(&database, &mut registry).await.with_context(unusable)?;
    tracing::info!(%database, "opened the database");
    let config = settings.service_config(max_fetches);
    let service =
        Service::build(config, store, fetcher, Clock::system(), &mut registry).await.with_context(unusable)?;
    let service = Arc::new(service);
    let background_tasks = service.start_background_tasks();
    let api = Api::new(service.clone(), access, registry);

    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let workers = settings.workers.map_or(cores, usize::from);
    let server = HttpServer::new(move || api::app(&api))
        .workers(workers)
        .max_connections(max_clients.div_ceil(workers))
        .keep_alive(Duration::from_secs(75))
        .tcp_nodelay(true)
        .shutdown_timeout(DRAIN_SECONDS)
        .shutdown_signal(stop)
        .bind(settings.listen)
        .with_context(|| format!("cannot listen on {} (ROBOTSD_LISTEN)", settings.listen))?;
    tracing::info!(url = format!("http://{}", server.addrs()[0]), version = env!("CARGO_PKG_VERSION"), "listening");
    server.run().await?;

    service.shut_down(background_tasks).await;
    tracing::info!("stopped");
    Ok(())
}

/// actix-web by itself drains on SIGTERM but not on SIGINT.
#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // Once SIGXFSZ has a handler, a file that may not grow fails its write and no longer ends the process.
    drop(signal(SignalKind::from_raw(25))?);
    Ok(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        tracing::info!("draining");
    })
}

#[cfg(not(unix))]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}

fn start_logging(settings: &Settings) {
    let is_terminal = std::io::stderr().is_terminal();
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_ansi(is_terminal);
    let filtered = tracing_subscriber::registry().with(settings.log.clone());
    match (settings.log_format, is_terminal) {
        (LogFormat::Json, _) | (LogFormat::Auto, false) => filtered.with(lines.json().flatten_event(true)).init(),
        (LogFormat::Text, _) | (LogFormat::Auto, true) => filtered.with(lines).init(),
    }
}
