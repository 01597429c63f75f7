//! The options that say which crawler asks, and for what purpose.

use anyhow::Context;
use clap::Args;
use serde::Serialize;

use crate::formats::robots::Agent;
use crate::formats::usage::Purpose;
use crate::model::judge::Caller;

/// The options that `check` and `audit` share. They serialize as the same fields of a request.
#[derive(Args, Serialize)]
#[command(about = None, long_about = None)]
pub struct AgentArgs {
    /// The crawler's name, or its whole User-Agent header
    #[arg(short, long, env = "ROBOTSD_AGENT", value_name = "NAME")]
    pub agent: String,

    /// Comma-separated names to try, in order, before *
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    pub fallback: Vec<String>,

    /// What the pages are wanted for. A URL whose site refuses that is denied
    #[arg(long)]
    purpose: Option<Purpose>,
}

impl AgentArgs {
    /// Fails if a name is unusable.
    pub fn caller(&self) -> anyhow::Result<Caller> {
        let agent =
            Agent::parse(&self.agent).context("--agent")?.with_fallbacks(&self.fallback).context("--fallback")?;
        Ok(Caller { agent, purpose: self.purpose })
    }
}
