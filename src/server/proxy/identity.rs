//! Who sent a request. The proxy user name is `AGENT` or `AGENT+PURPOSE`, and the password is a key's secret.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clap::ValueEnum;
use hyper::header::{HeaderMap, HeaderValue, PROXY_AUTHORIZATION, USER_AGENT};

use super::refusal::Refusal;
use crate::formats::robots::{Agent, AgentError};
use crate::formats::usage::Purpose;
use crate::model::judge::Caller;
use crate::server::api::Access;
use crate::server::keys::{BOUND_TO_OTHERS, Key, Role};

pub struct Identity {
    pub caller: Caller,
    /// The name of its key, if the service has keys.
    pub key: Option<String>,
    /// Whether its requests get the signature of the crawler that it names.
    pub may_sign: bool,
}

#[derive(Default)]
struct Credentials {
    user: String,
    password: String,
}

impl Identity {
    /// `credentials` is the Proxy-Authorization of the request or of its tunnel.
    pub fn of(access: &Access, credentials: Option<&HeaderValue>, headers: &HeaderMap) -> Result<Self, Refusal> {
        let credentials = Credentials::read(credentials)?;
        let key = credentials.key(access)?;
        let caller = match credentials.caller()? {
            Some(caller) => caller,
            None => Caller { agent: user_agent(headers).map_err(unnamed)?, purpose: None },
        };
        if key.as_ref().is_some_and(|key| !key.may_visit_as(&caller.agent)) {
            return Err(Refusal::unauthenticated(BOUND_TO_OTHERS));
        }
        let may_sign = key.as_ref().is_none_or(|key| key.is_bound_to(&caller.agent));
        Ok(Self { caller, key: key.map(|key| key.name.clone()), may_sign })
    }
}

/// A CONNECT need name no agent, since the requests inside may. A browser sends its user name only when it is
/// challenged, and takes a challenge only here.
pub fn admit_tunnel(access: &Access, headers: &HeaderMap) -> Result<(), Refusal> {
    let credentials = Credentials::read(headers.get(PROXY_AUTHORIZATION))?;
    credentials.key(access)?;
    if credentials.caller()?.is_none() && user_agent(headers) == Err(AgentError::Browser) {
        return Err(unnamed(AgentError::Browser));
    }
    Ok(())
}

impl Credentials {
    fn read(header: Option<&HeaderValue>) -> Result<Self, Refusal> {
        let Some(header) = header else { return Ok(Self::default()) };
        Self::decode(header).ok_or_else(|| Refusal::unauthenticated("Proxy-Authorization must be Basic, in UTF-8"))
    }

    /// RFC 7617 2.
    fn decode(header: &HeaderValue) -> Option<Self> {
        let (scheme, encoded) = header.to_str().ok()?.split_once(' ')?;
        if !scheme.eq_ignore_ascii_case("basic") {
            return None;
        }
        let text = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
        let (user, password) = text.split_once(':').unwrap_or((&text, ""));
        Some(Self { user: user.to_owned(), password: password.to_owned() })
    }

    fn key(&self, access: &Access) -> Result<Option<Arc<Key>>, Refusal> {
        let Access::Keys(keys) = access else { return Ok(None) };
        let Some(key) = keys.load().find(self.password.as_bytes()).cloned() else {
            return Err(Refusal::unauthenticated("the proxy password must be the secret of an API key"));
        };
        match key.role {
            Role::Reader => Err(Refusal::unauthenticated("a key with the role reader may not use the proxy")),
            Role::Crawler | Role::Admin => Ok(Some(key)),
        }
    }

    fn caller(&self) -> Result<Option<Caller>, Refusal> {
        if self.user.is_empty() {
            return Ok(None);
        }
        let caller = match self.user.split_once('+') {
            Some((agent, name)) => {
                Caller { agent: Agent::parse(agent).map_err(unnamed)?, purpose: Some(purpose(name)?) }
            }
            None => Caller { agent: Agent::parse(&self.user).map_err(unnamed)?, purpose: None },
        };
        Ok(Some(caller))
    }
}

fn purpose(name: &str) -> Result<Purpose, Refusal> {
    Purpose::from_str(name, true).map_err(|_| {
        let names = Purpose::ALL.map(Purpose::name).join(", ");
        Refusal::unauthenticated(format!("the proxy user name may end in + and one of these purposes: {names}"))
    })
}

fn user_agent(headers: &HeaderMap) -> Result<Agent, AgentError> {
    let header = headers.get(USER_AGENT).map(HeaderValue::as_bytes).unwrap_or_default();
    Agent::from_header(&String::from_utf8_lossy(header))
}

fn unnamed(cause: AgentError) -> Refusal {
    Refusal::unauthenticated(format!("{cause}, as the proxy user name"))
}
