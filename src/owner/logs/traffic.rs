//! Counts requests by crawler. Every table here has a fixed bound.

use std::cmp::Reverse;
use std::fmt::Write;

use foldhash::HashMap;

use super::identify::identify;
use super::rate::RateTracker;
use super::request::{LoggedRequest, RequestTime};
use super::{AgentTraffic, LogReport};
use crate::base::quote::printable;
use crate::base::time::Millis;
use crate::formats::robots::{Agent, Robots};
use crate::formats::url::Target;

/// At this many crawlers, the quieter half is dropped.
const MAX_CRAWLERS: usize = 4096;
/// How many headers, and how long ones, are remembered with the crawler that they name.
const MAX_HEADERS: usize = 4096;
const MAX_HEADER_BYTES: usize = 512;
/// Servers log a request when it ends, so lines are a little out of order. This many wait to be sorted.
const REORDER_WINDOW: usize = 32_768;

/// Never reused, so that a dropped crawler's waiting requests go to no other.
type CrawlerId = u64;

struct CrawlerStats {
    agent: Agent,
    traffic: AgentTraffic,
    rate: RateTracker,
}

/// A request that waits to be sorted by time before its crawler's [`RateTracker`] gets it.
struct UnsortedRequest {
    crawler: CrawlerId,
    time: RequestTime,
    delay: Option<Millis>,
}

pub(super) struct TrafficCounter<'a> {
    robots: &'a Robots,
    times_are_starts: bool,
    crawlers: HashMap<CrawlerId, CrawlerStats>,
    by_name: HashMap<String, CrawlerId>,
    by_header: HashMap<Box<[u8]>, Option<CrawlerId>>,
    last_id: CrawlerId,
    unsorted: Vec<UnsortedRequest>,
    url: String,
    report: LogReport,
}

impl<'a> TrafficCounter<'a> {
    pub fn new(robots: &'a Robots, times_are_starts: bool) -> Self {
        Self {
            robots,
            times_are_starts,
            crawlers: HashMap::default(),
            by_name: HashMap::default(),
            by_header: HashMap::default(),
            last_id: 0,
            unsorted: Vec::new(),
            url: String::new(),
            report: LogReport::default(),
        }
    }

    pub fn count(&mut self, request: &LoggedRequest) {
        let Some(id) = self.sender(&request.user_agent) else {
            self.report.unnamed_requests += 1;
            return;
        };
        let crawler = self.crawlers.get_mut(&id).expect("the headers of a dropped crawler are forgotten with it");
        let rules = self.robots.for_agent(&crawler.agent);
        write_url(&request.target, &mut self.url);
        let ruling = Target::parse(&self.url).ok().map(|target| rules.check(&target));
        crawler.traffic.requests += 1;
        crawler.traffic.bytes = crawler.traffic.bytes.saturating_add(request.bytes);
        crawler.traffic.disallowed += u64::from(ruling.is_some_and(|ruling| !ruling.allowed()));

        let is_paced = !ruling.is_some_and(|ruling| ruling.is_robots_file());
        let delay = is_paced.then(|| rules.delay(request.time.at).unwrap_or(0));
        let time = RequestTime { may_be_end: request.time.may_be_end && !self.times_are_starts, ..request.time };
        self.unsorted.push(UnsortedRequest { crawler: id, time, delay });
        if self.unsorted.len() == 2 * REORDER_WINDOW {
            self.track_oldest(REORDER_WINDOW);
        }
    }

    pub fn finish(mut self) -> LogReport {
        self.track_oldest(self.unsorted.len());
        let agents = self.crawlers.into_values().map(|CrawlerStats { traffic, rate, .. }| AgentTraffic {
            too_soon: rate.too_soon,
            peak_per_second: rate.peak_per_second,
            ..traffic
        });
        self.report.agents = agents.collect();
        self.report.agents.sort_by(|a, b| b.requests.cmp(&a.requests).then_with(|| a.agent.cmp(&b.agent)));
        self.report
    }

    fn track_oldest(&mut self, count: usize) {
        self.unsorted.sort_by_key(|request| request.time.at);
        for request in self.unsorted.drain(..count) {
            if let Some(crawler) = self.crawlers.get_mut(&request.crawler) {
                crawler.rate.add(request.time, request.delay);
            }
        }
    }

    fn sender(&mut self, header: &[u8]) -> Option<CrawlerId> {
        if let Some(&id) = self.by_header.get(header) {
            return id;
        }
        let id = identify(&String::from_utf8_lossy(header), self.robots).map(|agent| self.id_of(agent));
        if self.by_header.len() == MAX_HEADERS {
            self.by_header.clear();
        }
        if header.len() <= MAX_HEADER_BYTES {
            self.by_header.insert(header.into(), id);
        }
        id
    }

    fn id_of(&mut self, agent: Agent) -> CrawlerId {
        if let Some(&id) = self.by_name.get(agent.name()) {
            return id;
        }
        if self.crawlers.len() == MAX_CRAWLERS {
            self.drop_quieter_half();
        }
        self.last_id += 1;
        self.by_name.insert(agent.name().to_owned(), self.last_id);
        let traffic = AgentTraffic { agent: printable(agent.name()), ..AgentTraffic::default() };
        self.crawlers.insert(self.last_id, CrawlerStats { agent, traffic, rate: RateTracker::default() });
        self.last_id
    }

    fn drop_quieter_half(&mut self) {
        let mut ranked: Vec<_> = self.crawlers.iter().map(|(&id, one)| (Reverse(one.traffic.requests), id)).collect();
        ranked.sort_unstable();
        for crawler in ranked[MAX_CRAWLERS / 2..].iter().filter_map(|(_, id)| self.crawlers.remove(id)) {
            self.report.untracked_requests += crawler.traffic.requests;
            self.by_name.remove(crawler.agent.name());
        }
        self.by_header.clear();
    }
}

/// The URL of a request target. Most logs do not name the site, so a placeholder stands for it.
fn write_url(target: &[u8], url: &mut String) {
    url.clear();
    if target.starts_with(b"/") {
        url.push_str("http://site.invalid");
    }
    for chunk in target.utf8_chunks() {
        url.push_str(chunk.valid());
        for byte in chunk.invalid() {
            write!(url, "%{byte:02X}").expect("writing to a string cannot fail");
        }
    }
}
