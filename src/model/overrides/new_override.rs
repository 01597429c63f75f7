//! An override as an operator asks for it, and the checks that it must pass.

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Action, Override};
use crate::base::time::Moment;
use crate::formats::robots::timing::MAX_DELAY;
use crate::formats::robots::{Agent, Pattern};
use crate::formats::url::Host;
use crate::formats::usage::Purpose;

const MAX_TEXT_BYTES: usize = 2048;

/// A new override.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = OverrideRequest, example = json!({"host": "example.com", "action": "deny", "note": "The owner asked by mail"}))]
pub struct NewOverride {
    /// A host name or IP address, without scheme, port or wildcard.
    pub host: String,
    /// Whether hosts below it are covered too. The default is true for `deny` and false otherwise.
    pub subdomains: Option<bool>,
    /// A robots.txt pattern that limits it to some paths.
    pub path: Option<String>,
    /// A name that limits it to one agent.
    pub agent: Option<String>,
    /// Limits a `deny` to callers that name this purpose.
    pub purpose: Option<Purpose>,
    /// What it does.
    pub action: Action,
    /// The delay; only for the action `delay`, which needs it.
    #[schema(minimum = 0, maximum = 31_536_000_000_i64)]
    pub delay_ms: Option<i64>,
    /// How many permits are granted a second; only for the action `rate`, which needs it.
    #[schema(minimum = 0.001, maximum = 10_000)]
    pub per_second: Option<f64>,
    /// How many permits may be out at once; only for the action `rate`, which needs it.
    #[schema(minimum = 1, maximum = 1000)]
    pub concurrency: Option<u32>,
    /// Why it is made, for later audits.
    #[schema(min_length = 1, max_length = 2048)]
    pub note: String,
    /// When it ends by itself.
    pub expires_at: Option<Moment>,
}

/// Why a draft is refused.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {cause}")]
pub struct InvalidOverride {
    field: &'static str,
    cause: String,
}

fn refusal(field: &'static str, cause: impl Display) -> InvalidOverride {
    InvalidOverride { field, cause: cause.to_string() }
}

impl NewOverride {
    /// The override that the key named `by` makes of this at `now`. The store gives it its id.
    pub fn validate(self, by: Option<&str>, now: Moment) -> Result<Override, InvalidOverride> {
        self.check_rate()?;
        if self.purpose.is_some() && self.action != Action::Deny {
            return Err(refusal("purpose", "only the action deny takes one"));
        }
        let subdomains = self.subdomains.unwrap_or(self.action == Action::Deny);
        let host = host(self.host.trim(), subdomains).map_err(|cause| refusal("host", cause))?;
        let path = self.path.map(|path| pattern(path.trim())).transpose().map_err(|cause| refusal("path", cause))?;
        let agent = self.agent.as_deref().map(Agent::parse).transpose().map_err(|cause| refusal("agent", cause))?;
        match (self.action, self.delay_ms) {
            (Action::Delay, Some(0..=MAX_DELAY)) | (Action::Allow | Action::Deny | Action::Rate, None) => {}
            (Action::Delay, _) => return Err(refusal("delay_ms", "the action delay needs a value from 0 to a year")),
            _ => return Err(refusal("delay_ms", "only the action delay takes one; make a second override")),
        }
        if self.note.trim().is_empty() || self.note.len() > MAX_TEXT_BYTES || self.note.contains('\0') {
            return Err(refusal("note", format!("say why, in 1 to {MAX_TEXT_BYTES} bytes of text")));
        }
        if self.expires_at.is_some_and(|expiry| expiry <= now) {
            return Err(refusal("expires_at", "it is in the past; give a later time or leave it out"));
        }
        Ok(Override {
            id: 0,
            host: host.as_str().to_owned(),
            subdomains,
            path,
            agent: agent.map(|agent| agent.name().to_owned()).filter(|name| name != "*"),
            purpose: self.purpose,
            action: self.action,
            delay_ms: self.delay_ms,
            per_second: self.per_second.map(|rate| (rate * 1000.0).round() / 1000.0),
            concurrency: self.concurrency,
            note: self.note,
            in_force: true,
            created_at: now,
            created_by: by.map(str::to_owned),
            expires_at: self.expires_at,
            ended_at: None,
            ended_by: None,
        })
    }

    fn check_rate(&self) -> Result<(), InvalidOverride> {
        match (self.action, self.per_second, self.concurrency) {
            (Action::Rate, Some(0.001..=10_000.0), Some(1..=1000)) => Ok(()),
            (Action::Rate, Some(0.001..=10_000.0), _) => {
                Err(refusal("concurrency", "the action rate needs the number of visits at once, from 1 to 1000"))
            }
            (Action::Rate, _, _) => Err(refusal("per_second", "the action rate needs a value from 0.001 to 10000")),
            (_, Some(_), _) => Err(refusal("per_second", "only the action rate takes one; make a second override")),
            (_, _, Some(_)) => Err(refusal("concurrency", "only the action rate takes one; make a second override")),
            (_, None, None) => Ok(()),
        }
    }
}

fn host(text: &str, subdomains: bool) -> Result<Host, String> {
    if text.is_empty() || text.contains('*') || text.starts_with('.') {
        return Err("name one host, like example.com; set subdomains to cover those below it".into());
    }
    let host = Host::parse(text).map_err(|error| match text.contains(['/', ':']) {
        true => "give the host alone, like example.com, without scheme, port or path".into(),
        false => error.to_string(),
    })?;
    let name = host.as_str().as_bytes();
    if subdomains && psl::suffix(name).is_some_and(|suffix| suffix.typ() == Some(psl::Type::Icann) && suffix == name) {
        return Err(format!(
            "{} is a public suffix, so this would match every site below it; name a domain",
            host.as_str()
        ));
    }
    Ok(host)
}

fn pattern(text: &str) -> Result<String, &'static str> {
    if text.len() > MAX_TEXT_BYTES || text.contains('#') || text.contains(char::is_control) {
        return Err("it must be at most 2048 bytes, without # or control characters");
    }
    if Pattern::looks_like_several(text) {
        return Err("it looks like several paths; make one override for each");
    }
    Pattern::parse(text.as_bytes()).map(|pattern| pattern.as_str().to_owned()).ok_or("it must start with / or *")
}
