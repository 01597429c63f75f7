//! Names a permit, and tells its first release from a repeated or forged one.

use std::fmt;

use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::{ReleaseOutcome, is_default};
use crate::base::digest::Digest;
use crate::base::time::Moment;
use crate::formats::url::Host;

/// How many ranges of unreleased permits a host remembers.
const MAX_UNRELEASED_RANGES: usize = 64;

/// The rows on which a host's permits are booked.
///
/// A permit is always booked on the host's own row, even where several hosts count as one. So two replicas that
/// disagree about sharing, as they do just after an override, still cannot both grant the same host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PaceKeys {
    host: String,
    /// `*.` and the domain whose hosts count as one.
    shared: Option<String>,
}

impl PaceKeys {
    pub fn new(host: &str, shared_domain: Option<&str>) -> Self {
        Self { host: host.to_owned(), shared: shared_domain.map(|domain| format!("*.{domain}")) }
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    /// The host's own row, which `www.` and the bare name have in common.
    pub fn own(&self) -> &str {
        Host::without_www(&self.host)
    }

    pub fn shared(&self) -> Option<&str> {
        self.shared.as_deref()
    }

    /// The row that holds the queue of waiters.
    pub fn widest(&self) -> &str {
        self.shared.as_deref().unwrap_or(self.own())
    }

    pub fn all(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.own()).chain(self.shared.as_deref())
    }
}

/// A permit as its token describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Permit {
    pub keys: PaceKeys,
    pub granted_at: Moment,
    /// Counts up from 1 for each host.
    number: u64,
    /// A keyed hash of the other fields, so that no token can be guessed from another.
    tag: u64,
}

impl Permit {
    /// Reads what [`fmt::Display`] writes.
    pub fn parse(token: &str) -> Option<Self> {
        let mut parts = token.splitn(3, '@');
        let mut numbers = parts.next()?.splitn(3, '-');
        let tag = u64::from_str_radix(numbers.next()?, 16).ok()?;
        let number = numbers.next()?.parse().ok()?;
        let granted_at = Moment(numbers.next()?.parse().ok()?);
        let host = Host::parse(parts.next()?).ok()?;
        let shared_domain = parts.next().map(Host::parse).transpose().ok()?;
        let keys = PaceKeys::new(host.as_str(), shared_domain.as_ref().map(Host::as_str));
        Some(Self { keys, granted_at, number, tag })
    }

    /// Names the permit in records. It is 53 bits of a hash of the tag, so it gives no token away and fits
    /// a JavaScript number.
    pub fn id(&self) -> i64 {
        (first_bytes(Digest::of(&self.tag.to_be_bytes())) >> 11) as i64
    }

    fn tag_under(&self, secret: u128) -> u64 {
        let shared = self.keys.shared.as_deref().unwrap_or_default();
        let numbers = [secret, self.number.into(), self.granted_at.0 as u128].map(u128::to_be_bytes);
        first_bytes(Digest::of(&[numbers.as_flattened(), self.keys.host.as_bytes(), shared.as_bytes()].concat()))
    }
}

fn first_bytes(digest: Digest) -> u64 {
    u64::from_be_bytes(*digest.0.first_chunk().expect("a SHA-256 has 32 bytes"))
}

impl fmt::Display for Permit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}-{}-{}@{}", self.tag, self.number, self.granted_at.0, self.keys.host)?;
        match &self.keys.shared {
            Some(shared) => write!(f, "@{}", shared.trim_start_matches("*.")),
            None => Ok(()),
        }
    }
}

/// The permits that one host has issued.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Issuer {
    /// The key of the tags. A host that is cleared or swept gets a new one, so its older tokens are unknown.
    #[serde(rename = "tag_key")]
    secret: Option<u128>,
    issued: u64,
    /// The first and last number of each range of unreleased permits.
    unreleased: Vec<[u64; 2]>,
    /// Up to this number it is no longer known which permits were released.
    #[serde(skip_serializing_if = "is_default")]
    untracked_up_to: u64,
}

impl Issuer {
    /// A new permit. `random` becomes the key of the tags if there is none yet.
    pub fn issue(&mut self, keys: PaceKeys, now: Moment, random: u128) -> Permit {
        let secret = *self.secret.get_or_insert(random);
        self.issued += 1;
        match self.unreleased.last_mut() {
            Some([_, last]) if *last + 1 == self.issued => *last = self.issued,
            _ => self.unreleased.push([self.issued; 2]),
        }
        while self.unreleased.len() > MAX_UNRELEASED_RANGES {
            let [_, last] = self.unreleased.remove(0);
            self.untracked_up_to = last;
        }
        let untagged = Permit { keys, granted_at: now, number: self.issued, tag: 0 };
        Permit { tag: untagged.tag_under(secret), ..untagged }
    }

    /// Marks a permit as released, or says why its release must change nothing. `is_holder` tells that it is
    /// unreleased, even if it is too old to be tracked here.
    pub fn take_back(&mut self, permit: &Permit, is_holder: bool) -> Result<(), ReleaseOutcome> {
        if !self.secret.is_some_and(|secret| permit.tag_under(secret).ct_eq(&permit.tag).into()) {
            return Err(ReleaseOutcome::Unknown);
        }
        let number = permit.number;
        match self.unreleased.iter().position(|&[first, last]| (first..=last).contains(&number)) {
            Some(index) => {
                let [first, last] = self.unreleased[index];
                let around = [[first, number - 1], [number + 1, last]];
                self.unreleased.splice(index..=index, around.into_iter().filter(|[first, last]| first <= last));
                Ok(())
            }
            None if is_holder => Ok(()),
            None if number <= self.untracked_up_to => Err(ReleaseOutcome::Unknown),
            None => Err(ReleaseOutcome::Repeated),
        }
    }
}
