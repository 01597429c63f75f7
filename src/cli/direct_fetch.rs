//! The settings of requests that the command line sends to sites itself.

use std::time::Duration;

use clap::{Args, Command, FromArgMatches};
use ipnet::IpNet;

use crate::fetch::{self, Fetcher};
use crate::server::settings::Settings;

/// A fetcher that goes out as the service would in this environment: with its certificate authorities, its proxy and
/// its address guard. The guard also lets through `named_hosts`, since the user may name a private host such as a
/// staging site. A site may not lead to another.
pub fn fetcher(named_hosts: &[String], timeout: Duration) -> anyhow::Result<Fetcher> {
    let environment = Settings::augment_args(Command::new("serve")).try_get_matches_from(["serve"]);
    let environment = environment.unwrap_or_else(|error| super::with_variable(error).exit());
    let lookup = fetch::system_lookup();
    let mut config = Settings::from_arg_matches(&environment)?.fetch_config(lookup.clone(), 1)?;
    config.timeout = timeout;
    for host in named_hosts {
        let addresses = fetch::localhost(host).or_else(|| lookup(host.trim_matches(['[', ']'])).ok());
        config.guard.allow(addresses.into_iter().flatten().map(IpNet::from));
    }
    Ok(Fetcher::new(config)?)
}

/// Runs a fetch on this thread.
pub fn block_on<T>(fetch: impl Future<Output = T>) -> anyhow::Result<T> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(fetch))
}
