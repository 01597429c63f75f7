//! The options that say which crawler asks, and for what purpose.

use anyhow::Context;
use clap::Args;
use serde_json::{Value, json};

use crate::formats::robots::Agent;
use crate::formats::usage::Purpose;
use crate::model::judge::Caller;

/// The options that `check` and `audit` share.
#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct AgentArgs {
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

impl AgentArgs {
    /// The body of a request, with these options added.
    pub fn request(&self, mut body: Value) -> Value {
        (body["agent"], body["fallback"], body["purpose"]) =
            (json!(self.agent), json!(self.fallback), json!(self.purpose));
        body
    }

    /// Fails if a name is unusable.
    pub fn caller(&self) -> anyhow::Result<Caller> {
        let agent =
            Agent::parse(&self.agent).context("--agent")?.with_fallbacks(&self.fallback).context("--fallback")?;
        Ok(Caller { agent, purpose: self.purpose })
    }
}
