//! The crawlers that the operator has listed. Sites answer by User-Agent, so each of these has files of its own.

use foldhash::HashMap;

use super::signing::{KeyDirectory, Signer};
use crate::formats::robots::Agent;

pub struct Crawler {
    /// Spelled as in [`Agent::name`].
    pub name: String,
    pub user_agent: String,
    pub signer: Option<Signer>,
}

#[derive(Default)]
pub struct Crawlers(HashMap<String, Crawler>);

/// Why no key directory can be chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DirectoryError {
    #[error("no crawler in ROBOTSD_CRAWLERS_FILE has a signing_key")]
    NoKeys,
    #[error("that agent has no signing_key in ROBOTSD_CRAWLERS_FILE")]
    NoKeyForAgent,
    #[error("the crawlers publish their keys at several addresses; give one crawler as the agent")]
    Several,
}

impl Crawlers {
    pub fn new(crawlers: Vec<Crawler>) -> Self {
        Self(crawlers.into_iter().map(|crawler| (crawler.name.clone(), crawler)).collect())
    }

    #[inline]
    pub fn find(&self, name: &str) -> Option<&Crawler> {
        self.0.get(name)
    }

    /// The agent's name if it has files of its own, and nothing if it shares the deployment's.
    #[inline]
    pub fn listed_name(&self, agent: &Agent) -> Option<&str> {
        Some(&self.find(agent.name())?.name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn signer_of(&self, agent: &Agent) -> Option<&Signer> {
        self.find(agent.name())?.signer.as_ref()
    }

    /// The directory that holds the agent's keys, or without an agent the only one.
    pub fn key_directory(&self, agent: Option<&Agent>) -> Result<KeyDirectory<'_>, DirectoryError> {
        let signers: Vec<&Signer> = self.0.values().filter_map(|crawler| crawler.signer.as_ref()).collect();
        let chosen = match agent {
            Some(agent) => self.signer_of(agent).ok_or(DirectoryError::NoKeyForAgent)?,
            None => *signers.first().ok_or(DirectoryError::NoKeys)?,
        };
        let url = chosen.agent.directory_url();
        if agent.is_none() && signers.iter().any(|signer| signer.agent.directory_url() != url) {
            return Err(DirectoryError::Several);
        }
        let sharing = signers.into_iter().filter(|signer| signer.agent.directory_url() == url);
        Ok(KeyDirectory::new(url, sharing.flat_map(Signer::published_keys).collect()))
    }
}
