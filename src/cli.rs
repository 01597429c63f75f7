//! The command line.

use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, Parser, Subcommand};

use crate::server;
use crate::settings::Settings;

/// One robots.txt service for a fleet of crawlers.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the service.
    Serve(Box<Settings>),
}

/// Runs the command that the arguments name.
pub fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| with_variable(error).exit());
    let result = match cli.command {
        Command::Serve(settings) => server::serve(&settings),
    };
    result.map(|()| ExitCode::SUCCESS).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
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
