//! Lets a browser load what a page needs, as it would without the proxy.
//!
//! Any client can claim that a request is a subresource, so the claim counts only shortly after one of that client's
//! pages, and only so often. The service still applies the rules, and any delay that a site or an override states.

use std::net::IpAddr;
use std::sync::Mutex;
use std::time::Duration;

use foldhash::HashMap;
use hyper::HeaderMap;
use tokio::time::Instant;

const PER_PAGE: u32 = 200;
const WINDOW: Duration = Duration::from_secs(30);

/// The values of Sec-Fetch-Dest that load a page of their own: the Fetch Standard's navigation requests.
const PAGES: [&str; 6] = ["document", "embed", "fencedframe", "frame", "iframe", "object"];

pub fn is_subresource(headers: &HeaderMap) -> bool {
    headers.get("sec-fetch-dest").is_some_and(|destination| PAGES.iter().all(|page| destination != page))
}

/// One client. A browser opens many connections, and a page loads from many hosts.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct BrowserKey {
    pub address: IpAddr,
    pub agent: String,
    pub key: Option<String>,
}

struct Allowance {
    left: u32,
    until: Instant,
}

#[derive(Default)]
pub struct Allowances(Mutex<HashMap<BrowserKey, Allowance>>);

impl Allowances {
    /// Replaces what was left of the client's last page, so that allowances cannot be saved up.
    pub fn grant(&self, client: BrowserKey, now: Instant) {
        self.0.lock().unwrap().insert(client, Allowance { left: PER_PAGE, until: now + WINDOW });
    }

    /// Uses up one subresource, if the client has any left.
    pub fn spend(&self, client: &BrowserKey, now: Instant) -> bool {
        match self.0.lock().unwrap().get_mut(client) {
            Some(allowance) if allowance.left > 0 && now < allowance.until => {
                allowance.left -= 1;
                true
            }
            _ => false,
        }
    }

    pub fn forget_expired(&self, now: Instant) {
        self.0.lock().unwrap().retain(|_, allowance| now < allowance.until);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_allows_its_own_client_200_subresources_for_30_seconds() {
        let allowances = Allowances::default();
        let client = BrowserKey { address: [127, 0, 0, 1].into(), agent: "owlbot".into(), key: None };
        let start = Instant::now();
        assert!(!allowances.spend(&client, start));

        allowances.grant(client.clone(), start);
        allowances.grant(client.clone(), start);
        assert!(!allowances.spend(&BrowserKey { agent: "other".into(), ..client.clone() }, start));
        assert!(!allowances.spend(&client, start + Duration::from_secs(30)));
        assert_eq!((0..500).filter(|_| allowances.spend(&client, start + Duration::from_secs(29))).count(), 200);
    }
}
