//! Where log lines go, and the warning about a misspelt setting.

use std::io::IsTerminal;

use clap::Args;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use super::api::ACCESS_LOG;
use super::settings::{LogFormat, Settings};

/// The clients read these, often in the service's own environment.
const CLIENT_VARIABLES: [&str; 3] = ["ROBOTSD_URL", "ROBOTSD_API_KEY", "ROBOTSD_AGENT"];

pub fn start(settings: &Settings) {
    let is_terminal = std::io::stderr().is_terminal();
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_ansi(is_terminal);
    // The access log has a setting of its own, so the filter does not decide about it.
    let filtered = tracing_subscriber::registry().with(settings.log.clone().with_target(ACCESS_LOG, LevelFilter::INFO));
    match (settings.log_format, is_terminal) {
        (LogFormat::Json, _) | (LogFormat::Auto, false) => filtered.with(lines.json().flatten_event(true)).init(),
        (LogFormat::Text, _) | (LogFormat::Auto, true) => filtered.with(lines).init(),
    }
}

/// Only names are logged, since a value may be a secret.
pub fn warn_of_unknown_settings() {
    let command = Settings::augment_args(clap::Command::new("serve"));
    let known: Vec<&str> = command.get_arguments().filter_map(|argument| argument.get_env()?.to_str()).collect();
    for (name, _) in std::env::vars_os() {
        let name = name.to_string_lossy();
        let capitals = name.to_ascii_uppercase();
        if !capitals.starts_with("ROBOTSD_") || known.contains(&&*name) || CLIENT_VARIABLES.contains(&&*name) {
            continue;
        }
        let distance = |setting: &&str| strsim::damerau_levenshtein(setting, &capitals);
        let name = name.escape_debug();
        match known.iter().copied().min_by_key(distance).filter(|nearest| distance(nearest) <= 3) {
            Some(nearest) => tracing::warn!("{name} is not a setting and is ignored; did you mean {nearest}?"),
            None => tracing::warn!("{name} is not a setting and is ignored; robotsd serve --help lists them"),
        }
    }
}
