//! Who asks, and what for.

use anyhow::Context;
use clap::Args;
use serde::Serialize;

use crate::decide::Question;
use crate::robots::Agent;
use crate::usage::Purpose;

/// The options that `check` and `audit` share. They serialize as the API's fields.
#[derive(Args, Serialize)]
#[command(about = None, long_about = None)]
pub struct Asker {
    /// The crawler's name, or its whole User-Agent header
    #[arg(short, long, env = "ROBOTSD_AGENT", value_name = "NAME")]
    agent: String,

    /// Comma-separated names to try, in order, before *
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    fallback: Vec<String>,

    /// What the pages are wanted for. A URL whose site refuses that is denied
    #[arg(long)]
    purpose: Option<Purpose>,
}

impl Asker {
    /// Fails if a name is unusable.
    pub fn question(&self) -> anyhow::Result<Question> {
        let agent =
            Agent::parse(&self.agent).context("--agent")?.with_fallbacks(&self.fallback).context("--fallback")?;
        Ok(Question { agent, purpose: self.purpose, for_permit: false })
    }
}
