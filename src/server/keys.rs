//! API keys, their roles, and the crawlers that they are bound to.

use std::sync::Arc;

use subtle::ConstantTimeEq;

use crate::base::digest::Digest;
use crate::formats::robots::Agent;

const MIN_SECRET_BYTES: usize = 16;

/// Why [`Key::may_visit_as`] refuses.
pub const BOUND_TO_OTHERS: &str = "this API key is bound to other crawlers; name one of those as the agent";

/// What a key may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Make the calls that cause no fetch or permit, and change nothing.
    Reader,
    /// Also ask about URLs and take permits.
    Crawler,
    /// Also change overrides, clear paces and refresh.
    Admin,
}

/// One key. Only the hash of its secret is kept.
#[derive(Clone, Debug)]
pub struct Key {
    /// The name that overrides record.
    pub name: String,
    /// What it may do.
    pub role: Role,
    /// The names of the crawlers that it is bound to, in lower case.
    crawlers: Vec<String>,
    secret: Digest,
}

impl Key {
    pub fn is_bound_to(&self, agent: &Agent) -> bool {
        self.crawlers.iter().any(|name| name == agent.name())
    }

    /// A key without a binding may visit under any name.
    pub fn may_visit_as(&self, agent: &Agent) -> bool {
        self.crawlers.is_empty() || self.is_bound_to(agent)
    }
}

/// All keys of a service.
#[derive(Clone, Debug, Default)]
pub struct Keys(Vec<Arc<Key>>);

impl Keys {
    /// Adds `name:role:secret` entries parted by commas or lines; a line that starts with `#` is a comment.
    /// A role may end in a binding, as in `crawler=NewsBot+ImageBot`.
    /// An error never repeats any of the text, since any part of a malformed entry may be the secret.
    pub fn add(&mut self, text: &str) -> Result<(), String> {
        let lines = text.split(['\r', '\n']).map(str::trim).filter(|line| !line.starts_with('#'));
        let entries = lines.flat_map(|line| line.split(',')).map(str::trim).filter(|entry| !entry.is_empty());
        for (number, entry) in (1..).zip(entries) {
            let key = self.read(entry).map_err(|cause| format!("key {number}: {cause}"))?;
            self.0.push(Arc::new(key));
        }
        Ok(())
    }

    fn read(&self, entry: &str) -> Result<Key, String> {
        let [name, role, secret] = entry.splitn(3, ':').map(str::trim).collect::<Vec<_>>()[..] else {
            return Err("write it as name:role:secret, with + between the crawlers of a binding".into());
        };
        let (role, binding) = role.split_once('=').map_or((role, None), |(role, names)| (role.trim(), Some(names)));
        let crawlers = binding.map(crawler_names).transpose()?.unwrap_or_default();
        let role = match role.to_ascii_lowercase().as_str() {
            "reader" => Role::Reader,
            "crawler" => Role::Crawler,
            "admin" => Role::Admin,
            _ => return Err("the role must be reader, crawler or admin".into()),
        };
        if name.is_empty() || !name.chars().all(|letter| letter.is_alphanumeric() || "-_.@ ".contains(letter)) {
            Err("the name must consist of letters, digits, blanks and - _ . @".into())
        } else if secret.len() < MIN_SECRET_BYTES || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            Err(format!("the secret must be at least {MIN_SECRET_BYTES} ASCII characters without blanks"))
        } else if self.find(secret.as_bytes()).is_some() {
            Err("an earlier key has the same secret".into())
        } else {
            Ok(Key { name: name.to_owned(), role, crawlers, secret: Digest::of(secret.as_bytes()) })
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The key with this secret. Every key is compared, each in constant time.
    pub fn find(&self, secret: &[u8]) -> Option<&Arc<Key>> {
        let presented = Digest::of(secret);
        self.0.iter().fold(None, |found, key| if key.secret.0.ct_eq(&presented.0).into() { Some(key) } else { found })
    }
}

fn crawler_names(binding: &str) -> Result<Vec<String>, String> {
    let names = binding.split('+').map(|name| Some(Agent::parse(name).ok()?.name().to_owned()));
    names.collect::<Option<_>>().ok_or("write a binding as names parted by +, like crawler=NewsBot+ImageBot".into())
}
