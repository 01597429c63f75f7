//! Counts requests by crawler. Every table here has a fixed bound.

use std::cmp::Reverse;
use std::fmt::Write;

use foldhash::HashMap;

use super::formats::Request;
use super::identify::identify;
use super::rhythm::{Beat, Rhythm};
use super::{AgentTraffic, Report};
use crate::base::quote::printable;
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
type Id = u64;

struct Visitor {
    agent: Agent,
    traffic: AgentTraffic,
    rhythm: Rhythm,
}

pub(super) struct Tally<'a> {
    robots: &'a Robots,
    visitors: HashMap<Id, Visitor>,
    by_name: HashMap<String, Id>,
    by_header: HashMap<Box<[u8]>, Option<Id>>,
    last_id: Id,
    unsorted: Vec<(Id, Beat)>,
    url: String,
    report: Report,
}

impl<'a> Tally<'a> {
    pub fn new(robots: &'a Robots) -> Self {
        Self {
            robots,
            visitors: HashMap::default(),
            by_name: HashMap::default(),
            by_header: HashMap::default(),
            last_id: 0,
            unsorted: Vec::new(),
            url: String::new(),
            report: Report::default(),
        }
    }

    pub fn count(&mut self, request: &Request) {
        let Some((id, visitor)) =
            self.sender(&request.user_agent).and_then(|id| Some((id, self.visitors.get_mut(&id)?)))
        else {
            self.report.unnamed_requests += 1;
            return;
        };
        let rules = self.robots.for_agent(&visitor.agent);
        write_url(&request.target, &mut self.url);
        let ruling = Target::parse(&self.url).ok().map(|target| rules.check(&target));
        visitor.traffic.requests += 1;
        visitor.traffic.bytes = visitor.traffic.bytes.saturating_add(request.bytes);
        visitor.traffic.disallowed += u64::from(ruling.is_some_and(|ruling| !ruling.allowed()));

        let is_paced = !ruling.is_some_and(|ruling| ruling.is_robots_file());
        let delay = is_paced.then(|| rules.delay(request.at).unwrap_or(0));
        self.unsorted.push((id, Beat { at: request.at, resolution: request.resolution, delay }));
        if self.unsorted.len() == 2 * REORDER_WINDOW {
            self.settle_oldest(REORDER_WINDOW);
        }
    }

    pub fn finish(mut self) -> Report {
        self.settle_oldest(self.unsorted.len());
        let agents = self.visitors.into_values().map(|Visitor { traffic, rhythm, .. }| AgentTraffic {
            too_soon: rhythm.too_soon,
            peak_per_second: rhythm.peak_per_second,
            ..traffic
        });
        self.report.agents = agents.collect();
        self.report.agents.sort_by(|a, b| b.requests.cmp(&a.requests).then_with(|| a.agent.cmp(&b.agent)));
        self.report
    }

    fn settle_oldest(&mut self, count: usize) {
        self.unsorted.sort_by_key(|(_, beat)| beat.at);
        for (id, beat) in self.unsorted.drain(..count) {
            if let Some(visitor) = self.visitors.get_mut(&id) {
                visitor.rhythm.add(beat);
            }
        }
    }

    fn sender(&mut self, header: &[u8]) -> Option<Id> {
        if let Some(&id) = self.by_header.get(header) {
            return id;
        }
        let id = identify(&String::from_utf8_lossy(header), self.robots).map(|agent| self.admit(agent));
        if self.by_header.len() == MAX_HEADERS {
            self.by_header.clear();
        }
        if header.len() <= MAX_HEADER_BYTES {
            self.by_header.insert(header.into(), id);
        }
        id
    }

    fn admit(&mut self, agent: Agent) -> Id {
        if let Some(&id) = self.by_name.get(agent.name()) {
            return id;
        }
        if self.visitors.len() == MAX_CRAWLERS {
            self.drop_quieter_half();
        }
        self.last_id += 1;
        self.by_name.insert(agent.name().to_owned(), self.last_id);
        let traffic = AgentTraffic { agent: printable(agent.name()), ..AgentTraffic::default() };
        self.visitors.insert(self.last_id, Visitor { agent, traffic, rhythm: Rhythm::default() });
        self.last_id
    }

    fn drop_quieter_half(&mut self) {
        let mut ranked: Vec<_> = self.visitors.iter().map(|(&id, one)| (Reverse(one.traffic.requests), id)).collect();
        ranked.sort_unstable();
        for visitor in ranked[MAX_CRAWLERS / 2..].iter().filter_map(|(_, id)| self.visitors.remove(id)) {
            self.report.untracked_requests += visitor.traffic.requests;
            self.by_name.remove(visitor.agent.name());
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
