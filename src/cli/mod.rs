//! The command line. Each command has a module; the others read input, call the service and print.

mod agent_args;
mod answers;
mod audit;
mod check;
mod client;
mod complaint;
mod coverage;
mod diff;
mod direct_fetch;
mod export;
mod generate;
mod history;
mod html;
mod input;
mod key_directory;
mod keygen;
mod lint;
pub mod list;
mod logs;
mod overrides;
mod pace;
mod period;
mod permits;
mod progress;
mod report;
mod robots_file;
mod run;
mod sitemaps;
mod spreadsheet;
mod table;
mod terminal;
mod values;
mod whole_file;

use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::fetch;
use crate::server;
use crate::server::settings::Settings;
use client::Connection;

/// What a shell reports for a process that SIGPIPE ended.
const CLOSED_PIPE: u8 = 141;

/// One robots.txt service for a fleet of crawlers.
#[derive(Parser)]
#[command(version, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the service.
    Serve(Box<Settings>),
    /// Run a crawler so that its requests go through the service's proxy.
    Run(run::Run),
    /// Ask whether a crawler may fetch URLs.
    Check(check::CheckCommand),
    /// List the service's fetches, newest first.
    History(history::History),
    /// Show what last changed in a site's robots.txt.
    Diff(diff::Changes),
    /// Judge past visits by what was known at the time.
    Audit(audit::Audit),
    /// List or export the permits that were granted.
    Permits(permits::Permits),
    /// Add up permits and refusals, as a table, CSV, JSON or a page with charts.
    Report(report::Report),
    /// Write one archive with all that is on record about a site, to answer its owner.
    Complaint(complaint::Complaint),
    /// Add, list and end overrides.
    #[command(subcommand)]
    Override(overrides::OverrideCommand),
    /// Show, list and clear what holds hosts up.
    #[command(subcommand)]
    Pace(pace::PaceCommand),
    /// Write the history of fetches, with the files, as JSON Lines or WARC.
    Export(export::ExportCommand),
    /// Make a key with which a crawler signs its requests.
    Keygen(keygen::Keygen),
    /// Write the signed list of the crawlers' public keys, for a web server to publish.
    KeyDirectory(key_directory::Publish),
    /// Find the mistakes in a robots.txt.
    Lint(lint::Lint),
    /// Write a robots.txt.
    Generate(generate::Generate),
    /// Find the crawlers in access logs that ignore robots.txt or hammer the site.
    Logs(logs::Logs),
    /// Exit with 0 if the service is ready, and with 1 if not.
    Ready(Connection),
    /// Print the completion script for a shell.
    Completions { shell: Shell },
}

/// How a command ended. Of several results, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Yes,
    No,
    /// Deferred, or unknown to an audit.
    Undecided,
    Failed,
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(match status {
            Status::Yes => 0,
            Status::No => 1,
            // clap exits with 2 as well.
            Status::Failed => 2,
            Status::Undecided => 3,
        })
    }
}

/// Runs the command that the arguments name.
pub fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| with_variable(error).exit());
    match run(cli.command) {
        Ok(code) => code,
        Err(error) if error.is::<terminal::ClosedPipe>() => CLOSED_PIPE.into(),
        Err(error) => {
            terminal::error(format_args!("{error:#}"));
            Status::Failed.into()
        }
    }
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    let status = match command {
        Command::Serve(settings) => server::serve(&settings, fetch::system_lookup()).map(|()| Status::Yes),
        Command::Run(command) => return command.run(),
        Command::Check(check) => check.run(),
        Command::History(history) => history.run(),
        Command::Diff(changes) => changes.run(),
        Command::Audit(audit) => audit.run(),
        Command::Permits(permits) => permits.run(),
        Command::Report(report) => report.run(),
        Command::Complaint(complaint) => complaint.run(),
        Command::Override(command) => command.run(),
        Command::Pace(command) => command.run(),
        Command::Export(export) => export.run(),
        Command::Keygen(keygen) => keygen.run(),
        Command::KeyDirectory(publish) => publish.run(),
        Command::Lint(lint) => lint.run(),
        Command::Generate(generate) => generate.run(),
        Command::Logs(logs) => logs.run(),
        Command::Ready(connection) => Ok(ready(&connection)),
        Command::Completions { shell } => completions(shell),
    };
    status.map(ExitCode::from)
}

/// A container's health check may exit only with 0 or 1.
fn ready(connection: &Connection) -> Status {
    let result = connection.open().and_then(|client| client.ready());
    result.inspect_err(|error| terminal::error(error)).map_or(Status::No, |()| Status::Yes)
}

fn completions(shell: Shell) -> anyhow::Result<Status> {
    // Writing straight to a closed pipe would make the generator panic.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "robotsd", &mut script);
    terminal::print(script).map(|()| Status::Yes)
}

/// clap names only the flag, even where the value came from its environment variable.
fn with_variable(mut error: clap::Error) -> clap::Error {
    let Some(flag) = error.get(ContextKind::InvalidArg).map(ToString::to_string) else { return error };
    let mut command = Cli::command();
    command.build();
    let mut arguments = command.get_subcommands().flat_map(clap::Command::get_arguments);
    if let Some(variable) = arguments.find(|argument| argument.to_string() == flag).and_then(clap::Arg::get_env) {
        error.insert(ContextKind::InvalidArg, ContextValue::String(format!("{flag}' or '{}", variable.display())));
    }
    error
}
